from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from apps.inbox.pages import reading
from apps.inbox.pages.lists import Inbox
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest, signed_in


@signed_in
@require_safe
def inbox(request: PageRequest) -> HttpResponse:
    if not places.memberships(request):
        return redirect("home")
    items = Inbox(request)
    places.enter(request, items.workspace.slug)
    context = {"title": "Inbox", "list": items, "filters": items.form, "workspace": items.workspace}
    return render(request, "inbox/inbox.html", context | reading.choices(items.reader))
