"""The ledger as a queue: finding due lanes, claiming lines, renewing leases and recording results.

`claim`, `renew` and `record` are the courier's part of the table in `apps/delivery/transitions.py`, and the
only code outside that module that changes a line's state.

The SQL is written by hand because compiling it would cost more than running it. `outcome = 'sending'` is
spelt out so that both databases see that the partial index applies. Two columns are named differently from
their fields: `carrier_id` is `Line.lead_id`, and `next_turn_at` is `Lane.next_send_at`.
"""

import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import F

from apps.base import bulk, sql
from apps.delivery import histories
from apps.delivery.counting import Metric, count
from apps.delivery.courier import results
from apps.delivery.courier.types import Claim, ClaimResult, Terms
from apps.delivery.models.line import Line
from apps.events.params import LineParams

# A lease outlasts the time-out by this much, in which the result is recorded.
LEASE_MARGIN_SECONDS = 5
# A rate slot is the time that one claim uses up of a lane's rate. At a high rate a claim takes enough lines
# to fill a slot this long, which saves commits: at 200 a second, ten lines.
RATE_SLOT_SECONDS = 0.05

# A loose index scan: it hops from lane to lane, and reads two index entries of each however long it is.
# The lanes of devices and contacts sort after all others, so a look that leaves them out simply stops there.
_DUE_LANES = """
    WITH RECURSIVE busy (lane) AS (
        SELECT (SELECT lane FROM delivery_line WHERE outcome = 'sending' {bound} ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT (
            SELECT lane FROM delivery_line WHERE outcome = 'sending' AND lane > busy.lane {bound}
            ORDER BY lane LIMIT 1
        )
        FROM busy WHERE busy.lane IS NOT NULL
    ), head (lane, urgent_at, other_at) AS MATERIALIZED (
        SELECT lane, (
            SELECT due_at FROM delivery_line
            WHERE outcome = 'sending' AND lane = busy.lane AND urgent = TRUE AND due_at <= %s
            ORDER BY due_at LIMIT 1
        ), (
            SELECT due_at FROM delivery_line
            WHERE outcome = 'sending' AND lane = busy.lane AND urgent = FALSE AND due_at <= %s
            ORDER BY due_at LIMIT 1
        )
        FROM busy
    )
    SELECT head.lane, urgent_at, other_at, paused_until, next_turn_at,
        CASE WHEN head.lane > 'device' THEN (
            SELECT workspace_id || '/' || event_id FROM delivery_line
            WHERE outcome = 'sending' AND lane = head.lane AND urgent = (urgent_at IS NOT NULL)
              AND due_at = COALESCE(urgent_at, other_at)
            LIMIT 1
        ) END,
        CASE WHEN head.lane > 'phone' THEN (
            SELECT gateway_id FROM delivery_contact
            WHERE id = CAST(SUBSTR(head.lane, LENGTH('phone:') + 1) AS BIGINT)
        ) END
    FROM head LEFT JOIN delivery_lane ON delivery_lane.key = head.lane
    WHERE COALESCE(urgent_at, other_at) IS NOT NULL AND (paused_until IS NULL OR paused_until <= %s)
"""
_ALL_DUE_LANES = _DUE_LANES.format(bound="")
_DUE_LANES_BUT_DEVICES = _DUE_LANES.format(bound="AND lane < 'device'")

_DUE_LINES = """
    SELECT id, event_id, policy, channel_id, recipient_id, address, step, urgent,
           attempts, attempts_before_replay, history, claimed_at, policy_id, params,
           EXISTS (SELECT 1 FROM delivery_line AS bundled WHERE bundled.carrier_id = delivery_line.id)
    FROM delivery_line
    WHERE outcome = 'sending' AND lane = %s AND urgent = %s AND due_at <= %s
      AND NOT EXISTS (SELECT 1 FROM delivery_lane WHERE key IN (%s, %s) AND paused_until > %s)
    ORDER BY due_at, id LIMIT %s
"""

_SINGLE_LINES = """
    SELECT id, workspace_id, policy FROM delivery_line
    WHERE outcome = 'sending' AND lane = %s AND urgent = %s AND due_at <= %s AND token IS NULL
      AND NOT EXISTS (SELECT 1 FROM delivery_line AS bundled WHERE bundled.carrier_id = delivery_line.id)
    ORDER BY due_at, id LIMIT %s
"""

_LEASE = """
    UPDATE delivery_line SET token = %s, claimed_at = %s, due_at = %s, attempts = attempts + 1
    WHERE id IN ({ids})
"""

_RENEW = """
    UPDATE delivery_line SET due_at = %s, claimed_at = CASE WHEN claimed_at > %s THEN %s ELSE claimed_at END
    WHERE token = %s AND id IN ({ids})
    RETURNING id
"""

_TAKE_RATE_SLOT = """
    INSERT INTO delivery_lane (key, next_turn_at, written_at) VALUES (%s, %s, %s)
    ON CONFLICT (key) DO UPDATE SET next_turn_at = excluded.next_turn_at, written_at = CASE
        WHEN delivery_lane.written_at > excluded.written_at THEN delivery_lane.written_at
        ELSE excluded.written_at
    END
    WHERE delivery_lane.next_turn_at IS NULL OR delivery_lane.next_turn_at <= excluded.written_at
    RETURNING key
"""

_RECORD = """
    UPDATE delivery_line
    SET outcome = result.outcome, reason = result.reason, attempts = result.attempts,
        history = result.history, due_at = result.due_at, settled_at = result.settled_at,
        token = NULL, claimed_at = NULL
    FROM ({results}) AS result
    WHERE delivery_line.id = result.id AND delivery_line.token = result.token
    RETURNING delivery_line.id
"""

# A whole set of results travels as one JSON parameter, which each database unpacks in its own way.
_RESULT_COLUMNS = ("id", "token", "outcome", "reason", "attempts", "history", "due_at", "settled_at")
_UNPACK_RESULTS = {
    "postgresql": "SELECT * FROM json_populate_recordset(NULL::delivery_line, %s)",
    "sqlite": "SELECT {} FROM json_each(%s)".format(
        ", ".join(f"json_extract(value, '$.{column}') AS {column}" for column in _RESULT_COLUMNS)
    ),
}


@dataclass(frozen=True, slots=True)
class DueLane:
    key: str
    # When its first line could go: the latest of that line's due time, a pause's end and the next rate slot.
    opens_at: datetime
    # Whether an urgent line is due.
    urgent: bool
    # For a device's or a contact's lane, the workspace and the event of the line that is to go next.
    workspace: str
    event: str
    # For a contact's lane, the id of its gateway.
    gateway: int | None


def due_lanes(now: datetime, *, devices: bool = True) -> list[DueLane]:
    """The lanes that have a line due and are not paused. It takes no lock."""
    rows = sql.run(_ALL_DUE_LANES if devices else _DUE_LANES_BUT_DEVICES, *[_stored(now)] * 3)
    return [_as_lane(*row) for row in rows]


def claim(lane: str, terms: Terms, room: int, now: datetime, urgent_due: bool = True) -> list[Claim]:
    """Lease up to `room` of the lane's due lines, the urgent ones first, in the caller's transaction.

    The attempt is counted here, before it is made, so that a crash cannot lose the count.
    A caller that has just seen no urgent line due says so, which saves a statement.
    """
    rate, shared, moment = terms.rate_per_second, terms.shared_lane or lane, _stored(now)
    limit = min(room, max(int(rate * RATE_SLOT_SECONDS), 1)) if rate else room
    rows = (
        sql.run(_locking(_DUE_LINES), lane, True, moment, lane, shared, moment, limit) if urgent_due else []
    )
    if len(rows) < limit:
        rows += sql.run(_locking(_DUE_LINES), lane, False, moment, lane, shared, moment, limit - len(rows))
    if not rows or (rate and not _take_rate_slot(shared, len(rows) / rate, now)):
        return []
    token = secrets.randbits(63)
    sql.run(_LEASE.format(ids=_listed(row[0] for row in rows)), token, moment, _stored(now + lease_of(terms)))
    return [_as_claim(row, token) for row in rows]


def lease_of(terms: Terms) -> timedelta:
    return timedelta(seconds=terms.timeout_seconds + LEASE_MARGIN_SECONDS)


def renew(token: int, line_ids: Iterable[int], lease: timedelta, now: datetime) -> set[int]:
    """Start the lease anew on those of the lines that the token still holds, and return their ids."""
    times = _stored(now + lease), _stored(now), _stored(now)
    return {pk for (pk,) in sql.run(_RENEW.format(ids=_listed(line_ids)), *times, token)}


def lock_single_lines(lane: str, limit: int, now: datetime) -> list[tuple[int, int, str]]:
    """The id, workspace and policy of the lane's due lines that lead no bundle, the urgent ones first."""
    urgent = sql.run(_locking(_SINGLE_LINES), lane, True, _stored(now), limit)
    return urgent + sql.run(_locking(_SINGLE_LINES), lane, False, _stored(now), limit - len(urgent))


def record(finished: Sequence[ClaimResult]) -> set[int]:
    """Write the results whose token still holds, and return the ids of their lines."""
    statement = _RECORD.format(results=_UNPACK_RESULTS[connection.vendor])
    recorded = {line_id for (line_id,) in sql.run(statement, json.dumps([_as_row(one) for one in finished]))}
    for result in finished:
        if result.claim.leads_bundle and result.claim.line_id in recorded:
            _record_on_bundle(result)
    return recorded


def _record_on_bundle(result: ClaimResult) -> None:
    """Copy a lead line's result to the rest of its bundle. Each keeps its attempts from before it joined."""
    lines, before = Line.objects.filter(lead_id=result.claim.line_id), result.claim.attempts_before_replay
    own = lines.order_by("pk").select_for_update().values_list("pk", "attempts_before_replay", "history")
    _, shared = histories.split(result.history, before)
    tried = [
        Line(pk=pk, history=histories.split(history, attempts)[0] + shared)
        for pk, attempts, history in own
        if attempts
    ]
    lines.update(
        outcome=result.outcome,
        reason=result.reason,
        attempts=F("attempts_before_replay") + (result.attempts - before),
        history=shared,
        settled_at=None if result.due_at else result.at,
    )
    bulk.update(tried, "history")
    if result.due_at is None:
        count(Metric.LINES, [(result.outcome, result.claim.channel_id, result.claim.policy)] * len(own))


def _take_rate_slot(lane: str, seconds: float, now: datetime) -> bool:
    """Reserve the lane's rate for the next `seconds`, unless an earlier rate slot has yet to end."""
    return bool(sql.run(_TAKE_RATE_SLOT, lane, _stored(now + timedelta(seconds=seconds)), _stored(now)))


def _as_lane(
    key: str, urgent_at: Any, other_at: Any, pause: Any, slot: Any, origin: str | None, gateway: int | None
) -> DueLane:
    first = min(filter(None, (urgent_at, other_at)))
    workspace, _, event = (origin or "").partition("/")
    opens_at = as_time(max(filter(None, (first, pause, slot))))
    return DueLane(key, opens_at, bool(urgent_at), workspace, event, gateway)


def _as_claim(row: Sequence[Any], token: int) -> Claim:
    line_id, event_id, policy, channel_id, recipient_id, address, step, urgent = row[:8]
    attempts, before_replay, stored_history, claimed_at, policy_id, params, leads_bundle = row[8:]
    history = json.loads(stored_history)
    if claimed_at:
        # An earlier claim's lease ran out before its result was recorded.
        history.append(results.interruption(as_time(claimed_at)))
        Line.objects.filter(pk=line_id).update(history=history)
    return Claim(
        line_id=line_id,
        token=token,
        event_id=event_id if isinstance(event_id, UUID) else UUID(event_id),
        policy=policy,
        channel_id=channel_id,
        recipient_id=recipient_id,
        address=address,
        step=step,
        attempt=attempts + 1,
        attempts_before_replay=before_replay,
        history=history,
        policy_id=policy_id,
        params=(params and json.loads(params)) or LineParams(),
        leads_bundle=bool(leads_bundle),
        urgent=bool(urgent),
    )


def _as_row(result: ClaimResult) -> dict[str, Any]:
    return {
        "id": result.claim.line_id,
        "token": result.claim.token,
        "outcome": result.outcome,
        "reason": result.reason,
        "attempts": result.attempts,
        "history": result.history,
        "due_at": result.due_at and _stored(result.due_at),
        "settled_at": None if result.due_at else _stored(result.at),
    }


def _listed(line_ids: Iterable[int]) -> str:
    return ", ".join(f"{pk:d}" for pk in line_ids)


def _locking(query: str) -> str:
    return (
        f"{query} FOR UPDATE SKIP LOCKED" if connection.features.has_select_for_update_skip_locked else query
    )


def _stored(moment: datetime) -> str:
    """A time as Django writes it to SQLite. PostgreSQL reads it alike, since its session is in UTC."""
    return str(moment.astimezone(UTC).replace(tzinfo=None))


def as_time(stored: datetime | str) -> datetime:
    moment = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
