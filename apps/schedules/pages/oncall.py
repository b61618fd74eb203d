"""The On call page, which every member sees, and the calendar feed whose address it gives."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from apps.base.errors import Invalid, NotFound, Refusal
from apps.schedules import feed, overrides
from apps.schedules.definitions import YEARS
from apps.schedules.models import Override
from apps.schedules.pages.weeks import WEEK, WEEKS_SHOWN, Calendar, monday_of
from apps.schedules.selectors import standings
from apps.workspaces.models import Member
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, public, safe_redirect, signed_in

# Each further schedule's calendar is a click away.
MOST_CALENDARS = 6
MOST_OVERRIDES_LISTED = 50


def oncall_url(member: Member, **query: object) -> str:
    chosen = {name: str(value) for name, value in query.items() if value}
    return reverse("oncall", query={"workspace": member.workspace.slug, **chosen})


@signed_in
@require_safe
def oncall(request: PageRequest) -> HttpResponse:
    if not memberships.of(request):
        return redirect("home")
    member, now = memberships.enter(request, request.GET.get("workspace")), timezone.now()
    monday, chosen = _first_monday(request), request.GET.get("schedule", "")
    schedules = list(member.workspace.schedules.order_by("name"))
    calendars = [Calendar(one, member.person_id, now, monday) for one in standings(schedules, now)]
    # The reader's own schedules come first.
    calendars.sort(key=lambda one: member.person_id not in one.standing.schedule.person_ids)
    # A link to a schedule that has been deleted shows them all.
    alone = [one for one in calendars if str(one.standing.schedule.pk) == chosen]
    context = {
        "title": "On call",
        "member": member,
        "calendars": calendars,
        "drawn": alone or calendars[:MOST_CALENDARS],
        "is_narrowed": bool(alone) and len(calendars) > 1,
        "weeks": _paging(member, monday, chosen if alone else ""),
        "overrides": _coming_overrides(member, alone or calendars, now),
        "feed_address": feed.address_of(request.user),
    }
    return render(request, "schedules/oncall.html", context)


def _first_monday(request: PageRequest) -> date:
    try:
        day = date.fromisoformat(request.GET["week"]) if request.GET.get("week") else timezone.localdate()
    except ValueError:
        raise Invalid("Name the week by one of its days, such as 2027-01-04.") from None
    if day.year not in YEARS:
        raise Invalid(f"Choose a week in the years {YEARS[0]} to {YEARS[-1]}.")
    return monday_of(day)


def _paging(member: Member, monday: date, schedule_id: str) -> dict[str, Any]:
    shown = WEEKS_SHOWN * WEEK
    return {
        "first": monday,
        "last": monday + shown - timedelta(days=1),
        "earlier": oncall_url(member, schedule=schedule_id, week=monday - shown),
        "today": oncall_url(member, schedule=schedule_id),
        "later": oncall_url(member, schedule=schedule_id, week=monday + shown),
    }


def _coming_overrides(member: Member, calendars: Sequence[Calendar], now: datetime) -> dict[str, Any]:
    """The soonest of them, each with whether it counts and whether the reader may withdraw it."""
    facts = {one.standing.schedule.pk: one.standing.fact for one in calendars}
    unfinished = Override.objects.filter(schedule__in=facts, ends_at__gt=now).order_by("starts_at", "pk")
    rows = [
        (
            one,
            one.person_id in facts[one.schedule_id].versions[-1].present,
            member.is_admin or overrides.may_withdraw(member.person_id, one, facts[one.schedule_id], now),
        )
        for one in unfinished.select_related("schedule", "person", "author")[:MOST_OVERRIDES_LISTED]
    ]
    total = sum(one.ends_at > now for fact in facts.values() for one in fact.overrides)
    return {"rows": rows, "left_out": max(total - len(rows), 0)}


@signed_in
@require_POST
def withdraw(request: PageRequest, override_id: int) -> HttpResponse:
    member = memberships.find(request, request.GET.get("workspace"))
    try:
        override = Override.objects.filter(schedule__workspace=member.workspace, pk=override_id).first()
        if override is None:
            raise NotFound("This override has been withdrawn already.")
        overrides.delete_override(request.user, override)
        messages.success(request, f"Withdrew the override of {override.person} in {override.schedule}.")
    except Refusal as refusal:
        messages.error(request, refusal.problem.detail)
    return safe_redirect(request.POST.get("next", ""), oncall_url(member))


@public
@require_safe
def own_shifts(request: HttpRequest, token: str) -> HttpResponse:
    text = feed.calendar_of(feed.find_reader(token), timezone.now())
    return HttpResponse(text, content_type="text/calendar; charset=utf-8")


@signed_in
@require_POST
def replace_feed(request: PageRequest) -> HttpResponse:
    member = memberships.find(request, request.GET.get("workspace"))
    feed.replace_address(request.user)
    messages.success(request, "The old address no longer works. Give your calendar the new one, below.")
    return redirect(oncall_url(member, feed="new"))
