"""Services that keep incidents. Each is given a key, by which a resolve closes what its alert opened.

The key is worked out from the event, so nothing has to be remembered between the two.
"""

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from apps.delivery.message import Message
from apps.events.levels import Level

if TYPE_CHECKING:
    from apprise import NotifyBase

# The argument that takes the key, by the name of the service's module in the library.
KEY_ARGUMENTS = {
    "firehydrant": "dedup",
    "goalert": "dedup",
    "ilert": "dedup",
    "incidentio": "dedup",
    "jira": "alias",
    "opsgenie": "alias",
    "opsimate": "dedup",
    "pagerduty": "dedup",
    "pagertree": "thirdparty",
    "signl4": "external_id",
    "splunk": "entity_id",
    "squadcast": "dedup",
}


def with_incident_key(
    plugin: "type[NotifyBase]", arguments: dict[str, Any], message: Message
) -> "tuple[type[NotifyBase], dict[str, Any]]":
    """The class and the arguments with which to send `message`. A key in the channel's URL is kept."""
    key_argument = KEY_ARGUMENTS.get(plugin.__module__.rpartition(".")[2])
    if key_argument is None:
        return plugin, arguments
    arguments = dict(arguments)
    # Splunk's key is the URL's path, which may be a lone slash.
    if not (arguments.get(key_argument) or "").strip("/ "):
        arguments[key_argument] = message.alert_key or message.delivery_id
    if message.ends_alert:
        # With the action `map`, the library closes the incident when the notification's type is `success`.
        arguments["action"] = "map"
    if key_argument == "alias":
        return _closing_by_alias(plugin), arguments | _opsgenie_arguments(arguments, message)
    return plugin, arguments


def _opsgenie_arguments(arguments: dict[str, Any], message: Message) -> dict[str, Any]:
    return {
        # Otherwise each responder gets an alert of their own, and all but the first are dropped as repeats.
        "batch": True,
        # By default `info` only adds a note to an open alert, so such an event would reach nobody.
        "mapping": {"info": "new"} | arguments["mapping"],
        "priority": arguments.get("priority") or ("P5" if message.level == Level.INFO else None),
    }


def _closing_by_alias(plugin: "type[NotifyBase]") -> "type[NotifyBase]":
    """For Opsgenie, and for Jira, which has the same API.

    The library stores the id of the request that made an alert, and closes by that. But the API wants the
    alert's own id, which is another, or its alias. It answers 202 to a wrong id too, and closes nothing.
    """

    class ByAlias(plugin):  # type: ignore[valid-type,misc]
        @property
        def store(self) -> _OneAlert:
            return _OneAlert(self.alias)

        def _fetch(self, method: Any, url: str, payload: Any, params: Any = None) -> Any:
            return super()._fetch(method, url, payload, params and {"identifierType": "alias"})

    return ByAlias


class _OneAlert:
    """Stands in for the library's store of request ids."""

    def __init__(self, alias: str) -> None:
        self._alias = alias

    def get(self, *_: Any) -> list[str]:
        return [quote(self._alias, safe="")]

    def set(self, *_: Any, **__: Any) -> None:
        pass

    def clear(self, *_: Any) -> None:
        pass
