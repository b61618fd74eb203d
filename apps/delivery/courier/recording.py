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
from apps.base.deadlocks import retry_on_deadlock
from apps.base.outages import OUTAGES
from apps.delivery import lanes, ordering
from apps.delivery.answers import Delivered, TryAgain
from apps.delivery.counting import Metric, count
from apps.delivery.courier import mishaps, queue
from apps.delivery.courier.results import CHANNEL_WAITS, JITTER
from apps.delivery.courier.work import ClaimResult, Finished
from apps.delivery.models import UNDELIVERED, Lane, channel_lane
from apps.events.planning import Policy

# However soon a delivery follows the first failure, no retry comes sooner than a first retry would.
SHORTEST_WAIT = timedelta(seconds=CHANNEL_WAITS[0] * (1 + JITTER))
# A receiver that fails every other request would otherwise get its whole backlog again at each delivery.
BETWEEN_RECOVERIES = timedelta(minutes=5)
# Two rejections that are further apart than this are no run of failures.
LAPSE = timedelta(hours=1)

# A dead receiver with a backlog fails in every round. Its row is written once this much has changed.
WORTH_WRITING = timedelta(seconds=1)

# By hand, because every round of the courier asks.
_TIMES = "SELECT key, {column} FROM delivery_lane WHERE {column} IS NOT NULL AND key IN ({keys})"


def is_failure(result: ClaimResult) -> bool:
    return result.answer is not None and not isinstance(result.answer, Delivered)


def without_outdated_waits(finished: Sequence[Finished]) -> Sequence[Finished]:
    """If the channel was mended while an attempt was under way, its answer earns no pause and no wait."""
    keys = {destination.lane for destination, result in finished if isinstance(result.answer, TryAgain)}
    if not (revived_at := _times("revived_at", keys)):
        return finished
    return [(to, _unless_outdated(result, revived_at.get(to.lane))) for to, result in finished]


def note(recorded: Mapping[str, Sequence[ClaimResult]], now: datetime) -> bool:
    """Write what the results say about their lanes, and answer whether any changed. Mostly it is one read."""
    answered = _answers_by_lane(recorded)
    until = _times("failing_until", answered)
    changed = [key for key in answered if any(_is_news(result, until.get(key)) for result in answered[key])]
    if not changed:
        return False
    with lanes.changing(changed, now) as rows:
        for lane in rows:
            for result in answered[lane.key]:
                if is_failure(result):
                    _note_failure(lane, result.at, result.due_at, result.paused_until)
                else:
                    _recover(lane, result)
    return True


def rest(key: str, span: timedelta, now: datetime) -> None:
    """Pause a lane whose lines cannot be tried at all, and count that as a failure."""
    with lanes.changing([key], now) as [lane]:
        _note_failure(lane, now, None, now + span)


def wait_for_runner(key: str, runner_key: str, now: datetime) -> bool:
    """Answer whether an automation's lane must wait, because of the pause or the rate of its channel.

    If so, the wait is copied to the automation's lane. Later rounds then pass that lane over, and the
    delivery log and the status page can say how long its runs wait.
    """
    if not Lane.objects.filter(Q(paused_until__gt=now) | Q(next_send_at__gt=now), key=runner_key).exists():
        return False
    # The channel's row is read again under its lock, in case an admin has just ended the pause.
    with lanes.changing([key, runner_key], now) as rows:
        by_key = {row.key: row for row in rows}
        own, runner = by_key[key], by_key[runner_key]
        own.paused_until = max(filter(None, (own.paused_until, runner.paused_until)), default=None)
        own.next_send_at = runner.next_send_at
    return True


def _times(column: str, keys: Collection[str]) -> dict[str, datetime]:
    rows = sql.run(_TIMES.format(column=column, keys=sql.marks(len(keys))), *keys) if keys else []
    return {key: queue.as_time(stored) for key, stored in rows}


def _is_news(result: ClaimResult, failing_until: datetime | None) -> bool:
    if failing_until is None:
        return is_failure(result)
    if result.due_at and not result.paused_until:
        return result.due_at > failing_until + WORTH_WRITING
    return True


def _unless_outdated(result: ClaimResult, revived_at: datetime | None) -> ClaimResult:
    if revived_at and result.began_at and result.began_at < revived_at:
        return replace(result, paused_until=None, due_at=result.due_at and result.at)
    return result


def _answers_by_lane(recorded: Mapping[str, Sequence[ClaimResult]]) -> dict[str, list[ClaimResult]]:
    answered = defaultdict(list)
    for key, results in recorded.items():
        for result in results:
            if _says_something(result):
                answered[key].append(result)
            # The push channel has no lane of its own, but one push that arrives shows that it works.
            if key.startswith("device:") and isinstance(result.answer, Delivered):
                answered[channel_lane(result.claim.channel_id or 0)].append(result)
    return answered


def _says_something(result: ClaimResult) -> bool:
    """A mail that is rejected for good says something about one address, and nothing about the server."""
    claim = result.claim
    to_a_person = claim.recipient_id is not None or (claim.address and claim.policy == Policy.RULE)
    return isinstance(result.answer, Delivered | TryAgain) or (is_failure(result) and not to_a_person)


def _note_failure(lane: Lane, at: datetime, retry_at: datetime | None, pause_end: datetime | None) -> None:
    if pause_end:
        lane.paused_until = max(pause_end, lane.paused_until or pause_end)
    since, until = lane.failing_since, lane.failing_until
    if not (since and until) or (at - until > LAPSE and not lane.has_failed_for_long):
        since = until = at
    lane.failing_since, lane.failing_until = since, max(filter(None, (until, at, retry_at, pause_end)))


def _recover(lane: Lane, result: ClaimResult) -> None:
    if lane.failing_since is None:
        return
    due_at = max(_next_recovery(lane.hastened_to, result.at), lane.failing_since + SHORTEST_WAIT)
    if lanes.hasten_retries([lane.key], due_at):
        lane.hastened_to = due_at
    lanes.end_failures(lane, result.at)


def _next_recovery(latest: datetime | None, now: datetime) -> datetime:
    """Now or, so soon after another recovery, five minutes after that one."""
    if latest is None:
        return now
    return latest if latest > now else max(now, latest + BETWEEN_RECOVERIES)


def record(finished: Sequence[Finished]) -> bool:
    """In the caller's transaction. Answers whether that may have made a resolve or a retry due."""
    if not finished:
        return False
    finished = without_outdated_waits(finished)
    line_ids = queue.record([result for _, result in finished])
    recorded = [(to, result) for to, result in finished if result.claim.line_id in line_ids]
    results = [result for _, result in recorded]
    freed = ordering.unblock(results)
    # In one order, so that two workers do not wait for each other's locks.
    for together in _by_lane(recorded).values():
        _react(together)
    answers = defaultdict(list)
    for destination, result in recorded:
        for lane in filter(None, (destination.lane, destination.terms.runner_lane)):
            answers[lane].append(result)
    return note(answers, timezone.now()) or freed


def record_apart(finished: Sequence[Finished]) -> None:
    """In a transaction of their own or, if that raises, in one for each lane."""
    try:
        _commit(finished)
    except OUTAGES:
        raise
    except Exception:
        for lane, together in _by_lane(finished).items():
            with mishaps.contained("recording", lane):
                record(together)
            # If that raised again, the bare results must still be written, or the lines would be sent again.
            with mishaps.contained("recording", lane):
                queue.record([result for _, result in together])


@retry_on_deadlock
@transaction.atomic
def _commit(finished: Sequence[Finished]) -> None:
    """A reaction to a failure may lock a channel or a workspace after the lines, against the usual order."""
    record(finished)


def _by_lane(finished: Sequence[Finished]) -> dict[str, list[Finished]]:
    by_lane = defaultdict(list)
    for destination, result in finished:
        by_lane[destination.lane].append((destination, result))
    return dict(sorted(by_lane.items()))


def _react(of_one_lane: Sequence[Finished]) -> None:
    destination, _ = of_one_lane[-1]
    results = [result for _, result in of_one_lane]
    _count(results)
    if undelivered := [result for result in results if result.outcome in UNDELIVERED]:
        with mishaps.contained("reporting on", destination.lane):
            destination.report(undelivered)


def _count(results: Sequence[ClaimResult]) -> None:
    attempts = (one for one in results if one.answer)
    ended = (one for one in results if one.due_at is None)
    count(
        Metric.ATTEMPTS,
        ((one.history[-1]["result"], one.claim.channel_id, one.claim.policy) for one in attempts),
    )
    count(Metric.LINES, ((one.outcome, one.claim.channel_id, one.claim.policy) for one in ended))
