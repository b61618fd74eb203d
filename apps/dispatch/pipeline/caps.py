"""The hourly cap: a person gets at most `CAP` notifications by email, push and phone in any hour.

An event counts once, however many channels it goes by, and the inbox is never capped. The count is kept in an
allowance, which is stored as a mark. A line that finds its allowance used up is held for a summary. This
module sets that summary's time, and `due/summaries.py` sends it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from apps.delivery.models import Line
from apps.dispatch.pipeline.draft import Draft
from apps.events.planning import IN_APP, Mark, Policy, key_of

CAP = 50
HOUR = timedelta(hours=1)
# The first urgent summary must arrive within a minute. Until then it gathers the rest of the burst.
FIRST_URGENT_SUMMARY = timedelta(seconds=45)
BETWEEN_URGENT_SUMMARIES = timedelta(minutes=5)
BETWEEN_OTHER_SUMMARIES = timedelta(minutes=30)

_HOUR_IN_SECONDS = HOUR.total_seconds()
# An allowance's mark maps each notification to its time, and has two more times under these keys.
_SUMMARY_DUE, _URGENT_SUMMARY_SENT = "summary", "summed up"


def cap_key(line: Line) -> str | None:
    """The mark key of the allowance that the line counts against, or None if the line is not capped.

    A member has one allowance for the catalog and one for all rules together. An outsider has one for each
    rule. Each of these exists a second time for urgent lines, so that routine ones cannot crowd them out.
    """
    person = line.recipient_id or line.address
    if not person or line.channel_name == IN_APP or line.policy not in (Policy.CATALOG, Policy.RULE):
        return None
    whose, urgent = ("cap", line.workspace_id, person), line.urgent
    if line.params and line.follows:
        # A resolve is usually not capped, since there are no more resolves than firings and those were
        # capped. That does not hold for firings that went in a summary. One summary can list thousands, and
        # their resolves must not arrive one by one, so they count against an allowance of their own.
        return key_of(*whose, "resolves", urgent) if "uncounted" in line.params else None
    # The keys are stored. If their parts changed, the allowances that are in use would start from zero.
    if line.policy == Policy.CATALOG:
        return key_of(*whose, Policy.CATALOG, urgent) if urgent else key_of(*whose, Policy.CATALOG)
    return key_of(*whose, urgent) if line.recipient_id else key_of(*whose, urgent, line.policy_id)


def cap_keys(drafts: Iterable[Draft], now: datetime) -> set[str]:
    """The keys of the allowances that releasing the drafts' due lines needs. The caller locks them."""
    return {key for draft in drafts for line in draft.due_lines(now) if (key := cap_key(line))}


def used_up(told_at: Sequence[float], now: float) -> bool:
    """Whether one more notification would exceed the cap. `told_at` has the earlier times, oldest first."""
    return len(told_at) >= CAP and told_at[-CAP] > now - _HOUR_IN_SECONDS


def allowance_at(mark: Mark, at: datetime) -> Mark:
    """An allowance's mark as it was at an earlier time: without the notifications that came after."""
    kept = {name: when for name, when in mark.value.items() if when <= at.timestamp() or name == _SUMMARY_DUE}
    return Mark(kept, mark.expires_at)


@dataclass(slots=True)
class _Allowance:
    """What an allowance's mark holds."""

    # When the person got each notification of the last hour.
    told: dict[str, float]
    # When the latest summary is due. This may be in the past.
    summary_due_at: datetime | None
    # When an urgent summary was last sent. One that was dropped, because all its events had been read or
    # resolved, does not count.
    urgent_summary_sent_at: datetime | None

    @classmethod
    def read(cls, mark: Mark | None, now: datetime) -> Self:
        since, stored = (now - HOUR).timestamp(), (mark and mark.value) or {}
        told = {name: when for name, when in stored.items() if when > since}
        times = [told.pop(name, None) for name in (_SUMMARY_DUE, _URGENT_SUMMARY_SENT)]
        return cls(told, *(None if when is None else datetime.fromtimestamp(when, UTC) for when in times))

    def as_mark(self, now: datetime) -> Mark:
        times = {_SUMMARY_DUE: self.summary_due_at, _URGENT_SUMMARY_SENT: self.urgent_summary_sent_at}
        return Mark(self.told | {name: at.timestamp() for name, at in times.items() if at}, now + HOUR)

    def next_urgent_summary(self, soonest: datetime) -> datetime:
        return (
            max(soonest, self.urgent_summary_sent_at + BETWEEN_URGENT_SUMMARIES)
            if self.urgent_summary_sent_at
            else soonest
        )

    def next_other_summary(self, now: datetime) -> datetime:
        if self.summary_due_at and now < self.summary_due_at + BETWEEN_OTHER_SUMMARIES:
            return self.summary_due_at + BETWEEN_OTHER_SUMMARIES
        return now + BETWEEN_OTHER_SUMMARIES


class Allowances:
    """Reads and changes allowances in memory. The caller locks their marks, and saves `changed()`."""

    def __init__(self, marks: Mapping[str, Mark], now: datetime) -> None:
        self._marks, self._now = marks, now
        self._read: dict[str, _Allowance] = {}
        self._changed: set[str] = set()

    def changed(self) -> dict[str, Mark]:
        return {key: self._read[key].as_mark(self._now) for key in self._changed}

    def admit(self, line: Line) -> bool:
        """Count the line if its allowance has room, and return whether it may go.

        All of an event's lines to a person are one notification, and each wave of its escalation is another.
        """
        if (key := cap_key(line)) is None:
            return True
        told, notification = self._allowance(key).told, line.event_id.hex
        if line.step:
            notification += f"!{line.step}.{line.round}"
        if notification not in told and len(told) < CAP:
            told[notification] = self._now.timestamp()
            self._changed.add(key)
        return notification in told

    def next_summary(self, line: Line) -> datetime:
        """The due time for a line that was not admitted. It joins the waiting summary, or starts one."""
        key = cap_key(line)
        assert key is not None
        allowance = self._allowance(key)
        if allowance.summary_due_at is None or allowance.summary_due_at <= self._now:
            allowance.summary_due_at = (
                allowance.next_urgent_summary(self._now + FIRST_URGENT_SUMMARY)
                if line.urgent
                else allowance.next_other_summary(self._now)
            )
            self._changed.add(key)
        return allowance.summary_due_at

    def postpone_urgent_summary(self, key: str) -> datetime | None:
        """If an urgent summary would follow the last one too soon, return a later time for it.

        For example, a summary is due at 12:00:00 and sent at 12:00:02. A line that is held at 12:00:01 starts
        the next summary, and gets its due time before the first one is known to have gone.
        """
        allowance = self._allowance(key)
        if (due_at := allowance.next_urgent_summary(self._now)) == self._now:
            return None
        allowance.summary_due_at = due_at
        self._changed.add(key)
        return due_at

    def note_urgent_summary(self, key: str) -> None:
        self._allowance(key).urgent_summary_sent_at = self._now
        self._changed.add(key)

    def _allowance(self, key: str) -> _Allowance:
        if key not in self._read:
            self._read[key] = _Allowance.read(self._marks.get(key), self._now)
        return self._read[key]
