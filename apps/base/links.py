from functools import cache
from uuid import UUID

from django.conf import settings
from django.urls import reverse


def absolute(path: str) -> str:
    """The public address of `path`, for text that leaves the installation."""
    return f"{settings.NOTIFYHUB_URL}{path}"


def link_ending_in(url_name: str, last: int | UUID | str) -> str:
    """The public address of a page whose only argument comes last, and needs no quoting.

    Every message has a few of these, so each name is reversed only once.
    """
    return absolute(f"{_path_before_argument(url_name)}{last}")


@cache
def _path_before_argument(url_name: str) -> str:
    return reverse(url_name, args=["0"]).removesuffix("0")


def inbox_url(item_or_event: int | UUID) -> str:
    """An event's uid leads each reader to their own item."""
    return link_ending_in("inbox-item", item_or_event)
