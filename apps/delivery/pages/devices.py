"""The devices card of Preferences. A device belongs to its person, whichever workspace is open."""

import json
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from apps.base.errors import Invalid
from apps.delivery import devices
from apps.delivery.models import Device
from apps.workspaces.models import Person
from apps.workspaces.page_kit.guards import PageRequest, safe_redirect, signed_in


def card(person: Person) -> dict[str, Any]:
    return {"devices": Device.objects.filter(person=person).order_by("-pk"), "push_key": devices.public_key()}


@signed_in
@require_safe
def setup(request: PageRequest) -> HttpResponse:
    """What the service worker needs to renew a subscription with no page open."""
    return JsonResponse({"key": devices.public_key(), "csrf": get_token(request)})


@signed_in
@require_POST
def add(request: PageRequest) -> HttpResponse:
    try:
        subscription = json.loads(request.POST.get("subscription", ""))
    except (ValueError, RecursionError):
        raise Invalid("The browser sent no subscription. Reload Preferences, and try again.") from None
    session_key, user_agent = request.session.session_key or "", request.headers.get("User-Agent", "")
    devices.subscribe(request.user, subscription, session_key, user_agent)
    if "next" not in request.POST:
        return HttpResponse(status=204)
    messages.success(request, "Push is on for this device.")
    return safe_redirect(request.POST["next"], reverse("preferences"))


@signed_in
@require_POST
def remove(request: PageRequest, device_id: str) -> HttpResponse:
    if device := next((one for one in request.user.devices.all() if str(one.pk) == device_id), None):
        devices.unsubscribe(request.user, device)
        messages.success(request, "Removed the device.")
    return safe_redirect(request.POST.get("next", ""), reverse("preferences"))
