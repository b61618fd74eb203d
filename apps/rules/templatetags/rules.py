"""The inbox lies below the rules, so its templates ask here whom an item escalates to."""

from collections.abc import Iterable

from django import template

from apps.inbox.models import Item
from apps.rules import selectors
from apps.rules.unsubscriptions import Subscriber, Subscription
from apps.workspaces.models import Member, Person

register = template.Library()


@register.simple_tag
def stoppable(item: Item, person: Person) -> list[selectors.Pending]:
    return selectors.stoppable_by(person.pk, item.event_id) if item.escalates_at else []


@register.simple_tag
def with_escalations(items: Iterable[Item], person: Person) -> list[tuple[Item, selectors.Pending | None]]:
    """Each row with the next escalation that the person could stop."""
    rows = list(items)
    by_event = selectors.by_event(person.pk, [item.event_id for item in rows if item.escalates_at])
    return [(item, next(iter(by_event.get(item.event_id, ())), None)) for item in rows]


@register.simple_tag
def ended_subscriptions(member: Member) -> list[Subscription]:
    return Subscriber(member.workspace, member).ended_subscriptions()
