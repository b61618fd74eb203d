"""Keeping a transaction short, whether its events have two lines each or ten thousand."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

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
