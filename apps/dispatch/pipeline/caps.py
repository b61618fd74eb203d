"""The cap: so many notifications per person in a rolling hour, however many channels each of them uses.

It bounds email and push, and never the inbox. What is past it waits for a summary, whose time is set here.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from apps.delivery.models import Line
from apps.dispatch.pipeline.draft import Draft
from apps.events.planning import IN_APP, Mark, Policy, digest

CAP = 50
HOUR = timedelta(hours=1)
# The first urgent summary must arrive within a minute. Until then it gathers the rest of the burst.
FIRST_URGENT_SUMMARY = timedelta(seconds=45)
BETWEEN_URGENT_SUMMARIES = timedelta(minutes=5)
BETWEEN_OTHER_SUMMARIES = timedelta(minutes=30)

_HOUR_IN_SECONDS = HOUR.total_seconds()
# Beside its notifications, an allowance's mark has these two times.
_SUMMARY, _SUMMED_UP = "summary", "summed up"


def cap_key(line: Line) -> str | None:
    """The allowance that a line draws on, if any.

    A member has one for the catalog and one for all rules together, and an outsider has one for each rule.
    Each has a second for what is urgent, so that noise cannot use that up.
    """
    person = line.recipient_id or line.address
    if not person or line.channel_name == IN_APP or line.policy not in (Policy.CATALOG, Policy.RULE):
        return None
    whose, urgent = ("cap", line.workspace_id, person), line.urgent
    if line.params and line.follows:
        # A resolve is free if its firing was counted. One summary may have told of thousands of firings,
        # however, and their resolves must not all go one by one.
        return digest(*whose, "resolves", urgent) if "uncounted" in line.params else None
    if line.policy == Policy.CATALOG:
        return digest(*whose, Policy.CATALOG, urgent) if urgent else digest(*whose, Policy.CATALOG)
    return digest(*whose, urgent) if line.recipient_id else digest(*whose, urgent, line.policy_id)


def cap_keys(drafts: Iterable[Draft], now: datetime) -> set[str]:
    return {key for draft in drafts for line in draft.due_lines(now) if (key := cap_key(line))}


def used_up(told_at: Sequence[float], now: float) -> bool:
    """Whether one more notification would pass the cap. `told_at` has the earlier ones, oldest first."""
    return len(told_at) >= CAP and told_at[-CAP] > now - _HOUR_IN_SECONDS


def allowance_at(mark: Mark, at: datetime) -> Mark:
    """An allowance without what its person was told after `at`."""
    kept = {name: when for name, when in mark.value.items() if when <= at.timestamp() or name == _SUMMARY}
    return Mark(kept, mark.expires_at)


@dataclass(slots=True)
class _Allowance:
    # By notification, when the person got it.
    told: dict[str, float]
    # When the latest summary is due, or was.
    summary_at: datetime | None
    # When an urgent summary last went. One whose events had all been read or resolved by then does not count.
    summed_up_at: datetime | None

    @classmethod
    def read(cls, mark: Mark | None, now: datetime) -> Self:
        since, stored = (now - HOUR).timestamp(), (mark and mark.value) or {}
        told = {name: when for name, when in stored.items() if when > since}
        times = [told.pop(name, None) for name in (_SUMMARY, _SUMMED_UP)]
        return cls(told, *(None if when is None else datetime.fromtimestamp(when, UTC) for when in times))

    def as_mark(self, now: datetime) -> Mark:
        times = {_SUMMARY: self.summary_at, _SUMMED_UP: self.summed_up_at}
        return Mark(self.told | {name: at.timestamp() for name, at in times.items() if at}, now + HOUR)

    def next_urgent_summary(self, soonest: datetime) -> datetime:
        return max(soonest, self.summed_up_at + BETWEEN_URGENT_SUMMARIES) if self.summed_up_at else soonest

    def next_other_summary(self, now: datetime) -> datetime:
        if self.summary_at and now < self.summary_at + BETWEEN_OTHER_SUMMARIES:
            return self.summary_at + BETWEEN_OTHER_SUMMARIES
        return now + BETWEEN_OTHER_SUMMARIES


class Allowances:
    """The allowances of one release. Each is stored as a mark, which the caller has locked."""

    def __init__(self, marks: Mapping[str, Mark], now: datetime) -> None:
        self._marks, self._now = marks, now
        self._read: dict[str, _Allowance] = {}
        self._changed: set[str] = set()

    def changed(self) -> dict[str, Mark]:
        return {key: self._read[key].as_mark(self._now) for key in self._changed}

    def admit(self, line: Line) -> bool:
        """Count the line if there is room. An event counts once, and its escalation once more."""
        if (key := cap_key(line)) is None:
            return True
        told, notification = self._allowance(key).told, line.event_id.hex + "!" * line.escalation
        if notification not in told and len(told) < CAP:
            told[notification] = self._now.timestamp()
            self._changed.add(key)
        return notification in told

    def next_summary(self, line: Line) -> datetime:
        """When a line that was not admitted goes. It joins the summary that is waiting, or starts one."""
        key = cap_key(line)
        assert key is not None
        allowance = self._allowance(key)
        if allowance.summary_at is None or allowance.summary_at <= self._now:
            allowance.summary_at = (
                allowance.next_urgent_summary(self._now + FIRST_URGENT_SUMMARY)
                if line.urgent
                else allowance.next_other_summary(self._now)
            )
            self._changed.add(key)
        return allowance.summary_at

    def put_off_urgent_summary(self, key: str) -> datetime | None:
        """The later time for an urgent summary that is due, if it would follow the last one too soon.

        That happens to a line that was held while the last one was due and had not yet been sent.
        """
        allowance = self._allowance(key)
        if (later := allowance.next_urgent_summary(self._now)) == self._now:
            return None
        allowance.summary_at = later
        self._changed.add(key)
        return later

    def note_urgent_summary(self, key: str) -> None:
        self._allowance(key).summed_up_at = self._now
        self._changed.add(key)

    def _allowance(self, key: str) -> _Allowance:
        if key not in self._read:
            self._read[key] = _Allowance.read(self._marks.get(key), self._now)
        return self._read[key]
