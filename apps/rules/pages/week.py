"""A window drawn over a week."""

from calendar import day_abbr
from collections.abc import Collection
from dataclasses import dataclass
from datetime import time

from apps.events.windows import DAYS

_DAY = 24 * 60


@dataclass(frozen=True, slots=True)
class Stretch:
    """In minutes since midnight."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        return " to ".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end))


def week_of(days: Collection[str], start: time, end: time) -> list[tuple[str, list[Stretch]]]:
    """Each day with its open stretches. What passes midnight shows on the next day, Sunday's on Monday."""
    opens, closes = (moment.hour * 60 + moment.minute for moment in (start, end))
    overnight = closes <= opens
    week = []
    for number, day in enumerate(DAYS):
        carried = [Stretch(0, closes)] if overnight and closes and DAYS[number - 1] in days else []
        own = [Stretch(opens, _DAY if overnight else closes)] if day in days else []
        week.append((day_abbr[number], carried + own))
    return week
