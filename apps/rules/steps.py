"""A wave is whom a rule tells, and how. Who that is, is worked out anew for each event."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from apps.events.matching import texts_at
from apps.workspaces.directory import Directory

MOST_OUTSIDERS = 100


@dataclass(slots=True)
class Found:
    """The recipients of one wave of one event."""

    people: list[int] = field(default_factory=list)
    outsiders: list[str] = field(default_factory=list)
    # The outsiders past the most that one wave takes.
    left_out: set[str] = field(default_factory=set)
    # In words, each who was named and could not be found.
    missing: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Wave:
    roles: frozenset[str]
    teams: frozenset[str]
    people: tuple[int, ...]
    from_event: tuple[str, ...]
    outsiders: bool
    channels: tuple[int, ...]
    lost_a_team: bool = False

    @classmethod
    def read(cls, recipients: Mapping[str, Any], channels: list[int], teams: Mapping[int, str]) -> Self:
        return cls(
            frozenset(recipients.get("roles", ())),
            frozenset(teams[team] for team in recipients.get("teams", ()) if team in teams),
            tuple(recipients.get("people", ())),
            tuple(recipients.get("from_event", ())),
            recipients.get("outsiders", False),
            tuple(channels),
            any(team not in teams for team in recipients.get("teams", ())),
        )

    def size(self, people: Directory) -> int:
        """Roughly how many it tells, whatever the event."""
        return len({*self._by_role_or_team(people), *self.people}) + len(self.from_event)

    def find(self, data: Mapping[str, Any], people: Directory, inactive: frozenset[str]) -> Found:
        """`inactive` has the addresses of members who are turned off. They do not become outsiders."""
        found = Found(list(self._by_role_or_team(people)))
        if self.lost_a_team:
            found.missing.append("a team that was deleted")
        for person_id in self.people:
            if people.get(person_id):
                found.people.append(person_id)
            else:
                found.missing.append("a named person who is no longer an active member")
        for path in self.from_event:
            names = [name.strip() for name in texts_at(data, path) if name.strip()]
            for name in names:
                self._add_by_name(found, name, people, inactive)
            if not names:
                found.missing.append(f"anyone in {path}, which the event lacks")
        found.people = list(dict.fromkeys(found.people))
        return found

    def _by_role_or_team(self, people: Directory) -> Iterator[int]:
        if self.roles or self.teams:
            yield from (one.id for one in people if one.role in self.roles or one.teams & self.teams)

    def _add_by_name(self, found: Found, name: str, people: Directory, inactive: frozenset[str]) -> None:
        address = name.lower()
        if person := people.find(name):
            found.people.append(person.id)
        elif address in found.outsiders:
            return
        elif not (self.outsiders and _is_address(address)) or address in inactive:
            found.missing.append(name[:100])
        elif len(found.outsiders) < MOST_OUTSIDERS:
            found.outsiders.append(address)
        else:
            found.left_out.add(address)


def _is_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return len(text) <= 254
