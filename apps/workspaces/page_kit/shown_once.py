"""Carrying a secret from the POST that made it to the page that shows it. A reload then makes no other.

It travels in an encrypted cookie and not in the session. After a double click the browser may have fetched
that page and thrown it away, and the answer to the second click then brings the cookie back.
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
    """None also if it was kept for someone else, who used this browser before."""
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
