from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from apps.delivery.models import Line
from apps.events.models import Event
from apps.inbox.models import Item
from apps.workspaces.directory import Directory

# As an event keeps it: see `Decision.stored`.
Stored = dict[str, Any]
# The uid of an event that never arrived.
MADE_UP = UUID(int=2**128 - 1)


@dataclass(frozen=True, slots=True)
class Answer:
    """Who gets an event and when, and what was decided about it. A surface shows none of the event's text."""

    event: Event
    people: Directory
    lines: list[Line] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    decisions: list[Stored] = field(default_factory=list)

    @property
    def at(self) -> datetime:
        return self.event.created_at

    def username(self, person_id: int | None) -> str | None:
        person = self.people.get(person_id)
        return person.username if person else None

    def usernames(self, decision: Stored) -> list[str]:
        return [name for one in decision["people"] if (name := self.username(one))]
