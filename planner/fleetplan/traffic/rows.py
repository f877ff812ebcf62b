"""A log's rows as arrays, on their way to becoming requests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BATCH_ROWS = 500_000  # It bounds the memory that grouping takes.
NEARLY_ALL = 0.9  # A convention may be broken in a few rows, by restarts or rows out of order.
NO_KEY = 0

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Tokens = NDArray[np.int32]


@dataclass(eq=False)
class Rows:
    """Changed in place, a column at a time, so that a log is never held twice.

    The columns from `cached` on are empty where the log has nothing for them.
    """

    arrival_s: NDArray[np.float64]
    inputs: Tokens
    """0 where it is missing, as for `outputs`."""
    outputs: Tokens
    outcomes: NDArray[np.int8]
    cached: Tokens
    labels: NDArray[np.int32]
    turns: NDArray[np.int32]
    request_ids: NDArray[np.uint64]
    """Hashes, with `NO_KEY` for an empty cell, as for `sessions`."""
    sessions: NDArray[np.uint64]
    origins: NDArray[np.int32]
    """Each row's number in the file, where the log's prefixes are followed."""

    def __len__(self) -> int:
        return len(self.arrival_s)

    @property
    def is_complete(self) -> Mask:
        return (self.inputs > 0) & (self.outputs > 0)

    @property
    def other_columns(self) -> list[NDArray[Any]]:
        """The columns that move with the times, the lengths first."""
        return [column for column in vars(self).values() if column.size][1:]

    def select(self, rows: Mask | Indices) -> None:
        for name in list(vars(self)):
            if getattr(self, name).size:
                setattr(self, name, getattr(self, name)[rows])

    def drop(self, rows: Mask) -> int:
        if dropped := int(np.count_nonzero(rows)):
            self.select(~rows)
        return dropped

    def forget(self, *names: str) -> None:
        for name in names:
            setattr(self, name, getattr(self, name)[:0].copy())

    def groups(self, keys: NDArray[np.uint64], among: Mask) -> Iterator["Groups"]:
        """The rows that share a hashed key, in batches of whole groups, each a fair sample."""
        batches = len(self) // BATCH_ROWS + 1
        batch_of = keys.astype(np.uint16)
        batch_of %= batches
        for batch in range(batches):
            rows = np.flatnonzero((batch_of == batch) & among)
            rows = rows[keys[rows] != NO_KEY]
            ordered = np.sort(keys[rows])
            if (ordered[1:] == ordered[:-1]).any():
                lengths = (self.outputs[rows], self.inputs[rows])
                rows = rows[np.lexsort((*lengths, self.arrival_s[rows], keys[rows]))]
                yield Groups(rows, np.append(False, ordered[1:] == ordered[:-1]))


@dataclass(frozen=True)
class Groups:
    """Rows in order of group, and of time within each."""

    rows: Indices
    follows: Mask
    """Whether each is in the same group as the one before it."""

    @property
    def starts(self) -> Indices:
        return np.flatnonzero(~self.follows)

    @property
    def pairs(self) -> tuple[Indices, Indices]:
        """The earlier and the later row of all neighbours in a group."""
        places = np.flatnonzero(self.follows)
        return self.rows[places - 1], self.rows[places]


def share(mask: Mask) -> float:
    return float(mask.mean()) if mask.size else 0.0
