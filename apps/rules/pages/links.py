"""A mail program or a service worker posts here with no CSRF token; the signed token is the proof.

Only a POST changes anything, since mail scanners open every link.
"""

from collections.abc import Callable, Sequence

from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_POST

from apps.base.errors import NotFound
from apps.catalog.entries import audiences_by_type
from apps.delivery.models import Line
from apps.events.planning import EMAIL, Policy
from apps.rules.acknowledging import find_call
from apps.rules.unsubscribe_links import Link
from apps.rules.unsubscriptions import EVERYTHING, Origin, Reader, Subscriber
from apps.workspaces import workspaces
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, public, signed_in


@csrf_exempt
@public
@require_http_methods(["GET", "HEAD", "POST"])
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


# Whose link it is, and what it offers to stop.
Offer = tuple[Subscriber, Sequence[Origin]]


# A mail program posts here with no cookie and no CSRF token; the signed token is the proof.
@csrf_exempt
@public
@require_http_methods(["GET", "HEAD", "POST"])
def unsubscribe(request: HttpRequest, token: str, follow: Callable[[str], Offer]) -> HttpResponse:
    """Only a POST changes anything, since mail scanners open every link. RFC 8058 forbids a redirect."""
    try:
        subscriber, origins = follow(token)
    except signing.BadSignature:
        raise _dead_link() from None
    if request.method == "POST":
        _obey(subscriber, origins, request.POST.get("resubscribe"), everything="everything" in request.POST)
    subscriptions = subscriber.subscriptions(origins)
    running = [one for one in subscriptions if not one.ended]
    wants_nothing = subscriber.wants_nothing
    context = {
        "title": "Unsubscribed" if wants_nothing or (origins and not running) else "Unsubscribe",
        "subscriber": subscriber,
        "running": running,
        "ended": [one for one in subscriptions if one.ended],
        "all_gone": origins and not subscriptions,
        "wants_nothing": wants_nothing,
        "came_back": "resubscribe" in request.POST,
    }
    return render(request, "unsubscribing/page.html", context)


@signed_in
@require_POST
def resubscribe(request: PageRequest) -> HttpResponse:
    member = memberships.enter(request, request.GET.get("workspace"))
    subscriber = Subscriber(member.workspace, member)
    for one in subscriber.ended_subscriptions():
        if one.key == request.POST.get("resubscribe"):
            subscriber.resubscribe(one.origin)
    messages.success(request, "You are subscribed again.")
    return redirect(reverse("preferences", query={"workspace": member.workspace.slug}))


def _obey(subscriber: Subscriber, origins: Sequence[Origin], back: str | None, everything: bool) -> None:
    """A POST that asks for nothing else is the one click. `back` is the key of what to resume."""
    if back is None and not subscriber.member and everything:
        subscriber.unsubscribe(EVERYTHING)
    elif back == "everything":
        subscriber.resubscribe(EVERYTHING)
    for one in () if everything else subscriber.subscriptions(origins):
        if back is None:
            subscriber.unsubscribe(one.origin)
        elif back == one.key:
            subscriber.resubscribe(one.origin)


def follow_link(token: str) -> Offer:
    link = Link.read(token)
    return _subscriber(link.workspace_id, link.reader), link.origins


def follow_link_to_address(token: str) -> Offer:
    """An outsider's link from before links named rules. It covers the rules that have emailed them.

    Once the ledger has been pruned of those emails, any rule for outsiders may have sent it.
    """
    workspace_id, address = signing.Signer(salt="outsider").unsign_object(token)
    subscriber = _subscriber(workspace_id, address)
    rules = subscriber.workspace.rules.order_by("pk")
    return subscriber, _rules_that_emailed(workspace_id, address=address) or [
        rule.pk for rule in rules if rule.recipients.get("outsiders")
    ]


def follow_link_to_types(token: str) -> Offer:
    """A member's link from before links named rules. It names types, or none to mean all of them.

    It may have come in a rule's email, so it also covers the rules that have emailed them such events.
    """
    workspace_id, person_id, *types = signing.Signer(salt="unsubscribe").unsign_object(token)
    subscriber = _subscriber(workspace_id, person_id)
    types = types or list(audiences_by_type(subscriber.workspace))
    return subscriber, [
        *types,
        *_rules_that_emailed(workspace_id, recipient=person_id, event__type__in=types),
    ]


def _rules_that_emailed(workspace_id: int, **which: object) -> list[int]:
    lines = Line.objects.filter(
        workspace=workspace_id, channel_name=EMAIL, policy=Policy.RULE, escalation=False, **which
    )
    return sorted(filter(None, lines.values_list("policy_id", flat=True).distinct()))


def _subscriber(workspace_id: int, reader: Reader) -> Subscriber:
    if workspace := workspaces.existing().filter(pk=workspace_id).first():
        if isinstance(reader, str):
            return Subscriber(workspace, address=reader)
        if member := workspace.members.select_related("person").filter(person=reader).first():
            return Subscriber(workspace, member)
    raise _dead_link()


def _dead_link() -> NotFound:
    return NotFound("This link no longer works. Use the one in the latest email.")
