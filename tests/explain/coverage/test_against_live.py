"""Coverage is compared with what the pipeline really sends, in workspaces that are drawn at random."""

from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from apps.catalog.models import Preference
from apps.delivery.models import Line
from apps.events.windows import DAYS
from apps.explain.coverage import AHEAD, gaps_of
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import add_hook
from tests.support.events import post
from tests.support.muting import keep_quiet
from tests.support.people import add_member
from tests.support.rules import add_rule, catch_up, people, steps
from tests.support.schedules import add_override, add_schedule, on_call, rotation

EVENTS = ("trip.failed", "stop.failed", "fleet.vehicle_breakdown")
ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata")


def some_window(random):
    start, end = (f"{random.randrange(24):02}:{random.choice(['00', '30'])}" for _ in range(2))
    days, outside = random.sample(DAYS, random.randint(4, 7)), random.choice(["hold", "skip"])
    return {"days": days, "start": start, "end": end, "time_zone": random.choice(ZONES), "outside": outside}


def some_people(workspace):
    """Ann is always reached, and each of the others has something in the way."""
    ann, ben, cy, di = (add_member(workspace, name) for name in ("ann", "ben", "cy", "di"))
    keep_quiet(workspace, ben)
    for type_ in workspace.catalog.filter(name__in=EVENTS).values_list("type", flat=True).distinct():
        for person, channel in ((cy, "email"), (di, "email"), (di, "in-app")):
            Preference.objects.create(
                member=person.memberships.get(), type=type_, channel=channel, enabled=False
            )
    settings_changed(workspace)
    return [
        ann,
        ben,
        cy,
        di,
        add_member(workspace, "ed", email=""),
        add_member(workspace, "flo", active=False),
    ]


def some_schedule(workspace, random, everyone, name):
    takers = [everyone[0], *random.sample(everyone[1:], 2)]
    layer = rotation(*takers, shift_hours=random.choice([12, 24, 168]), window=some_window(random))
    schedule = add_schedule(workspace, layer, name=name, time_zone=random.choice(ZONES))
    start = timezone.now() + timedelta(hours=random.randrange(600))
    add_override(schedule, random.choice(everyone), start, start + timedelta(days=2))
    return schedule


def add_rules(workspace, random):
    everyone = some_people(workspace)
    schedules = [some_schedule(workspace, random, everyone, name) for name in "AB"]
    add_hook(workspace, "http://127.0.0.1:9/", enabled=random.random() < 0.5)

    def somebody():
        return random.choice([*map(on_call, schedules * 2), people(random.choice(everyone))])

    for event in EVENTS:
        for number in range(random.randint(1, 3)):
            later = [(60, somebody()) for _ in range(random.randrange(3))]
            add_rule(
                workspace,
                f"Rule {number}",
                event,
                random.choice([["email"], ["email"], ["email", "push"], ["email", "ops"]]),
                recipients=somebody(),
                window=random.choice([None, some_window(random)]),
                escalation=steps(*later) if later else None,
            )


def is_sent_at_once(workspace, event, subject):
    uid = post(workspace, event, subject=subject).uid
    for _ in range(2):
        catch_up()
    return Line.objects.filter(event=uid, outcome="sending").exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_an_event_goes_out_at_once_exactly_outside_the_gaps(workspace, clock, seed):
    # These four weeks have the change of the clocks in both America and Europe.
    clock.move_to("2027-03-08T10:00:00Z", tick=False)
    random, now = Random(seed), timezone.now()
    add_rules(workspace, random)
    gaps = {gap.entry.name: gap for gap in gaps_of(workspace, now)}
    samples = [(now + random.random() * AHEAD, random.choice(EVENTS)) for _ in range(10)]
    for event, gap in gaps.items():
        assert not gap.hours - gap.hours.union(one.hours for one in gap.stretches), "A gap has no cause."
        edges = [edge for span in gap.hours.spans for edge in span if now < edge < now + AHEAD]
        for edge in random.sample(edges, min(len(edges), 3)):
            samples += [(edge - timedelta(seconds=1), event), (edge, event)]
    assert gaps

    for number, (at, event) in enumerate(sorted(samples)):
        clock.move_to(at, tick=False)
        in_gap = event in gaps and any(start <= at < end for start, end in gaps[event].hours.spans)
        assert is_sent_at_once(workspace, event, str(number)) != in_gap, (event, at)
