"""The service that an Apprise URL names. The library is slow to import, so it is loaded at first use."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

from apps.base.errors import Invalid
from apps.delivery.message import Message
from apps.delivery.senders.apprise.incidents import with_incident_key

if TYPE_CHECKING:
    from apprise import NotifyBase

_DESKTOPS = {"dbus", "gio", "glib", "gnome", "kde", "macosx", "qt", "windows"}
_ON_THE_SERVER = _DESKTOPS | {"blink1", "cups", "cupss", "syslog"}
_FILE_OPTIONS = {"keyfile", "subfile", "pgpkey", "pgppub", "pgpprv"}

_loading = threading.Lock()
_said: ContextVar[list[str] | None] = ContextVar("said", default=None)


def service_at(url: str, message: Message | None = None) -> "NotifyBase":
    """Build the service without sending anything, or raise `Invalid`.

    The URL is a secret, and the library's errors quote it, so no refusal passes them on.
    """
    scheme, separator, _ = url.lower().partition("://")
    if not separator or not url.isprintable() or " " in url:
        raise _refusal("Give one whole Apprise URL without spaces, such as ntfys://ntfy.example.com/topic.")
    _check_scheme(scheme)
    with _loading:
        _load()
    try:
        return _build(url, scheme, message)
    except Invalid:
        raise
    except Exception:
        # Each service reads its own URLs, and raises what it likes.
        raise _unreadable() from None


@contextmanager
def captured_warnings() -> Iterator[list[str]]:
    """Collect the warnings that the library logs on this thread inside the block. They may hold secrets."""
    said: list[str] = []
    token = _said.set(said)
    try:
        yield said
    finally:
        _said.reset(token)


def _check_scheme(scheme: str) -> None:
    if scheme in _ON_THE_SERVER:
        raise _refusal("This service acts on the server itself. Choose one that is reached over the network.")
    if scheme == "vapid":
        raise _refusal("This service reads files on the server. Use the built-in push channel instead.")


def _build(url: str, scheme: str, message: Message | None) -> "NotifyBase":
    from apprise import AppriseAsset
    from apprise.plugins import N_MGR, url_to_dict

    if not (parts := url_to_dict(url)):
        if scheme in N_MGR:
            raise _unreadable()
        raise _refusal("Apprise knows no service by this URL. Check how it starts, such as tgram://.")
    plugin = N_MGR[parts["schema"]]
    if not plugin.enabled:
        raise _refusal(f"{plugin.service_name} needs a Python package that this installation lacks.")
    if options := sorted(_file_options(plugin.template_args) & parts.get("qsd", {}).keys()):
        raise _refusal(f"The option {options[0]} reads a file on the server. Leave it out.")
    if message:
        plugin, parts = with_incident_key(plugin, parts, message)
    # The courier retries, so the library must not. Text such as :smile: stays as it was typed.
    asset = AppriseAsset(app_id="notifyhub", app_desc="notifyhub", interpret_emojis=False)
    service: NotifyBase = plugin(**parts | {"asset": asset, "retry": 0})
    return service


def _file_options(options: Mapping[str, Any]) -> set[str]:
    """For some services `template` is a file, and for others the name of one that they keep."""
    is_file = "Path" in str(options.get("template", {}).get("name"))
    return _FILE_OPTIONS | {"template"} if is_file else _FILE_OPTIONS


def _unreadable() -> Invalid:
    return _refusal(
        "Apprise cannot use this URL: a part is missing or malformed. See its page on the service."
    )


def _refusal(detail: str) -> Invalid:
    return Invalid(detail, attr="url")


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (said := _said.get()) is not None:
            said.append(record.getMessage())


@cache
def _load() -> None:
    # urllib3 and Apprise write URLs into their warnings, which must not reach the log.
    logging.getLogger("urllib3").propagate = False
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.setLevel(logging.WARNING)
    logger.addHandler(_Listener())

    from apprise.plugins import N_MGR

    N_MGR.load_modules()
