"""Carrying a new secret from the POST that made it to the page that shows it once.

The POST redirects, so that a reload does not make a second secret. The secret travels in an encrypted cookie
and not in the session, because of double clicks. The browser may fetch the page after the first click and
discard it, which would use up a secret kept in the session. The second click gets a copy of the first
response, which sets the cookie again.
"""

import hashlib
import json

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from apps.base.encryption import seal, unseal

_SECONDS = 300


def keep(request: HttpRequest, name: str, secret: str) -> None:
    _changes(request)[_cookie(name)] = seal(json.dumps([request.user.pk, name, secret]))


def take(request: HttpRequest, name: str) -> str | None:
    """Return the secret and forget it. None if there is none, or if it was kept for another person."""
    cookie = _cookie(name)
    sealed = _changes(request).get(cookie, request.COOKIES.get(cookie))
    if not sealed:
        return None
    _changes(request)[cookie] = ""
    opened = sealed.isascii() and unseal(sealed, _SECONDS)
    *kept_for, secret = json.loads(opened) if opened else [None]
    return secret if kept_for == [request.user.pk, name] else None


def write_cookies(request: HttpRequest, response: HttpResponseBase) -> None:
    """Set the cookies of what was kept, and delete those of what was taken. Every page's guard calls this."""
    for cookie, sealed in _changes(request).items():
        age, secure = _SECONDS if sealed else 0, settings.SESSION_COOKIE_SECURE
        response.set_cookie(cookie, sealed, age, secure=secure, httponly=True, samesite="Lax")


def _changes(request: HttpRequest) -> dict[str, str]:
    changes: dict[str, str] = vars(request).setdefault("shown_once", {})
    return changes


def _cookie(name: str) -> str:
    return f"once_{hashlib.sha256(name.encode()).hexdigest()[:12]}"
