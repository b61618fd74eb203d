"""What the pages behind a single-use link have in common."""

from functools import wraps
from typing import Any

from django.contrib import auth
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from apps.workspaces.models import Person, Workspace
from apps.workspaces.web.guards import View, public


def secret_address(view: View) -> View:
    """A public page whose address may hold a token, which the browser must then repeat to nobody."""
    guarded = public(view)

    @wraps(view)
    def discreet(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = guarded(request, *args, **kwargs)
        # Under no-referrer, browsers send a form with `Origin: null`, which fails the CSRF check.
        response["Referrer-Policy"] = "strict-origin"
        return response

    return discreet


def admit(request: HttpRequest, person: Person) -> None:
    """Sign in someone who has just set their password by a link."""
    auth.login(request, person, "apps.workspaces.sign_in.PasswordBackend")


def to_home(workspace: Workspace) -> HttpResponse:
    return redirect(reverse("home", query={"workspace": workspace.slug}))
