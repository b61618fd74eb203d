"""A preset's lines and decisions lie in the event's workspace, but only operators see them."""

from typing import Any

from django.db.models import QuerySet

from apps.delivery.models import Line
from apps.events.models import Event
from apps.events.planning import Policy
from apps.workspaces.access import Actor, is_operator


def lines_for(actor: Actor, lines: QuerySet[Line]) -> QuerySet[Line]:
    return lines if is_operator(actor) else lines.exclude(policy=Policy.PRESET)


def decisions_for(actor: Actor, event: Event) -> list[dict[str, Any]]:
    others = [decision for decision in event.decisions if decision["policy"] != Policy.PRESET]
    return others if len(others) == len(event.decisions) or not is_operator(actor) else event.decisions
