"""The inbox lies below the rules, so its templates ask here whom an item escalates to."""

from collections.abc import Iterable

from django import template

from apps.inbox.models import Item
from apps.rules import pending
from apps.workspaces.models import Person

register = template.Library()


@register.simple_tag
def stoppable(item: Item, person: Person) -> list[pending.Pending]:
    return pending.stoppable_by(person.pk, item.event_id) if item.escalates_at else []


@register.simple_tag
def with_escalations(items: Iterable[Item], person: Person) -> list[tuple[Item, pending.Pending | None]]:
    """Each row with the next escalation that the person could stop."""
    rows = list(items)
    by_event = pending.by_event(person.pk, [item.event_id for item in rows if item.escalates_at])
    return [(item, next(iter(by_event.get(item.event_id, ())), None)) for item in rows]
