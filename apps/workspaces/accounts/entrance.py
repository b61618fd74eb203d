"""Signing in and out."""

from django import forms
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.workspaces.accounts import fields
from apps.workspaces.accounts.links import secret_address
from apps.workspaces.models import Person
from apps.workspaces.web.guards import lead_back, public


class SignInForm(forms.Form):
    username = fields.account_name()
    password = fields.current_password("Password")


@secret_address
def sign_in(request: HttpRequest) -> HttpResponse:
    form = SignInForm(fields.posted(request))
    if request.user.is_authenticated and not form.is_bound:
        return _onward(request)
    if form.is_valid():
        if person := auth.authenticate(request, **form.cleaned_data):
            auth.login(request, person)
            return _onward(request)
        # Left on the request, the mark would have django-axes put its own bare answer in this page's place.
        if vars(request).pop("axes_locked_out", False):
            form.add_error(None, _locked_out())
            return _page(request, form, status=429)
        form.add_error(None, "The username or the password is wrong. Check both and try again.")
    return _page(request, form)


@public
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return _onward(request, otherwise=reverse("login"))


def _page(request: HttpRequest, form: SignInForm, status: int = 200) -> HttpResponse:
    context = {"title": "Sign in", "form": form, "is_new_installation": not Person.objects.exists()}
    return render(request, "accounts/sign_in.html", context, status=status)


def _locked_out() -> str:
    minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
    return (
        f"After {settings.AXES_FAILURE_LIMIT} wrong passwords, this account is locked for {minutes} minutes. "
        "Wait, or reset your password."
    )


def _onward(request: HttpRequest, otherwise: str = "") -> HttpResponse:
    return lead_back(request.GET.get("next", ""), otherwise)
