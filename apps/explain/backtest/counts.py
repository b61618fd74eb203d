"""Counting what happened, by day and by person."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from apps.workspaces.directory import Directory

# A member's id, or an outsider's address.
Who = int | str
# By an outsider's address or allowance in shared counts, the address that it stands for in one event.
Cast = Mapping[str, str]


@dataclass(slots=True, eq=False)
class Counts:
    """What one event adds. Events that fare alike share one."""

    totals: Counter[str] = field(default_factory=Counter)
    # Each is one more of the named count for that person.
    members: list[tuple[int, str]] = field(default_factory=list)
    outsiders: list[tuple[str, str]] = field(default_factory=list)

    def of_event(self, name: str, people: Collection[Who]) -> None:
        """It counts once, however many it concerns."""
        self.of_people(name, people)
        self.totals[name] = 1

    def of_people(self, name: str, people: Collection[Who]) -> None:
        self.totals[name] = len(people)
        self.members += [(who, name) for who in people if isinstance(who, int)]
        self.outsiders += [(who, name) for who in people if isinstance(who, str)]


@dataclass(frozen=True, slots=True)
class Share:
    """One person's part of the counts."""

    person: str
    outsider: bool
    counts: Counter[str]


@dataclass(frozen=True, slots=True)
class Report:
    totals: Counter[str]
    # Every day, oldest first. What was held counts on the day it arrived.
    per_day: dict[date, Counter[str]]
    # Whoever is notified most comes first.
    per_person: list[Share]


class Tally:
    def __init__(self, people: Directory, zone: ZoneInfo, since: datetime, until: datetime) -> None:
        self._people, self._zone = people, zone
        first, last = self.day_of(since), self.day_of(until)
        days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
        self._per_day: dict[date, Counter[str]] = {day: Counter() for day in days}
        self._per_person: dict[Who, Counter[str]] = defaultdict(Counter)
        self._added: dict[tuple[date, Counts], int] = defaultdict(int)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self._zone).date()

    def add(self, day: date, counts: Counts, cast: Cast) -> None:
        self._added[day, counts] += 1
        for stand_in, name in counts.outsiders:
            self._per_person[cast[stand_in]][name] += 1

    def sum_up(self) -> None:
        for (day, counts), times in self._added.items():
            self._per_day[day].update({name: number * times for name, number in counts.totals.items()})
            for member, name in counts.members:
                self._per_person[member][name] += times
        self._added.clear()

    def report(self) -> Report:
        self.sum_up()
        shares = [self._share(who, counts) for who, counts in self._per_person.items()]
        shares.sort(key=lambda share: (-share.counts["notified"], share.person))
        return Report(sum(self._per_day.values(), Counter()), self._per_day, shares)

    def _share(self, who: Who, counts: Counter[str]) -> Share:
        member = self._people.get(who) if isinstance(who, int) else None
        return Share(member.username if member else str(who), member is None, counts)
