import json
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.delivery.ledger import decisions_for, lines_for
from apps.delivery.models import Line
from apps.events.models import Event
from apps.inbox import selectors, services
from apps.inbox.pages import reading
from apps.inbox.selectors import resolution_of
from apps.workspaces.access import Actor
from apps.workspaces.models import Person
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, signed_in

_LINES = 50
_NAMES = 8

# Past this many characters, data starts folded and is not indented, which can make it many times longer.
_SHORT_DATA = 20_000


@dataclass(frozen=True, slots=True)
class Why:
    lines: list[Line]
    lines_left_out: int
    decisions: list[dict[str, Any]]


@signed_in
@require_safe
def item(request: PageRequest, item_id: str) -> HttpResponse:
    reader = reading.reader_of(request)
    opened = selectors.open_item(reader, item_id)
    member = memberships.enter(request, opened.workspace.slug)
    context = {
        "title": opened.event.headline,
        "item": opened,
        "event": opened.event,
        "data": opened.event.data and _shown(opened.event.data),
        "resolution": resolution_of(reader, opened.event),
        "is_admin": member.is_admin,
        "why": member.is_admin and _explain(member.person, opened.event),
    }
    return render(request, "inbox/item.html", context | reading.choices(reader))


@signed_in
@require_POST
def mark(request: PageRequest, item_id: str, read: bool) -> HttpResponse:
    reader = reading.reader_of(request)
    opened = selectors.open_item(reader, item_id)
    services.set_read(reader, opened.workspace, str(opened.pk), read=read)
    return redirect("inbox-item", opened.pk)


def with_names(decisions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    shown = {person for decision in decisions for person in decision["people"][:_NAMES]}
    people = Person.objects.only("username").in_bulk(shown)

    def named(decision: dict[str, Any]) -> dict[str, Any]:
        names = [people[one].username for one in decision["people"][:_NAMES] if one in people]
        return {**decision, "names": names, "others": len(decision["people"]) - len(names)}

    return [named(decision) for decision in decisions]


def _explain(actor: Actor, event: Event) -> Why:
    visible = lines_for(actor, event.lines.all())
    lines = list(visible.select_related("recipient").order_by("pk")[:_LINES])
    return Why(lines, visible.count() - len(lines), with_names(decisions_for(actor, event)))


def _shown(data: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(data, ensure_ascii=False)
    if len(text) > _SHORT_DATA:
        return {"text": text, "is_short": False}
    return {"text": json.dumps(data, ensure_ascii=False, indent=2), "is_short": True}
