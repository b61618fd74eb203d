"""Which lines of a selection can be replayed, and why the others cannot. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, TextField, When
from django.db.models.functions import Cast, Coalesce

from apps.base.bulk import slices
from apps.delivery import ledger
from apps.delivery.models import Hold, Line, Outcome, held_for
from apps.delivery.replay.last_word import Addition, amend, partners, read_threads
from apps.delivery.replay.verdicts import Case, ChannelStates, Check, Obstacle, Resend
from apps.events.planning import DEDUPLICATED, Policy
from apps.events.reasons import Reason

DUPLICATE = Obstacle.for_good(Reason.DUPLICATE)

# Lines that agree in all of these get one verdict, so a backlog of any length takes a few checks.
_ALIKE = (
    *("own_lane", "workspace", "policy", "policy_id", "channel", "recipient", "address", "outcome"),
    *("route_params", "params__audience"),
    *("event__name", "event__source", "event__routed_level", "event__type", "event__audience"),
)
_OWN = ("pk", "lead_id", "event", "thread")

_new_check: Callable[[ChannelStates], Check]


def check_with(new_check: Callable[[ChannelStates], Check]) -> None:
    """The check of a line needs the policies, which this app cannot import. `apps.worker` sets it."""
    global _new_check
    _new_check = new_check


@dataclass(slots=True)
class ReplayPlan:
    # By the id of each line that a fault stopped.
    verdicts: dict[int, Resend | Obstacle] = field(default_factory=dict)
    # For each of them that is in a bundle, the id of its lead line.
    lead_of: dict[int, int] = field(default_factory=dict)
    # For each of them that tells of a trouble, its thread.
    thread_of: dict[int, int] = field(default_factory=dict)
    # The lines to write, so that no start stays the last word.
    additions: list[Addition] = field(default_factory=list)

    @property
    def going(self) -> dict[int, Resend]:
        return {pk: verdict for pk, verdict in self.verdicts.items() if isinstance(verdict, Resend)}

    @property
    def threads(self) -> set[int]:
        return {self.thread_of[pk] for pk in self.going if pk in self.thread_of}

    @property
    def count(self) -> int:
        """How many lines a replay would send."""
        return len(self.additions) + sum(len(way.lanes) for way in self.going.values())

    @property
    def left(self) -> dict[Obstacle, int]:
        """How many lines each obstacle keeps back. Those that an admin can remove come first."""
        kept = Counter(
            one for one in self.verdicts.values() if isinstance(one, Obstacle) and one != DUPLICATE
        )
        return dict(sorted(kept.items(), key=lambda item: (item[0].lasting, -item[1])))


def plan_replay(*selections: QuerySet[Line], keeps_runs: bool = False, once_on: str = "") -> ReplayPlan:
    """The plan also takes in a firing's resolve and a resolve's firing, even if they were not selected.

    With `keeps_runs`, the lines of an automation's run go again as that run, and do not join the next one.
    `once_on` is the lane of a channel or an automation that is to count as turned on.
    """
    planner = _Planner(_new_check(ChannelStates(once_on)), keeps_runs)
    for lines in selections:
        planner.add(lines)
    plan = planner.plan
    threads = read_threads(plan.threads)
    for some in slices([pk for thread in threads for pk in partners(thread, plan.verdicts)]):
        planner.add(Line.objects.filter(pk__in=some))
    plan.additions = [addition for thread in threads for addition in amend(thread, plan.verdicts)]
    return plan


class _Planner:
    def __init__(self, check: Check, keeps_runs: bool) -> None:
        self._check, self._keeps_runs = check, keeps_runs
        self.plan = ReplayPlan()

    def add(self, lines: QuerySet[Line]) -> None:
        stopped = _read_stopped(lines)
        repeats, with_siblings = _repeats(stopped), _with_siblings(stopped)
        cases: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for row in stopped:
            if row.pk in repeats:
                self.plan.verdicts[row.pk] = DUPLICATE
            else:
                cases[row.pk not in with_siblings, *row[len(_OWN) :]].append(row.pk)
            if row.lead_id:
                self.plan.lead_of[row.pk] = row.lead_id
            if row.thread is not None:
                self.plan.thread_of[row.pk] = row.thread
        for some in slices(list(cases.items())):
            self._check_cases(some)

    def _check_cases(self, cases: Sequence[tuple[tuple[Any, ...], list[int]]]) -> None:
        samples = Line.objects.select_related("event").defer("history", "event__body", "event__decisions")
        found = samples.in_bulk([line_ids[0] for _, line_ids in cases])
        for (alone, lane, *_), line_ids in cases:
            if line := found.get(line_ids[0]):
                case = Case(line, lane, alone, self._keeps_runs or line.outcome == Outcome.SENDING)
                self.plan.verdicts.update(dict.fromkeys(line_ids, self._check(case)))


def _read_stopped(lines: QuerySet[Line]) -> list[Any]:
    """A row for each stopped line, except those in a bundle that a worker is sending."""
    # Usually no line is stopped, and these cheap queries find that out before the costly one.
    parts = [part.values("pk") for part in ledger.stopped(lines.order_by()) if part.exists()]
    if not parts:
        return []
    lead = Line.objects.filter(pk=OuterRef("lead_id"))
    stopped = Line.objects.filter(reduce(or_, (Q(pk__in=part) for part in parts)))
    described = stopped.filter(~Exists(lead.exclude(token=None))).annotate(
        own_lane=Coalesce(Subquery(lead.values("lane")), "lane"),
        route_params=models.Case(When(policy=Policy.ROUTE, then=Cast("params", TextField()))),
    )
    return list(described.values_list(*_OWN, *_ALIKE, named=True))


def _repeats(stopped: Sequence[Any]) -> set[int]:
    """The ids of the skipped lines that would be duplicates if they were replayed.

    A place gets an event once, however many rules ask. Say one rule's line was skipped because the channel
    was off, and another rule's line was held and went later. Replaying the first would tell the place twice.
    If all lines to a place were skipped, the oldest may go. The lines are compared here and not in SQL, where
    a broadcast would cost the square of its recipients.
    """
    skipped = [one for one in stopped if one.policy in DEDUPLICATED and one.outcome == Outcome.SKIPPED]
    lines = Line.objects.filter(policy__in=DEDUPLICATED, channel__in={one.channel for one in skipped})
    going = lines.exclude(outcome=Outcome.SKIPPED).exclude(held_for(Hold.RELEASE))
    columns = ("pk", "policy_id", "event", "channel", "recipient", "address", "step", "round")
    holder, repeated = {}, set()
    for _, policy_id, *place in _of_events(going, skipped, *columns):
        holder[tuple(place)] = policy_id
    for pk, policy_id, *place in sorted(_of_events(lines.filter(ledger.SWITCHED_OFF), skipped, *columns)):
        # The lines of one rule at one place are those of a person's devices, and all of them go.
        if holder.setdefault(tuple(place), policy_id) != policy_id:
            repeated.add(pk)
    return repeated


def _with_siblings(stopped: Sequence[Any]) -> set[int]:
    """The ids of the lines whose route sent their event twice to one tool, or to several automations."""
    routed = [one for one in stopped if one.policy == Policy.ROUTE]
    # An event that goes out after a silence has each of its lines a second time.
    lines = Line.objects.filter(params__has_key="author").exclude(reason=Reason.SILENCED)
    found = list(_of_events(lines, routed, "pk", "event", "policy_id", "params__tool"))
    times = Counter(row[1:] for row in found)
    return {row[0] for row in found if times[row[1:]] > 1}


def _of_events(lines: QuerySet[Line], stopped: Sequence[Any], *columns: str) -> Iterator[tuple[Any, ...]]:
    for uids in slices(list({one.event for one in stopped})):
        yield from lines.filter(event__in=uids).values_list(*columns)
