from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.base.errors import Conflict, Forbidden
from apps.delivery.channels import update_channel
from apps.delivery.courier import queue
from apps.delivery.courier.types import Terms
from apps.delivery.replay import replay_line
from apps.dispatch.due import runs as later
from apps.routing.automations import update_automation
from apps.routing.replays import replay_automation
from apps.routing.runs import recent_runs, runs_this_hour
from apps.worker.retention import prune
from tests.support.events import post
from tests.support.routes import add_automation, add_route, to_agent, to_channel

pytestmark = pytest.mark.slow

DELIVERED, PAST_ALLOWANCE = ("delivered", "", 1), ("failed", "run_ceiling", 0)


@pytest.mark.parametrize("way", ["tool run", "webhook run"])
def test_one_run_gets_all_that_came_within_30_seconds_of_the_first(scene, way):
    scene.route(way)
    scene.post()
    scene.work(after=29)
    scene.post(2)
    assert scene.states() == [("batching", "", 0)] * 3
    scene.work(after=1)
    scene.send()
    assert scene.batches() == [["Deal 1", "Deal 2", "Deal 3"], ["Deal 4"]]
    assert scene.states() == [DELIVERED] * 4
    second, first = recent_runs(scene.automation)
    body = scene.bodies()[0]
    assert (body["automation"], body["run"]) == (str(scene.automation.pk), str(first.id))
    assert (first.size, second.size, len(set(scene.delivery_ids()))) == (3, 1, 2)


def test_an_item_that_the_automation_declines_does_not_hurry_the_batch(scene):
    scene.route("webhook run", match={"name": "deal.won"})
    scene.post()
    post(scene.workspace, "deal.lost")
    scene.work()
    assert scene.states() == [("batching", "", 0), ("skipped", "automation_declined", 0)]


def test_an_event_that_two_routes_send_is_one_item(scene):
    scene.route("webhook run")
    add_route(scene.author, scene.workspace, to_agent(scene.automation))
    scene.send()
    assert (scene.states(), scene.batches()) == ([DELIVERED] * 2, [["Deal 1"]])
    assert recent_runs(scene.automation)[0].size == 1


def test_what_does_not_fit_goes_in_the_next_run(scene, monkeypatch):
    monkeypatch.setattr(later, "MOST_RUN_BYTES", 1)
    scene.route("webhook run")
    scene.send(2)
    assert sorted(scene.batches()) == [["Deal 1"], ["Deal 2"]]


def test_a_retry_holds_the_same_items_and_is_no_new_run(scene):
    scene.route("tool run")
    scene.break_down(times=1)
    scene.send(2)
    assert scene.states() == [("sending", "", 1)] * 2
    scene.send()
    scene.work(after=36)
    assert scene.batches() == [["Deal 1", "Deal 2"], ["Deal 3"], ["Deal 1", "Deal 2"]]
    assert scene.bodies()[0]["prompt"] == "Start at Deal 1"
    assert runs_this_hour(scene.automation, timezone.now()) == 2


@pytest.fixture
def paused(scene):
    """The webhook has answered a route's post by asking for an hour's pause, and then a run falls due."""
    scene.route("post")
    scene.receiver.answer(429, headers={"Retry-After": "3600"})
    scene.send()
    scene.route("webhook run")
    scene.send()


def test_a_run_waits_out_the_pause_of_its_channel(scene, paused):
    scene.work(after=3500)
    assert len(scene.receiver.requests) == 1
    scene.work(after=100)
    assert [outcome for outcome, *_ in scene.states()] == ["delivered"] * 3


def test_a_new_url_ends_the_pause_for_the_channels_runs_too(scene, paused):
    assert len(scene.receiver.requests) == 1
    update_channel(scene.author, scene.hook, url=f"{scene.receiver.url}?mended")
    scene.work()
    assert [outcome for outcome, *_ in scene.states()] == ["delivered"] * 3


def test_runs_and_posts_share_the_rate_of_their_channel(scene, monkeypatch):
    monkeypatch.setattr(later, "MOST_RUN_BYTES", 1)
    scene.change(scene.hook, rate_per_second=0.1)
    scene.route("post")
    scene.route("webhook run", batch_seconds=0)
    scene.post(2)
    sent = []
    for seconds in (0, 9, 1, 10, 10):
        scene.work(after=seconds)
        sent.append(len(scene.receiver.requests))
    assert sent == [1, 1, 2, 3, 4]


@pytest.mark.parametrize("urgent_one", ["post", "run"])
def test_of_runs_and_posts_that_share_a_rate_the_urgent_one_goes_next(scene, urgent_one):
    scene.change(scene.hook, rate_per_second=0.1)
    automation = add_automation(scene.author, scene.workspace, channel=scene.hook, batch_seconds=0)
    add_route(scene.author, scene.workspace, to_agent(automation), name="*.run")
    add_route(scene.author, scene.workspace, to_channel(scene.hook), name="*.post")
    for way in ("run", "post"):
        post(scene.workspace, f"deal.{way}", level="urgent" if way == urgent_one else "info")
    scene.work()
    scene.work(after=10)
    ways = ["run" if "items" in body else "post" for body in scene.bodies()]
    assert (ways[0], sorted(ways)) == (urgent_one, ["post", "run"])


@pytest.mark.parametrize(("way", "lines"), [("tool", 1), ("tool run", 2)])
def test_a_worker_that_dies_in_a_retry_loses_neither_the_line_nor_its_count(scene, way, lines):
    scene.route(way)
    scene.break_down(times=1)
    scene.send(lines)
    scene.clock.shift(timedelta(seconds=120))
    with transaction.atomic():
        assert queue.claim(scene.lines()[0].lane, Terms(timeout_seconds=60), 1, timezone.now())
    scene.work(after=64)
    assert len(scene.bodies()) == 1
    scene.work(after=1)
    assert scene.states() == [("delivered", "", 3)] * lines
    assert [one["result"] for one in scene.lines()[-1].history] == ["error", "interrupted", "delivered"]
    assert scene.delivery_ids() == scene.delivery_ids()[:1] * 2


def test_a_run_that_was_made_just_before_a_restart_is_sent_once(scene):
    scene.route("webhook run")
    scene.post(2)
    scene.clock.shift(timedelta(seconds=30))
    later.start_runs()
    scene.work(after=600)
    assert (scene.batches(), scene.automation.runs.count()) == ([["Deal 1", "Deal 2"]], 1)


def test_the_thirteenth_run_in_an_hour_turns_the_automation_off(scene):
    scene.route("webhook run")
    for _ in range(12):
        scene.send()
    scene.send(2)
    scene.send()
    assert scene.states() == [DELIVERED] * 12 + [PAST_ALLOWANCE] * 2 + [("skipped", "automation_off", 0)]
    scene.automation.refresh_from_db()
    assert (scene.automation.enabled, len(scene.bodies())) == (False, 12)
    assert scene.told() == {"agent.run_ceiling_reached": ["bo"], "system.delivery_failed": ["ada", "bo"]}


def test_a_run_stops_counting_after_an_hour(scene):
    scene.route("webhook run", max_runs_per_hour=1)
    scene.send()
    scene.work(after=3570)
    scene.send()
    assert scene.states() == [DELIVERED] * 2


def test_tripping_also_fails_a_run_that_waits_for_its_retry(scene):
    scene.route("webhook run", max_runs_per_hour=1)
    scene.break_down(times=1)
    scene.send(2)
    scene.send()
    scene.exhaust()
    assert scene.states() == [("failed", "run_ceiling", 1)] * 2 + [PAST_ALLOWANCE]


@pytest.fixture
def tripped(scene):
    scene.route("webhook run", max_runs_per_hour=1)
    scene.send()
    scene.send(2)
    return scene.automation


def test_turning_a_tripped_automation_on_starts_its_allowance_afresh(scene, tripped):
    update_automation(scene.author, tripped, enabled=True)
    assert replay_automation(scene.author, tripped) == 2
    scene.work()
    assert scene.batches() == [["Deal 1"], ["Deal 2", "Deal 3"]]
    scene.send()
    assert scene.states() == [DELIVERED] * 3 + [PAST_ALLOWANCE]


def test_turning_it_off_and_on_by_hand_gives_no_new_allowance(scene, admin):
    scene.route("webhook run", max_runs_per_hour=1)
    scene.send()
    update_automation(admin, scene.automation, enabled=False)
    assert scene.told() == {"agent.paused_by_admin": ["bo"]}
    update_automation(scene.author, scene.automation, enabled=True)
    scene.send()
    assert scene.states() == [DELIVERED, PAST_ALLOWANCE]


def test_a_replay_while_the_automation_is_off_changes_nothing(scene, tripped):
    with pytest.raises(Conflict, match="turned off"):
        replay_automation(scene.author, tripped)
    with pytest.raises(Conflict, match="turned off"):
        replay_line(scene.author, scene.lines()[1])
    assert scene.states() == [DELIVERED, PAST_ALLOWANCE, PAST_ALLOWANCE]
    update_automation(scene.author, tripped, enabled=True)
    replay_line(scene.author, scene.lines()[1])
    scene.work()
    assert scene.states() == [DELIVERED, DELIVERED, PAST_ALLOWANCE]


def test_a_member_may_not_replay(tripped, member):
    with pytest.raises(Forbidden):
        replay_automation(member, tripped)


@pytest.fixture
def rejected(scene):
    """A run of three that its webhook turned down."""
    scene.route("webhook run")
    scene.receiver.answer(400)
    scene.send(3)
    return scene.lines()


@pytest.mark.parametrize("chosen", [0, 2], ids=["lead", "bundled"])
def test_replaying_any_line_of_a_run_sends_the_whole_run_again(scene, rejected, chosen):
    replay_line(scene.author, rejected[chosen])
    assert scene.states() == [("sending", "", 1)] * 3
    scene.work()
    assert scene.states() == [("delivered", "", 2)] * 3
    assert (scene.bodies(), scene.delivery_ids()) == (scene.bodies()[:1] * 2, scene.delivery_ids()[:1] * 2)
    with pytest.raises(Conflict, match="delivered"):
        replay_line(scene.author, scene.lines()[chosen])


def test_replaying_all_that_failed_makes_a_new_run_with_three_attempts(scene, rejected):
    assert replay_automation(scene.author, scene.automation) == 3
    scene.break_down(times=2)
    scene.work()
    scene.exhaust()
    assert scene.states() == [("delivered", "", 4)] * 3
    assert len(set(scene.delivery_ids())) == 2
    assert [run.outcome for run in recent_runs(scene.automation)] == ["delivered", "failed"]


def test_a_replay_while_the_runners_channel_is_off_loses_nothing(scene, rejected):
    scene.change(scene.hook, enabled=False)
    with pytest.raises(Conflict, match="Replay once it is on"):
        replay_automation(scene.author, scene.automation)
    with pytest.raises(Conflict, match="Replay once it is on"):
        replay_line(scene.author, rejected[1])
    assert scene.states() == [("failed", "", 1)] * 3


@pytest.mark.parametrize("way", ["tool", "post"])
def test_a_failed_call_is_replayed_under_its_delivery_id(scene, way):
    scene.route(way)
    scene.break_down(times=4)
    scene.send()
    scene.exhaust()
    replay_line(scene.author, scene.lines()[0])
    scene.work()
    scene.exhaust()
    assert (scene.states(), len(set(scene.delivery_ids()))) == ([("delivered", "", 5)], 1)


def test_a_lead_line_is_kept_as_long_as_its_bundle(scene, settings):
    scene.route("webhook run")
    scene.post()
    scene.work(after=20)
    scene.post()
    past_the_first = timezone.now() + timedelta(days=settings.NOTIFYHUB_RETENTION_DAYS, seconds=-10)
    scene.work(after=10)
    prune(past_the_first)
    assert len(scene.lines()) == 2
    prune(past_the_first + timedelta(minutes=1))
    assert (scene.lines(), scene.automation.runs.count()) == ([], 0)
