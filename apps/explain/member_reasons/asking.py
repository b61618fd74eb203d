"""A member's question, and how a decision is reworded for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from apps.dispatch.setup import Setup
from apps.events.reasons import Reason
from apps.explain.question import Answer, Stored
from apps.rules.models import Timer

_SENTENCES: dict[str, str] = {
    Reason.OPTED_OUT: "You turned {channel} off for this type in your preferences.",
    Reason.NOT_SUBSCRIBED: "You get this type by {channel} only if you turn that on in your preferences.",
    Reason.CELL_OFF: "The workspace has this type turned off for {channel}.",
    Reason.DUPLICATE: "The same event has come before, so this one changes nothing.",
}


@dataclass(frozen=True, slots=True)
class Asking:
    person_id: int
    # It has only the person's own lines, and everyone's decisions.
    answer: Answer
    setup: Setup
    # Without this, nothing may tell them what has become of the event's alert.
    sees_alert: bool
    # What the rules have yet to do for a stored event.
    timers: Sequence[Timer]


def said(decision: Stored, detail: str, reason: Reason | None = None) -> Stored:
    """The decision in other words. With a reason, it is a no for this person whatever it was for others."""
    no = {"reason": reason.value, "result": "no"} if reason else {}
    return {**decision, "detail": detail, "people": [], **no}


def refusal(decision: Stored, person_id: int, prefix: str = "") -> Stored:
    reason = decision["reason"]
    detail = _SENTENCES.get(reason, Reason(reason).label).format(channel=decision["channel"])
    return {**said(decision, prefix + detail), "people": [person_id] if decision["people"] else []}
