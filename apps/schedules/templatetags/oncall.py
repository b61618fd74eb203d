"""Template tags for shifts. Home uses them, since the inbox app may not import this one."""

from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html

from apps.delivery.models import Gateway
from apps.schedules.pages.weeks import wall_time
from apps.schedules.selectors import next_shifts_of
from apps.schedules.shifts import YEAR
from apps.workspaces.models import Person

register = template.Library()


@register.simple_tag
def own_duty(person: Person) -> dict[str, Any]:
    """The shifts that the person has now, each with its end if it has one, and their next. Or nothing."""
    now = timezone.now()
    shifts = next_shifts_of(person, now)
    running = [
        (one.schedule, one.ends_at if one.ends_at < now + YEAR else None)
        for one in shifts
        if one.starts_at <= now
    ]
    coming = next((one for one in shifts if one.starts_at > now), None)
    return {"running": running, "coming": coming} if shifts else {}


@register.simple_tag
def lacks_a_phone(person: Person) -> bool:
    """Whether the person could have a phone, and has confirmed none."""
    return Gateway.objects.exists() and not person.contacts.confirmed().exists()


@register.filter
def handover(at: datetime) -> str:
    """A time with its weekday, by which people remember their shifts."""
    local = timezone.localtime(at)
    words = wall_time(at)
    if abs(local - timezone.now()) > YEAR / 2:
        words = words.replace(",", f" {local.year},")
    return format_html('<time datetime="{}">{}</time>', local.isoformat(), words)
