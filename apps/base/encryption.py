"""Fields that are encrypted at rest, with keys drawn from `SECRET_KEY` and `SECRET_KEY_FALLBACKS`."""

import base64
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import models, transaction
from django.utils.crypto import salted_hmac

from apps.base.errors import Unavailable


class _Unreadable:
    """An empty value in place of one that the keys cannot decrypt. Saving it keeps what is stored."""

    token: str
    problem: str


class _UnreadableText(_Unreadable, str):
    pass


class _UnreadableObject(_Unreadable, dict[str, Any]):
    pass


class EncryptedField(models.Field[Any, Any]):
    """Any JSON value: plain in Python, a Fernet token in the database. It cannot be searched.

    A value that cannot be decrypted reads as empty. Its row can then still be listed, corrected and deleted,
    and a query for many rows does not fail. Call `why_unreadable` before you use a row's secrets.
    """

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        if isinstance(value, _Unreadable):
            return value.token
        # An empty value is no secret. It is stored unencrypted, so that its row stays readable with any key.
        return _cipher(_keys()).encrypt(json.dumps(value).encode()).decode() if value else ""

    def from_db_value(self, token: str | None, *_: Any) -> Any:
        if not token:
            return self.get_default()
        try:
            return json.loads(_decrypt(_keys(), token))
        except (InvalidToken, ValueError):
            return self._stand_in(token)

    def _stand_in(self, token: str) -> _Unreadable:
        value = _UnreadableObject() if self.get_default() == {} else _UnreadableText()
        value.token = token
        value.problem = (
            f"SECRET_KEY cannot open the {self.name} stored for a {self.model._meta.verbose_name}. "
            "Set it to the key that was in use before, or list that key in SECRET_KEY_FALLBACKS "
            "and run `notifyhub secrets rotate`."
        )
        return value


def why_unreadable(*rows: models.Model | None) -> str:
    """Empty if the keys opened every encrypted value of these rows."""
    values = (value for row in rows if row for value in vars(row).values())
    return next((value.problem for value in values if isinstance(value, _Unreadable)), "")


def opened(value: Any) -> Any:
    """The value of an encrypted field. Raises `Unavailable` if the keys could not open it."""
    if isinstance(value, _Unreadable):
        raise Unavailable(value.problem, code="wrong_secret_key")
    return value


def seal(text: str) -> str:
    """For a secret that waits briefly outside an `EncryptedField`."""
    return _cipher(_keys()).encrypt(text.encode()).decode()


def unseal(sealed: str, seconds: int) -> str | None:
    """None if it was sealed longer ago, or with a key that is no longer in use."""
    try:
        return _cipher(_keys()).decrypt(sealed, ttl=seconds).decode()
    except InvalidToken:
        return None


def check_secrets() -> None:
    """Raise `Unavailable` unless the keys open everything that is stored."""
    for rows, name in _stored():
        for value in rows.values_list(name, flat=True):
            opened(value)


@transaction.atomic
def rotate_secrets() -> int:
    """Encrypt every stored value again with `SECRET_KEY`, all or none, and say how many there are."""
    return sum(
        rows.filter(pk=pk).update(**{name: opened(value)})
        for rows, name in _stored()
        for pk, value in rows.select_for_update().values_list("pk", name)
    )


def _stored() -> Iterator[tuple[models.QuerySet[Any], str]]:
    """Each encrypted field of each installed model, with the rows that have a value in it."""
    for model in apps.get_models():
        for field in model._meta.get_fields():
            if isinstance(field, EncryptedField):
                yield model._base_manager.exclude(**{field.name: ""}), field.name


def _keys() -> tuple[str, ...]:
    return (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@lru_cache(maxsize=4)
def _cipher(keys: tuple[str, ...]) -> MultiFernet:
    derived = (salted_hmac("notifyhub.encryption", "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet(Fernet(base64.urlsafe_b64encode(key)) for key in derived)


# Cached, since a channel is read again before each batch of sends and its tokens seldom change.
@lru_cache(maxsize=4096)
def _decrypt(keys: tuple[str, ...], token: str) -> bytes:
    return _cipher(keys).decrypt(token)
