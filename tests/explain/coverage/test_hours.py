"""The arithmetic of hours, and their words."""

from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from apps.events.windows import DAYS, Window
from apps.explain.coverage.hours import Hours, in_words

# A Tuesday.
NOW = datetime(2027, 1, 12, 10, tzinfo=UTC)
PERIOD = NOW, NOW + timedelta(weeks=4)


def hours(*spans):
    return Hours.of((NOW + timedelta(hours=start), NOW + timedelta(hours=end)) for start, end in spans)


def weekly(days, start, end, period=PERIOD, zone="UTC"):
    return Hours.of(Window.read({"days": days, "start": start, "end": end, "time_zone": zone}).spans(*period))


def test_the_arithmetic_agrees_with_that_of_sets():
    random = Random(1)

    def whole(numbers):
        return hours(*((one, one + 1) for one in numbers))

    for _ in range(200):
        one, other = (set(random.sample(range(16), random.randrange(17))) for _ in range(2))
        assert whole(one) - whole(other) == whole(one - other)
        assert whole(one) & whole(other) == whole(one & other)
        assert whole(one) | whole(other) == whole(one | other)


@pytest.mark.parametrize(
    ("these", "words"),
    [
        (Hours((PERIOD,)), "At all times"),
        (weekly(DAYS[:5], "19:00", "07:00"), "Mon to Fri 19:00–07:00"),
        (weekly(DAYS, "09:00", "11:00"), "Every day 09:00–11:00"),
        (weekly(["mon", "thu"], "22:00", "00:00"), "Mon and Thu 22:00–24:00"),
        (weekly(DAYS[5:], "00:00", "00:00"), "Sat and Sun all day"),
        (
            Hours((PERIOD,)) - weekly(DAYS[:5], "07:00", "19:00"),
            "Mon to Thu 19:00–07:00; Fri 19:00 to Mon 07:00",
        ),
        (weekly(["sun"], "01:00", "02:00") | hours((24, 26)), "Sun 01:00–02:00; Wed 13 Jan 10:00–12:00"),
        (Hours((PERIOD,)) - weekly(["sun"], "09:00", "10:00"), "Sun 10:00 to the next Sun 09:00"),
        (hours((0, 5), (600, 672)), "From now until Tue 12 Jan 15:00; from Sat 6 Feb 10:00 on"),
        (hours((24, 192)), "Wed 13 Jan 10:00 to Wed 20 Jan 10:00"),
        (hours((9, 21), (33, 45), (57, 69)), "Tue 12 Jan to Thu 14 Jan, each day 19:00–07:00"),
    ],
)
def test_hours_are_said_in_few_words(these, words):
    assert in_words(these, PERIOD, UTC) == words


def test_many_odd_hours_end_in_a_count():
    assert in_words(hours(*((5 * n, 5 * n + 1) for n in range(1, 11))), PERIOD, UTC).endswith("; and 6 more")


def test_a_week_reads_the_same_across_a_change_of_the_clocks():
    spring = datetime(2027, 3, 16, tzinfo=UTC), datetime(2027, 4, 13, tzinfo=UTC)
    nights = weekly(DAYS, "19:00", "07:00", spring, "Europe/Berlin")
    assert in_words(nights, spring, ZoneInfo("Europe/London")) == "Every day 18:00–06:00"
