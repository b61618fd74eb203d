from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.inbox.pages import reading
from apps.inbox.pages.lists import NeedsYou
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest, signed_in


@signed_in
@require_safe
def home(request: PageRequest) -> HttpResponse:
    needs_you = NeedsYou(request)
    chosen = needs_you.view.workspace
    context = {
        "title": "Home",
        "list": needs_you,
        "member": places.enter(request, chosen.slug) if chosen else places.current(request),
        "memberships": places.memberships(request),
    }
    return render(request, "inbox/home.html", context | reading.choices(needs_you.reader))
