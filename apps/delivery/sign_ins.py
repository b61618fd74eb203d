"""A device follows its browser's sign-in, so that nobody gets the push of whoever sat there before.

A sign-in that merely expires keeps its device: a phone must not fall silent for want of a visit.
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

# It outlives the session's cookie, and holds the digest of the browser's latest sign-in.
COOKIE = "last_sign_in"
COOKIE_AGE = timedelta(days=400)

View = Callable[[HttpRequest], HttpResponse]


def follow_sign_ins(get_response: View) -> View:
    """Middleware. It stands outside the session's, which is what gives a new sign-in its key."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        given = response.cookies.get(settings.SESSION_COOKIE_NAME)
        renewed = given and given.value not in ("", request.COOKIES.get(settings.SESSION_COOKIE_NAME))
        if given and renewed and SESSION_KEY in request.session:
            _hand_over(request, response, digest(given.value))
        return response

    return middleware


def on_sign_out(request: HttpRequest, user: Person | None, **_: Any) -> None:
    drop(_devices_here(request), user or System.NOTIFYHUB)


def on_sign_ins_ended(person: Person, spared: str | None = None, **_: Any) -> None:
    drop(person.devices.exclude(sign_in=digest(spared)) if spared else person.devices.all())


def _hand_over(request: HttpRequest, response: HttpResponse, sign_in: str) -> None:
    """The browser's device stays if it is the same person's."""
    here = _devices_here(request)
    if here.exists():
        drop(here.exclude(person=request.session[SESSION_KEY]))
        here.update(sign_in=sign_in)
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(COOKIE, sign_in, COOKIE_AGE, secure=secure, httponly=True, samesite="Lax")


def _devices_here(request: HttpRequest) -> QuerySet[Device]:
    marks = digest(request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")), request.COOKIES.get(COOKIE, "")
    return Device.objects.filter(sign_in__in=[mark for mark in marks if mark and not UNSTORABLE.search(mark)])
