"""The key that an alert and its resolve share, for receivers that keep incidents."""

from dataclasses import replace

from apps.delivery.message import Message
from apps.dispatch.pipeline.resolving import counterpart, open_key
from apps.dispatch.setup import current_setup


def with_alert_key(message: Message) -> Message:
    """An event that nothing can resolve gets none, so that it opens an incident of its own."""
    event = message.event
    if event.is_resolve:
        alert = counterpart(event, current_setup(event.workspace_id).catalog)
    else:
        alert = event if event.open_key or event.resolved_at else None
    return replace(message, alert_key=open_key(alert).hex) if alert else message
