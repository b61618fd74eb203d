"""Setting going the lines that a survey found. The caller holds the lock of their workspace."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from datetime import datetime
from itertools import groupby

from django.db.models import F
from django.utils import timezone

from apps.base import bulk, sql
from apps.base.wake import Work, wake
from apps.delivery import bundles as carriers
from apps.delivery import ledger, ordering
from apps.delivery.models import Line, Outcome
from apps.delivery.replay import pairs
from apps.delivery.replay.survey import DUPLICATE, RETURNED, Survey
from apps.delivery.replay.ways import Way
from apps.events.planning import Policy


def restart(survey: Survey) -> int:
    """Answers how many lines went. A retry that a worker has claimed since the survey is left to it."""
    going, now = survey.going, timezone.now()
    if not going:
        return 0
    # A bundle is taken apart, and those of its lines that go are bundled again.
    for some in bulk.slices(sorted({survey.carriers.get(pk, pk) for pk in going})):
        carriers.disband(Line.objects.filter(pk__in=some))
    policies = _enter(going, now)
    presets = sorted(pk for pk, policy in policies.items() if policy == Policy.PRESET)
    _bundle_again(survey, [pk for pk in policies.keys() - presets if not going[pk].batches], now)
    _chain(presets)
    twins = _fan_out({pk: going[pk] for pk in policies if going[pk].lanes[1:]})
    pairs.keep_order(survey.pairs, now)
    for obstacle in (DUPLICATE, RETURNED):
        _skip_for_good([pk for pk, verdict in survey.verdicts.items() if verdict == obstacle], obstacle.code)
    return len(policies) + twins + sum(len(pair.lacking) for pair in survey.pairs)


def _enter(going: dict[int, Way], now: datetime) -> dict[int, str]:
    """Answers with the policy of each line that is now due, by its id."""
    by_way = defaultdict(list)
    for pk in sorted(going):
        by_way[id(going[pk])].append(pk)
    entered: dict[int, str] = {}
    for line_ids in by_way.values():
        way = going[line_ids[0]]
        values = {
            "outcome": Outcome.BATCHING if way.batches else Outcome.SENDING,
            "reason": "",
            "lane": way.lanes[0],
            "due_at": now,
            "settled_at": None,
            "after_id": None,
            "attempts_before_replay": F("attempts"),
            **way.changes,
        }
        for some in bulk.slices(line_ids):
            still_stopped = Line.objects.filter(ledger.STOPPED, pk__in=some, carrier_id=None)
            entered.update(sql.update_returning(still_stopped, values, "id", "policy"))
        wake(Work.RUNS if way.batches else Work.DELIVER)
    return entered


def _skip_for_good(line_ids: Sequence[int], reason: str) -> None:
    for some in bulk.slices(line_ids):
        ended = Line.objects.filter(pk__in=some).exclude(outcome=Outcome.SENDING)
        ended.update(outcome=Outcome.SKIPPED, reason=reason)


def _bundle_again(survey: Survey, line_ids: Sequence[int], now: datetime) -> None:
    """A resolve goes by itself if its firing is in another message, which it must wait for."""

    def bundle_of(pk: int) -> int:
        return survey.carriers.get(pk, pk)

    apart = {
        resolve.pk
        for pair in survey.pairs
        for resolve in pair.resolves
        if any(bundle_of(firing.pk) != bundle_of(resolve.pk) for firing in pair.firings)
    }
    bundles = defaultdict(list)
    for pk in sorted(set(line_ids) - apart, key=lambda pk: (pk in survey.carriers, pk)):
        bundles[bundle_of(pk)].append(pk)
    for together in bundles.values():
        if len(together) > 1:
            carriers.board(together, now)


def _chain(line_ids: Sequence[int]) -> None:
    """The targets of one preset and event are tried one after another, as they were the first time."""
    needed = Line.objects.only("event", "policy_id", "params", "due_at")
    lines = [line for some in bulk.slices(line_ids) for line in needed.filter(pk__in=some)]
    lines.sort(key=lambda line: (line.event_id, line.policy_id, line.pk))
    chains = groupby(lines, lambda line: (line.event_id, line.policy_id))
    leaders = [line for _, chain in chains for line in list(chain)[:-1]]
    for line in leaders:
        line.params = {**(line.params or {}), "leads": True}
    bulk.update(leaders, "params")
    ordering.chain_targets(lines)


def _fan_out(going: dict[int, Way]) -> int:
    """Each further device of a push gets a line of its own. Answers how many those are."""
    twins = []
    for line in Line.objects.in_bulk(list(going)).values():
        for lane in going[line.pk].lanes[1:]:
            twins.append(twin := copy(line))
            twin.pk, twin.lane = None, lane
    bulk.insert(twins)
    return len(twins)
