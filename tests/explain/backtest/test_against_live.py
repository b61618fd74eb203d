"""A backtest's counts are those of a live run, read here from its decisions and its ledger."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from apps.alerts import services as alerts
from apps.catalog.models import Entry
from apps.dispatch.pipeline import caps
from apps.dispatch.pipeline.reach import has_reached
from apps.dispatch.setup import current_setup
from apps.events.models import Alert, Event
from apps.events.windows import DAYS
from apps.explain.backtest import Backtest, history
from apps.explain.records import time_of
from apps.rules.models import Unsubscribed
from apps.rules.policy import REACHED_NOBODY
from apps.rules.services import create_rule
from apps.silences.models import Silence
from tests.support.clock import pass_time
from tests.support.delivery import add_hook
from tests.support.events import post
from tests.support.muting import add_silence, keep_quiet
from tests.support.people import add_member
from tests.support.phone import add_gateway, add_phone
from tests.support.routes import add_route, to_channel
from tests.support.schedules import add_schedule, rotation

pytestmark = pytest.mark.slow

# A Tuesday, half an hour before the windows open.
START = datetime(2027, 1, 12, 9, 30, tzinfo=UTC)
VERDICTS = ("fired", "cooled_down", "skipped", "flapping", "late")
COUNTS = ("matched", *VERDICTS, "held", "escalated_at_once", "reached_nobody", "notified", "capped")
SAM, KIM, UNSUBSCRIBED = (f"{name}@outside.example" for name in ("sam", "kim", "lee"))
# Both schedules hand over every hour, at ten to. The second has nobody from 09:35 to 10:10.
HOURLY, WITH_A_GAP = {"schedules": ["Hourly"]}, {"schedules": ["With a gap"]}
DRIVER = {"from_event": ["driver"], "outsiders": True}


def escalation(*recipients, repeat=0):
    """No timeout is over within a story, so only the steps that do not wait are sent."""
    first, *then = ({"timeout_seconds": 30 * 24 * 3600, "recipients": who} for who in recipients)
    return {**first, "then": then, "repeat": repeat}


ESCALATION = escalation({"roles": ["owner"]})
IN_STEPS = escalation(WITH_A_GAP, DRIVER, HOURLY, repeat=1)

windows = st.fixed_dictionaries(
    {
        "start": st.just("10:00"),
        "end": st.sampled_from(["10:20", "18:00"]),
        "outside": st.sampled_from(["hold", "hold", "skip"]),
    }
)
recipients = st.fixed_dictionaries(
    {
        "roles": st.sampled_from([["owner"], ["member"], ["owner", "member"]]),
        "from_event": st.sampled_from([[], ["driver"]]),
        "outsiders": st.booleans(),
    }
)
rules = st.fixed_dictionaries(
    {
        "conditions": st.sampled_from([[], [{"field": "depot", "values": [1, "2"]}]]),
        "recipients": recipients | st.sampled_from([HOURLY, WITH_A_GAP, WITH_A_GAP | DRIVER]),
        "channels": st.sampled_from([["email"], [], ["email", "push", "phone"]]),
        "cooldown_seconds": st.sampled_from([0, 300, 3600]),
        "window": st.none() | windows,
        "escalation": st.sampled_from([None, ESCALATION, IN_STEPS, escalation(DRIVER)]),
    }
)
# Each is an event's name, and the minute at which its trouble began.
AS_ALERTMANAGER = {"start 1": ("van.broke", 1), "start 2": ("van.broke", 2), "end 1": ("van.mended", 1)}
steps = st.tuples(
    st.sampled_from([0, 0, 1, 5, 12, 30, 1440]),
    st.sampled_from(["van.broke"] * 5 + ["van.mended"] * 2 + list(AS_ALERTMANAGER) + ["by hand"]),
    st.sampled_from(["a", "a", "a", "b", "c", ""]),
    # The third depot's events are urgent.
    st.sampled_from([1, 2, 3]),
    st.lists(st.sampled_from(["mara", "nobody", SAM, KIM, UNSUBSCRIBED]), max_size=2),
)
worlds = st.fixed_dictionaries(
    {
        "audience": st.sampled_from(["rules", "admins", "shared", "members"]),
        "merge_minutes": st.sampled_from([0, 3]),
        "quiet": st.booleans(),
        "silence": st.none() | st.tuples(st.sampled_from([0, 10, 28]), st.sampled_from(["", "a"])),
    }
)
STORM = [(0, "van.broke", subject, 1, "mara") for subject in "abcabcab"]
MENDED = [(1, "van.mended", "a", 1, "mara")]
PLAIN = {"recipients": {"roles": ["owner", "member"]}, "channels": ["email"]}
DRIVERS = {"recipients": DRIVER, "channels": ["email"]}
DRIVES = [
    (0, "van.broke", "a", 1, named) for named in (SAM, KIM, UNSUBSCRIBED, [KIM, SAM], [SAM, "mara"]) * 2
]
MORNINGS = {"start": "10:00", "end": "12:00"}
ADMINS = {"audience": "admins", "merge_minutes": 0, "silence": None, "quiet": False}
COOLING = {**PLAIN, "cooldown_seconds": 3600}
RULES = {**ADMINS, "audience": "rules"}
ON_CALL = {"recipients": WITH_A_GAP, "channels": ["email", "phone"]}
EVERY_FEW_MINUTES = [(4, "van.broke", subject, 1, SAM) for subject in "abcadefghiajk"]


def told_as(*names, subject="a"):
    return [(1, name, subject, 1, "mara") for name in names]


FLAPS = told_as("van.broke", "van.mended") * 5 + [(12, "van.broke", "a", 1, "mara")]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """So that a few events reach the cap, and fill several pages."""
    monkeypatch.setattr(caps, "CAP", 3)
    monkeypatch.setattr(history, "PAGE_SIZE", 4)


# Shrinking a story takes minutes.
@settings(max_examples=30, phases=[Phase.explicit, Phase.generate])
@given(rule=rules, world=worlds, story=st.lists(steps, min_size=8, max_size=16))
@example(rule=PLAIN, world=ADMINS, story=STORM)
@example(rule=PLAIN, world=ADMINS, story=STORM[:2] + MENDED + STORM[:4])
@example(rule={**PLAIN, "cooldown_seconds": 3600}, world=ADMINS, story=STORM[:1] + MENDED + STORM[:4])
@example(rule={**PLAIN, "window": MORNINGS}, world=ADMINS, story=STORM + MENDED)
@example(rule=PLAIN, world={**ADMINS, "merge_minutes": 3}, story=STORM)
@example(rule={**PLAIN, "window": MORNINGS}, world={**ADMINS, "silence": (28, "a")}, story=STORM)
@example(rule=DRIVERS, world=ADMINS, story=DRIVES)
@example(rule={**DRIVERS, "cooldown_seconds": 300}, world=ADMINS, story=DRIVES[2:])
@example(
    rule={**PLAIN, "window": MORNINGS, "cooldown_seconds": 3600},
    world={**ADMINS, "audience": "rules", "silence": (28, "a")},
    story=[STORM[0], (40, *STORM[0][1:])],
)
@example(rule=DRIVERS, world=ADMINS, story=DRIVES + [(0, "van.broke", "a", 3, SAM)] * 5)
@example(rule=PLAIN, world={**ADMINS, "audience": "rules", "quiet": True}, story=[(6, *STORM[0][1:])] * 10)
@example(rule={**DRIVERS, "window": MORNINGS}, world=ADMINS, story=DRIVES)
@example(rule=COOLING, world=RULES, story=FLAPS)
@example(
    rule={**PLAIN, "event": "van.mended", "recipients": {"roles": ["member"]}}, world=ADMINS, story=FLAPS
)
@example(
    rule=COOLING, world=RULES, story=told_as("van.broke", "by hand", "van.mended", "van.broke", "van.broke")
)
@example(rule=COOLING, world=RULES, story=told_as("end 1", "start 1", "start 1", "start 2", "van.broke"))
@example(rule=COOLING, world={**RULES, "silence": (0, "")}, story=STORM + MENDED)
@example(
    rule={**COOLING, "escalation": ESCALATION},
    world={**RULES, "silence": (0, "")},
    story=told_as("van.broke", "van.broke", subject=""),
)
@example(rule={**PLAIN, "window": MORNINGS}, world={**ADMINS, "silence": (0, "")}, story=STORM)
@example(rule={**ON_CALL, "recipients": HOURLY}, world=RULES, story=EVERY_FEW_MINUTES)
@example(rule=ON_CALL, world=RULES, story=EVERY_FEW_MINUTES)
@example(rule={**ON_CALL, "escalation": IN_STEPS}, world=RULES, story=EVERY_FEW_MINUTES)
@example(rule={**ON_CALL, "escalation": IN_STEPS, "window": MORNINGS}, world=RULES, story=EVERY_FEW_MINUTES)
@example(rule={**ON_CALL, "recipients": HOURLY, "window": MORNINGS}, world=RULES, story=STORM)
@example(
    rule={**ON_CALL, "recipients": HOURLY},
    world={**RULES, "silence": (15, "")},
    story=[(16, *STORM[0][1:])],
)
# The second reaches nobody while the first still escalates, so it starts no cooldown.
@example(
    rule={**ON_CALL, "escalation": IN_STEPS, "cooldown_seconds": 300},
    world=RULES,
    story=[(minutes, "van.broke", "a", 1, SAM) for minutes in (1, 6, 1)],
)
def test_a_backtest_counts_what_a_live_run_did(workspace, admin, member, clock, rule, world, story):
    definition = {"name": "Vans", "event": "van.broke", **rule}
    with transaction.atomic():
        clock.move_to(START, tick=False)
        set_up(workspace, admin, member, **world)
        create_rule(admin, workspace, definition)
        live_through(story, workspace, admin, clock)

        report = Backtest(admin, workspace, definition, 30).report()

        per_day, notified, capped = what_happened(definition)
        assert {day: only(counts) for day, counts in report.per_day.items() if only(counts)} == per_day
        assert only(report.totals) == sum(per_day.values(), Counter())
        assert report.totals["matched"] == sum(report.totals[name] for name in VERDICTS)
        assert of_each(report, "notified") == notified
        assert of_each(report, "capped") == capped
        transaction.set_rollback(True)


def set_up(workspace, admin, member, audience, merge_minutes, silence, quiet):
    if quiet:
        keep_quiet(workspace, admin, start="09:35", end="10:05")
    noor = add_member(workspace, "noor", email="")
    add_phone(noor, add_gateway("ntfy://127.0.0.1:9/{address}"))
    hourly = {"first_handover": "2027-01-01T00:50", "shift_hours": 1}
    add_schedule(workspace, rotation(admin, member, noor, **hourly), name="Hourly")
    gap = {"days": DAYS, "start": "10:10", "end": "09:35"}
    add_schedule(workspace, rotation(member, admin, **hourly, window=gap), name="With a gap")
    Unsubscribed.objects.create(workspace=workspace, address=UNSUBSCRIBED)
    add_route(
        admin, workspace, to_channel(add_hook(workspace, "https://example.com")), name="van.*", level="info"
    )
    common = {"workspace": workspace, "label": "Van", "type": "fleet"}
    Entry.objects.create(**common, name="van.broke", audience=audience, merge_minutes=merge_minutes)
    Entry.objects.create(**common, name="van.mended", audience="rules", resolves="van.broke")
    if silence:
        starts = START + timedelta(minutes=silence[0])
        add_silence(
            workspace, admin, starts_at=starts, ends_at=starts + timedelta(minutes=8), subject=silence[1]
        )


def live_through(story, workspace, admin, clock):
    for minutes, name, subject, depot, driver in story:
        wait(timedelta(minutes=minutes, seconds=1), clock)
        if name == "by hand":
            for alert in Alert.objects.filter(subject=subject).exclude(state="resolved"):
                alerts.resolve(workspace.members.get(person=admin), alert.pk)
            continue
        name, minute = AS_ALERTMANAGER.get(name, (name, None))
        post(
            workspace,
            name,
            start=minute and START + timedelta(minutes=minute),
            subject=subject,
            level="urgent" if depot == 3 else None,
            data={"depot": depot, "driver": driver},
        )
    wait(timedelta(hours=1), clock)


def wait(span, clock):
    pass_time(clock, timezone.now() + span)


def what_happened(rule):
    per_day, notified, capped = defaultdict(Counter), Counter(), Counter()
    for event in Event.objects.filter(name=rule["event"], merged_into=None):
        lines = list(event.lines.filter(policy="rule").select_related("recipient"))
        stopped = people_of(one for one in lines if "hourly_cap" in (one.reason, waited_for(one)))
        going = [one for one in lines if one.outcome in ("delivered", "sending") and loud(one, event)]
        told = people_of(going + [one for one in lines if waited_for(one)]) - stopped
        verdict = verdict_on(event, rule)
        verdict += reach_of(event, lines) if "fired" in verdict else []
        per_day[event.created_at.date()] += Counter(verdict, notified=len(told), capped=len(stopped))
        notified.update(told)
        capped.update(stopped)
    return {day: counts for day, counts in per_day.items() if counts}, notified, capped


def verdict_on(event, rule):
    """The rule's last answer, since it is asked again when a silence ends."""
    verdicts = {
        None: ["matched", "fired"],
        "cooldown": ["matched", "cooled_down"],
        "outside_window": ["matched", "skipped"],
        "condition": [],
    }
    answers = [one for one in event.decisions if one["policy"] == "rule" and "step" not in one]
    if not answers:
        matches = not rule.get("conditions") or event.data["depot"] in (1, 2)
        return ["matched", "flapping" if event.decisions[0]["reason"] == "flapping" else "late"] * matches
    said = [one for one in answers if one["reason"] in verdicts][-1]
    return verdicts[said["reason"]] + ["held"] * ("waits" in said["detail"])


def reach_of(event, lines):
    fired = [
        one
        for one in event.decisions
        if (one["policy"], one["reason"]) == ("rule", None) and "step" not in one
    ]
    hurried = any(one["detail"].startswith(REACHED_NOBODY) for one in event.decisions)
    nobody = has_gone(event, time_of(fired[-1], event)) and not any(map(has_reached, lines))
    return ["escalated_at_once"] * hurried + ["reached_nobody"] * nobody


def has_gone(event, fired_at):
    """Whether the first wave's time has come, outside a silence and before the end of its alert."""
    window = current_setup(event.workspace_id).rules.by_event[event.name][0].window
    at = window.next_open(fired_at) if window else fired_at
    ended_at = event.alert.resolved_at if event.alert and event.alert.name == event.name else None
    return at <= (ended_at or timezone.now()) and not silenced(event, at)


def waited_for(line):
    return (line.params or {}).get("summary")


def loud(line, event):
    return not silenced(event, line.settled_at or line.due_at or line.created_at)


def silenced(event, at):
    silences = Silence.objects.filter(starts_at__lte=at, ends_at__gt=at, subject__in=["", event.subject])
    return silences.exists()


def people_of(lines):
    return {line.recipient.username if line.recipient else line.address for line in lines}


def only(counts):
    return +Counter({name: counts[name] for name in COUNTS})


def of_each(report, name):
    return +Counter({share.person: share.counts[name] for share in report.per_person})
