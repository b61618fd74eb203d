"""What the pipeline does with each kind of event.

Planning and releasing are pure, so events to which every gate gives the same answer fare alike. Such events
are one case. Its first event goes through `plan` and `release`, and the others share the result.
Its outsiders stand in for theirs, so that a rule which writes to a new customer each time has few cases too.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apps.delivery.models import Line, Outcome
from apps.dispatch.pipeline import caps
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import plan
from apps.dispatch.pipeline.release import release
from apps.dispatch.setup import Setup
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.planning import Mark, Policy
from apps.events.reasons import Reason
from apps.events.windows import Window
from apps.explain.backtest.counts import Cast, Counts, Who
from apps.rules.cooldowns import AS_GOOD_AS_TOLD
from apps.rules.models import Rule
from apps.rules.policy import load_rules
from apps.rules.steps import Found, Wave
from apps.silences.models import Silence
from apps.silences.policy import SilenceFact, Silences
from apps.workspaces.models import Person


class Standing(NamedTuple):
    """How things stand for a case's recipients at the moment of a release."""

    # The keys of the allowances that are used up.
    spent: tuple[str, ...]
    # Who is within their quiet hours.
    quiet: frozenset[int]


_MOST_RESULTS = 32
_ALWAYS = Window(frozenset(range(7)), time(0), time(0), ZoneInfo("UTC"))
_COUNTED_AS = {
    None: ("matched", "fired"),
    Reason.COOLDOWN: ("matched", "cooled_down"),
    Reason.OUTSIDE_WINDOW: ("matched", "skipped"),
    Reason.CONDITION: (),
}


class Trial:
    """Today's settings with this as the only rule, turned on. Whether it would escalate, nobody can know."""

    def __init__(self, rule: Rule, setup: Setup, actor: Person) -> None:
        rule.pk, rule.enabled, rule.escalation = 0, True, None
        rules = load_rules(rule.workspace_id, [rule])
        self.rule, self.silences = rules.by_id[rule.pk], setup.silences
        self.setup = replace(_without_routes_and_presets(setup), rules=rules, silences=Silences([]))
        ever = Silence(starts_at=datetime.min.replace(tzinfo=UTC), ends_at=datetime.max.replace(tzinfo=UTC))
        ever.author = actor
        self._silenced = replace(self.setup, silences=Silences([SilenceFact.read(ever)]))

    def under(self, silenced: bool, quiet: Iterable[int] = ()) -> Setup:
        """Settings that give the same answer at any hour, since one event stands in for many."""
        setup = self._silenced if silenced else self.setup
        return replace(setup, catalog=replace(setup.catalog, quiet_hours=dict.fromkeys(quiet, _ALWAYS)))

    def find(self, wave: Wave, event: Event) -> Found:
        return wave.find(event.data, self.setup.facts.people, self.setup.rules.inactive_addresses)


def _without_routes_and_presets(setup: Setup) -> Setup:
    """Their lines neither draw on a cap nor stand in for a rule's."""
    routing = replace(setup.routing, concerned=lambda name, source: ())
    return replace(setup, routing=routing, presets=replace(setup.presets, by_family={}))


@dataclass(frozen=True, slots=True)
class CaseResult:
    """What one release did. It keeps no lines."""

    counts: Counts
    # The allowances that it drew on.
    drawn: tuple[str, ...]
    # Whether the firing has told somebody or still may, without which its cooldown does not hold.
    tells: bool


class Case:
    def __init__(self, trial: Trial, event: Event, cooling_down: bool) -> None:
        self._trial, self._event, self._cooling_down = trial, event, cooling_down
        self._results: dict[object, CaseResult] = {}
        self._found = trial.find(trial.rule.first_wave, event)
        draft, marks = self._plan()
        self._opens = trial.rule.window.next_open(event.created_at) if trial.rule.window else event.created_at
        self._counted_as = self._read_verdict(draft)
        self.held = "held" in self._counted_as
        self.starts_cooldown = trial.rule.cooldown_key(event) in marks
        # The allowances that decide what its releases do.
        self.allowances = tuple(caps.cap_keys([draft], self._opens))
        self._places = _places_of(self._found.outsiders, draft.lines)
        self.urgent = event.level == Level.URGENT

    def cast(self, outsiders: Sequence[str]) -> Cast:
        return {stand_in: outsiders[place] for stand_in, place in self._places.items()}

    def on_arrival(self, standing: Standing) -> CaseResult:
        return self._results.get(standing) or self._keep(standing, self._arrive(standing)[1])

    def on_opening(self, on_arrival: Standing, standing: Standing, silenced: bool) -> CaseResult:
        """What becomes of the lines that the window held."""
        key = (on_arrival, standing, silenced)
        if known := self._results.get(key):
            return known
        draft, _ = self._arrive(on_arrival)
        return self._keep(key, self._release(draft, standing, silenced, self._opens, Counts()))

    def _keep(self, key: object, result: CaseResult) -> CaseResult:
        if len(self._results) >= _MOST_RESULTS:
            self._results.clear()
        self._results[key] = result
        return result

    def _plan(self) -> tuple[Draft, dict[str, Mark]]:
        """With no mark to merge into, since the stored event did not merge."""
        rule, event, now = self._trial.rule, self._event, self._event.created_at
        marks = {rule.cooldown_key(event): rule.cooling_from(event, now)} if self._cooling_down else {}
        draft = Draft(copy(event))
        return draft, plan([draft], self._trial.under(event.silenced), marks, {}, now)

    def _read_verdict(self, draft: Draft) -> tuple[str, ...]:
        """A rule's first decision is its verdict."""
        reason = next(one["reason"] for one in draft.event.decisions if one["policy"] == Policy.RULE)
        waits = reason is None and self._opens > self._event.created_at
        return _COUNTED_AS[reason] + ("held",) * waits

    def _arrive(self, standing: Standing) -> tuple[Draft, CaseResult]:
        event, found, counts = self._event, self._found, Counts()
        for name in self._counted_as:
            counts.of_event(name, [*found.people, *found.outsiders])
        draft, _ = self._plan()
        return draft, self._release(draft, standing, event.silenced, event.created_at, counts)

    def _release(
        self, draft: Draft, standing: Standing, silenced: bool, now: datetime, counts: Counts
    ) -> CaseResult:
        due = list(draft.due_lines(now))
        used_up = Mark(dict.fromkeys(map(str, range(caps.CAP)), now.timestamp()), now + caps.HOUR)
        setup, spent = self._trial.under(silenced, standing.quiet), dict.fromkeys(standing.spent, used_up)
        drawn = release([draft], setup, spent, now).keys() - spent.keys()
        told = _people_of(line for line in due if line.outcome != Outcome.SKIPPED)
        capped = _people_of(line for line in due if line.reason == Reason.HOURLY_CAP)
        counts.of_people("notified", () if silenced else told - capped)
        counts.of_people("capped", capped)
        if counts.totals["capped"]:
            counts.totals["capped_later" if self.held else "capped_at_once"] = 1
        return CaseResult(counts, tuple(drawn), any(_tells(line, silenced) for line in draft.lines))


def _tells(line: Line, silenced: bool) -> bool:
    went = line.outcome != Outcome.SKIPPED and not (silenced and line.outcome == Outcome.DELIVERED)
    return line.policy == Policy.RULE and (went or line.reason in AS_GOOD_AS_TOLD)


def _places_of(outsiders: Sequence[str], lines: Iterable[Line]) -> dict[str, int]:
    """By each outsider's address, and by their allowance, where they come among the event's outsiders."""
    places = {address: place for place, address in enumerate(outsiders)}
    return places | {key: places[one.address] for one in lines if one.address and (key := caps.cap_key(one))}


def _people_of(lines: Iterable[Line]) -> set[Who]:
    """Those to whom the rule's own lines lead."""
    return {
        who for line in lines if line.policy == Policy.RULE and (who := line.recipient_id or line.address)
    }
