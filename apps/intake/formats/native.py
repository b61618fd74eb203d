"""notifyhub's own format: one event, or an array of them."""

from apps.base.documents import storable
from apps.events.incoming import Incoming, Rejected
from apps.intake import values
from apps.intake.fields import field_named, read_event

_MOST_IGNORED = 20


def read(document: object, source: str | None) -> list[Incoming | Rejected]:
    events = _listed(document)
    values.check_request_events(len(events))
    return [read_event(event, source) for event in events]


def ignored_fields(document: object) -> list[str]:
    """The keys that are no field of an event, so that the sender can be told of a misspelling."""
    keys = {key for event in _listed(document) if isinstance(event, dict) for key in event}
    unknown = sorted(key for key in keys if not field_named(key))
    return [storable(key[: values.NAME_LENGTH]) for key in unknown[:_MOST_IGNORED]]


def _listed(document: object) -> list[object]:
    return document if isinstance(document, list) else [document]
