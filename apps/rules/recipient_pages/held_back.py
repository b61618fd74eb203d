"""The events that the hourly cap kept from the person who asks."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.base.errors import Invalid
from apps.delivery.models import Line
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.workspaces.models import Member
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest, signed_in

PAGE = 50


@signed_in
@require_safe
def held_back(request: PageRequest) -> HttpResponse:
    member = places.enter(request, request.GET.get("workspace"))
    before = _position(request.GET.get("before", ""))
    uids = _capped(member, before)
    context = {
        "title": "Held back",
        "intro": f"What the hourly cap kept from you in {member.workspace}. None of it will be sent later.",
        "address": f"/held-back?workspace={member.workspace.slug}",
        "events": Event.objects.filter(uid__in=uids[:PAGE]).defer("data", "decisions").order_by("-uid"),
        "before": before,
        "older": uids[PAGE - 1] if len(uids) > PAGE else None,
    }
    return render(request, "rules/held_back.html", context)


def _capped(member: Member, before: UUID | None) -> list[UUID]:
    """A page of events, newest first, and one more if there is one."""
    lines = Line.objects.filter(
        workspace=member.workspace_id, recipient=member.person_id, reason=Reason.HOURLY_CAP
    )
    if before:
        lines = lines.filter(event__lt=before)
    return list(lines.order_by("-event_id").values_list("event_id", flat=True).distinct()[: PAGE + 1])


def _position(text: str) -> UUID | None:
    try:
        return UUID(text) if text else None
    except ValueError:
        raise Invalid("This address is damaged. Open the list again from your inbox.") from None
