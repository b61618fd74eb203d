"""An address that waits to be confirmed: its card on the account page, and the page behind its link."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from apps.base.errors import Refusal
from apps.workspaces import access, addresses
from apps.workspaces.accounts.links import secret_address
from apps.workspaces.models import GLOBAL, Person
from apps.workspaces.web.guards import PageRequest, signed_in


def card(person: Person) -> dict[str, Any]:
    if (claim := addresses.pending_of(person)) is None:
        return {}
    return {
        "claim": claim,
        "claim_mail": claim.mails.order_by("pk").last(),
        "claim_taken": addresses.is_taken(claim.address, person),
        "sends_email": bool(settings.EMAIL),
        "operators_page": access.is_operator(person) and reverse("admin:addresses", args=[GLOBAL]),
    }


@signed_in
@require_POST
def resend(request: PageRequest) -> HttpResponse:
    return _press(request, addresses.resend, "A link is on its way. You can ask for one each minute.")


@signed_in
@require_POST
def withdraw(request: PageRequest) -> HttpResponse:
    return _press(request, addresses.withdraw, "Your address stays as it is.")


def _press(request: PageRequest, service: Callable[[Person], None], success: str) -> HttpResponse:
    try:
        service(request.user)
        messages.success(request, success)
    except Refusal as refusal:
        messages.error(request, refusal.problem.detail)
    return redirect("account")


@secret_address
@require_http_methods(["GET", "HEAD", "POST"])
def confirm(request: HttpRequest, token: str) -> HttpResponse:
    """It needs no sign-in, since mail is often read on another device. Only a POST confirms."""
    if request.method == "POST":
        addresses.confirm_by_link(token, request.user if isinstance(request.user, Person) else None)
        return redirect(request.path)
    claim = addresses.find_claim(token)
    title = "Your address is confirmed" if claim.confirmed else "Confirm your address"
    return render(request, "accounts/confirm.html", {"title": title, "claim": claim})
