import pytest

from apps.connectors import client
from apps.connectors.grants import replace_grants
from apps.connectors.services import uninstall
from apps.events.models import Event
from apps.routing.automations import delete_automation, update_automation
from apps.routing.routes import routes_of, save_routes
from apps.workspaces.access import System
from apps.workspaces.members import find_member, remove_member, update_member
from tests.support.receivers import Receiver
from tests.support.routes import add_route, list_tools, to_tool

TOOLS, HOOKS, RUNS = ("tool", "tool run"), ("post", "webhook run"), ("tool run", "webhook run")
WAYS = TOOLS + HOOKS
ADMINS = ["ada", "bo"]


def demote(scene):
    update_member(System.COMMAND_LINE, find_member(scene.workspace, "bo"), role="member")


def deactivate(scene):
    update_member(System.COMMAND_LINE, find_member(scene.workspace, "bo"), active=False)


def remove(scene):
    remove_member(System.COMMAND_LINE, find_member(scene.workspace, "bo"))


def revoke(scene):
    replace_grants(scene.author, scene.connector, [])


def mark_attended(scene):
    scene.change(scene.connector, attended_only=["create_task", "start_agent"])


def drop_connector(scene):
    uninstall(scene.author, scene.connector)


def drop_channel(scene):
    scene.hook.delete()
    scene.change(scene.workspace, name="Acme")


def turn_channel_off(scene):
    scene.change(scene.hook, enabled=False)


def suppress(scene):
    scene.change(scene.hook, notification_suppress=True)


def make_manual(scene):
    update_automation(scene.author, scene.automation, schedule="manual")


def turn_off(scene):
    update_automation(scene.author, scene.automation, enabled=False)


def drop_automation(scene):
    delete_automation(scene.author, scene.automation)


STOPS = [
    pytest.param(way, cause, outcome, reason, id=f"{way}-{cause.__name__}")
    for ways, cause, outcome, reason in [
        (WAYS, demote, "refused", "author_not_admin"),
        (TOOLS, revoke, "refused", "no_grant"),
        (TOOLS, mark_attended, "refused", "attended_only"),
        (RUNS, make_manual, "refused", "not_on_events"),
        (WAYS, remove, "skipped", "author_gone"),
        (["tool"], deactivate, "skipped", "author_gone"),
        (TOOLS, drop_connector, "skipped", "tool_gone"),
        (HOOKS, drop_channel, "skipped", "channel_gone"),
        (HOOKS, turn_channel_off, "skipped", "channel_off"),
        (HOOKS, suppress, "skipped", "suppressed"),
        (RUNS, turn_off, "skipped", "automation_off"),
        (RUNS, drop_automation, "skipped", "automation_gone"),
    ]
    for way in ways
]


@pytest.mark.parametrize("way", WAYS)
def test_a_line_waits_and_is_then_delivered_once(scene, way):
    scene.route(way)
    scene.post()
    assert scene.states() == [("batching" if way in RUNS else "sending", "", 0)]
    scene.work(after=30)
    scene.work(after=3600)
    assert (scene.states(), scene.told()) == ([("delivered", "", 1)], {})
    [body] = scene.bodies()
    assert scene.batches() == [["Deal 1"]] if way in RUNS else body["title"] == "Look at Deal 1"


@pytest.mark.slow
@pytest.mark.parametrize(("way", "cause", "outcome", "reason"), STOPS)
def test_what_changes_before_the_first_attempt_stops_the_line(scene, way, cause, outcome, reason):
    scene.route(way)
    scene.post(2)
    cause(scene)
    scene.work(after=30)
    assert (scene.states(), scene.bodies()) == ([(outcome, reason, 0)] * 2, [])
    assert ("system.delivery_failed" in scene.told()) == (outcome == "refused")


@pytest.mark.slow
@pytest.mark.parametrize(("way", "cause", "outcome", "reason"), STOPS)
def test_what_changes_before_a_retry_stops_the_line(scene, way, cause, outcome, reason):
    scene.route(way)
    scene.break_down()
    scene.send(2)
    cause(scene)
    scene.work(after=120)
    assert scene.states() == [(outcome, reason, 1)] * 2
    assert len(scene.bodies()) == (1 if way in RUNS else 2)


@pytest.mark.parametrize("tool", ["create_automation", "create_skill", "install_connector"])
def test_a_tool_that_widens_reach_is_saved_but_refused(scene, tool):
    list_tools(scene.workspace, tool, granted_to=[scene.author], name="platform")
    add_route(scene.author, scene.workspace, to_tool(f"platform__{tool}"))
    scene.send()
    assert scene.states() == [("refused", "attended_only", 0)]


def test_someone_elses_automation_is_refused_without_waiting(scene, admin):
    scene.route("webhook run")
    save_routes(admin, scene.workspace, routes_of(scene.workspace))
    scene.post()
    scene.work()
    assert scene.states() == [("refused", "not_the_owner", 0)]


def test_a_later_save_lends_a_waiting_line_no_rights(scene, admin):
    scene.route("tool")
    scene.post()
    replace_grants(admin, scene.connector, [{"tool": "crm__create_task", "people": ["ada"]}])
    save_routes(admin, scene.workspace, routes_of(scene.workspace))
    scene.send()
    assert scene.states() == [("refused", "no_grant", 0), ("delivered", "", 1)]


@pytest.mark.parametrize("way", WAYS)
def test_the_guard_refuses_an_address_that_is_not_allowed(scene, settings, way):
    scene.route(way)
    settings.NOTIFYHUB_ALLOW_NETWORKS = []
    scene.send()
    scene.exhaust()
    assert (scene.states(), scene.bodies()) == ([("refused", "", 1)], [])
    assert "NOTIFYHUB_ALLOW_NETWORKS" in scene.lines()[0].history[0]["detail"]
    assert scene.told()["system.delivery_failed"] == ADMINS


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_three_attempts_a_minute_and_four_apart_share_one_delivery_id(scene, way):
    scene.route(way)
    scene.break_down()
    scene.send()
    for attempts, wait in [(1, 60), (2, 240)]:
        scene.work(after=wait - 1)
        assert (scene.states(), scene.told()) == ([("sending", "", attempts)], {})
        scene.work(after=wait * 0.1 + 1)
    scene.work(after=86400)
    assert scene.states() == [("failed", "", 3)]
    assert scene.delivery_ids() == scene.delivery_ids()[:1] * 3
    owner_told = {"agent.run_failed": ["bo"]} if way in RUNS else {}
    assert scene.told() == {"system.delivery_failed": ADMINS, **owner_told}


@pytest.mark.parametrize("way", TOOLS)
def test_a_tool_that_times_out_is_tried_again(scene, monkeypatch, way):
    scene.route(way)
    for tool in ("create_task", "start_agent"):
        scene.server.slow(tool, 30)
    monkeypatch.setattr(client, "CALL_SECONDS", 0.1)
    scene.send()
    assert scene.states() == [("sending", "", 1)]
    assert scene.lines()[0].history[0]["detail"] == "No answer within 0.1 s."


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_receiver_that_has_stopped_is_tried_three_times(scene, way):
    scene.route(way)
    with Receiver() as stopped:
        scene.change(scene.connector if way in TOOLS else scene.hook, url=stopped.url)
    scene.send()
    assert scene.states() == [("sending", "", 1)]
    scene.exhaust()
    assert scene.states() == [("failed", "", 3)]


@pytest.mark.parametrize("way", HOOKS)
@pytest.mark.parametrize(
    ("status", "outcome"), [(408, "sending"), (429, "sending"), (302, "failed"), (400, "failed")]
)
def test_a_webhooks_status_decides_whether_it_is_tried_again(scene, way, status, outcome):
    scene.route(way)
    scene.receiver.answer(status)
    scene.send()
    assert scene.states() == [(outcome, "", 1)]


@pytest.mark.parametrize("way", HOOKS)
def test_a_webhook_that_is_gone_is_turned_off(scene, way):
    scene.route(way)
    scene.receiver.answer(410)
    scene.send()
    scene.send()
    assert scene.states()[0] == ("failed", "", 1)
    assert (len(scene.bodies()), scene.told()["system.channel_disabled"]) == (1, ADMINS)


@pytest.mark.parametrize("way", WAYS)
def test_a_route_whose_author_left_is_off_until_the_next_save(scene, admin, way):
    scene.route(way)
    remove(scene)
    scene.send(2)
    assert "bo" in scene.workspace.routes.get().disabled
    assert scene.told() == {"system.route_disabled": ["ada"]}
    scene.send()
    assert scene.states() == [("skipped", "author_gone", 0)] * 2 + [("skipped", "route_disabled", 0)]
    save_routes(admin, scene.workspace, routes_of(scene.workspace))
    assert scene.workspace.routes.get().disabled == ""


@pytest.mark.parametrize(
    ("way", "cause"),
    [("tool run", drop_connector), ("webhook run", drop_channel), ("webhook run", turn_channel_off)],
)
def test_the_owner_is_told_of_a_run_that_has_no_runner(scene, way, cause):
    scene.route(way)
    cause(scene)
    scene.send()
    assert scene.told() == {"agent.run_failed": ["bo"]}


def test_a_routes_failures_merge_and_a_failing_notice_raises_no_other(scene):
    add_route(scene.author, scene.workspace, to_tool("crm__create_task"))
    revoke(scene)
    for _ in range(2):
        scene.send()
        assert scene.told() == {"system.delivery_failed": ADMINS}
    scene.work()
    scene.told()
    assert Event.objects.filter(name="system.delivery_failed").earliest("uid").count == 2
