"""The helpers and form fields that the account pages share."""

from functools import wraps
from typing import Any

from django import forms
from django.contrib import auth
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect
from django.urls import reverse

from apps.workspaces.models import Person, Workspace
from apps.workspaces.page_kit.guards import View, public


def public_with_token(view: View) -> View:
    """A public page whose address may hold a token, which the browser must then repeat to nobody."""
    guarded = public(view)

    @wraps(view)
    def discreet(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = guarded(request, *args, **kwargs)
        # Under no-referrer, browsers send a form with `Origin: null`, which fails the CSRF check.
        response["Referrer-Policy"] = "strict-origin"
        return response

    return discreet


def sign_in_after_link(request: HttpRequest, person: Person) -> None:
    """Sign in someone who has just set their password by a link."""
    auth.login(request, person, "apps.workspaces.sign_in.PasswordBackend")


def redirect_home(workspace: Workspace) -> HttpResponse:
    return redirect(reverse("home", query={"workspace": workspace.slug}))


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def account_name() -> forms.CharField:
    attrs = {"autofocus": True, "autocomplete": "username", "autocapitalize": "none", "spellcheck": "false"}
    return forms.CharField(label="Username or email", max_length=254, widget=forms.TextInput(attrs))


def current_password(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "current-password"})
    return forms.CharField(label=label, strip=False, widget=widget)


def new_password(label: str = "New password") -> forms.CharField:
    return forms.CharField(
        label=label,
        strip=False,
        max_length=1024,
        help_text="At least 8 characters, and not a common one.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
