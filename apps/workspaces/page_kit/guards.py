"""Every page's view is wrapped in one of these two."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from apps.base.errors import Forbidden, Refusal
from apps.workspaces.models import Person
from apps.workspaces.page_kit import shown_once

View = Callable[..., HttpResponseBase]

_HEADINGS = {403: "Not for you", 404: "Not found"}


class PageRequest(HttpRequest):
    """The request that a view behind `signed_in` gets."""

    user: Person


def public(view: View) -> View:
    """Shows a refusal that the view lets through as a page, with the service's own words."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            response = view(request, *args, **kwargs)
        except Refusal as refusal:
            return error_page(request, refusal.status, refusal.problem.detail)
        shown_once.write_cookies(request, response)
        return response

    return never_cache(guarded)


def signed_in(view: View) -> View:
    """Lets only people in, and shows them every time in their own zone."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not isinstance(request.user, Person):
            return _turn_away(request, redirect_to_login(request.get_full_path()))
        if request.user.must_change_password:
            return _turn_away(request, redirect("account-new-password"))
        # forms.js lets a page outlive its sign-in, but it must not act for whoever signed in next.
        if request.POST.get("drawn_for", str(request.user.pk)) != str(request.user.pk):
            detail = f"This browser is now signed in as {request.user.username}, so nothing was changed."
            raise Forbidden(detail)
        with timezone.override(request.user.time_zone):
            return view(request, *args, **kwargs)

    return public(guarded)


def safe_redirect(wanted: str, otherwise: str = "") -> HttpResponse:
    """Redirect to a path that the request named, if it is one of ours. The last resort is Home."""
    is_path = wanted.startswith("/") and wanted.isprintable() and len(wanted) < 1000
    return HttpResponseRedirect(
        wanted if is_path and url_has_allowed_host_and_scheme(wanted, None) else otherwise or reverse("home")
    )


def error_page(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    context = {"title": _HEADINGS.get(status, "That did not work"), "detail": detail}
    return render(request, "error.html", context, status=status)


def _turn_away(request: HttpRequest, onward: HttpResponse) -> HttpResponse:
    if request.headers.get("HX-Request"):
        # A redirect would put a whole page inside the part that asked.
        return HttpResponse(status=401, headers={"HX-Refresh": "true"})
    return onward
