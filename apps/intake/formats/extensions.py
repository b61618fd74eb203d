"""The extension attributes of a CloudEvent that fill an event's fields.

CloudEvents reserves none of these names, so another sender may mean something else by them. A value that
makes no sense here is therefore ignored, where in notifyhub's own format it would get the event rejected.
"""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from apps.base.errors import Invalid
from apps.catalog.policy import Catalog
from apps.events.levels import Level, read_level
from apps.events.models import Audience
from apps.events.planning import Facts
from apps.intake import values

_TEXTS: dict[str, Callable[[object], str]] = {"title": values.title, "body": values.body, "link": values.link}
# The first that can be read decides. The last two are the severity extension, which follows OpenTelemetry.
_LEVELS = ("level", "severity", "severitytext", "severitynumber")
_LOG_LEVELS = {"trace": Level.INFO, "debug": Level.INFO, "fatal": Level.URGENT}
_WARN_NUMBER, _ERROR_NUMBER = 13, 17

NAMES = (*_TEXTS, *_LEVELS, "profile", "to")
ADVICE: dict[str | None, str] = {
    "to": "If this sender means no person by `to`, add ignore=to to the query of its URL."
}


class Extensions:
    """Reads those of one request, and keeps the names of the ones that it `ignored`."""

    def __init__(self, facts: Facts, catalog: Catalog, unwanted: Collection[str]) -> None:
        self._facts = facts
        self._catalog = catalog
        self._unwanted = unwanted
        self.ignored: set[str] = set()

    def fields(self, envelope: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: envelope[name] for name in NAMES if envelope.get(name) not in (None, "")}
        wanted = {name: value for name, value in given.items() if name not in self._unwanted}
        usable = {name: value for name, value in wanted.items() if self._makes_sense(name, value, envelope)}
        self.ignored |= given.keys() - usable.keys()
        fields = {name: value for name, value in usable.items() if name not in _LEVELS}
        if wanted.keys() & _LEVELS:
            levels = (_level(name, value) for name, value in usable.items() if name in _LEVELS)
            fields["level"] = next((one for one in levels if one is not None), Level.ATTENTION).label
        return fields

    def _makes_sense(self, name: str, value: object, envelope: Mapping[str, Any]) -> bool:
        if name in _LEVELS:
            return _level(name, value) is not None
        if name == "to":
            return self._may_mean_a_person(value, str(envelope["type"]))
        if name == "profile":
            return str(value) in self._facts.profiles
        with suppress(Invalid):
            _TEXTS[name](value)
            return True
        return False

    def _may_mean_a_person(self, to: object, event_name: str) -> bool:
        """Without its `to`, an event goes to many people. So only what plainly names nobody is ignored.

        `warehouse-7` is kept, and rejected later, since it looks the same as a misspelt username or that of
        someone who has left. No username holds a colon or a slash, but `urn:staff:7` may still mean a person,
        so it is ignored only where the catalog says that such events are for many.
        """
        if not isinstance(to, str):
            return not isinstance(to, bool)
        entry = self._catalog.entries.get(event_name)
        if entry is None or entry.audience == Audience.PERSON:
            return True
        if re.search("@|%40", to) or not re.search("[:/]", to):
            return True
        return any(self._facts.people.find(word) for word in re.findall(r"[\w.+-]+", to))


def _level(name: str, value: object) -> Level | None:
    word = str(value).strip().lower()
    if name != "severitynumber":
        # OpenTelemetry has four steps of each level, such as ERROR and ERROR2 to ERROR4.
        stem = re.sub("[234]$", "", word)
        return _LOG_LEVELS.get(stem, read_level(stem))
    if not re.fullmatch("[1-9][0-9]?", word):
        return None
    if int(word) >= _ERROR_NUMBER:
        return Level.URGENT
    return Level.ATTENTION if int(word) >= _WARN_NUMBER else Level.INFO
