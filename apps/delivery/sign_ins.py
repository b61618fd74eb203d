"""Ties a device to its browser's sign-in, so that nobody gets the push of the browser's previous user.

A sign-in that merely expires keeps its device: a phone must keep getting push even if its owner has
not opened the site for a while.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from apps.base.documents import UNSTORABLE
from apps.delivery.devices import drop
from apps.delivery.models import Device
from apps.delivery.models.device import digest
from apps.workspaces.access import System
from apps.workspaces.models import Person

# This cookie outlives the session's, and holds the digest of the browser's latest sign-in.
COOKIE = "last_sign_in"
COOKIE_AGE = timedelta(days=400)

View = Callable[[HttpRequest], HttpResponse]


def follow_sign_ins(get_response: View) -> View:
    """Middleware. It is listed before the session's, so it sees the cookie that a new sign-in is given."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        given = response.cookies.get(settings.SESSION_COOKIE_NAME)
        renewed = given and given.value not in ("", request.COOKIES.get(settings.SESSION_COOKIE_NAME))
        if given and renewed and SESSION_KEY in request.session:
            _move_to_new_sign_in(request, response, digest(given.value))
        return response

    return middleware


def on_sign_out(request: HttpRequest, user: Person | None, **_: Any) -> None:
    drop(_devices_here(request), user or System.NOTIFYHUB)


def on_sign_ins_ended(person: Person, spared: str | None = None, **_: Any) -> None:
    drop(person.devices.exclude(sign_in=digest(spared)) if spared else person.devices.all())


def _move_to_new_sign_in(request: HttpRequest, response: HttpResponse, sign_in: str) -> None:
    """The browser keeps its device if the same person has signed in again. Otherwise it is removed."""
    here = _devices_here(request)
    if here.exists():
        drop(here.exclude(person=request.session[SESSION_KEY]))
        here.update(sign_in=sign_in)
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(COOKIE, sign_in, COOKIE_AGE, secure=secure, httponly=True, samesite="Lax")


def _devices_here(request: HttpRequest) -> QuerySet[Device]:
    digests = digest(request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")), request.COOKIES.get(COOKIE, "")
    return Device.objects.filter(sign_in__in=[one for one in digests if one and not UNSTORABLE.search(one)])
