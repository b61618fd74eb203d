"""From a batch of incoming events to committed items and ledger lines.

Each step takes the whole batch, so a hundred events cost about as many queries as one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from apps.base.errors import Unavailable
from apps.catalog.policy import audience_of
from apps.delivery.counting import count_events
from apps.dispatch.marks import lock_marks
from apps.dispatch.pipeline.caps import cap_keys
from apps.dispatch.pipeline.classify import classify, known_identities
from apps.dispatch.pipeline.commit import commit, lock_repeated, lost_a_race
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import mark_keys, plan
from apps.dispatch.pipeline.release import release
from apps.dispatch.pipeline.resolving import find_open_firings
from apps.dispatch.setup import Setup, current_setup, setup_at_version
from apps.events.incoming import Incoming, Rejected, Result
from apps.events.models import Audience
from apps.events.planning import Mark, Policy
from apps.rules.cooldowns import without_idle_cooldowns
from apps.workspaces.models import Workspace


class Outdated(Exception):
    """A setting or a mark changed while the batch was planned, so it must start over."""


def pin_windows(drafts: Sequence[Draft], setup: Setup, now: datetime) -> None:
    """Keep each rule that holds something back as it is, until the transaction ends."""
    lines = (line for draft in drafts for line in draft.lines if line.policy == Policy.RULE)
    holding = {line.policy_id for line in lines if line.due_at and line.due_at > now}
    holding |= {one.rule_id for draft in drafts for one in draft.escalations if one.due_at > now}
    if not holding:
        return
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM rules_rule WHERE id = ANY(%s) ORDER BY id FOR SHARE", [list(holding)])
    if current_setup(setup.facts.workspace_id).version != setup.version:
        raise Outdated


Batch = Sequence[Incoming | Rejected]

_ROWS_PER_TRANSACTION = 20_000
# Requests share a commit one group after another, so an event this large would hold up all other senders.
_ROWS_OF_A_BROADCAST = 1_000
_RACES = 10


def ingest(workspace: Workspace, events: Batch, now: datetime | None = None) -> list[Result]:
    """Take events in, and answer for each in order. Inside a transaction, they become part of it."""
    setup = current_setup(workspace.pk)
    return [result for batch in _batches(events, setup) for result in _take_with_retries(batch, setup, now)]


def ingest_if_small(workspace: Workspace, events: Batch) -> list[Result] | None:
    """As `ingest` for a workspace just read, if one short transaction will do. Else it stores none."""
    setup = setup_at_version(workspace.pk, workspace.settings_version, workspace.slug)
    if _has_a_broadcast(events, setup):
        return None
    fits = len(next(_batches(events, setup), ())) == len(events)
    return _take_with_retries(events, setup, None) if fits else None


@dataclass(frozen=True, slots=True)
class _Decided:
    """All that a batch will write."""

    entries: Sequence[Draft | Result]
    drafts: list[Draft]
    changed_marks: dict[str, Mark]
    # What the decisions rest on: the keys that were looked up, and the marks that were found.
    keys: set[str]
    found_marks: dict[str, Mark]


def _decide(batch: Batch, setup: Setup, now: datetime) -> _Decided:
    """The pipeline, in order, up to the commit."""
    known = known_identities(batch, setup.facts.workspace_id)
    entries = classify(batch, known, setup, now)
    drafts = [entry for entry in entries if isinstance(entry, Draft)]
    keys = mark_keys(drafts, setup)
    marks = without_idle_cooldowns(lock_marks(keys), now)
    changed = plan(drafts, setup, marks, find_open_firings(drafts, setup.catalog), now)
    pin_windows(drafts, setup, now)
    lock_repeated(drafts)
    allowance_keys = cap_keys(drafts, now)
    allowances = lock_marks(allowance_keys)
    changed |= release(drafts, setup, allowances, now)
    return _Decided(entries, drafts, changed, keys | allowance_keys, marks | allowances)


def _store(decided: _Decided, setup: Setup, now: datetime) -> list[Result]:
    commit(decided.drafts, setup, decided.changed_marks, now)
    results = [entry.result() if isinstance(entry, Draft) else entry for entry in decided.entries]
    count_events(result.status for result in results)
    return results


def _take_with_retries(batch: Batch, setup: Setup, now: datetime | None) -> list[Result]:
    """Nothing is locked to find duplicates. If another request stores an id first, start over and see it."""
    take = _take_before_the_lock if _would_keep_writers_waiting(batch, setup) else _take
    for _ in range(_RACES):
        try:
            return take(batch, setup, now)
        except Outdated:
            setup = current_setup(setup.facts.workspace_id)
        except DatabaseError as error:
            if not lost_a_race(error):
                raise
        take = _take
    raise Unavailable("Other requests are storing the same events. Send these again in a moment.")


@transaction.atomic
def _take(batch: Batch, setup: Setup, now: datetime | None) -> list[Result]:
    now = now or timezone.now()
    return _store(_decide(batch, setup, now), setup, now)


def _take_before_the_lock(batch: Batch, setup: Setup, now: datetime | None) -> list[Result]:
    """Decide first, and hold the write lock only to check that nothing has changed since, and to write."""
    now = now or timezone.now()
    decided = _decide(batch, setup, now)
    with transaction.atomic():
        marks = without_idle_cooldowns(lock_marks(decided.keys), now)
        if marks != decided.found_marks or current_setup(setup.facts.workspace_id).version != setup.version:
            raise Outdated
        return _store(decided, setup, now)


def _would_keep_writers_waiting(batch: Batch, setup: Setup) -> bool:
    """SQLite has one writer at a time, so every workspace would wait while a broadcast is decided.

    A resolve must be decided under the lock all the same, since it rests on lines that the courier changes.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block or not _has_a_broadcast(batch, setup):
        return False
    topics = filter(None, (_resolved_by(event, setup) for event in batch))
    return not any(resolved_name for resolved_name, _, _ in topics)


def _has_a_broadcast(events: Batch, setup: Setup) -> bool:
    return any(_rows_for(event, setup) > _ROWS_OF_A_BROADCAST for event in events)


def _batches(events: Batch, setup: Setup) -> Iterator[Batch]:
    """A batch also ends before a resolve of one of its own events, which must be stored to be found."""
    batch: list[Incoming | Rejected] = []
    topics: set[tuple[str, str, str]] = set()
    rows = 0
    for event in events:
        if rows >= _ROWS_PER_TRANSACTION or _resolved_by(event, setup) in topics:
            yield batch
            batch, rows, topics = [], 0, set()
        batch.append(event)
        rows += _rows_for(event, setup)
        if isinstance(event, Incoming):
            topics.add((event.name, event.source, event.subject))
    if batch:
        yield batch


def _resolved_by(event: Incoming | Rejected, setup: Setup) -> tuple[str, str, str] | None:
    if isinstance(event, Incoming) and (entry := setup.catalog.entries.get(event.name)) and event.subject:
        return entry.resolves, event.source, event.subject
    return None


def _rows_for(event: Incoming | Rejected, setup: Setup) -> int:
    """Roughly: the event, a team channel's line, and an item and two lines for each person."""
    entry = setup.catalog.entries.get(event.name) if isinstance(event, Incoming) else None
    if entry is None:
        return 5
    readers = 1 if entry.audience == Audience.SHARED else len(audience_of(entry.audience, setup.facts.people))
    rules = setup.rules.by_event.get(entry.name, ())
    return 2 + 3 * (readers + sum(rule.first_wave.size(setup.facts.people) for rule in rules))
