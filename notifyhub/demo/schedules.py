"""The demo's schedules, whose rotations began some weeks ago."""

from datetime import datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from apps.events.windows import DAYS, instant
from apps.schedules.models import Override, Schedule, Watch
from apps.schedules.policy import fact_of
from apps.schedules.services import create_schedule
from notifyhub.demo.company import TIME_ZONE, Demo

WEEK = timedelta(weeks=1)


def add_schedules(demo: Demo) -> None:
    """The owner has the first schedule now. The second has a layer for nights, and a gap each Sunday."""
    zone = ZoneInfo(TIME_ZONE)
    monday = _last_handover(demo.now.astimezone(zone).replace(tzinfo=None))
    began = monday - 6 * WEEK
    engineers = _add(demo, "Engineers", _rotation(demo, ["maya", "sam", "jonas"], began, 168))
    # The service would announce it, and the demo would publish that as of its first event, days too early.
    Override.objects.create(
        schedule=engineers,
        person=demo.people["jonas"],
        author=demo.people["sam"],
        starts_at=instant(monday + WEEK + timedelta(days=3), zone),
        ends_at=instant(monday + WEEK + timedelta(days=5), zone),
        created_at=demo.now - timedelta(days=1),
    )
    days = {"days": list(DAYS[:6]), "start": "07:00", "end": "19:00"}
    nights = {"days": list(DAYS), "start": "19:00", "end": "07:00"}
    _add(
        demo,
        "Dispatch desk",
        _rotation(demo, ["priya"], began.replace(hour=7), 168, days),
        _rotation(demo, ["tomas", "elena"], began.replace(hour=19), 48, nights),
    )


def _last_handover(wall: datetime) -> datetime:
    monday = datetime.combine(wall.date() - timedelta(days=wall.weekday()), time(9))
    return monday if monday <= wall else monday - WEEK


def _add(demo: Demo, name: str, *rotations: dict[str, Any]) -> Schedule:
    definition = {"name": name, "time_zone": TIME_ZONE, "rotations": list(rotations)}
    schedule = create_schedule(demo.people["jonas"], demo.workspace, definition)
    # A worker would otherwise see the running shift as just begun, and give its person the open alerts again.
    Watch.objects.filter(schedule=schedule).update(on_call_id=fact_of(schedule).on_call(demo.now))
    return schedule


def _rotation(
    demo: Demo, names: list[str], first: datetime, hours: int, window: dict[str, Any] | None = None
) -> dict[str, Any]:
    return {
        "people": [demo.people[name].username for name in names],
        "first_handover": first.isoformat(timespec="minutes"),
        "shift_hours": hours,
        "window": window,
    }
