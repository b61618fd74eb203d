"""The phones card of Preferences, and the two pages on which a person adds a phone and confirms it.

A phone belongs to its person, whichever workspace is open. The workspace in the address only says which
Preferences to go back to.
"""

import secrets
from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.base.errors import Refusal
from apps.base.forms import showing_refusals
from apps.base.words import span
from apps.delivery import contacts
from apps.delivery.answers import Delivered
from apps.delivery.models import Contact, Gateway
from apps.delivery.pages.providers import NTFY, public_details, serving
from apps.workspaces import access
from apps.workspaces.models import Person
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, View, signed_in

# Keeps a phone's keyboard from capitalising or correcting what is typed.
VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
# No two of these look alike, since a topic may be read from a screen and typed on a phone.
_TOPIC_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_TOPIC_LENGTH = 20


class AddressForm(forms.Form):
    """Asks for an address in the words of the gateway's service."""

    def __init__(self, gateway: Gateway, data: QueryDict | None) -> None:
        super().__init__(data)
        self.provider = serving(gateway.url)
        asked = self.provider.address
        self.fields["address"] = forms.CharField(
            label=asked.label,
            help_text=asked.help,
            widget=forms.TextInput(VERBATIM | {"type": asked.input_type}),
        )


class CodeForm(forms.Form):
    code = forms.CharField(
        help_text=f"Six digits. A code works for {span(contacts.CODE_LIFETIME)}.",
        widget=forms.TextInput({"inputmode": "numeric", "autocomplete": "one-time-code"}),
    )


def card(person: Person) -> dict[str, Any]:
    has_gateways = Gateway.objects.exists()
    return {
        "phones": list(person.contacts.select_related("gateway").order_by("pk")),
        "has_gateways": has_gateways,
        "may_add_gateway": not has_gateways and access.is_operator(person),
    }


@signed_in
def add(request: PageRequest) -> HttpResponse:
    gateways = list(Gateway.objects.order_by("pk"))
    chosen = request.POST.get("gateway") or request.GET.get("gateway")
    gateway = next((one for one in gateways if chosen in (None, str(one.pk))), None)
    if gateway is None:
        messages.error(request, "There is no such gateway. An operator may have deleted it.")
        return redirect(_url(request, "preferences"))
    form = AddressForm(gateway, request.POST if request.method == "POST" else None)
    if form.provider is NTFY:
        form.initial["address"] = _random_topic()
    if form.is_valid():
        with showing_refusals(form, atomic=False):
            contact = contacts.add_contact(request.user, gateway, form.cleaned_data["address"])
            return redirect(_url(request, "preferences-phones-confirm", contact.pk))
    return _show(request, "delivery/phone_new.html", "Add a phone", form, gateway, gateways=gateways)


def _for_own_phone(view: Callable[[PageRequest, Contact], HttpResponse]) -> View:
    """Hand the view the person's contact. A refusal that it does not catch is shown in Preferences."""

    @wraps(view)
    def found(request: PageRequest, contact_id: str) -> HttpResponse:
        back = _url(request, "preferences")
        theirs = request.user.contacts.select_related("gateway")
        if contact := next((one for one in theirs if str(one.pk) == contact_id), None):
            try:
                return view(request, contact)
            except Refusal as refusal:
                messages.error(request, refusal.problem.detail)
        else:
            messages.info(request, "That phone has been removed.")
        return redirect(back)

    return signed_in(found)


@_for_own_phone
def confirm(request: PageRequest, contact: Contact) -> HttpResponse:
    form = CodeForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with showing_refusals(form, atomic=False):
            contact = contacts.confirm_contact(request.user, contact, form.cleaned_data["code"])
    if contact.confirmed:
        messages.success(request, "Your phone is confirmed. Press Page me now to hear how a page sounds.")
        return redirect(_url(request, "preferences"))
    context = {"phone": contact, "app_link": _ntfy_app_link(contact)}
    return _show(
        request, "delivery/phone_confirm.html", "Confirm your phone", form, contact.gateway, **context
    )


@require_POST
@_for_own_phone
def resend(request: PageRequest, contact: Contact) -> HttpResponse:
    try:
        contacts.resend_code(request.user, contact)
        messages.success(request, "Sent a new code. The one before no longer works.")
    except Refusal as refusal:
        messages.error(request, refusal.problem.detail)
    return redirect(_url(request, "preferences-phones-confirm", contact.pk))


@require_POST
@_for_own_phone
def page_me_now(request: PageRequest, contact: Contact) -> HttpResponse:
    answer = contacts.page_me_now(request.user, contact)
    if isinstance(answer, Delivered):
        advice = "If your phone stays quiet, check that its silent mode lets these through."
        messages.success(request, f"{contact.gateway} took an urgent test page for you. {advice}")
    else:
        messages.error(request, f"The test page could not be sent by {contact.gateway}. {answer.detail}")
    return redirect(_url(request, "preferences"))


@require_POST
@_for_own_phone
def remove(request: PageRequest, contact: Contact) -> HttpResponse:
    contacts.remove_contact(request.user, contact)
    messages.success(request, "Removed the phone.")
    return redirect(_url(request, "preferences"))


def _show(
    request: PageRequest, template: str, title: str, form: forms.Form, gateway: Gateway, **more: Any
) -> HttpResponse:
    context = {
        "title": title,
        "form": form,
        "gateway": gateway,
        "kind": serving(gateway.url).kind,
        "details": public_details(gateway.url),
        "slug": _slug(request),
        "back": _url(request, "preferences"),
    }
    return render(request, template, context | more)


def _url(request: PageRequest, name: str, *arguments: int) -> str:
    return reverse(name, args=arguments, query={"workspace": _slug(request)})


def _slug(request: PageRequest) -> str:
    return memberships.enter(request, request.GET.get("workspace")).workspace.slug


def _random_topic() -> str:
    """On an open server, a topic's name is its only protection."""
    return "page-" + "".join(secrets.choice(_TOPIC_LETTERS) for _ in range(_TOPIC_LENGTH))


def _ntfy_app_link(contact: Contact) -> str:
    """The Android app subscribes to the topic when this is opened."""
    server = urlsplit(public_details(contact.gateway.url).get("server", ""))
    insecure = "?secure=false" if server.scheme == "http" else ""
    return server.netloc and f"ntfy://{server.netloc}/{contact.address}{insecure}"
