"""Asks the real pipeline what happens to an event, once for all events that must end the same way.

Planning and releasing are pure. So two events have the same result if every check gives the same answer for
both: the conditions, the cooldown, the window, who is on call and so on. Such events are one *case*. Only the
first event of a case goes through `plan` and `release`, and the others reuse its result.

Outsiders' addresses are not part of a case, or a rule that writes to a new customer each time would need a
case for every event. The first event's outsiders stand in for those of the others.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apps.delivery.models import Line, Outcome
from apps.dispatch.due.escalations import decide_escalations
from apps.dispatch.eligibility import why_ineligible
from apps.dispatch.pipeline import caps
from apps.dispatch.pipeline.alerts import set_keys
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import plan
from apps.dispatch.pipeline.reach import has_reached
from apps.dispatch.pipeline.release import release
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.planning import Mark, Policy, Stage
from apps.events.reasons import Reason
from apps.events.windows import Window
from apps.explain.backtest.counts import Counts, StandIns, Who
from apps.explain.simulation import free_silenced_places, silenced_lines
from apps.rules.cooldowns import AS_GOOD_AS_TOLD
from apps.rules.models import Rule
from apps.rules.policy import load_rules
from apps.rules.steps import Recipients, Step
from apps.silences.models import Silence
from apps.silences.policy import SilenceFact, Silences
from apps.workspaces.models import Person


class RecipientState(NamedTuple):
    """What a release depends on besides the case: its recipients' caps and quiet hours, and its alert."""

    # The cap keys of the allowances that are used up.
    spent: tuple[str, ...]
    # The ids of the people who are within their quiet hours.
    quiet: frozenset[int]
    # Whether the rule's escalation cannot start. It matters only if the first wave may reach nobody.
    is_blocked: bool = False


# How many results one case remembers.
_MOST_RESULTS = 32
_ALWAYS = Window(frozenset(range(7)), time(0), time(0), ZoneInfo("UTC"))
# By the reason of the rule's decision, the counts that an event adds to. No reason means that it fired.
_COUNTED_AS = {
    None: ("matched", "fired"),
    Reason.COOLDOWN: ("matched", "cooled_down"),
    Reason.OUTSIDE_WINDOW: ("matched", "skipped"),
    Reason.CONDITION: (),
}


class TrialSetup:
    """Today's settings, with the rule under test turned on as the only rule.

    Its escalation opens alerts. But a step is sent only if it does not wait for its timeout, since nobody can
    know who would have acknowledged in time.
    """

    def __init__(self, rule: Rule, setup: Setup, actor: Person) -> None:
        rule.pk, rule.enabled = 0, True
        rules = load_rules(rule.workspace_id, setup.catalog.resolvable, setup.schedules, [rule])
        self.rule = rules.by_id[rule.pk]
        self.silences = Silences([one for one in setup.silences.by_end if one.name.matches(rule.event)])
        self.setup = replace(_without_routes_and_presets(setup), rules=rules, silences=Silences([]))
        endless = Silence(
            starts_at=datetime.min.replace(tzinfo=UTC), ends_at=datetime.max.replace(tzinfo=UTC)
        )
        endless.author = actor
        self._silenced = replace(self.setup, silences=Silences([SilenceFact.read(endless)]))

    def setup_for(self, silenced: bool, quiet: Iterable[int] = ()) -> Setup:
        """The settings with a silence, and the quiet hours of the people in `quiet`, always on.

        One event stands in for many, so the result must not depend on the hour at which that one arrived.
        """
        setup = self._silenced if silenced else self.setup
        return replace(setup, catalog=replace(setup.catalog, quiet_hours=dict.fromkeys(quiet, _ALWAYS)))

    def find(self, step: Step, event: Event, at: datetime) -> Recipients:
        return step.find(event.data, self.setup.facts.people, at, self.setup.rules.inactive_addresses)


def _without_routes_and_presets(setup: Setup) -> Setup:
    """Their lines neither count towards a cap nor replace a rule's lines, so they change no count."""
    routing = replace(setup.routing, concerned=lambda name, source: ())
    return replace(setup, routing=routing, presets=replace(setup.presets, by_family={}))


@dataclass(frozen=True, slots=True)
class CaseResult:
    """What one release did. The lines themselves are not kept, to save memory."""

    counts: Counts
    # The cap keys of the allowances that it counted against.
    drawn: tuple[str, ...]
    # Whether the firing has told somebody, or still may. If not, it starts no cooldown.
    tells: bool
    # Whether the event has gone to people, by the rule or by the matrix.
    reaches_people: bool
    # How long the escalation that it started runs, if nobody stops it.
    escalates_for: timedelta


class Case:
    """Events that must end the same way. It remembers a result for each state of the recipients."""

    def __init__(
        self, trial: TrialSetup, event: Event, cooling_down: bool, goes_at: datetime, outsiders: Sequence[str]
    ) -> None:
        """`goes_at` is the time of its first wave, and `outsiders` has those whom any step names."""
        self._trial, self._event, self._cooling_down = trial, event, cooling_down
        self._results: dict[object, CaseResult] = {}
        self._found = trial.find(trial.rule.steps[0], event, goes_at)
        draft, marks = self._plan()
        self._opens = goes_at
        counted_as = self._read_verdict(draft)
        self.verdict, self.fires, self.held = (
            self._counts(counted_as),
            "fired" in counted_as,
            "held" in counted_as,
        )
        self._untold: dict[str, Counts] = {}
        self.starts_cooldown = trial.rule.cooldown_key(event) in marks
        self.may_pass_on = self.fires and trial.rule.escalates and not self._is_sure_to_reach(draft)
        if self.may_pass_on:
            self._add_later_steps(draft)
        # The allowances that its releases depend on, and whether each is an urgent one.
        self.cap_keys = {key: one.urgent for one in draft.due_lines(goes_at) if (key := caps.cap_key(one))}
        self._positions = _positions_of(outsiders, draft.lines)

    def stand_ins(self, outsiders: Sequence[str]) -> StandIns:
        """Pair the first event's outsiders with those of another event, by their position."""
        return {stand_in: outsiders[position] for stand_in, position in self._positions.items()}

    def untold(self, name: str) -> Counts:
        """What an event adds in place of the verdict, if the rule never saw it."""
        if name not in self._untold:
            self._untold[name] = self._counts(("matched", name) if self.verdict.totals else ())
        return self._untold[name]

    def on_arrival(self, state: RecipientState) -> CaseResult:
        """What happens at the moment the event arrives."""
        return self._results.get(state) or self._remember(state, self._arrive(state)[1])

    def on_opening(self, on_arrival: RecipientState, state: RecipientState, silenced: bool) -> CaseResult:
        """What happens to the held lines when the rule's window opens."""
        key = (on_arrival, state, silenced)
        if known := self._results.get(key):
            return known
        draft, _ = self._arrive(on_arrival)
        free_silenced_places(draft, silenced_lines(draft))
        return self._remember(key, self._release(draft, state, silenced, self._opens))

    def _remember(self, key: object, result: CaseResult) -> CaseResult:
        if len(self._results) >= _MOST_RESULTS:
            self._results.clear()
        self._results[key] = result
        return result

    def _plan(self) -> tuple[Draft, dict[str, Mark]]:
        """Plan the event afresh. It gets no merge mark, because the stored event was not merged."""
        rule, event, now = self._trial.rule, self._event, self._event.created_at
        marks = {rule.cooldown_key(event): rule.cooling_from(event, now)} if self._cooling_down else {}
        draft = Draft(copy(event))
        draft.event.time = now
        set_keys(draft, self._trial.setup)
        return draft, plan([draft], self._trial.setup_for(event.silenced), marks, {}, now)

    def _is_sure_to_reach(self, draft: Draft) -> bool:
        """An outsider's line does not count, because the cap may skip it."""
        setup = self._trial.setup
        return any(
            not why_ineligible(line, draft.event, setup.facts.channels[line.channel_id or 0], setup)
            for line in draft.lines
            if line.policy == Policy.RULE and not line.address
        )

    def _add_later_steps(self, draft: Draft) -> None:
        """Add the lines of each step that may go at once."""
        rule, setup = self._trial.rule, self._trial.setup
        for number in range(1, len(rule.steps)):
            planned, _ = setup.rules.plan_step(rule, Stage(number), draft.event, setup.facts, self._opens)
            draft.add_plan(planned, self._opens)
            if self._is_sure_to_reach(draft):
                return

    def _read_verdict(self, draft: Draft) -> tuple[str, ...]:
        """The counts that the event adds to. The rule's first decision says whether it fired."""
        reason = next(one["reason"] for one in draft.event.decisions if one["policy"] == Policy.RULE)
        waits = reason is None and self._opens > self._event.created_at
        return _COUNTED_AS[reason] + ("held",) * waits

    def _counts(self, names: Iterable[str]) -> Counts:
        counts = Counts()
        for name in names:
            counts.of_event(name, [*self._found.people, *self._found.outsiders])
        return counts

    def _arrive(self, state: RecipientState) -> tuple[Draft, CaseResult]:
        draft, _ = self._plan()
        return draft, self._release(draft, state, self._event.silenced, self._event.created_at)

    def _release(self, draft: Draft, state: RecipientState, silenced: bool, now: datetime) -> CaseResult:
        due, has_wave = list(draft.due_lines(now)), bool(draft.due_waves(now))
        used_up = Mark(dict.fromkeys(map(str, range(caps.CAP)), now.timestamp()), now + caps.HOUR)
        setup, spent = self._trial.setup_for(silenced, state.quiet), dict.fromkeys(state.spent, used_up)
        drawn = list(release([draft], setup, spent, now))
        if has_wave and state.is_blocked:
            draft.timers = []
        passes_on = any(one.hurried for one in draft.timers)
        while any(one.hurried for one in draft.timers):
            decide_escalations(draft, setup, now)
            due += draft.due_lines(now)
            drawn += release([draft], setup, spent, now)
        counts = self._sends(due, silenced)
        if has_wave and not silenced:
            counts.totals["escalated_at_once"] = int(passes_on)
            counts.totals["reached_nobody"] = int(
                not any(has_reached(one) for one in due if one.policy == Policy.RULE)
            )
        return CaseResult(
            counts,
            tuple(key for key in drawn if key not in spent),
            tells=bool(draft.timers) or any(_tells(line, silenced) for line in draft.lines),
            reaches_people=has_wave or any(one.outcome != Outcome.SKIPPED for one in due),
            escalates_for=self._rest_of_escalation(draft, now),
        )

    def _sends(self, released: Sequence[Line], silenced: bool) -> Counts:
        counts = Counts()
        told = _people_of(line for line in released if line.outcome != Outcome.SKIPPED)
        capped = _people_of(line for line in released if line.reason == Reason.HOURLY_CAP)
        counts.of_people("notified", () if silenced else told - capped)
        counts.of_people("capped", capped)
        if counts.totals["capped"]:
            counts.totals["capped_later" if self.held else "capped_at_once"] = 1
        return counts

    def _rest_of_escalation(self, draft: Draft, now: datetime) -> timedelta:
        rule, timer = self._trial.rule, next((one for one in draft.timers if one.running), None)
        if timer is None:
            return timedelta()
        timeouts = (rule.steps[stage.step].timeout for stage in rule.stages_after(timer.stage))
        return sum(timeouts, timer.due_at - now)


def _tells(line: Line, silenced: bool) -> bool:
    went = line.outcome != Outcome.SKIPPED and not (silenced and line.outcome == Outcome.DELIVERED)
    return line.policy == Policy.RULE and (went or line.reason in AS_GOOD_AS_TOLD)


def _positions_of(outsiders: Sequence[str], lines: Iterable[Line]) -> dict[str, int]:
    """Each outsider's position among the event's outsiders, by their address and by their cap key."""
    positions = {address: position for position, address in enumerate(outsiders)}
    return positions | {
        key: positions[one.address] for one in lines if one.address and (key := caps.cap_key(one))
    }


def _people_of(lines: Iterable[Line]) -> set[Who]:
    """The recipients of the rule's lines, leaving out the catalog's."""
    return {
        who for line in lines if line.policy == Policy.RULE and (who := line.recipient_id or line.address)
    }
