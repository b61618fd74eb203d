"""The Audit log screen, which puts each entry's stored changes into words."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from django.contrib import admin
from django.utils.html import format_html, format_html_join

from apps.base.templatetags.parts import moment
from apps.workspaces.api.audit_log import AuditQuery
from apps.workspaces.models import AuditEntry
from apps.workspaces.page_kit.listing import choice_filter
from apps.workspaces.page_kit.log_page import LogPage
from apps.workspaces.page_kit.settings_page import Section, SettingsRequest


def _words(name: str) -> str:
    return name.replace("_", " ")


def _action_in_words(action: str) -> str:
    return _words(action).replace(".", ": ", 1).capitalize()


def _in_words(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case None | "" | []:
            return "none"
        case list():
            return ", ".join(map(_in_words, value))
        case dict():
            return "; ".join(f"{name}: {_in_words(inner)}" for name, inner in value.items()) or "none"
    return str(value)


def _lines(changes: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in sorted(changes.items()):
        if isinstance(value, dict) and value.keys() == {"from", "to"}:
            yield _words(name), f"{_in_words(value['from'])} → {_in_words(value['to'])}"
        else:
            yield _words(name), _in_words(value)


def _values_in_log(field: str, label: Callable[[str], str] = str) -> Callable[[SettingsRequest], list[Any]]:
    def choices(request: SettingsRequest) -> list[Any]:
        values = request.workspace.audit.order_by(field).values_list(field, flat=True).distinct()
        return [(value, label(value)) for value in values]

    return choices


@admin.register(AuditEntry)
class AuditLogPage(LogPage):
    path, title, icon = "audit", "Audit log", "scroll-text"
    section, position = Section.PEOPLE, 140
    intro = "Who changed which setting, and when."
    empty = "Change a setting, and it is noted here."
    object_template = None
    list_display = ("when", "who", "what", "details")
    list_filter = (
        choice_filter("person", _values_in_log("who")),
        choice_filter("action", _values_in_log("action", _action_in_words)),
    )
    query_class, person_filter = AuditQuery, "who"

    def when(self, entry: AuditEntry) -> str:
        return format_html('<span class="nowrap">{}</span>', moment(entry.at))

    def what(self, entry: AuditEntry) -> str:
        return format_html('{}<div class="muted">{}</div>', _action_in_words(entry.action), entry.target)

    @admin.display(description="Changes")
    def details(self, entry: AuditEntry) -> str:
        line = '<div class="small breaks"><span class="muted">{}:</span> {}</div>'
        return format_html_join("", line, _lines(entry.changes))
