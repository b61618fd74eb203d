"""Putting the lines of a replay's plan back in their lanes. The caller has locked their workspace."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from datetime import datetime

from django.utils import timezone

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery import bundles, ledger, ordering, transitions
from apps.delivery.models import Line
from apps.delivery.replay import resolves
from apps.delivery.replay.plan import DUPLICATE, RETURNED, ReplayPlan
from apps.delivery.replay.verdicts import Resend
from apps.events.planning import Policy


def restart(plan: ReplayPlan) -> int:
    """Returns how many lines went. A retry that a worker has claimed meanwhile is left to it."""
    going, now = plan.going, timezone.now()
    if not going:
        return 0
    # A bundle is taken apart, and those of its lines that go are bundled again.
    for some in bulk.slices(sorted({plan.lead_of.get(pk, pk) for pk in going})):
        bundles.unbundle(Line.objects.filter(pk__in=some))
    policies = _enter_lanes(going, now)
    presets = sorted(pk for pk, policy in policies.items() if policy == Policy.PRESET)
    _bundle_again(plan, [pk for pk in policies.keys() - presets if not going[pk].batches], now)
    ordering.order_targets(presets)
    copies = _copy_for_devices({pk: going[pk] for pk in policies if going[pk].lanes[1:]})
    resolves.keep_order(plan.pairs, now)
    for obstacle in (DUPLICATE, RETURNED):
        _skip_for_good([pk for pk, verdict in plan.verdicts.items() if verdict == obstacle], obstacle.code)
    return len(policies) + copies + sum(len(pair.lacking) for pair in plan.pairs)


def _enter_lanes(going: dict[int, Resend], now: datetime) -> dict[int, str]:
    """Returns the policy of each line that is now due, by its id."""
    # Lines that were checked together share one `Resend`, and are updated together. It cannot be hashed.
    by_resend = defaultdict(list)
    for pk in sorted(going):
        by_resend[id(going[pk])].append(pk)
    entered: dict[int, str] = {}
    for line_ids in by_resend.values():
        resend = going[line_ids[0]]
        for some in bulk.slices(line_ids):
            still_stopped = Line.objects.filter(ledger.STOPPED, pk__in=some, lead_id=None)
            entered |= transitions.replay_all(
                still_stopped, resend.lanes[0], now, batching=resend.batches, changes=resend.changes
            )
        wake(Work.RUNS if resend.batches else Work.DELIVER)
    return entered


def _skip_for_good(line_ids: Sequence[int], reason: str) -> None:
    for some in bulk.slices(line_ids):
        transitions.rule_out_replay(Line.objects.filter(pk__in=some), reason)


def _bundle_again(plan: ReplayPlan, line_ids: Sequence[int], now: datetime) -> None:
    """A resolve goes by itself if its firing is in another message, which it must wait for."""

    def bundle_of(pk: int) -> int:
        return plan.lead_of.get(pk, pk)

    apart = {
        resolve.pk
        for pair in plan.pairs
        for resolve in pair.resolves
        if any(bundle_of(firing.pk) != bundle_of(resolve.pk) for firing in pair.firings)
    }
    by_lead = defaultdict(list)
    for pk in sorted(set(line_ids) - apart, key=lambda pk: (pk in plan.lead_of, pk)):
        by_lead[bundle_of(pk)].append(pk)
    for together in by_lead.values():
        if len(together) > 1:
            bundles.bundle(together, now)


def _copy_for_devices(going: dict[int, Resend]) -> int:
    """Each further device of a push gets a line of its own. Returns how many those are."""
    copies = []
    for line in Line.objects.in_bulk(list(going)).values():
        for lane in going[line.pk].lanes[1:]:
            copies.append(other := copy(line))
            other.pk, other.lane = None, lane
    bulk.insert(copies)
    return len(copies)
