"""Tells one member why they got an event, or did not.

The stored sentences are for admins, and may name people, channels or a rule's values. So the decisions that
concern the member are reworded here, and some are added where nothing was decided about them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from apps.catalog.policy import audience_of
from apps.dispatch.setup import Setup
from apps.events.models import Audience, Event
from apps.events.planning import IN_APP, Decision, Milestone, Policy, Stage
from apps.events.reasons import Reason
from apps.explain import records
from apps.explain.question import Answer, Stored
from apps.rules.models import Timer

_SENTENCES: dict[str, str] = {
    Reason.OPTED_OUT: "You turned {channel} off for this type in your preferences.",
    Reason.NOT_SUBSCRIBED: "You get this type by {channel} only if you turn that on in your preferences.",
    Reason.CELL_OFF: "The workspace has this type turned off for {channel}.",
    Reason.DUPLICATE: "The same event has come before, so this one changes nothing.",
}
_ABOUT_THE_EVENT = (Reason.MERGED, Reason.SILENCED, Reason.DUPLICATE, *records.UNTOLD)
_ABOUT_OTHERS = (Reason.RECIPIENT_UNKNOWN, Reason.TOO_MANY_OUTSIDERS, Reason.CHANNEL_GONE, Reason.NOBODY_TOLD)
_MILESTONES: dict[str, str] = {
    Milestone.FLAPS: "The alert is flapping. People hear no more until it has been resolved for ten minutes.",
    Milestone.UNSILENCED: "The silence was over and the alert still open, so it went out then.",
    Milestone.REOPENED: "Someone had taken the alert, and this event made it open again.",
}
_WHY_NOT_ESCALATED: dict[str | None, str] = {
    Reason.ACKNOWLEDGED: "did not go out, because someone took the alert in time.",
    Reason.RESOLVED: "did not go out, because the alert was resolved in time.",
    Reason.ESCALATING: "did not start again, because it was running for an earlier event of the alert.",
    Reason.SILENCED: "was put off until the end of a silence.",
    Reason.RULE_OFF: "did not go out, because it or its rule was turned off.",
    Reason.RULE_GONE: "did not go out, because its rule was deleted.",
}
_NAMES_YOU = "The escalation, which names you,"
_UNLESS = "unless the alert is taken or resolved first."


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


def reasons_for(asking: Asking) -> list[Stored]:
    answer, event = asking.answer, asking.answer.event
    steps = steps_naming(asking.person_id, event, asking.setup)
    personal = [one.name for one in asking.setup.facts.channels.values() if one.personal]
    visible = [one for one in answer.decisions if one["channel"] in (None, *personal)]
    by_rule: dict[int, list[Stored]] = defaultdict(list)
    for one in visible:
        if one["policy"] == Policy.RULE and one["reason"] != Reason.OTHER_EVENT:
            by_rule[one["policy_id"]].append(one)
    of_rules = [one for pk, some in by_rule.items() for one in _ByRule(asking, some, steps.get(pk, set()))]
    by_catalog = [one for one in visible if one["policy"] == Policy.CATALOG]
    reasons = [*_ByCatalog(asking, by_catalog, bool(steps or of_rules)), *of_rules]
    if not (reasons or answer.lines):
        detail = "You are not in the event's audience, and no rule for it names you."
        return [Decision(Policy.CATALOG, event.name, detail, Reason.NOT_ADDRESSED).stored()]
    return sorted(reasons, key=lambda one: records.time_of(one, event))


def steps_naming(person_id: int, event: Event, setup: Setup) -> dict[int, set[int]]:
    """By rule, the numbers of the steps that name the person for this event today."""
    found: dict[int, set[int]] = defaultdict(set)
    for rule in () if event.private or event.from_outbox else setup.rules.by_event.get(event.name, ()):
        for number, step in enumerate(rule.steps):
            if person_id in step.find(event.data, setup.facts.people, event.created_at).people:
                found[rule.id].add(number)
    return dict(found)


def _said(decision: Stored, detail: str, reason: Reason | None = None) -> Stored:
    """The decision in other words. With a reason, it is a no for this person whatever it was for others."""
    no = {"reason": reason.value, "result": "no"} if reason else {}
    return {**decision, "detail": detail, "people": [], **no}


def _refusal(decision: Stored, person_id: int, prefix: str = "") -> Stored:
    reason = decision["reason"]
    detail = _SENTENCES.get(reason, Reason(reason).label).format(channel=decision["channel"])
    return {**_said(decision, prefix + detail), "people": [person_id] if decision["people"] else []}


class _ByCatalog:
    """Iterates over what the catalog decided about the person, and what was decided about the whole event."""

    def __init__(self, asking: Asking, decisions: list[Stored], named_by_a_rule: bool) -> None:
        self._me, self._decisions, self._event = asking.person_id, decisions, asking.answer.event
        self._lines, self._sees_alert = asking.answer.lines, asking.sees_alert
        audience = audience_of(self._event.audience, asking.answer.people, self._event.to_id)
        self._in_audience = any(one.id == self._me for one in audience)
        self._concerned = self._in_audience or named_by_a_rule or asking.sees_alert
        # The channels for which they have a line or a decision by name. A general "not subscribed" on one of
        # these is about other people.
        self._chosen = {one["channel"] for one in decisions if self._me in one["people"]}
        self._chosen |= {line.channel_name for line in self._lines if line.policy == Policy.CATALOG}

    def __iter__(self) -> Iterator[Stored]:
        for one in self._decisions:
            if not one["reason"]:
                yield from self._yes(one)
            elif self._concerns_them(one):
                yield _refusal(one, self._me)

    def _concerns_them(self, refusal: Stored) -> bool:
        if refusal["people"]:
            return self._me in refusal["people"]
        if refusal["reason"] in _ABOUT_THE_EVENT:
            return self._concerned
        if refusal["reason"] == Reason.NOT_SUBSCRIBED and refusal["channel"] in self._chosen:
            return False
        return self._in_audience and not self._came_later()

    def _yes(self, decision: Stored) -> Iterator[Stored]:
        event = self._event
        if milestone := decision.get("milestone"):
            if self._sees_alert:
                yield _said(decision, _MILESTONES[milestone])
        elif self._follows_an_alert():
            if self._lines:
                what = "You have the alert" if event.is_news else "It ends an alert of which you were told"
                yield _said(decision, f"{what}, so it goes to you.")
            elif self._concerned and not self._chosen:
                yield _said(decision, _not_followed(event), Reason.NOT_ADDRESSED)
        elif self._in_audience and self._came_later():
            detail = "You are in the event's audience now, but were not when it went out."
            yield _said(decision, detail, Reason.NOT_NAMED_THEN)
        elif self._in_audience:
            yield _said(decision, "You are in the event's audience.")

    def _follows_an_alert(self) -> bool:
        return self._event.is_news or (self._event.is_resolve and self._event.alert_id is not None)

    def _came_later(self) -> bool:
        """Everyone who was in the audience has an in-app line, or a decision that says why not."""
        if self._event.audience not in (Audience.MEMBERS, Audience.ADMINS) or self._chosen:
            return False
        return not any(one["channel"] == IN_APP and not one["people"] for one in self._decisions)


def _not_followed(event: Event) -> str:
    if event.is_news:
        return "This is news of an alert. It goes only to the alert's holder, or to Slack channels."
    return "It ends an alert, so it goes only to those who were told of that alert. You were not among them."


class _ByRule:
    """Iterates over what one rule decided about the person. `steps` are those that name them today."""

    def __init__(self, asking: Asking, decisions: list[Stored], steps: set[int]) -> None:
        self._asking, self._me, self._event = asking, asking.person_id, asking.answer.event
        self._steps, self._rule_id = steps, decisions[0]["policy_id"]
        self._of_first = [one for one in decisions if not _of_escalation(one)]
        self._of_second = [one for one in decisions if _of_escalation(one)]
        self._fired = [one for one in self._of_first if not one["reason"]]
        lines = asking.answer.lines
        self._lines = [one for one in lines if (one.policy, one.policy_id) == (Policy.RULE, self._rule_id)]
        self._timer = next((one for one in asking.timers if one.rule_id == self._rule_id), None)
        self._was_in_first = any(self._me in one["people"] for one in self._of_first)
        self._was_in_second = any(self._me in one["people"] for one in self._of_second) or any(
            line.step for line in self._lines
        )

    def __iter__(self) -> Iterator[Stored]:
        yield from self._first_step()
        in_second = self._was_in_second or 1 in self._steps
        if self._was_in_second or (self._asking.sees_alert and (in_second or self._was_in_first)):
            yield from self._escalation(in_second)
        if self._fired and 1 in self._steps:
            yield from self._escalation_to_come()

    def _first_step(self) -> Iterator[Stored]:
        for one in self._of_first:
            if one["reason"] and self._concerns_them(one, 0):
                only_later = self._steps == {1} and not self._was_in_first
                prefix = "Its escalation names you, but starts only if the rule fires. " if only_later else ""
                yield _refusal(one, self._me, prefix)
            elif not one["reason"] and self._me in one["people"]:
                yield {**_said(one, self._named_by(one)), "people": [self._me]}
        if dropped := next((one for one in self._lines if one.reason == Reason.NO_LONGER_NAMED), None):
            detail = "When its window opened, the rule no longer named you."
            yield self._says(detail, Reason.NO_LONGER_NAMED, at=dropped.settled_at)
        elif self._fired and 0 in self._steps and not self._was_in_first:
            yield self._named_only_now()

    def _concerns_them(self, refusal: Stored, step: int) -> bool:
        if refusal["reason"] in _ABOUT_OTHERS:
            return False
        if refusal["people"]:
            return self._me in refusal["people"]
        if refusal["channel"]:
            return self._was_in_second if step else self._was_in_first
        return bool(self._steps)

    def _named_by(self, fired: Stored) -> str:
        if records.time_of(fired, self._event) not in records.planned_at(self._event):
            return "The rule did not name you when it fired, but did when its window opened."
        return f"{fired['detail']} It named you."

    def _named_only_now(self) -> Stored:
        if self._timer and not self._timer.running:
            detail = "The rule waits for its window. It names you now, so it tells you when that opens."
            return self._says(detail, Reason.NOT_YET, at=self._timer.due_at)
        return self._says("The rule names you now, but did not when it went out.", Reason.NOT_NAMED_THEN)

    def _escalation(self, in_second: bool) -> Iterator[Stored]:
        what = _NAMES_YOU if in_second else "The escalation to other people"
        for one in self._of_second:
            if why := _WHY_NOT_ESCALATED.get(one["reason"]):
                yield _said(one | {"step": 1}, f"{what} {why}")
            elif one["reason"] and self._concerns_them(one, 1) and one["channel"]:
                yield _refusal(one, self._me, "In the escalation: ")
            elif one is self._verdict_at(one) and in_second:
                yield self._escalated(one | {"step": 1})

    def _verdict_at(self, decision: Stored) -> Stored:
        """An escalation that goes records its verdict first, and then whom or what it missed."""
        went = (one for one in self._of_second if one["reason"] not in _WHY_NOT_ESCALATED)
        return next(one for one in went if one.get("at") == decision.get("at"))

    def _escalated(self, verdict: Stored) -> Stored:
        # An escalation that an earlier version recorded lists nobody.
        if self._me in verdict["people"] or (
            self._was_in_second and not (verdict["people"] or verdict["reason"])
        ):
            return {
                **_said(verdict, "Nobody took the alert in time, so it escalated to you."),
                "people": [self._me],
            }
        detail = "The escalation names you now, but did not when it went out."
        return _said(verdict, detail, Reason.NOT_NAMED_THEN)

    def _escalation_to_come(self) -> Iterator[Stored]:
        """Nothing is recorded while an escalation waits, or if it never starts."""
        timer = self._timer
        if not self._asking.sees_alert and self._event.alert_id:
            if not self._was_in_second:
                detail = "The escalation names you now, but did not when the rule fired."
                yield self._says(detail, Reason.NOT_NAMED_THEN, step=1)
        elif timer and timer.escalates:
            yield self._pending(timer)
        elif not self._of_second:
            yield self._not_started()

    def _pending(self, timer: Timer) -> Stored:
        if not timer.running:
            detail = f"{_NAMES_YOU} starts to count when the rule's window opens."
            return self._says(detail, Reason.NOT_YET, step=1, at=timer.due_at)
        due_at = max(timer.due_at, timezone.now())
        if silence := self._asking.setup.silences.covering(self._event, due_at):
            detail = f"{_NAMES_YOU} waits for the end of a silence. It goes out then, {_UNLESS}"
            return self._says(detail, Reason.SILENCED, step=1, at=silence.ends_at)
        return self._says(
            f"{_NAMES_YOU} is not due yet. It goes out at the time shown, {_UNLESS}",
            Reason.NOT_YET,
            1,
            due_at,
        )

    def _not_started(self) -> Stored:
        fired = records.rules_fired(self._event, self._asking.setup)
        if self._event.alert_id and any(one.silenced for one in fired if one.rule.id == self._rule_id):
            detail = (
                f"{_NAMES_YOU} did not start, because of a silence. "
                "An alert that is still open when its silence ends goes out then, and can escalate."
            )
            return self._says(detail, Reason.SILENCED, step=1)
        detail = f"{_NAMES_YOU} did not start for this event, because the rule was changed after it fired."
        return self._says(detail, Reason.NOT_STARTED, step=1)

    def _says(self, detail: str, reason: Reason, step: int = 0, at: datetime | None = None) -> Stored:
        name = self._of_first[0]["name"] if self._of_first else self._of_second[0]["name"]
        decision = Decision(Policy.RULE, name, detail, reason, policy_id=self._rule_id, stage=Stage(step))
        return decision.stored() | ({"at": at.isoformat()} if at else {})


def _of_escalation(decision: Stored) -> bool:
    """The decisions that an earlier version stored have no step."""
    is_verdict = decision["reason"] in (Reason.ACKNOWLEDGED, Reason.RESOLVED) or decision["detail"].endswith(
        "it escalated."
    )
    return bool(decision.get("step")) or ("at" in decision and is_verdict)
