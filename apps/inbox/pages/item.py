import json
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.inbox import selectors, services
from apps.inbox.pages import reading, why
from apps.inbox.pages.resolution import resolution_of
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest, signed_in

# Past this many characters, data starts folded and is not indented, which can make it many times longer.
_SHORT_DATA = 20_000


@signed_in
@require_safe
def item(request: PageRequest, item_id: str) -> HttpResponse:
    reader = reading.reader_of(request)
    opened = selectors.open_item(reader, item_id)
    member = places.enter(request, opened.workspace.slug)
    context = {
        "title": opened.event.headline,
        "item": opened,
        "event": opened.event,
        "data": opened.event.data and _shown(opened.event.data),
        "resolution": resolution_of(reader, opened.event),
        "is_admin": member.is_admin,
        "why": member.is_admin and why.explain(member.person, opened.event),
    }
    return render(request, "inbox/item.html", context | reading.choices(reader))


@signed_in
@require_POST
def mark(request: PageRequest, item_id: str, read: bool) -> HttpResponse:
    reader = reading.reader_of(request)
    opened = selectors.open_item(reader, item_id)
    services.set_read(reader, opened.workspace, str(opened.pk), read=read)
    return redirect("inbox-item", opened.pk)


def _shown(data: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(data, ensure_ascii=False)
    if len(text) > _SHORT_DATA:
        return {"text": text, "is_short": False}
    return {"text": json.dumps(data, ensure_ascii=False, indent=2), "is_short": True}
