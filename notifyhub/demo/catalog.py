"""The events that the company's own applications raise, and the keys that they publish with."""

from apps.catalog.entries import create_entry
from apps.events.levels import Level
from apps.events.models import Audience
from apps.workspaces.keys import create_source_key
from notifyhub.demo.stage import Stage

ENTRIES = (
    ("van.too_warm", "Cold chain at risk", "dispatch", Audience.MEMBERS, Level.ATTENTION),
    ("round.late", "Round running late", "dispatch", Audience.SHARED, Level.ATTENTION),
    ("depot.day_closed", "Day closed", "reports", Audience.SHARED, Level.INFO),
    ("rota.changed", "Rota changed", "rota", Audience.PERSON, Level.INFO),
)
SOURCES = {"fleet": "Fleet tracker", "planner": "Route planner", "alertmanager": "Alertmanager"}


def describe(stage: Stage) -> None:
    for entry in ENTRIES:
        fields = dict(zip(("name", "label", "type", "audience", "level"), entry, strict=True))
        create_entry(stage.owner, stage.workspace, merge_minutes=60, **fields)
    for source, name in SOURCES.items():
        create_source_key(stage.people["jonas"], stage.workspace, name, source)
