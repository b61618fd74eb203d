"""A mail program or a service worker posts here with no CSRF token; the signed token is the proof.

Only a POST changes anything, since mail scanners open every link.
"""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from apps.rules.acknowledging import find_call
from apps.rules.outsiders import find_outsider
from apps.workspaces.web.guards import public

_shown_or_posted = require_http_methods(["GET", "HEAD", "POST"])


@csrf_exempt
@public
@_shown_or_posted
def acknowledge(request: HttpRequest, token: str) -> HttpResponse:
    call, done = find_call(token), request.method == "POST"
    context = {
        "title": "Acknowledged" if done else "Acknowledge",
        "event": call.event,
        "member": call.member,
        "standing": call.acknowledge() if done else call.standing(),
        "done": done,
    }
    with timezone.override(call.member.person.time_zone):
        return render(request, "rules/acknowledge.html", context)


@csrf_exempt
@public
@_shown_or_posted
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    outsider = find_outsider(token)
    if "resubscribe" in request.POST:
        outsider.resubscribe()
    elif request.method == "POST":
        outsider.unsubscribe()
    unsubscribed = outsider.unsubscribed
    context = {
        "title": "Unsubscribed" if unsubscribed else "Unsubscribe",
        "outsider": outsider,
        "unsubscribed": unsubscribed,
        "came_back": "resubscribe" in request.POST,
    }
    return render(request, "rules/unsubscribe.html", context)
