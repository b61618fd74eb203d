"""The cap: so many notifications per person in a rolling hour, however many channels each of them uses."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from apps.catalog.policy import CAP_NOTICE
from apps.delivery.models import Line
from apps.dispatch.pipeline.draft import Draft
from apps.events.planning import IN_APP, Mark, Policy, digest

CAP = 50
HOUR = timedelta(hours=1)
_HOUR_IN_SECONDS = HOUR.total_seconds()


def cap_key(line: Line) -> str | None:
    """The allowance that a line draws on. The catalog, the rules and escalations each have their own."""
    person = line.recipient_id or line.address
    if not person or (line.policy, line.name) == (Policy.CATALOG, CAP_NOTICE.name):
        return None
    if line.params and line.follows:
        # The cap has bounded what a resolve follows, unless that rode in the summary of quiet hours.
        return digest("cap", line.workspace_id, person, "resolves") if "uncounted" in line.params else None
    if line.policy == Policy.RULE:
        return digest("cap", line.workspace_id, person, line.escalation)
    # The catalog's items always land.
    noisy = line.policy == Policy.CATALOG and line.channel_name != IN_APP
    return digest("cap", line.workspace_id, person, Policy.CATALOG) if noisy else None


def cap_keys(drafts: Iterable[Draft], now: datetime) -> set[str]:
    return {key for draft in drafts for line in draft.due_lines(now) if (key := cap_key(line))}


def used_up(told_at: Sequence[float], now: float) -> bool:
    """Whether one more notification would pass the cap. `told_at` has the earlier ones, oldest first."""
    return len(told_at) >= CAP and told_at[-CAP] > now - _HOUR_IN_SECONDS


class Allowances:
    """Each mark lists the events that a person was told of within the hour, with their times."""

    def __init__(self, marks: Mapping[str, Mark], now: datetime) -> None:
        self.changed: dict[str, Mark] = {}
        self._marks, self._now = marks, now

    def admit(self, line: Line) -> bool:
        key = cap_key(line)
        if key is None:
            return True
        told, event = self._told(key), line.event_id.hex
        if event not in told and not used_up(sorted(told.values()), self._now.timestamp()):
            told[event] = self._now.timestamp()
            self.changed[key] = Mark(told, self._now + HOUR)
        return event in told

    def _told(self, key: str) -> dict[str, float]:
        mark = self.changed.get(key) or self._marks.get(key)
        since = (self._now - HOUR).timestamp()
        return {event: at for event, at in ((mark and mark.value) or {}).items() if at > since}
