"""Living through the stored events again, in their order and at their times."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from heapq import heappop, heappush
from uuid import UUID

from apps.dispatch.pipeline import caps
from apps.events.levels import Level
from apps.events.matching import first_unmet
from apps.events.models import Event
from apps.events.planning import Facts, Mark
from apps.explain.backtest.cases import Case, CaseResult, Standing, Trial
from apps.explain.backtest.counts import Cast, Tally
from apps.explain.backtest.history import History
from apps.rules.policy import RuleFact
from apps.rules.steps import Found

_NEVER = UUID(int=2**128 - 1)
# Cases are forgotten when they name about so many recipients between them.
_RECIPIENTS_IN_CASES = 20_000
_NOBODY = Found()


@dataclass(slots=True)
class _Held:
    """Events in a row that wait for the window, and are alike."""

    opens: datetime
    day: date
    case: Case
    cast: Cast
    on_arrival: Standing
    silenced: bool
    # The cooldown that the firing started: its key and its mark.
    cooldown: tuple[str, Mark] | None
    number: int = field(default=1, compare=False)


class Replay:
    def __init__(self, trial: Trial, tally: Tally) -> None:
        self._trial, self._rule, self._tally = trial, trial.rule, tally
        self._cooldowns = Cooldowns(trial.rule, trial.setup.facts)
        # By allowance and whether it is the one for what is urgent, when it was last drawn on.
        self._told_at: dict[tuple[str, bool], deque[float]] = defaultdict(lambda: deque(maxlen=caps.CAP))
        self._from_event = replace(trial.rule.first_wave, roles=frozenset(), teams=frozenset(), people=())
        self._cases: dict[object, Case] = {}
        self._most_cases = 16 + _RECIPIENTS_IN_CASES // (
            5 + trial.rule.first_wave.size(trial.setup.facts.people)
        )
        self._span: tuple[datetime, datetime] | None = None
        self._quiet: frozenset[int] = frozenset()
        self._quiet_changes_at: datetime | None = None
        self._held: deque[_Held] = deque()

    def run(self, history: History) -> Iterator[int]:
        done = 0
        for page in history.pages():
            for event in page:
                self._release_held(event.created_at)
                self._arrive(event, event.created_at)
            self._forget_expired(page[-1].created_at)
            done += len(page)
            yield done
        self._release_held(history.until)

    def _arrive(self, event: Event, now: datetime) -> None:
        mark, cooling_down = self._cooldowns.meet(event)
        opens, day, at = self._opens(now), self._tally.day_of(now), now.timestamp()
        case, cast = self._case_of(event, cooling_down, closed=opens > now)
        standing = self._standing(case, cast, now)
        result = case.on_arrival(standing)
        self._record(result, case, cast, day, at)
        cooldown = self._cooldowns.start(mark, event) if case.starts_cooldown and result.tells else None
        # A resolve cancels what is still held.
        if case.held and not (event.resolved_at and event.resolved_at < opens):
            silenced = event.silenced or self._trial.silences.covering(event, opens) is not None
            self._hold(_Held(opens, day, case, cast, standing, silenced, cooldown))

    def _case_of(self, event: Event, cooling_down: bool, closed: bool) -> tuple[Case, Cast]:
        """The key holds all that planning makes of the event and its time."""
        matches = first_unmet(self._rule.conditions, event.data) is None
        named = self._trial.find(self._from_event, event) if self._from_event.from_event else _NOBODY
        gone, urgent = self._trial.setup.rules.unsubscribed, event.level == Level.URGENT
        unsubscribed = tuple(gone.covers(one, self._rule.id) for one in named.outsiders)
        key = (matches, cooling_down, closed, event.silenced, urgent, unsubscribed, *named.people)
        if (case := self._cases.get(key)) is None:
            if len(self._cases) >= self._most_cases:
                self._cases.clear()
            case = self._cases[key] = Case(self._trial, event, cooling_down)
        return case, case.cast(named.outsiders)

    def _opens(self, now: datetime) -> datetime:
        """When the window opens or, if it is open, when it did."""
        if self._rule.window is None:
            return now
        if self._span is None or now >= self._span[1]:
            self._span = self._rule.window.span_at(now)
        return self._span[0]

    def _standing(self, case: Case, cast: Cast, now: datetime) -> Standing:
        at, told_at = now.timestamp(), self._told_at
        spent = [key for key in case.allowances if caps.used_up(told_at[cast.get(key, key), case.urgent], at)]
        return Standing(tuple(spent), self._quiet_at(now))

    def _quiet_at(self, now: datetime) -> frozenset[int]:
        """Who is within their quiet hours. It is worked out anew only when someone's begin or end."""
        hours = self._trial.setup.catalog.quiet_hours
        if hours and (self._quiet_changes_at is None or now >= self._quiet_changes_at):
            spans = {person: window.span_at(now) for person, window in hours.items()}
            self._quiet = frozenset(person for person, (start, _) in spans.items() if start <= now)
            self._quiet_changes_at = min(end if start <= now else start for start, end in spans.values())
        return self._quiet

    def _record(self, result: CaseResult, case: Case, cast: Cast, day: date, at: float) -> None:
        for key in result.drawn:
            self._told_at[cast.get(key, key), case.urgent].append(at)
        self._tally.add(day, result.counts, cast)

    def _hold(self, held: _Held) -> None:
        if self._held and self._held[-1] == held:
            self._held[-1].number += 1
        else:
            self._held.append(held)

    def _release_held(self, now: datetime) -> None:
        while self._held and self._held[0].opens <= now:
            held = self._held.popleft()
            case, cast, at = held.case, held.cast, held.opens.timestamp()
            for _ in range(held.number):
                result = case.on_opening(
                    held.on_arrival, self._standing(case, cast, held.opens), held.silenced
                )
                self._record(result, case, cast, held.day, at)
                if held.cooldown and not result.tells:
                    self._cooldowns.take_back(*held.cooldown)

    def _forget_expired(self, now: datetime) -> None:
        self._cooldowns.forget_expired(now)
        since = (now - caps.HOUR).timestamp()
        for key in [key for key, times in self._told_at.items() if not times or times[-1] <= since]:
            del self._told_at[key]
        self._tally.sum_up()


class Cooldowns:
    def __init__(self, rule: RuleFact, facts: Facts) -> None:
        self._rule = rule
        self._marks: dict[str, Mark] = {}
        self._facts = replace(facts, marks=self._marks)
        # By mark and source, the resolve that closes the last of the open events.
        self._open_until: dict[tuple[str, str], UUID] = {}
        self._resolves: list[tuple[UUID, tuple[str, str]]] = []

    def meet(self, event: Event) -> tuple[str, bool]:
        """The key of the next event's mark, and whether it cools that event down."""
        if not self._rule.cooldown:
            return "", False
        key = self._rule.cooldown_key(event)
        self._resolve_before(event.uid)
        if event.resolved_by or event.open_key:
            self._await_resolve((key, event.source), event.resolved_by or _NEVER)
        return key, self._rule.cools_down(key, self._facts, event.created_at)

    def start(self, key: str, event: Event) -> tuple[str, Mark]:
        self._marks[key] = self._rule.cooling_from(event, event.created_at)
        return key, self._marks[key]

    def take_back(self, key: str, mark: Mark) -> None:
        """The firing that left this mark has told nobody after all."""
        if self._marks.get(key) is mark:
            del self._marks[key]

    def forget_expired(self, now: datetime) -> None:
        for key in [key for key, mark in self._marks.items() if mark.expires_at <= now]:
            del self._marks[key]

    def _await_resolve(self, topic: tuple[str, str], resolve: UUID) -> None:
        if topic not in self._open_until or self._open_until[topic] < resolve:
            self._open_until[topic] = resolve
            heappush(self._resolves, (resolve, topic))

    def _resolve_before(self, uid: UUID) -> None:
        """A resolve that left a later event open ended no cooldown."""
        while self._resolves and self._resolves[0][0] < uid:
            resolve, topic = heappop(self._resolves)
            if self._open_until[topic] == resolve:
                del self._open_until[topic]
                self._marks.pop(topic[0], None)
