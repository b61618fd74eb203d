"""Template tags and filters that show items and their unread count."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.base.templatetags.parts import icon
from apps.events.levels import Level
from apps.events.models import Audience, News
from apps.events.planning import Policy
from apps.events.standing import lasted
from apps.inbox.models import Item
from apps.inbox.pages.lists import unread_total

register = template.Library()

LEVEL_ICONS: dict[int, str] = {Level.INFO: "info", Level.ATTENTION: "triangle-alert", Level.URGENT: "siren"}
_NEWS: dict[str, str] = {
    News.CAME_ON_CALL: "Open when your shift started",
    News.HANDED_OVER: "Handed to you",
    News.REMINDER: "A daily reminder of your alert",
}
_AUDIENCES: dict[str, str] = {
    Audience.SHARED: "Shared with everyone",
    Audience.ADMINS: "Sent to admins",
    Audience.PERSON: "Sent to you",
    Audience.RULES: "Sent to you",
}
register.simple_tag(unread_total)
register.filter(lasted)


@register.filter
def level_tone(item: Item) -> str:
    return Level(item.level).tone


@register.filter
def level_mark(item: Item) -> SafeString:
    # The event that resolves an urgent alert is urgent too, but it must not look like another alarm.
    ended = item.event.is_resolve
    tone, symbol = ("good", "circle-check") if ended else (level_tone(item), LEVEL_ICONS[item.level])
    markup = '<span class="item-level {0}" role="img" aria-label="{1}" title="{1}">{2}</span>'
    return format_html(markup, tone, item.get_level_display().capitalize(), icon(symbol, 15))


@register.filter
def why(item: Item) -> str:
    """Why the person got the item, with each policy that chose them."""
    if item.event.is_news:
        return _NEWS[item.event.name]
    by_catalog = _AUDIENCES.get(item.event.audience, "Sent to all members")
    causes = (
        by_catalog
        if cause["policy"] == Policy.CATALOG
        else f"{cause['policy'].capitalize()} “{cause['name']}”"
        for cause in item.causes
    )
    return ", ".join(causes) or by_catalog
