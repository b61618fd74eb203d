"""A night of planned work under a silence, more to come, and an owner who sleeps."""

from datetime import time, timedelta

from apps.catalog.quiet_hours import Hours, set_quiet_hours
from apps.silences.services import create_silence
from notifyhub.demo import past
from notifyhub.demo.stage import Stage

DATABASES = {"name": "alert.*", "conditions": [{"field": "labels.team", "values": ["db"]}]}
PRINTER = {"source": "alertmanager", "name": "alert.firing", "subject": "alert/printer"}
# What it matches, the hours from now at which it starts and ends, and why.
SILENCES = (
    (DATABASES, -10, -8, "Upgrading PostgreSQL on db-2."),
    (PRINTER, -3, 21, "The engineer comes tomorrow."),
    (DATABASES, 62, 64, "Upgrading PostgreSQL on db-1."),
)
# Hours from now, name, subject, team and title.
ALERTS = (
    (-9.5, "alert.firing", "alert/replica", "db", "Replica db-2 is unreachable"),
    (-8.8, "alert.resolved", "alert/replica", "db", "Replica db-2 is unreachable"),
    (-2.2, "alert.firing", "alert/printer", "depot", "Label printer 3 is offline"),
    (-1.9, "alert.firing", "alert/checkout", "web", "The booking page answers with errors"),
    (-1.5, "alert.resolved", "alert/checkout", "web", "The booking page answers with errors"),
)


def keep(stage: Stage) -> None:
    for match, start, end, comment in SILENCES:
        starts_at, ends_at = (stage.now + timedelta(hours=hours) for hours in (start, end))
        definition = {**match, "starts_at": starts_at, "ends_at": ends_at, "comment": comment}
        create_silence(stage.people["jonas"], stage.workspace, definition)
    for hours, name, subject, team, title in ALERTS:
        fields = {"name": name, "title": title, "subject": subject, "data": {"labels": {"team": team}}}
        past.publish(stage.workspace, "alertmanager", fields, stage.now + timedelta(hours=hours))
    set_quiet_hours(stage.workspace.members.get(person=stage.owner), Hours(time(22), time(7)))
