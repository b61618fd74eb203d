import json
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.events.windows import Window

CASES = json.loads(Path(__file__).with_name("windows.json").read_text())
MINUTE = timedelta(minutes=1)

# Zones, each with a moment at which its clocks change: by an hour, half an hour, at midnight, by a whole day.
CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Santiago", "2024-04-07T03:00Z"),
    ("America/Santiago", "2024-09-08T04:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
    ("Asia/Kolkata", "2027-01-01T00:00Z"),
]
wall_times = st.builds(time, st.sampled_from([0, 1, 2, 3, 7, 22, 23]), st.sampled_from([0, 15, 30, 45]))


@pytest.mark.parametrize("case", CASES, ids=[case["case"] for case in CASES])
def test_when_an_event_goes_out(case):
    at, goes_out = (datetime.fromisoformat(case[name]) for name in ("at", "goes_out"))

    assert Window.read(case["window"]).next_open(at) == goes_out


def walk(window, at):
    """Watch a wall clock minute by minute. The latest time that it has shown decides."""
    moment, latest = at - timedelta(hours=2), datetime.min  # noqa: DTZ901
    while True:
        latest = max(latest, moment.astimezone(window.zone).replace(tzinfo=None))
        today, yesterday = (day % 7 in window.days for day in (latest.weekday(), latest.weekday() - 1))
        if window.start < window.end:
            inside = today and window.start <= latest.time() < window.end
        else:
            inside = (today and latest.time() >= window.start) or (yesterday and latest.time() < window.end)
        if inside and moment >= at:
            return moment
        moment += MINUTE


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.sampled_from(CHANGES),
    st.frozensets(st.integers(0, 6), min_size=1),
    wall_times,
    wall_times,
    st.integers(-180, 180) | st.integers(-2000, 2000),
)
def test_a_window_opens_when_a_walk_by_the_minute_says(change, days, start, end, minutes):
    zone, changes_at = change
    window = Window(days, start, end, ZoneInfo(zone))
    at = datetime.fromisoformat(changes_at).astimezone(UTC) + minutes * MINUTE

    assert window.next_open(at) == walk(window, at)
