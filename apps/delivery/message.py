from dataclasses import dataclass

from apps.events.models import Event
from apps.workspaces.directory import Recipient


@dataclass(frozen=True, slots=True)
class Message:
    """All that a sender needs for one attempt. It is gathered beforehand, so a sender makes no query."""

    # The same at every attempt of a line, so that a receiver can drop a repeat.
    delivery_id: str
    event: Event
    # Where the item opens in the inbox.
    inbox_url: str
    escalation: bool = False
    recipient: Recipient | None = None
    unsubscribe_url: str = ""
