"""Stacked bars by day, laid out for the template `delivery/chart.html`.

Horizontal positions are percentages and vertical ones are pixels, so the bars stretch with the page while the
text keeps its size.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import count
from math import ceil

from apps.base.words import named_day

PLOT_HEIGHT = 160
# One failure among a million deliveries must still be seen.
THINNEST_BAR = 2
MOST_LABELS = 7


@dataclass(frozen=True, slots=True)
class Series:
    label: str
    tone: str


@dataclass(frozen=True, slots=True)
class Bar:
    series: Series
    count: int
    y: int
    height: int


@dataclass(frozen=True, slots=True)
class Column:
    day: date
    left: str
    middle: str
    width: str
    labelled: bool
    bars: list[Bar]

    @property
    def title(self) -> str:
        return " · ".join([named_day(self.day), *(f"{bar.series.label}: {bar.count:,}" for bar in self.bars)])


class DayChart:
    """`days` holds, oldest first, one count for each of `series`. The first series is drawn lowest."""

    def __init__(self, title: str, series: Sequence[Series], days: Mapping[date, Sequence[int]]) -> None:
        self.title, self.series, self.days = title, series, days
        self.top = _round_up(max(map(sum, days.values()), default=0))

    def totals(self) -> list[tuple[Series, int]]:
        return [(one, sum(day[at] for day in self.days.values())) for at, one in enumerate(self.series)]

    def ticks(self) -> list[tuple[int, str]]:
        return [(PLOT_HEIGHT * (2 - half) // 2, _short(self.top * half // 2)) for half in range(3)]

    def columns(self) -> Iterator[Column]:
        stride = ceil(len(self.days) / MOST_LABELS)
        for at, (day, counts) in enumerate(self.days.items()):
            yield Column(
                day,
                left=self._across(at + 0.18),
                middle=self._across(at + 0.5),
                width=self._across(0.64),
                labelled=(len(self.days) - 1 - at) % stride == 0,
                bars=list(self._stack(counts)),
            )

    def rows(self) -> list[tuple[str, list[str]]]:
        """The same numbers for a table. Formatting a thousand of them in the template takes far longer."""
        return [(named_day(day), [f"{one:,}" for one in counts]) for day, counts in self.days.items()]

    def _across(self, days: float) -> str:
        return f"{days / len(self.days):.2%}"

    def _stack(self, counts: Sequence[int]) -> Iterator[Bar]:
        y = PLOT_HEIGHT
        for series, number in zip(self.series, counts, strict=True):
            if number:
                height = max(round(PLOT_HEIGHT * number / self.top), THINNEST_BAR)
                y -= height
                yield Bar(series, number, y, height)


def _round_up(highest: int) -> int:
    """The top of the axis: the next round number that is even, so that the middle tick is whole too."""
    rounds = (step * 10**power for power in count() for step in (2, 4, 6, 10))
    return next(number for number in rounds if number >= highest)


def _short(number: int) -> str:
    if number >= 10**6:
        return f"{number // 10**6}M"
    return f"{number // 1000}k" if number >= 1000 else str(number)
