"""A filter for the inbox's item page. It is here because the inbox app cannot import the catalog."""

from django import template

from apps.catalog.models import Entry
from apps.events.models import Event

register = template.Library()


@register.filter
def link_label(event: Event) -> str:
    """The catalog's words for the event's link, if it has any."""
    entries = Entry.objects.filter(workspace=event.workspace_id, name=event.name)
    return entries.values_list("link_label", flat=True).first() or ""
