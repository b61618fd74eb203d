from uuid import UUID

from django.conf import settings


def absolute(path: str) -> str:
    """The public address of `path`, for text that leaves the installation."""
    return f"{settings.NOTIFYHUB_URL}{path}"


def inbox_url(item_or_event: int | UUID) -> str:
    """An event's uid leads each reader to their own item."""
    return absolute(f"/inbox/{item_or_event}")
