"""Describes a rule in one sentence.

The form shows the sentence while someone types, so any part of the definition may be missing.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from apps.base.words import listed
from apps.events.matching import as_text
from apps.events.planning import IN_APP, PERSONAL_CHANNELS
from apps.events.windows import DAYS

BLANK = "…"
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def sentence(
    definition: Mapping[str, Any], label: str = "", personal: Collection[str] = PERSONAL_CHANNELS
) -> str:
    """`label` is what the catalog calls the event. `personal` has the names of the personal channels."""
    trigger = f"When {label or definition.get('event') or BLANK} happens"
    conditions = [_condition(one) for one in definition.get("conditions") or () if one.get("field")]
    clauses = [
        " and ".join([trigger, *conditions]),
        _step(definition.get("recipients") or {}, definition.get("channels") or (), personal),
    ]
    if cooldown := duration(definition.get("cooldown_seconds")):
        clauses.append(f"at most once in {cooldown} per subject")
    if window := definition.get("window"):
        clauses.append(_window(window))
    return ", ".join(clauses) + _escalation(definition, personal) + "."


def duration(seconds: object) -> str:
    """Spell out seconds, as in "1 hour 30 minutes". Anything but a positive integer gives ""."""
    left, parts = max(seconds, 0) if isinstance(seconds, int) else 0, []
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count} {unit}{'' if count == 1 else 's'}")
    return " ".join(parts)


def whom(recipients: Mapping[str, Any]) -> str:
    teams, paths = recipients.get("teams") or (), recipients.get("from_event") or ()
    named = [f"the {role}s" for role in recipients.get("roles") or ()]
    if teams:
        named.append(f"the team{'s' if len(teams) > 1 else ''} {listed(teams)}")
    named += recipients.get("people") or ()
    if paths:
        outsiders = " (outsiders too)" if recipients.get("outsiders") else ""
        named.append(f"whoever is in {listed(paths, 'or')}{outsiders}")
    return listed(named)


def _condition(condition: Mapping[str, Any]) -> str:
    values = (as_text(value) or "empty" for value in condition.get("values") or ())
    return f"{condition['field']} is {listed(values, 'or') or BLANK}"


def _step(recipients: Mapping[str, Any], channels: Iterable[str], personal: Collection[str]) -> str:
    people, channels = whom(recipients), list(channels)
    ways = listed(name for name in channels if name in personal and name != IN_APP)
    shared = listed(name for name in channels if name not in personal)
    if shared and not people:
        return f"post to {shared}"
    told = f"tell {people or BLANK}" + (f" by {ways}" if ways else " in their inbox" if people else "")
    return f"{told} and post to {shared}" if shared else told


def _escalation(definition: Mapping[str, Any], personal: Collection[str]) -> str:
    escalation = definition.get("escalation")
    if not escalation:
        return ""
    recipients, channels = escalation.get("recipients") or {}, escalation.get("channels") or ()
    if channels or not whom(recipients):
        step = _step(recipients, channels or definition.get("channels") or (), personal)
    else:
        step = f"tell {whom(recipients)}"
    return f"; if nobody acknowledges in {duration(escalation.get('timeout_seconds')) or BLANK}, {step}"


def _window(window: Mapping[str, Any]) -> str:
    start, end = window.get("start") or BLANK, window.get("end") or BLANK
    hours = "all day" if start == end == "00:00" else f"from {start} to {end}"
    zone = f" ({window['time_zone']})" if window.get("time_zone") else ""
    when = f"{_days(window.get('days') or ())} {hours}{zone}"
    return f"only {when}" if window.get("outside") == "skip" else f"{when}, holding the rest until then"


def _days(chosen: Iterable[str]) -> str:
    numbers = [number for number, day in enumerate(DAYS) if day in chosen]
    days = [DAYS[number].title() for number in numbers]
    if len(days) == len(DAYS):
        return "every day"
    if len(days) > 2 and numbers[-1] - numbers[0] == len(days) - 1:
        return f"{days[0]} to {days[-1]}"
    return f"on {listed(days) or BLANK}"
