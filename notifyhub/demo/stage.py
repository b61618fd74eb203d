from dataclasses import dataclass, field
from datetime import datetime

from apps.workspaces.models import Person, Workspace


@dataclass(frozen=True, slots=True)
class Stage:
    """What each part of the demo is handed."""

    workspace: Workspace
    receiver_url: str
    now: datetime
    # By first name, since a username may have had to give way to a real account's.
    people: dict[str, Person] = field(default_factory=dict)

    @property
    def owner(self) -> Person:
        return self.people["maya"]
