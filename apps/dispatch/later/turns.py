"""Working off what is due. Workspaces take turns, and an event that cannot be handled holds up no other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from uuid import UUID

from django.db import transaction

from apps.dispatch.facts import Setup, current
from apps.dispatch.marks import lock_marks
from apps.events.planning import digest

EVENTS_AT_ONCE = 200
_ROWS_AT_ONCE = 1000

# Does what is still due of these events, which another worker may have got to first.
Step = Callable[[Sequence[UUID], Setup], None]


def work_off(due: Iterable[tuple[int, UUID]], step: Step) -> None:
    """`due` has a workspace and an event for each row, in order. What fails stays due for the next sweep."""
    errors: list[Exception] = []
    for workspace_id, uids in _turns(due):
        try:
            _take_turn(workspace_id, uids, step, errors)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _turns(due: Iterable[tuple[int, UUID]]) -> Iterator[tuple[int, list[UUID]]]:
    rows: dict[int, Counter[UUID]] = defaultdict(Counter)
    for workspace_id, uid in due:
        rows[workspace_id][uid] += 1
    queues = [[(pk, uids) for uids in _batches(counts)] for pk, counts in rows.items()]
    return filter(None, chain.from_iterable(zip_longest(*queues)))


def _batches(counts: Counter[UUID]) -> Iterator[list[UUID]]:
    batch: list[UUID] = []
    rows = 0
    for uid, count in counts.items():
        if len(batch) == EVENTS_AT_ONCE or rows >= _ROWS_AT_ONCE:
            yield batch
            batch, rows = [], 0
        batch.append(uid)
        rows += count
    yield batch


@transaction.atomic
def _take_turn(workspace_id: int, uids: list[UUID], step: Step, errors: list[Exception]) -> None:
    """No other worker takes up this workspace's events meanwhile: so once, and in order."""
    lock_marks([digest("turn", workspace_id)])
    errors += _attempt(uids, current(workspace_id), step)


def _attempt(uids: list[UUID], setup: Setup, step: Step) -> list[Exception]:
    """A batch that fails is halved until the event at fault stands alone."""
    try:
        with transaction.atomic():
            step(uids, setup)
    except Exception as error:
        if len(uids) == 1:
            error.add_note(f"The event is {uids[0]}.")
            return [error]
    else:
        return []
    half = len(uids) // 2
    return _attempt(uids[:half], setup, step) + _attempt(uids[half:], setup, step)
