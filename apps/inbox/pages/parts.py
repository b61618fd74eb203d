"""What a page asks for after it has loaded: the bell's count, and a list's rows, changes and clearing."""

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from apps.inbox import attention, selectors
from apps.inbox.models import Item
from apps.inbox.pages import reading
from apps.inbox.pages.lists import ItemList
from apps.inbox.snapshots import Snapshot
from apps.workspaces.web.guards import PageRequest, signed_in


def unread_total(request: PageRequest) -> int:
    return attention.attention(attention.View(reading.reader_of(request), "bell"), limit=0).total


@signed_in
@require_safe
def count(request: PageRequest) -> HttpResponse:
    return JsonResponse({"total": unread_total(request)})


@signed_in
@require_safe
def rows(request: PageRequest, kind: type[ItemList]) -> HttpResponse:
    return render(request, "inbox/list.html", {"list": kind(request)})


@signed_in
@require_safe
def changes(request: PageRequest, kind: type[ItemList]) -> HttpResponse:
    """Which of the `shown` rows are still unread, and how many rows have come since the `snapshot`."""
    current = kind(request)
    taken = Snapshot.read(request.GET.get("snapshot", ""), current.view.name)
    shown = [selectors.number(one) for one in request.GET.get("shown", "").split(",")[: selectors.RECENT]]
    unread = Item.objects.filter(
        selectors.is_for(current.reader), selectors.is_unread(current.reader), workspace__in=taken.workspaces
    )
    listed = Item.objects.filter(pk__in=[item.pk for item in current.items if not item.read])  # type: ignore[attr-defined]
    return JsonResponse(
        {
            "unread": [str(pk) for pk in unread.filter(pk__in=shown).values_list("pk", flat=True)],
            "arrived": listed.exclude(taken.horizon.covers("stamp")).count(),
            "total": current.unread.total,
        }
    )


@signed_in
@require_POST
def acknowledge(request: PageRequest, kind: type[ItemList]) -> HttpResponse:
    attention.acknowledge(kind(request).view, request.POST.get("snapshot", ""), request.GET.get("id"))
    return HttpResponse(status=204)
