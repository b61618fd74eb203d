"""Processes what is due in batches: short transactions, each for one workspace.

Every workspace gets one batch before any gets a second, so a busy workspace does not delay the others. An
event that raises an error stays due, and does not stop the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from django.db import transaction

from apps.base.deadlocks import retry_on_deadlock
from apps.dispatch.marks import lock_marks
from apps.dispatch.setup import Setup, current_setup
from apps.events.planning import key_of

# What the work is divided by: an event's uid, a notice's id or, for summaries, a person's id.
Key = TypeVar("Key")
# Does the work for some keys. It must check what is still due, since another worker may have been first.
Process = Callable[[Sequence[Key], Setup], None]

KEYS_AT_ONCE = 200
ROWS_AT_ONCE = 1000


def process_in_batches(due: Iterable[tuple[int, Key]], process: Process[Key], noun: str = "event") -> None:
    """Call `process` for all that is due, a batch at a time. The first error is raised at the end.

    `due` has a workspace's id and a key for each due row, in the order to process them. `noun` says what a
    key is, for the error's message.
    """
    errors: list[Exception] = []
    for workspace_id, keys in _batches(due):
        try:
            _process_batch(workspace_id, keys, process, noun, errors)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def short_batches(rows: Mapping[Key, int]) -> Iterator[list[Key]]:
    """Split the keys into batches, in order. `rows` says how many rows each key stands for.

    Both the keys and the rows are bounded, because an event may have two lines or ten thousand.
    """
    batch: list[Key] = []
    total = 0
    for key, count in rows.items():
        if len(batch) == KEYS_AT_ONCE or total >= ROWS_AT_ONCE:
            yield batch
            batch, total = [], 0
        batch.append(key)
        total += count
    yield batch


def _batches(due: Iterable[tuple[int, Key]]) -> Iterator[tuple[int, list[Key]]]:
    rows: dict[int, Counter[Key]] = defaultdict(Counter)
    for workspace_id, key in due:
        rows[workspace_id][key] += 1
    queues = [[(pk, keys) for keys in short_batches(counts)] for pk, counts in rows.items()]
    return filter(None, chain.from_iterable(zip_longest(*queues)))


@transaction.atomic
def _process_batch(
    workspace_id: int, keys: list[Key], process: Process[Key], noun: str, errors: list[Exception]
) -> None:
    # This lock keeps other workers out of the workspace, so each event is handled once and in order. Workers
    # of every version must agree on its key.
    lock_marks([key_of("turn", workspace_id)])
    errors += _process_or_halve(keys, current_setup(workspace_id), process, noun)


def _process_or_halve(keys: list[Key], setup: Setup, process: Process[Key], noun: str) -> list[Exception]:
    """If the keys fail together, try each half, until the key at fault is alone. Returns the errors."""
    try:
        retry_on_deadlock(transaction.atomic(process))(keys, setup)
    except Exception as error:
        if len(keys) == 1:
            error.add_note(f"The {noun} is {keys[0]}.")
            return [error]
    else:
        return []
    half = len(keys) // 2
    halves = keys[:half], keys[half:]
    return [error for part in halves for error in _process_or_halve(part, setup, process, noun)]
