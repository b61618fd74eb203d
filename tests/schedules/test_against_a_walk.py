"""Compares who is on call with a walk through every minute of the days around a clock change.

The walk shares no code with the product. It never converts a wall time to a moment. It only reads each zone's
clock once a minute, and remembers the latest time that the clock has shown. Something happens when that
reaches its wall time: at the jump if the clocks skip it, and the first time if they repeat it.
"""

from datetime import UTC, datetime, timedelta
from itertools import groupby
from random import Random
from zoneinfo import ZoneInfo

import pytest

from apps.schedules import overrides, services
from apps.schedules.policy import fact_of
from apps.schedules.shifts import gaps_between
from apps.workspaces import members
from tests.support.people import add_member

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
MINUTES = 4 * 24 * 60
WEEK = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
NAMES = ["ann", "bob", "cai", "dev"]
# Lord Howe changes by half an hour, and Santiago and Havana change at midnight.
CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("Australia/Lord_Howe", "2027-04-04"),
    ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2027-04-04"),
    ("America/Santiago", "2027-09-05"),
    ("America/Havana", "2027-03-14"),
    ("America/Havana", "2027-11-07"),
]


class Walk:
    """Knows only how things are in the present minute, so nothing that it has noted can change later."""

    def __init__(self, zones):
        self.shown = dict.fromkeys(zones, datetime.fromisoformat("2000-01-01"))
        self.absent = set()
        # Each as [name, start, end], oldest first.
        self.overrides = []

    def define(self, definition):
        self.zone, self.rotations = definition["time_zone"], definition["rotations"]
        self.handovers = [datetime.fromisoformat(one["first_handover"]) for one in self.rotations]
        self.begun = [0] * len(self.rotations)

    def who(self, now):
        for zone, latest in self.shown.items():
            self.shown[zone] = max(latest, now.astimezone(ZoneInfo(zone)).replace(tzinfo=None))
        layers = [self._of_rotation(number) for number in range(len(self.rotations))]
        layers += [name for name, start, end in self.overrides if start <= now < end]
        return next((name for name in reversed(layers) if name and name not in self.absent), None)

    def _of_rotation(self, number):
        rotation, wall = self.rotations[number], self.shown[self.zone]
        while self.handovers[number] <= wall:
            self.handovers[number] += timedelta(hours=rotation["shift_hours"])
            self.begun[number] += 1
        if not self.begun[number] or not self._is_open(rotation["window"], wall):
            return None
        people = rotation["people"]
        in_line = (people[(self.begun[number] - 1 + step) % len(people)] for step in range(len(people)))
        return next((name for name in in_line if name not in self.absent), None)

    def _is_open(self, window, wall):
        if window is None:
            return True
        clock = f"{wall.hour:02}:{wall.minute:02}"
        today, yesterday = (WEEK[wall.weekday() - back] in window["days"] for back in (0, 1))
        if window["start"] < window["end"]:
            return today and window["start"] <= clock < window["end"]
        return (today and clock >= window["start"]) or (yesterday and clock < window["end"])


class Story:
    """Makes the same random changes to a stored schedule and to a walk."""

    def __init__(self, seed, zone, day, workspace, admin):
        self.random, self.zone, self.day = Random(f"{seed} {zone} {day}"), zone, day
        self.workspace, self.admin, self.walk = workspace, admin, Walk({zone, "Asia/Kolkata"})
        self.people = {name: add_member(workspace, name) for name in NAMES}
        self.stored = []
        self.walk.define(definition := self._definition(zone))
        self.schedule = services.create_schedule(admin, workspace, {"name": "Primary", **definition})

    def change(self, now):
        changes = [
            self._edit,
            self._come_or_go,
            self._come_or_go,
            self._override,
            self._override,
            self._revise,
        ]
        self.random.choice(changes)(now)

    def _edit(self, now):
        definition = self._definition(self.random.choice([self.zone] * 4 + ["Asia/Kolkata"]))
        # Only members can be named anew.
        for name in self.walk.absent:
            self._membership(name)
        services.update_schedule(self.admin, self.schedule, definition)
        self.walk.define(definition)

    def _come_or_go(self, now):
        name = self.random.choice(NAMES)
        member = self._membership(name)
        if name not in self.walk.absent and self.random.random() < 0.5:
            members.remove_member(self.admin, member)
        else:
            members.update_member(self.admin, member, active=name in self.walk.absent)
        self.walk.absent ^= {name}

    def _membership(self, name):
        return self.workspace.members.get_or_create(person=self.people[name], defaults={"active": False})[0]

    def _override(self, now):
        if terms := self._terms(now):
            self.stored.append(overrides.create_override(self.admin, self.schedule, terms))
            self.walk.overrides.append(list(terms.values()))

    def _revise(self, now):
        unfinished = [number for number, one in enumerate(self.walk.overrides) if one[2] > now]
        if not unfinished:
            return
        number = self.random.choice(unfinished)
        if self.random.random() < 0.6 and (terms := self._terms(now)):
            overrides.update_override(self.admin, self.stored[number], terms)
            self.walk.overrides[number] = list(terms.values())
        else:
            overrides.delete_override(self.admin, self.stored[number])
            self.walk.overrides[number][2] = now

    def _terms(self, now):
        present = [name for name in NAMES if name not in self.walk.absent]
        start = now + self.random.randint(-200, 300) * MINUTE
        end = max(start, now) + self.random.randint(1, 900) * MINUTE
        return present and {"person": self.random.choice(present), "starts_at": start, "ends_at": end}

    def _definition(self, zone):
        return {"time_zone": zone, "rotations": [self._rotation() for _ in range(self.random.randint(1, 3))]}

    def _rotation(self):
        days = self.random.sample(WEEK, self.random.randint(4, 7))
        window = {"days": days, "start": self._time(), "end": self._time()}
        return {
            "people": self.random.choices(NAMES, k=self.random.randint(1, 5)),
            "first_handover": f"{self.day + self.random.randint(-9, 1) * DAY:%Y-%m-%d}T{self._time()}",
            "shift_hours": self.random.choice([1, 1, 1.25, 1.5, 2, 7, 12, 24, 24, 168]),
            "window": self.random.choice([None, window]),
        }

    def _time(self):
        """Mostly in the hours in which clocks change."""
        hour = self.random.choice([23, 0, 1, 2, 2, 3, self.random.randrange(24)])
        return f"{hour:02}:{self.random.choice([0, 15, 30, 45, 59]):02}"


def runs(minutes, start):
    """Each stretch with one answer, as its start, its end and that answer."""
    for who, stretch in groupby(minutes):
        end = start + len(list(stretch)) * MINUTE
        yield start, end, who
        start = end


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "changes"), [(1, 0), (3, 12), (4, 30)])
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_shifts_gaps_and_who_is_on_call_agree_with_a_walk(clock, workspace, admin, zone, day, seed, changes):
    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - 2 * DAY
    end = start + MINUTES * MINUTE
    assert start.astimezone(ZoneInfo(zone)).utcoffset() != end.astimezone(ZoneInfo(zone)).utcoffset()
    clock.move_to(start, tick=False)
    story = Story(seed, zone, datetime.fromisoformat(day), workspace, admin)
    changing, walked = set(story.random.sample(range(MINUTES), changes)), []
    for minute in range(MINUTES):
        now = start + minute * MINUTE
        if minute in changing:
            clock.move_to(now, tick=False)
            story.change(now)
        name = story.walk.who(now)
        walked.append(name and story.people[name].pk)

    fact = fact_of(story.schedule)
    assert [fact.on_call(start + minute * MINUTE) for minute in range(MINUTES)] == walked
    assert list(fact.each_shift(start, end)) == fact.shifts(start, end)
    for first, last in [(0, MINUTES), *(sorted(story.random.sample(range(MINUTES), 2)) for _ in range(5))]:
        span = start + first * MINUTE, start + last * MINUTE
        expected = list(runs(walked[first:last], span[0]))
        assert fact.shifts(*span) == [one for one in expected if one[2]]
        assert gaps_between(fact.shifts(*span), *span) == [one[:2] for one in expected if not one[2]]
