"""What one rule decided about a member: in its first send, and in each wave of its escalation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby

from apps.events.planning import FIRST_WAVE, START_OF_ESCALATION, Decision, Policy, Stage, stage_of
from apps.events.reasons import Reason
from apps.explain import records
from apps.explain.member_reasons.asking import Asking, refusal, said
from apps.explain.member_reasons.naming import Naming
from apps.explain.question import Stored
from apps.explain.simulation import decisions_to_come
from apps.rules.models import Timer
from apps.rules.policy import REACHED_NOBODY

_ABOUT_OTHERS = (Reason.RECIPIENT_UNKNOWN, Reason.TOO_MANY_OUTSIDERS, Reason.CHANNEL_GONE, Reason.NOBODY_TOLD)
_WHY_NOT_ESCALATED: dict[str | None, str] = {
    Reason.ACKNOWLEDGED: "did not go out, because someone took the alert in time.",
    Reason.RESOLVED: "did not go out, because the alert was resolved in time.",
    Reason.ESCALATING: "did not start again, because it was running for an earlier event of the alert.",
    Reason.SILENCED: "was put off until the end of a silence.",
    Reason.RULE_OFF: "did not go out, because it or its rule was turned off.",
    Reason.RULE_GONE: "did not go out, because its rule was deleted.",
}
_UNLESS = "unless the alert is taken or resolved first."


def by_rule(asking: Asking, decisions: list[Stored], steps: Mapping[int, Naming]) -> list[Stored]:
    """`decisions` are those of one rule, and `steps` its steps that name the person today."""
    return [*_FirstSend(asking, decisions, steps), *_Escalation(asking, decisions, steps)]


class _OfARule:
    def __init__(self, asking: Asking, decisions: list[Stored], steps: Mapping[int, Naming]) -> None:
        self._asking, self._me, self._event = asking, asking.person_id, asking.answer.event
        self._steps, self._rule_id, self._name = steps, decisions[0]["policy_id"], decisions[0]["name"]
        self._rule = asking.setup.rules.by_id.get(self._rule_id)
        self._of_first = [one for one in decisions if not _of_escalation(one)]
        self._of_later = [{"step": 1, **one} for one in decisions if _of_escalation(one)]
        self._has_fired = any(not one["reason"] for one in self._of_first)
        self._was_in_first = any(self._me in one["people"] for one in self._of_first)
        lines = asking.answer.lines
        self._lines = [one for one in lines if (one.policy, one.policy_id) == (Policy.RULE, self._rule_id)]
        self._timer = next((one for one in asking.timers if one.rule_id == self._rule_id), None)

    @cached_property
    def _firing(self) -> records.Fired | None:
        fired = records.rules_fired(self._event, self._asking.setup)
        return next((one for one in fired if one.rule.id == self._rule_id), None)

    @property
    def _waits(self) -> bool:
        return self._timer is not None and not self._timer.running

    @property
    def _opens(self) -> datetime:
        """When the first send goes, or went."""
        if self._timer and self._waits:
            return self._timer.due_at
        return self._firing.opens if self._firing else self._event.created_at

    def _whom(self, steps: Iterable[int]) -> str:
        """Whom these steps name, as in "The escalation names you". It is empty if they name only others."""
        namings = [self._steps[number] for number in steps if number in self._steps]
        return "you" if any(one.outright for one in namings) else "your schedule" if namings else ""

    def _as_on_call(self, step: int, at: datetime, verb: str = "were") -> str:
        names = self._steps[step].on_call_for(at) if step in self._steps else ""
        return f" You {verb} on call for {names}." if names else ""

    def _not_on_call(self, stage: Stage, at: datetime) -> Stored:
        detail = self._steps[stage.step].who_instead(at, self._asking.setup.facts.people)
        return self._says(detail, Reason.NOT_ON_CALL, stage, at)

    def _says(self, detail: str, reason: Reason, stage: Stage, at: datetime | None = None) -> Stored:
        decision = Decision(Policy.RULE, self._name, detail, reason, policy_id=self._rule_id, stage=stage)
        return decision.stored() | ({"at": at.isoformat()} if at else {})


class _FirstSend(_OfARule):
    def __iter__(self) -> Iterator[Stored]:
        for one in self._of_first:
            if one["reason"] and self._concerns_them(one):
                yield refusal(one, self._me, self._if_only_named_later())
            elif not one["reason"] and self._me in one["people"]:
                yield {**said(one, self._named_by(one)), "people": [self._me]}
        if dropped := next((one for one in self._lines if one.reason == Reason.NO_LONGER_NAMED), None):
            yield self._dropped(dropped.settled_at or self._opens)
        elif self._has_fired and 0 in self._steps:
            yield from self._named_today()

    def _concerns_them(self, refused: Stored) -> bool:
        if refused["reason"] in _ABOUT_OTHERS:
            return False
        if refused["people"]:
            return self._me in refused["people"]
        return self._was_in_first if refused["channel"] else bool(self._steps)

    def _if_only_named_later(self) -> str:
        if 0 in self._steps or self._was_in_first:
            return ""
        return f"Its escalation names {self._whom(self._steps)}, but starts only if the rule fires. "

    def _named_by(self, fired: Stored) -> str:
        on_call = self._as_on_call(0, self._opens, "will be" if self._waits else "were")
        if records.time_of(fired, self._event) not in records.planned_at(self._event):
            return f"The rule did not name you when it fired, but did when its window opened.{on_call}"
        return f"{fired['detail']} It named you.{on_call}"

    def _dropped(self, at: datetime) -> Stored:
        detail = "When its window opened, the rule no longer named you."
        if (naming := self._steps.get(0)) and not naming.holds_at(at):
            detail += f" {naming.who_instead(at, self._asking.setup.facts.people)}"
        return self._says(detail, Reason.NO_LONGER_NAMED, FIRST_WAVE, at)

    def _named_today(self) -> Iterator[Stored]:
        """Where today's rule and schedules differ from what was recorded."""
        if not self._steps[0].holds_at(self._opens):
            if self._waits or not self._was_in_first:
                yield self._not_on_call(FIRST_WAVE, self._opens)
        elif self._was_in_first:
            return
        elif self._waits:
            detail = "The rule waits for its window. It names you now, so it tells you when that opens."
            yield self._says(detail, Reason.NOT_YET, FIRST_WAVE, self._opens)
        else:
            detail = "The rule names you now, but did not when it went out."
            yield self._says(detail, Reason.NOT_NAMED_THEN, FIRST_WAVE)


class _Escalation(_OfARule):
    def __iter__(self) -> Iterator[Stored]:
        """A no that is the same in each round is given once."""
        given = set()
        for one in (*self._so_far(), *self._to_come()):
            key = one["step"], one["detail"], one["channel"]
            if not (one["reason"] in (Reason.NOT_ON_CALL, Reason.NOT_NAMED_THEN) and key in given):
                yield one
            given.add(key)

    @cached_property
    def _was_told(self) -> bool:
        listed = any(self._me in one["people"] for one in self._of_later)
        return listed or any(line.step for line in self._lines)

    @property
    def _later_steps(self) -> list[int]:
        return [number for number in self._steps if number]

    def _so_far(self) -> Iterator[Stored]:
        if not (self._was_told or (self._asking.sees_alert and (self._later_steps or self._was_in_first))):
            return
        for decisions in _by_wave(self._of_later):
            if why := _WHY_NOT_ESCALATED.get(decisions[0]["reason"]):
                yield said(decisions[0], f"{self._from(stage_of(decisions[0]))} {why}")
            else:
                yield from self._wave(*decisions)

    def _from(self, stage: Stage) -> str:
        """What to call the waves from this one on, as the subject of a sentence."""
        whole = stage == START_OF_ESCALATION
        what = "The escalation" if whole else "The rest of the escalation"
        whom = self._whom(one.step for one in self._rule.stages_from(stage)) if self._rule else ""
        if whom or (whole and self._was_told):
            return f"{what}, which names {whom or 'you'},"
        return f"{what} to other people"

    def _wave(self, verdict: Stored, *missed: Stored) -> Iterator[Stored]:
        """A wave that goes records its verdict first, and then whom or what it missed."""
        stage, at = stage_of(verdict), records.time_of(verdict, self._event)
        # An escalation that an earlier version recorded lists nobody.
        unlisted = self._was_told and not (verdict["people"] or verdict["reason"])
        if self._me in verdict["people"] or (unlisted and any(one.stage == stage for one in self._lines)):
            detail = _escalated_to_you(verdict) + self._as_on_call(stage.step, at)
            yield {**said(verdict, detail), "people": [self._me]}
            theirs = (one for one in missed if one["channel"] and self._me in (one["people"] or [self._me]))
            yield from (refusal(one, self._me, "In the escalation: ") for one in theirs)
        elif stage.step in self._steps:
            yield self._not_named(stage, at, "it went out")

    def _not_named(self, stage: Stage, at: datetime, when: str) -> Stored:
        if not self._steps[stage.step].holds_at(at):
            return self._not_on_call(stage, at)
        detail = f"The escalation names you now, but did not when {when}."
        return self._says(detail, Reason.NOT_NAMED_THEN, stage, at)

    def _to_come(self) -> Iterator[Stored]:
        """Nothing is recorded while a wave waits, or if the escalation never starts."""
        if not (self._has_fired and self._later_steps):
            return
        if not self._asking.sees_alert and self._event.alert_id:
            if not self._was_told:
                yield from self._as_the_rule_has_it()
        elif self._timer and self._timer.escalates:
            yield from self._pending(self._timer)
        elif not self._of_later:
            yield self._not_started()

    def _as_the_rule_has_it(self) -> Iterator[Stored]:
        """They may not learn how far it went, so each step is judged at the time that the rule sets."""
        for number, at in enumerate(self._rule.times_from(self._opens) if self._rule else ()):
            if number in self._later_steps:
                yield self._not_named(Stage(number), at, "the rule fired")

    def _pending(self, timer: Timer) -> list[Stored]:
        """The next wave that will tell them or, if none will, who is on call in their place."""
        coming = decisions_to_come(self._event, self._asking.setup)
        passed: list[Stored] = []
        silenced = timer.silence_id is not None
        for verdict, *_ in _by_wave(one for one in coming if records.is_about_escalation(one, timer.rule_id)):
            if self._me in verdict["people"]:
                return [self._not_yet(verdict, silenced and not passed)]
            if records.is_about_a_sent_wave(verdict):
                passed.append(verdict)
            silenced |= verdict["reason"] == Reason.SILENCED
        theirs = (one for one in passed if one["step"] in self._steps)
        return [self._not_on_call(stage_of(one), records.time_of(one, self._event)) for one in theirs]

    def _not_yet(self, verdict: Stored, silenced: bool) -> Stored:
        stage, at = stage_of(verdict), records.time_of(verdict, self._event)
        what = "The escalation" if stage == START_OF_ESCALATION else f"The escalation's {stage.name}"
        if self._waits:
            state = "counts from when the rule's window opens"
        else:
            state = "waits for the end of a silence" if silenced else "is not due yet"
        detail = f"{what}, which names you, {state}. It goes out at the time shown, {_UNLESS}"
        detail += self._as_on_call(stage.step, at, "will be")
        return self._says(detail, Reason.SILENCED if silenced else Reason.NOT_YET, stage, at)

    def _not_started(self) -> Stored:
        what = self._from(START_OF_ESCALATION)
        if self._event.alert_id and self._firing and self._firing.silenced:
            detail = (
                f"{what} did not start, because of a silence. "
                "An alert that is still open when its silence ends goes out then, and can escalate."
            )
            return self._says(detail, Reason.SILENCED, START_OF_ESCALATION)
        detail = f"{what} did not start for this event, because the rule was changed after it fired."
        return self._says(detail, Reason.NOT_STARTED, START_OF_ESCALATION)


def _by_wave(decisions: Iterable[Stored]) -> Iterator[Sequence[Stored]]:
    """The decisions that one wave recorded, or that stopped it."""

    def wave_of(one: Stored) -> object:
        return stage_of(one), one.get("at"), records.is_about_a_sent_wave(one) or one["reason"]

    return (list(group) for _, group in groupby(decisions, wave_of))


def _escalated_to_you(verdict: Stored) -> str:
    if verdict["detail"].startswith(REACHED_NOBODY):
        return f"{REACHED_NOBODY}, so it escalated to you at once."
    return "Nobody took the alert in time, so it escalated to you."


def _of_escalation(decision: Stored) -> bool:
    """The decisions that an earlier version stored have no step."""
    is_verdict = decision["reason"] in (Reason.ACKNOWLEDGED, Reason.RESOLVED) or decision["detail"].endswith(
        "it escalated."
    )
    return bool(decision.get("step")) or ("at" in decision and is_verdict)
