"""Random faults, choices and replays on a channel, a route, an automation and a bridge lose nothing."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.base.errors import Conflict
from apps.delivery.channels import create_channel, update_channel
from apps.delivery.models import WAITING, Line
from apps.delivery.replay import plan_channel_replay, replay_channel, replay_line
from apps.delivery.replay.plan import plan_replay
from apps.delivery.replay.verdicts import Resend
from apps.dispatch.due.runs import start_runs
from apps.presets.cursors import plan_cursor_replay, replay_cursors
from apps.routing.automations import update_automation
from apps.routing.replays import plan_automation_replay, plan_route_replay, replay_automation, replay_routes
from apps.routing.routes import routes_of, save_routes
from apps.workspaces.access import System
from apps.workspaces.members import find_member, update_member
from apps.workspaces.workspaces import global_workspace
from tests.presets.managing import FAILED
from tests.presets.sending import preset
from tests.support.delivery import deliver
from tests.support.events import post, route
from tests.support.people import add_member
from tests.support.routes import a_route, add_automation, to_agent, to_channel
from tests.support.rules import add_rule, catch_up

pytestmark = pytest.mark.slow

SYSTEM = System.COMMAND_LINE
# What feeds each: two rules, a route's post, an automation, and a preset.
PLACES = ("ops", "sales", "runner", "bridge")

_PLACE = st.sampled_from(PLACES)
_STEP = st.one_of(
    st.tuples(st.just("publish"), st.integers(1, 3)),
    st.tuples(st.just("publish"), st.just(1)),
    st.tuples(st.sampled_from(["fire", "resolve"])),
    st.tuples(st.just("wait"), st.sampled_from([0, 31, 400, 4000])),
    st.tuples(st.just("wait"), st.just(31)),
    st.tuples(st.just("break_down"), _PLACE, st.sampled_from([400, 410, 503])),
    st.tuples(st.just("break_down"), _PLACE, st.just(410)),
    st.tuples(st.sampled_from(["mend", "turn_off", "turn_on", "suppress", "resume"]), _PLACE),
    st.tuples(st.sampled_from(["pause_automation", "resume_automation", "author_leaves", "take_over"])),
    st.tuples(st.just("replay"), st.sampled_from([*PLACES, "automation", "routes", "cursors"])),
    st.tuples(st.just("replay_one"), st.integers(0, 20)),
)


class World:
    def __init__(self, workspace, receivers, clock):
        self.workspace, self.receivers, self.clock = workspace, receivers, clock
        self.numbers, self.channels, self.author = count(), {}, None
        # By place, the titles that its receiver accepted, in order.
        self.arrived = {place: [] for place in PLACES}
        # The places and titles that are owed, and those that a person's choice may have cancelled.
        self.owed, self.waived = set(), set()
        self.open_alerts, self.resolved_alerts, self.ever_suppressed = [], [], set()
        for place, receiver in receivers.items():
            home = global_workspace() if place == "bridge" else workspace
            self.channels[place] = create_channel(SYSTEM, home, name=place, kind="webhook", url=receiver.url)
            self.mend(place)
        route(workspace, "alerts", "ops")
        for name, event in (("First", FAILED), ("Second", FAILED), ("Alerts", "alert.firing")):
            add_rule(workspace, name, event, channels=["ops"])
        preset("bridge:room")
        self.take_over()

    # Events

    def publish(self, how_many):
        for _ in range(how_many):
            title = f"Run {next(self.numbers)}"
            post(self.workspace, FAILED, title=title, subject=title)
            self._owe(title, PLACES)

    def fire(self):
        self.open_alerts.append(title := f"Alert {next(self.numbers)}")
        post(self.workspace, "alert.firing", title=title, subject=title)
        self._owe(title, ["ops"])

    def resolve(self):
        if self.open_alerts:
            self.resolved_alerts.append(title := self.open_alerts.pop(0))
            post(self.workspace, "alert.resolved", title=f"{title} is over", subject=title)
            if self._channel("ops").notification_suppress:
                self.waived.add(("ops", f"{title} is over"))

    def wait(self, seconds):
        self.clock.shift(timedelta(seconds=seconds))
        catch_up()
        start_runs()
        deliver()

    # Faults, and what people do

    def break_down(self, place, status):
        self.receivers[place].always(status)

    def mend(self, place):
        def accept(request):
            self.arrived[place] += [item["title"] for item in request.json.get("items", [request.json])]
            return "ok"

        self.receivers[place].always(200, accept)
        self._change(place, url=f"{self.receivers[place].url}/{next(self.numbers)}")

    def turn_off(self, place):
        self._change(place, enabled=False)

    def turn_on(self, place):
        self._change(place, enabled=True)

    def suppress(self, place):
        self._change(place, notification_suppress=True)

    def resume(self, place):
        self._change(place, notification_suppress=False)

    def pause_automation(self):
        update_automation(SYSTEM, self.automation, enabled=False)

    def resume_automation(self):
        update_automation(SYSTEM, self.automation, enabled=True)

    def author_leaves(self):
        update_member(SYSTEM, find_member(self.workspace, self.author.username), active=False)

    def take_over(self):
        """Another admin saves the route, with an automation of their own."""
        name = f"admin{next(self.numbers)}"
        self.author = add_member(self.workspace, name, role="admin")
        self.automation = add_automation(self.author, self.workspace, name, "runner", max_runs_per_hour=2)
        [stored] = routes_of(self.workspace) or [{}]
        wanted = a_route(to_channel("sales"), to_agent(self.automation), name=FAILED)
        save_routes(self.author, self.workspace, [stored | wanted])

    def replay(self, what):
        """It sends as many as it offered, or changes nothing. A second press sends none."""
        if what in PLACES:
            plan, send, arguments = plan_channel_replay, replay_channel, [self._channel(what)]
        elif what == "automation":
            plan, send, arguments = plan_automation_replay, replay_automation, [self.automation]
        elif what == "routes":
            plan, send, arguments = plan_route_replay, replay_routes, [self.workspace]
        else:
            plan, send, arguments = lambda: plan_cursor_replay(SYSTEM), replay_cursors, []
        for offered in (plan(*arguments).count, 0):
            before, sent = list(Line.objects.order_by("pk").values()), 0
            with suppress(Conflict):
                sent = send(SYSTEM, *arguments)
            assert sent == offered
            assert sent or list(Line.objects.order_by("pk").values()) == before

    def replay_one(self, number):
        if lines := list(self._lines().exclude(outcome="delivered")):
            with suppress(Conflict):
                replay_line(SYSTEM, lines[number % len(lines)])

    # The promise

    def check_each_line(self):
        """It was delivered, waits, was skipped by someone's choice, or goes once something is mended."""
        verdicts = plan_replay(self._lines()).verdicts
        for line in self._lines().exclude(outcome__in=("delivered", *WAITING)).select_related("event"):
            if line.reason == "suppressed":
                place = line.channel_name if line.channel_id else "runner"
                assert place in self.ever_suppressed
                self.waived.add((place, line.event.title))
            elif line.reason != "duplicate":
                verdict = verdicts[line.pk]
                assert isinstance(verdict, Resend) or not verdict.lasting or verdict.code == "duplicate"

    def mend_all_and_replay(self):
        for place in PLACES:
            self.mend(place)
            self._change(place, enabled=True, notification_suppress=False)
        self.take_over()
        # A line that waited when the routes were saved meets its old author's rights first.
        self.wait(4000)
        for what in ("ops", "routes", "bridge"):
            self.replay(what)
        self.wait(31)

    def check_what_arrived(self):
        self.check_each_line()
        assert not self._lines().filter(outcome__in=WAITING).exists()
        assert plan_replay(self._lines()).count == 0
        times = Counter((place, title) for place in PLACES for title in self.arrived[place])
        assert {owed: times[owed] for owed in self.owed - self.waived if times[owed] != 1} == {}
        for title in self.resolved_alerts:
            words = [one for one in self.arrived["ops"] if one in (title, f"{title} is over")]
            assert words[-1:] != [title] or ("ops", f"{title} is over") in self.waived

    def _owe(self, title, places):
        ops = self._channel("ops")
        # The matrix and rules pass over a channel that a person has turned off.
        passed_over = {"ops"} if not (ops.enabled or ops.tripped_at) else set()
        self.owed |= {(place, title) for place in set(places) - passed_over}

    def _change(self, place, **fields):
        update_channel(SYSTEM, self.channels[place], **fields)
        if fields.get("notification_suppress"):
            self.ever_suppressed |= {place}

    def _channel(self, place):
        self.channels[place].refresh_from_db()
        return self.channels[place]

    def _lines(self):
        return Line.objects.exclude(channel_name__in=("in-app", "email", "push")).order_by("pk")


def test_each_line_is_delivered_or_skipped_by_choice_or_can_be_replayed(
    workspace, admin, operator, make_receiver, time_machine
):
    receivers, start = {place: make_receiver() for place in PLACES}, timezone.now()
    all_gone = [("break_down", place, 410) for place in PLACES]
    tripping = [("publish", 1), ("wait", 31)] * 4

    @settings(max_examples=10)
    @example([*all_gone, ("publish", 2), ("fire",), ("wait", 31), ("publish", 1), ("resolve",), ("wait", 31)])
    @example([*tripping, ("author_leaves",), *tripping[:4]])
    @given(st.lists(_STEP, min_size=15, max_size=30))
    def run(steps):
        time_machine.move_to(start, tick=False)
        with transaction.atomic():
            world = World(workspace, receivers, time_machine)
            for name, *arguments in steps:
                getattr(world, name)(*arguments)
            world.check_each_line()
            world.mend_all_and_replay()
            world.check_what_arrived()
            transaction.set_rollback(True)

    run()
