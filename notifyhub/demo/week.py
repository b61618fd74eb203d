"""What happened in the last seven days."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from notifyhub.demo import past, reading
from notifyhub.demo.rules import CUSTOMER
from notifyhub.demo.stage import Stage

DISTRICTS = ("Noord", "De Pijp", "Westpoort", "Oost", "Amstelveen", "Zuidas", "Diemen")
ALERTS = (
    ("Tracking API answers slowly", "The 95th percentile has been above 2 s for 10 minutes."),
    ("Label printer queue is backing up", "More than 200 labels wait at the Westpoort depot."),
    ("Geocoder error rate is above 5%", "New addresses may be placed on the wrong street."),
)


class Happening(NamedTuple):
    hours_ago: float
    source: str
    fields: dict[str, Any]
    # The first name of whoever acknowledges it at once.
    answered_by: str = ""


def play(stage: Stage) -> None:
    days = (one for day in range(7) for one in _ordinary_day(day))
    happenings = [*days, *_incidents(), *_breakdowns(), *_on_the_road(), *_rota(stage)]
    for happening in sorted(happenings, key=lambda one: -one.hours_ago):
        at = stage.now - timedelta(hours=happening.hours_ago)
        past.wait_until(stage.workspace, at)
        event = past.publish(stage.workspace, happening.source, happening.fields, at)
        if happening.answered_by:
            reading.answer(stage, happening.answered_by, event)
    past.wait_until(stage.workspace, stage.now)


def _at(hours_ago: float, source: str, name: str, title: str, body: str, **fields: Any) -> Happening:
    return Happening(hours_ago, source, {"name": name, "title": title, "body": body, **fields})


def _ordinary_day(day: int) -> Iterator[Happening]:
    hours, parcels, missed = 24 * day, 1840 + day * 137 % 400, 9 + day * 5 % 14
    title, body = f"Day closed with {parcels:,} parcels delivered", f"{missed} go out again tomorrow."
    data = {"delivered": parcels, "missed": missed}
    yield _at(hours + 14, "planner", "depot.day_closed", title, body, data=data)
    for late in range(1 + day * 2 % 3):
        number, district = 11 + day * 3 + late, DISTRICTS[(day + late * 3) % 7]
        title = f"Round {number} in {district} is {20 + number % 4 * 5} minutes late"
        body = f"{3 + number % 5} stops will miss their delivery window."
        yield _at(hours + 1.6 + late, "planner", "round.late", title, body, subject=f"round/{number}")
    if day:
        (title, body), subject = ALERTS[day % 3], f"alert/{day}"
        yield _at(hours + 6, "alertmanager", "alert.firing", title, body, subject=subject)
        yield _at(hours + 5.5, "alertmanager", "alert.resolved", title, "", subject=subject)


def _incidents() -> Iterator[Happening]:
    for hours in (0.9, 0.75, 0.6, 0.45):
        title, body = "Van 7’s cold box is above 8 °C", "It carries 14 pharmacy orders."
        yield _at(hours, "fleet", "van.too_warm", title, body, subject="van/7", data={"celsius": 9.4})
    title, body = "Disk on db-1 is over 90% full", "At this rate it is full in six hours."
    yield _at(1.1, "alertmanager", "alert.firing", title, body, subject="alert/disk", level="urgent")
    title, body = "The nightly backup of orders failed", "The storage bucket refused the upload."
    yield _at(57, "backups", "system.backup_failed", title, body)
    title, body = "Driver app 4.12 is live", "Drivers can now scan several parcels at once."
    yield _at(4, "ci", "deploy.finished", title, body, link="https://example.com/releases/4.12")


def _breakdowns() -> Iterator[Happening]:
    for hours, van, place, region, answered_by in (
        (99, 4, "in the IJ tunnel", "north", "elena"),
        (52, 21, "on the A9", "south", ""),
        (0.3, 12, "on the A10", "north", ""),
    ):
        title = f"Van {van} broke down {place}"
        body = f"The driver is safe. {van + 26} parcels need another van."
        about = {"subject": f"van/{van}", "data": {"van": van, "depot": {"region": region}}}
        yield _at(hours, "fleet", "fleet.vehicle_breakdown", title, body, **about)._replace(
            answered_by=answered_by
        )


def _on_the_road() -> Iterator[Happening]:
    # Twelve hours apart, one falls to each shift.
    for hours, trip in ((33, 5120), (21, 5164)):
        title, body = f"Trip {trip} could not be finished", "The driver ran out of hours."
        yield _at(hours, "fleet", "trip.failed", title, body, subject=f"trip/{trip}")
    for ago, van in ((3.4, 9), (3.3, 9), (3.2, 9), (3.1, 15)):
        title, body = f"Van {van}’s tracker is silent", "Its last position was near the Coen tunnel."
        yield _at(ago, "fleet", "fleet.signal_loss", title, body, subject=f"van/{van}", data={"van": van})
    for hours, stop, why in ((140, 311, "The gate was locked."), (27, 874, "Nobody was home.")):
        yield _at(hours, "fleet", "stop.failed", f"Stop {stop} was not served", why, subject=f"stop/{stop}")
    title, body = "Order 88213 will miss its slot", "It is now expected 25 minutes after the slot ends."
    about = {"subject": "order/88213", "data": {"customer": {"email": CUSTOMER}}}
    yield _at(5, "fleet", "delivery.window_violation", title, body, **about)


def _rota(stage: Stage) -> Iterator[Happening]:
    for hours, name, title, body in (
        (76, "elena", "Your Friday shift now starts at 06:00", "You cover the early rounds for Tomas."),
        (30, "sam", "You are off call this weekend", "Maya has taken your turn."),
        (2.5, "maya", "You are on call this weekend", "You swapped with Sam."),
    ):
        yield _at(hours, "planner", "rota.changed", title, body, to=stage.people[name].username)
