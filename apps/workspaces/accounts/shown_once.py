"""Carrying a secret from the POST that made it to the page that shows it. A reload then makes no other."""

from django.http import HttpRequest

from apps.base.encryption import seal, unseal

_SECONDS = 300


def keep(request: HttpRequest, name: str, secret: str) -> None:
    # The session table is not encrypted, and the page may never be opened.
    request.session[name] = seal(secret)


def take(request: HttpRequest, name: str) -> str | None:
    sealed = request.session.pop(name, None)
    return unseal(sealed, _SECONDS) if sealed else None
