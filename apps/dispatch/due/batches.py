"""Working off what is due, in short batches of one workspace each.

Every workspace gets a batch before any gets a second, and an event that raises holds up no other.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from django.db import transaction

from apps.base.deadlocks import retry_on_deadlock
from apps.dispatch.marks import lock_marks
from apps.dispatch.setup import Setup, current_setup
from apps.events.planning import digest

# An event's uid or, for a summary, a person's id.
Key = TypeVar("Key")

KEYS_AT_ONCE = 200
ROWS_AT_ONCE = 1000


def short_batches(rows: Mapping[Key, int]) -> Iterator[list[Key]]:
    """The keys in order. `rows` says how many rows each stands for."""
    batch: list[Key] = []
    weight = 0
    for key, count in rows.items():
        if len(batch) == KEYS_AT_ONCE or weight >= ROWS_AT_ONCE:
            yield batch
            batch, weight = [], 0
        batch.append(key)
        weight += count
    yield batch


# Does what is still due of these, which another worker may have got to first.
Step = Callable[[Sequence[Key], Setup], None]


def process_in_batches(due: Iterable[tuple[int, Key]], step: Step[Key], noun: str = "event") -> None:
    """`due` has a workspace and a key for each row, in order. What fails stays due for the next sweep."""
    errors: list[Exception] = []
    for workspace_id, keys in _batches(due):
        try:
            _work_batch(workspace_id, keys, step, noun, errors)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _batches(due: Iterable[tuple[int, Key]]) -> Iterator[tuple[int, list[Key]]]:
    rows: dict[int, Counter[Key]] = defaultdict(Counter)
    for workspace_id, key in due:
        rows[workspace_id][key] += 1
    queues = [[(pk, keys) for keys in short_batches(counts)] for pk, counts in rows.items()]
    return filter(None, chain.from_iterable(zip_longest(*queues)))


@transaction.atomic
def _work_batch(
    workspace_id: int, keys: list[Key], step: Step[Key], noun: str, errors: list[Exception]
) -> None:
    """The mark keeps other workers out of this workspace, so each event is handled once and in order."""
    lock_marks([digest("turn", workspace_id)])
    errors += _attempt(keys, current_setup(workspace_id), step, noun)


def _attempt(keys: list[Key], setup: Setup, step: Step[Key], noun: str) -> list[Exception]:
    """A batch that fails is halved until the event at fault stands alone."""
    try:
        retry_on_deadlock(transaction.atomic(step))(keys, setup)
    except Exception as error:
        if len(keys) == 1:
            error.add_note(f"The {noun} is {keys[0]}.")
            return [error]
    else:
        return []
    half = len(keys) // 2
    return _attempt(keys[:half], setup, step, noun) + _attempt(keys[half:], setup, step, noun)
