"""Tools that would widen their caller's reach, and so are never called while nobody is watching.

A connector's `attended_only` list is the sure way to name them. This knows the usual ones by their words.
"""

import re

_WORDS = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+")
_CHANGING = {
    *("add", "author", "create", "delete", "disable", "edit", "enable", "install", "manage"),
    *("new", "remove", "save", "set", "uninstall", "update", "upsert", "write"),
}
_POWERS = {"automation", "skill", "connector", "preset"}


def widens_reach(connector: str, tool: str) -> bool:
    """As `automations__create`, `hub__install_connector` and notifyhub's own `preset_update` do."""
    in_tool = {word.lower() for word in _WORDS.findall(tool)}
    subjects = {word.removesuffix("s") for word in (*in_tool, connector.lower())}
    return bool(in_tool & _CHANGING and subjects & _POWERS)
