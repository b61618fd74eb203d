"""An event's ledger lines and decisions, cut to what one page can show."""

from dataclasses import dataclass
from typing import Any

from apps.delivery.ledger import decisions_for, lines_for
from apps.delivery.models import Line
from apps.events.models import Event
from apps.workspaces.access import Actor
from apps.workspaces.models import Person

_LINES = 50
_NAMES = 8


@dataclass(frozen=True, slots=True)
class Why:
    lines: list[Line]
    lines_left_out: int
    decisions: list[dict[str, Any]]


def explain(actor: Actor, event: Event) -> Why:
    visible = lines_for(actor, event.lines.all())
    lines = list(visible.select_related("recipient").order_by("pk")[:_LINES])
    return Why(lines, visible.count() - len(lines), with_names(decisions_for(actor, event)))


def with_names(decisions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    shown = {person for decision in decisions for person in decision["people"][:_NAMES]}
    people = Person.objects.only("username").in_bulk(shown)

    def named(decision: dict[str, Any]) -> dict[str, Any]:
        names = [people[one].username for one in decision["people"][:_NAMES] if one in people]
        return {**decision, "names": names, "others": len(decision["people"]) - len(names)}

    return [named(decision) for decision in decisions]
