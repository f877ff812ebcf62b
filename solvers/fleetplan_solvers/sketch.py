"""Pools whose GPUs, spares included, fit in a box, by dynamic programming over the demands.

Only the packing of replicas into nodes is left out. So a box with no sketch holds no fleet, and a
sketch nearly always is one.
"""

import math
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fleetplan_solvers.sizes import ROUNDING, Floats, Ints, Mask, Sizes

Window = tuple[slice, ...]


class Move(NamedTuple):
    """Taking the pool of one row leads from the cells of `source` to those of `target`."""

    row: int
    option: int
    first: int
    stop: int
    share: float
    use: list[int]
    source: Window
    target: Window


class Sketches:
    """A cell is an allowance of GPUs of each kind, and of pools that have a price."""

    def __init__(self, sizes: Sizes, box: Floats) -> None:
        problem, gpus = sizes.problem, sizes.gpus(box)
        self.sizes, gpus = sizes.where(np.isfinite(gpus)), gpus[np.isfinite(gpus)]
        self._most_value = math.inf if problem.max_objective is None else problem.max_objective
        uses, rooms, self._values = [], [], []
        for number, kind in enumerate(problem.node_kinds):
            if (own := self.sizes.kind == number).any():
                unit = int(np.gcd.reduce(self.sizes.replica_gpus[own]))
                uses.append(gpus * own // unit)
                rooms.append((box[number] - problem.cover.idle_nodes) * kind.gpus // unit)
                self._values.append(unit * (kind.price / kind.gpus + problem.price_per_gpu_used))
        if (priced := self.sizes.price > 0).any():
            uses.append(priced.astype(float))
            rooms.append(len(np.unique(self.sizes.option[priced])))
            self._values.append(self.sizes.price[priced].min())
        self.shape = tuple(
            int(min(room, self._most_value / value + ROUNDING if value else room)) + 1
            for room, value in zip(rooms, self._values, strict=True)
        )
        self._uses = np.array(uses, np.int64).T
        self._demands = len(problem.demands)

    @property
    def work(self) -> int:
        return math.prod(self.shape) * len(self.sizes)

    def best(self) -> Sizes | None:
        """The sketch of least value; of equals, the one with the fewest GPUs."""
        if not len(self.sizes):
            return None
        moves = self._moves()
        served, shares = self._fill(moves)
        cells = np.argwhere(served[-1])
        values = cells @ np.array(self._values)
        if not len(cells) or values.min() > self._most_value * (1 + ROUNDING):
            return None
        cell = cells[np.lexsort((cells.sum(axis=1), values))[0]]
        return self.sizes.where(np.array(sorted(self._walk_back(moves, served, shares, cell))))

    def usable(self) -> Sizes:
        """The rows that some sketch has, and perhaps a few more."""
        moves, count = self._moves(), self._demands
        served, shares = self._fill(moves)
        mirrored = [m._replace(first=count - m.stop, stop=count - m.first) for m in moves]
        rest_fits = [np.flip(cells) for cells in reversed(self._fill(mirrored)[0])]

        def is_usable(move: Move) -> bool:
            before = served[move.first][move.source]
            if move.stop == move.first + 1:
                before = shares[move.first][-1][move.source] + move.share >= 1 - ROUNDING
            return bool((before & rest_fits[move.stop][move.target]).any())

        return self.sizes.where(np.array([move.row for move in moves if is_usable(move)], np.int64))

    def _moves(self) -> list[Move]:
        sizes = self.sizes
        columns = (sizes.option, sizes.first, sizes.stop, sizes.share, self._uses)
        rows = enumerate(zip(*(column.tolist() for column in columns), strict=True))
        return [
            Move(row, option, first, stop, share, use, *_windows(self.shape, tuple(use)))
            for row, (option, first, stop, share, use) in rows
            if all(map(int.__lt__, use, self.shape))
        ]

    def _fill(self, moves: list[Move]) -> tuple[list[Mask], list[list[Floats]]]:
        """The cells that can serve the first 0, 1, 2... demands; and the most that each cell can
        carry of the next demand, after each of that demand's options in turn."""
        served = [np.full(self.shape, demand == 0) for demand in range(self._demands + 1)]
        shares = []
        for demand in range(self._demands):
            stages = [np.where(served[demand], 0.0, -np.inf)]
            for option in _options_of(moves, demand):
                stages.append(stages[-1].copy())
                for move in option:
                    cells = stages[-1][move.target]
                    np.maximum(cells, stages[-2][move.source] + move.share, out=cells)
            shares.append(stages)
            served[demand + 1] |= stages[-1] >= 1 - ROUNDING
            for move in moves:
                if move.first == demand < move.stop - 1:
                    served[move.stop][move.target] |= served[demand][move.source]
        return served, shares

    def _walk_back(
        self, moves: list[Move], served: list[Mask], shares: list[list[Floats]], cell: Ints
    ) -> list[int]:
        def before(cells: Floats | Mask, move: Move) -> float:
            return float(cells[tuple(cell - move.use)]) if all(cell >= move.use) else -math.inf

        rows: list[int] = []
        stop = self._demands
        while stop:
            stages, wanted = shares[stop - 1], 1 - ROUNDING
            if stages[-1][tuple(cell)] < wanted:
                shared = (move for move in moves if move.first + 1 < move.stop == stop)
                move = next(move for move in shared if before(served[move.first], move) > 0)
                rows, cell, stop = [*rows, move.row], cell - move.use, move.first
                continue
            for option, stage in zip(
                _options_of(moves, stop - 1)[::-1], stages[-2::-1], strict=True
            ):
                if stage[tuple(cell)] < wanted:
                    move = max(option, key=lambda move: before(stage, move) + move.share)
                    rows, cell = [*rows, move.row], cell - move.use
                    wanted = min(wanted - move.share, stage[tuple(cell)])
            stop -= 1
        return rows


def _options_of(moves: list[Move], demand: int) -> list[list[Move]]:
    alone = (move for move in moves if move.first == demand == move.stop - 1)
    return [list(own) for _, own in groupby(alone, key=lambda move: move.option)]


@lru_cache(maxsize=4096)
def _windows(shape: tuple[int, ...], use: tuple[int, ...]) -> tuple[Window, Window]:
    source = tuple(slice(cells - used) for cells, used in zip(shape, use, strict=True))
    return source, tuple(slice(used, None) for used in use)
