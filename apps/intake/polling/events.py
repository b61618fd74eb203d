"""An outbox's events, translated to notifyhub's fields so that they are checked like any other."""

from dataclasses import replace

from apps.events.incoming import Incoming, Rejected
from apps.intake.fields import read_translated, rejected

NOTIFICATION = "ai.nimblebrain/notification"

_ORIGINS = {"id": "eventId", "time": "timestamp", "link": "link.resource"}


def read_outbox_event(raw: object, source: str) -> Incoming | Rejected:
    if not isinstance(raw, dict):
        return rejected("An event must be a JSON object.")
    if raw.get("eventId") in (None, ""):
        return rejected("An event needs an id, by which a repeat is known.", "eventId", "required")
    meta = raw.get("_meta") or {}
    shown = (meta.get(NOTIFICATION) or {}) if isinstance(meta, dict) else None
    if not isinstance(shown, dict):
        return rejected(f'This must be an object, and so must its "{NOTIFICATION}".', "_meta")
    link = shown.get("link")
    fields = {
        "id": raw["eventId"],
        "name": raw.get("name"),
        "time": raw.get("timestamp"),
        "data": raw.get("data"),
        "link": link.get("resource") if isinstance(link, dict) else link,
        **{field: shown.get(field) for field in ("level", "title", "subject", "body")},
    }
    event = read_translated(fields, source, _ORIGINS)
    return replace(event, from_outbox=True) if isinstance(event, Incoming) else event
