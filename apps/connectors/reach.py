"""Tools that would widen their caller's reach, and so are never called while nobody is watching.

A connector's `attended_only` list is the sure way to name them. This knows the usual ones by their words.
"""

import re

from apps.workspaces.models import OWN_SOURCE

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_READING = {"count", "describe", "find", "get", "list", "read", "search", "show"}
_CHANGING = {
    *("activate", "add", "author", "change", "configure", "create", "delete", "disable", "edit", "enable"),
    *("import", "install", "manage", "modify", "new", "patch", "publish", "put", "register", "remove"),
    *("replace", "save", "set", "uninstall", "update", "upload", "upsert", "write"),
}
_JOINING = {"and", "or"}
_POWERS = {"automation", "skill", "connector", OWN_SOURCE}
# The tools of notifyhub's own server that change a setting, under any connector's name or gateway's prefix.
_OWN_SETTINGS = {("preset", verb) for verb in ("create", "update", "enable", "disable", "delete")}


def widens_reach(connector: str, tool: str) -> bool:
    """As `automations__create`, `hub__install_connector` and notifyhub's own `preset_update` do."""
    words = _words(tool)
    if tuple(words[-2:]) in _OWN_SETTINGS:
        return True
    if not _CHANGING.intersection(words) or (words[0] in _READING and not _JOINING.intersection(words)):
        return False
    return bool(_POWERS & {word.removesuffix("s") for word in words + _subject_in(connector, words)})


def _subject_in(connector: str, tool: list[str]) -> list[str]:
    """The name says what a tool changes in `skills__write_file`, but not in `crm-connector__add_task`."""
    words = _words(connector)
    only_verbs = (_CHANGING | _JOINING).issuperset(tool)
    return words if only_verbs else [word for word in words if word.endswith("s")]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
