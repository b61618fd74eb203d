"""A template tag that lets an inbox item offer a silence, since the inbox app may not import this one."""

from typing import Any

from django import template
from django.utils import timezone

from apps.inbox.models import Item
from apps.silences.pages import SPANS
from apps.silences.policy import running_silence
from apps.silences.services import can_start_from

register = template.Library()


@register.inclusion_tag("silences/silence_menu.html")
def silence_menu(item: Item) -> dict[str, Any]:
    """The caller must show this menu to admins only."""
    if not can_start_from(item.event):
        return {}
    return {
        "item": item,
        "spans": SPANS,
        "running": running_silence(item.event, timezone.now()),
    }
