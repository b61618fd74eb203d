from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from apps.base.errors import Conflict
from apps.monitoring.first_steps import steps
from apps.workspaces.accounts.first_owner import offer_first_key
from apps.workspaces.accounts.links import to_home
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest, signed_in


@signed_in
@require_POST
def send_test_event(request: PageRequest, slug: str) -> HttpResponse:
    workspace = places.enter(request, slug).workspace
    try:
        steps.send_test_event(request.user, workspace)
        messages.success(request, "Sent. It is under Needs you, and on the bell.")
    except Conflict as refusal:
        messages.warning(request, refusal.problem.detail)
    # Loading Home again would lose the key that it shows once.
    return render(request, "parts/messages.html") if "HX-Request" in request.headers else to_home(workspace)


@signed_in
@require_POST
def make_key(request: PageRequest, slug: str) -> HttpResponse:
    workspace = places.enter(request, slug).workspace
    offer_first_key(request, request.user, workspace)
    return to_home(workspace)


@signed_in
@require_POST
def dismiss(request: PageRequest, slug: str) -> HttpResponse:
    workspace = places.enter(request, slug).workspace
    steps.dismiss(request.user, workspace)
    return to_home(workspace)
