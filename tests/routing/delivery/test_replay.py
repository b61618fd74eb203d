"""What a fault kept a route or an automation from sending."""

import pytest

from apps.base.errors import Conflict, Forbidden
from apps.connectors.grants import replace_grants
from apps.delivery.channels import update_channel
from apps.delivery.lanes import mended
from apps.delivery.models.line import connector_lane
from apps.delivery.replay import plan_channel_replay, replay_channel, replay_line
from apps.routing.automations import update_automation
from apps.routing.replays import plan_automation_replay, plan_route_replay, replay_automation, replay_routes
from apps.routing.routes import routes_of, save_routes, warnings_for
from tests.routing.delivery.test_outcomes import demote, remove
from tests.support.events import post
from tests.support.pages import SETTINGS, visitor
from tests.support.people import API
from tests.support.routes import a_route, add_automation, to_agent, to_channel, to_tool

pytestmark = pytest.mark.slow


def outcomes(scene):
    return [line.reason or line.outcome for line in scene.lines()]


def grant_to_ada(scene, admin):
    replace_grants(admin, scene.connector, [{"tool": "crm__create_task", "people": ["ada"]}])


def save_as(admin, scene, *targets):
    [route] = routes_of(scene.workspace)
    save_routes(admin, scene.workspace, [route | ({"deliver": list(targets)} if targets else {})])


@pytest.mark.parametrize("way", ["tool", "post"])
@pytest.mark.parametrize("cause", [demote, remove])
def test_once_another_admin_has_saved_the_routes_their_lines_go_as_that_admin(
    scene, admin, as_admin, way, cause
):
    scene.route(way)
    cause(scene)
    scene.send()
    scene.send()
    before = scene.states()
    refused = as_admin.post(f"{API}/routes/replay")
    assert (refused.status_code, scene.states()) == (409, before)
    assert "Save the routes" in refused.json()["errors"][0]["detail"]

    grant_to_ada(scene, admin)
    save_as(admin, scene)
    assert as_admin.get(f"{API}/routes/replay").json() == {"replayable": 2, "left": []}
    assert as_admin.post(f"{API}/routes/replay").json() == {"replayed": 2}
    scene.work()
    assert (outcomes(scene), len(scene.bodies())) == (["delivered"] * 2, 2)


def test_a_save_that_repeats_no_ids_takes_the_lines_over_too(scene, admin):
    route = scene.route("post")
    demote(scene)
    scene.send()
    save_routes(admin, scene.workspace, [a_route(*route["deliver"], **route["match"])])
    assert replay_line(admin, scene.lines()[0]) == 1
    scene.work()
    assert outcomes(scene) == ["delivered"]


def test_a_call_that_was_taken_out_of_the_route_borrows_no_grant(scene, admin):
    scene.route("tool")
    grant_to_ada(scene, admin)
    scene.send()
    save_as(admin, scene, to_channel(scene.hook))
    with pytest.raises(Conflict, match="no grant"):
        replay_line(scene.author, scene.lines()[0])
    assert outcomes(scene) == ["no_grant"]


def test_a_call_goes_with_the_input_that_its_present_author_saved(scene, admin):
    scene.route("tool")
    grant_to_ada(scene, admin)
    scene.send()
    save_as(admin, scene, to_tool("crm__create_task", title="Mended: {{title}}"))
    replay_routes(scene.author, scene.workspace)
    scene.work()
    assert [body["title"] for body in scene.bodies()] == ["Mended: Deal 1"]


def test_of_two_calls_to_one_tool_the_removed_one_does_not_become_the_other(scene, admin):
    first, second = (to_tool("crm__create_task", title=title) for title in ("First", "Second"))
    save_routes(scene.author, scene.workspace, [a_route(first, second, name="deal.*")])
    grant_to_ada(scene, admin)
    scene.send()
    save_as(admin, scene, second)
    assert replay_routes(admin, scene.workspace) == 1
    scene.work()
    assert [body["title"] for body in scene.bodies()] == ["Second"]


def test_the_items_of_an_owner_who_left_go_to_the_automation_that_takes_over(scene, admin):
    scene.route("webhook run")
    remove(scene)
    scene.send()
    scene.send()
    save_as(admin, scene)
    with pytest.raises(Conflict, match="someone else's automation"):
        replay_routes(admin, scene.workspace)
    save_as(admin, scene, to_agent(add_automation(admin, scene.workspace, "Mine", scene.hook)))
    assert replay_routes(admin, scene.workspace) == 2
    scene.work()
    assert scene.batches() == [["Deal 1", "Deal 2"]]


def test_a_route_warns_as_soon_as_its_author_has_left(scene, admin):
    scene.route("post")
    remove(scene)
    assert "no longer an active member" in visitor(admin).get(f"{SETTINGS}/routes").text


def test_a_replay_says_why_the_route_is_off(scene, admin):
    scene.route("post")
    remove(scene)
    scene.send()
    with pytest.raises(Conflict, match="The route is off, since its author left"):
        replay_routes(admin, scene.workspace)


def test_the_routes_page_offers_the_replay_after_a_save(scene, admin):
    scene.route("post")
    remove(scene)
    scene.send(2)
    ada = visitor(admin)
    assert "2 deliveries are kept" in ada.get(f"{SETTINGS}/routes").text
    save_as(admin, scene)
    assert "Replay 2<" in ada.get(f"{SETTINGS}/routes").text
    assert "Replaying 2 deliveries" in ada.post(f"{SETTINGS}/routes/replay", follow=True).text


def test_what_comes_while_an_automation_has_tripped_is_counted_and_sent(scene, as_admin):
    scene.route("webhook run", max_runs_per_hour=1, match={"name": "deal.won"})
    for _ in range(3):
        scene.send()
    post(scene.workspace, "deal.lost")
    scene.work()
    assert outcomes(scene) == ["delivered", "run_ceiling", "automation_off", "automation_declined"]

    bo, where = visitor(scene.author), f"{SETTINGS}/automations/{scene.automation.pk}"
    assert "Turn on and replay 2<" in bo.get(where).text
    assert "Replaying 2 deliveries" in bo.post(f"{where}/enable_and_replay", follow=True).text
    assert as_admin.post(f"{API}/automations/{scene.automation.pk}/replay").json() == {"replayed": 0}
    scene.work()
    assert scene.batches() == [["Deal 1"], ["Deal 2", "Deal 3"]]


def test_while_the_runners_channel_is_off_the_pages_warn_and_no_run_is_used_up(scene):
    scene.route("webhook run", max_runs_per_hour=1)
    update_channel(scene.author, scene.hook, enabled=False)
    [warning] = warnings_for(scene.author, scene.workspace, routes_of(scene.workspace))
    assert warning.code == "channel_off"
    assert warning.detail in visitor(scene.author).get(f"{SETTINGS}/automations/{scene.automation.pk}").text
    for _ in range(3):
        scene.send()

    update_channel(scene.author, scene.hook, enabled=True)
    plans = (
        plan_channel_replay(scene.hook),
        plan_automation_replay(scene.automation),
        plan_route_replay(scene.workspace),
    )
    assert [plan.count for plan in plans] == [3] * 3
    assert replay_channel(scene.author, scene.hook) == 3
    scene.work()
    assert scene.batches() == [["Deal 1", "Deal 2", "Deal 3"]]


def test_a_replay_that_would_trip_the_automation_is_refused(scene):
    scene.route("webhook run", max_runs_per_hour=1)
    scene.receiver.answer(400)
    scene.send()
    with pytest.raises(Conflict, match="has used its runs for this hour"):
        replay_automation(scene.author, scene.automation)
    update_automation(scene.author, scene.automation, max_runs_per_hour=2)
    assert replay_automation(scene.author, scene.automation) == 1


def test_a_run_that_waits_for_its_retry_goes_now_under_its_delivery_id(scene):
    scene.route("webhook run")
    scene.break_down(times=1)
    scene.send(2)
    assert [replay_automation(scene.author, scene.automation) for _ in range(2)] == [2, 0]
    scene.work()
    assert (outcomes(scene), len(set(scene.delivery_ids()))) == (["delivered"] * 2, 1)


@pytest.mark.parametrize("way", ["webhook run", "tool run"])
def test_mending_the_runner_makes_its_runs_due(scene, way):
    scene.route(way)
    scene.break_down(times=1)
    scene.send()
    if way == "tool run":
        mended(connector_lane(scene.connector.pk))
    else:
        update_channel(scene.author, scene.hook, url=f"{scene.receiver.url}/new")
    scene.work()
    assert outcomes(scene) == ["delivered"]


def test_a_member_may_not_replay_the_routes(workspace, member, as_member):
    with pytest.raises(Forbidden):
        replay_routes(member, workspace)
    assert as_member.get(f"{API}/routes/replay").status_code == 403
