"""Letting the work end once the faults have, without waiting hours for a retry."""

import time

import psycopg

from faults.record import Record, Target
from tests.support.installation import Installation

# Well over a lease.
STILL_SECONDS = 30
MOST_SECONDS = 300

# Only lines whose failed attempt is on record. One that is leased, held or behind another must move unaided.
_HURRY = """
    UPDATE delivery_line SET due_at = now() WHERE id IN (
        SELECT id FROM delivery_line
        WHERE outcome = 'sending' AND token IS NULL AND due_at > now()
          AND history -> -1 ->> 'result' = 'error'
        FOR UPDATE SKIP LOCKED
    )
"""
# A route's line has three attempts, which the faults can use up.
_SPENT = """
    SELECT id FROM delivery_line
    WHERE outcome = 'failed' AND policy = 'route' AND carrier_id IS NULL
      AND attempts - attempts_before_replay >= 3
"""
_WAITING = """
    SELECT format('line %s to %s is %s, due at %L', id, channel_name, outcome, due_at)
    FROM delivery_line WHERE outcome IN ('held', 'batching', 'sending')
    UNION ALL
    SELECT format('the escalation of %s is due at %L', event_id, due_at) FROM rules_escalation
"""
_RETRIED = """
    SELECT title, channel_name || ':' || address FROM delivery_line JOIN events_event ON uid = event_id
    WHERE policy = 'preset' AND attempts > 1
"""
_TIMED_OUT = """
    SELECT title FROM delivery_line JOIN events_event ON uid = event_id
    WHERE attempts > 1 AND history::text LIKE '%No answer within%'
"""


def settle(hub: Installation, record: Record) -> None:
    with psycopg.connect(hub.env["DATABASE_URL"], autocommit=True) as database:
        record.stuck = _work_off(database, hub, record)
        record.retried = {Target(*row) for row in database.execute(_RETRIED)}
        record.timed_out = {event for (event,) in database.execute(_TIMED_OUT)}


def _work_off(database: psycopg.Connection, hub: Installation, record: Record) -> list[str]:
    """Answers with what still waits when nothing has moved for a long time."""
    start = moved_at = time.monotonic()
    before: list[str] = []
    while (now := time.monotonic()) < min(moved_at + STILL_SECONDS, start + MOST_SECONDS):
        record.hurried += database.execute(_HURRY).rowcount
        waiting = sorted(text for (text,) in database.execute(_WAITING))
        if not (waiting or _replay_spent(database, hub, record)):
            return []
        moved_at, before = moved_at if waiting == before else now, waiting
        time.sleep(0.5)
    return before


def _replay_spent(database: psycopg.Connection, hub: Installation, record: Record) -> bool:
    spent = database.execute(_SPENT).fetchall()
    for (line_id,) in spent:
        answer = hub.api("POST", f"deliveries/{line_id}/replay")
        assert answer.status_code == 202, answer.content
    record.replayed += len(spent)
    return bool(spent)
