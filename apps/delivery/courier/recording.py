"""Writing results to the ledger, with what follows from them for other lines and for their lanes.

A lane's row says whether it is paused, and since when it has been failing. Most results change neither.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.base import sql
from apps.base.database import OUTAGES
from apps.base.deadlocks import retry_on_deadlock
from apps.delivery import lanes
from apps.delivery.answers import Delivered, TryAgain
from apps.delivery.counting import Metric, count
from apps.delivery.courier import isolation, queue
from apps.delivery.courier.results import JITTER, STANDARD_WAITS
from apps.delivery.courier.types import ClaimResult, Finished, Ordering
from apps.delivery.models.lane import Lane
from apps.delivery.models.line import UNDELIVERED

# A delivery on a failing lane is a recovery, which brings the lane's waiting retries forward. They still come
# no sooner than this after the first failure.
SHORTEST_WAIT = timedelta(seconds=STANDARD_WAITS[0] * (1 + JITTER))
# A receiver that fails every other request would otherwise get its whole backlog again at each delivery.
BETWEEN_RECOVERIES = timedelta(minutes=5)
# A failure that comes this long after the one before starts `failing_since` anew.
LAPSE = timedelta(hours=1)
# A dead receiver with a backlog fails in every round. Its row is written only once `failing_until` would move
# by this much.
WORTH_WRITING = timedelta(seconds=1)

# Written by hand, because it runs in every round.
_TIMES = "SELECT key, {column} FROM delivery_lane WHERE {column} IS NOT NULL AND key IN ({keys})"


def record(finished: Sequence[Finished], ordering: Ordering, also_lock: Collection[str] = ()) -> bool:
    """Record in the caller's transaction. Returns whether that may have made other lines due.

    If any lane's row has to change, the rows of the lanes in `also_lock` are locked along with it.
    """
    if not finished:
        return False
    finished = _without_outdated_waits(finished)
    line_ids = queue.record([result for _, result in finished])
    recorded = [(to, result) for to, result in finished if result.claim.line_id in line_ids]
    unblocked = ordering.unblock([result for _, result in recorded])
    # The lanes go in the order of their keys, so that two workers take any locks in the same order.
    for together in _by_lane(recorded).values():
        _count_and_report(together)
    return _update_lanes(_answers_by_lane(recorded), also_lock, timezone.now()) or unblocked


def record_apart(finished: Sequence[Finished], ordering: Ordering) -> None:
    """Record in a transaction of their own or, if that raises, in one for each lane."""
    try:
        _commit(finished, ordering)
    except OUTAGES:
        raise
    except Exception:
        for lane, together in _by_lane(finished).items():
            with isolation.contained("recording", lane):
                record(together, ordering)
            # If that raised again, the bare results must still be written, or the lines would be sent again.
            with isolation.contained("recording", lane):
                queue.record([result for _, result in together])


@retry_on_deadlock
@transaction.atomic
def _commit(finished: Sequence[Finished], ordering: Ordering) -> None:
    """A destination's `report` may lock a setting after the lines. That breaks the order of locks."""
    record(finished, ordering)


def _by_lane(finished: Sequence[Finished]) -> dict[str, list[Finished]]:
    by_lane = defaultdict(list)
    for destination, result in finished:
        by_lane[destination.lane].append((destination, result))
    return dict(sorted(by_lane.items()))


def _count_and_report(of_one_lane: Sequence[Finished]) -> None:
    destination, _ = of_one_lane[-1]
    results = [result for _, result in of_one_lane]
    attempts = ((one.history[-1]["result"], one.claim) for one in results if one.answer)
    ended = ((one.outcome, one.claim) for one in results if one.due_at is None)
    count(Metric.ATTEMPTS, ((word, claim.channel_id, claim.policy) for word, claim in attempts))
    count(Metric.LINES, ((outcome, claim.channel_id, claim.policy) for outcome, claim in ended))
    if undelivered := [result for result in results if result.outcome in UNDELIVERED]:
        with isolation.contained("reporting on", destination.lane):
            destination.report(undelivered)


def _without_outdated_waits(finished: Sequence[Finished]) -> Sequence[Finished]:
    """If a lane was mended while an attempt was under way, its answer causes no pause and no wait."""
    keys = {destination.lane for destination, result in finished if isinstance(result.answer, TryAgain)}
    if not (revived_at := _times("revived_at", keys)):
        return finished
    return [(to, _unless_outdated(result, revived_at.get(to.lane))) for to, result in finished]


def _unless_outdated(result: ClaimResult, revived_at: datetime | None) -> ClaimResult:
    if revived_at and result.began_at and result.began_at < revived_at:
        return replace(result, paused_until=None, due_at=result.due_at and result.at)
    return result


# --- The lanes' rows


def pause_after_error(key: str, span: timedelta, now: datetime) -> None:
    """Pause a lane whose lines cannot even be claimed, and count that as a failure."""
    with lanes.changing([key], now) as [lane]:
        _note_failure(lane, now, None, now + span)


def adopt_wait(key: str, shared_key: str, now: datetime) -> bool:
    """Return whether a lane must wait, because the lane that it shares is paused or has used up its rate.

    If so, the wait is copied to the lane's own row. Later rounds then pass the lane over without asking, and
    the delivery log and the status page can say how long its lines wait.
    """
    if not Lane.objects.filter(Q(paused_until__gt=now) | Q(next_send_at__gt=now), key=shared_key).exists():
        return False
    # The shared row is read again under its lock, in case an admin has just ended the pause.
    with lanes.changing([key, shared_key], now) as rows:
        by_key = {row.key: row for row in rows}
        own, shared = by_key[key], by_key[shared_key]
        own.paused_until = max(filter(None, (own.paused_until, shared.paused_until)), default=None)
        own.next_send_at = shared.next_send_at
    return True


def _answers_by_lane(recorded: Sequence[Finished]) -> dict[str, list[ClaimResult]]:
    answered = defaultdict(list)
    for destination, result in recorded:
        if result.answer:
            for key in destination.lanes_judged_by(result):
                answered[key].append(result)
    return answered


def _update_lanes(
    answered: Mapping[str, Sequence[ClaimResult]], also_lock: Collection[str], now: datetime
) -> bool:
    """Returns whether any lane changed. While all lanes are healthy, this is one read."""
    until = _times("failing_until", answered)
    changed = {key for key in answered if any(_is_news(result, until.get(key)) for result in answered[key])}
    if not changed:
        return False
    with lanes.changing(changed.union(also_lock), now) as rows:
        for lane in (row for row in rows if row.key in changed):
            for result in answered[lane.key]:
                if isinstance(result.answer, Delivered):
                    _note_delivery(lane, result.at)
                else:
                    _note_failure(lane, result.at, result.due_at, result.paused_until)
    return True


def _times(column: str, keys: Collection[str]) -> dict[str, datetime]:
    rows = sql.run(_TIMES.format(column=column, keys=sql.placeholders(len(keys))), *keys) if keys else []
    return {key: queue.as_time(stored) for key, stored in rows}


def _is_news(result: ClaimResult, failing_until: datetime | None) -> bool:
    if failing_until is None:
        return not isinstance(result.answer, Delivered)
    if result.due_at and not result.paused_until:
        return result.due_at > failing_until + WORTH_WRITING
    return True


def _note_failure(lane: Lane, at: datetime, retry_at: datetime | None, pause_end: datetime | None) -> None:
    if pause_end:
        lane.paused_until = max(pause_end, lane.paused_until or pause_end)
    since, until = lane.failing_since, lane.failing_until
    if not (since and until) or (at - until > LAPSE and not lane.has_failed_for_long):
        since = until = at
    lane.failing_since, lane.failing_until = since, max(filter(None, (until, at, retry_at, pause_end)))


def _note_delivery(lane: Lane, at: datetime) -> None:
    if lane.failing_since is None:
        return
    due_at = max(_next_recovery(lane.hastened_to, at), lane.failing_since + SHORTEST_WAIT)
    if lanes.hasten_retries([lane.key], due_at):
        lane.hastened_to = due_at
    lanes.end_failures(lane, at)


def _next_recovery(latest: datetime | None, now: datetime) -> datetime:
    """When retries may be brought forward to: now, but at least five minutes after the last time."""
    if latest is None:
        return now
    return latest if latest > now else max(now, latest + BETWEEN_RECOVERIES)
