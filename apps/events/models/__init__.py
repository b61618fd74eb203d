"""The stored event, and the alert that follows one trouble through several events."""

from apps.events.models.alert import UNRESOLVED, Alert, AlertState, Page, Responder
from apps.events.models.event import Audience, Event, News, first_uid_at, uids_from

__all__ = [
    "UNRESOLVED",
    "Alert",
    "AlertState",
    "Audience",
    "Event",
    "News",
    "Page",
    "Responder",
    "first_uid_at",
    "uids_from",
]
