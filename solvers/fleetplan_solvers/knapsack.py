"""A knapsack dynamic program: pools whose GPUs, spares included, fit in given node counts.

Only the packing of replicas into nodes is left out. So counts with no solution here hold no fleet,
and a solution nearly always is one.
"""

import math
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from fleetplan_solvers.partitions import Floats, Ints, Partitions
from fleetplan_solvers.sizes import ROUNDING, Mask, Sizes

Cells = tuple[slice, ...]
WHOLE = 1 - ROUNDING  # A group is served once its pools' shares reach this.


class Item(NamedTuple):
    """Taking the pool of one row leads from the cells of `source` to those of `target`."""

    row: int
    share: float
    use: list[int]
    source: Cells
    target: Cells


class Knapsack:
    """A cell of its tables is an allowance of GPUs of each kind, and of pools that have a price."""

    def __init__(self, sizes: Sizes, nodes: Floats) -> None:
        problem, gpus = sizes.problem, sizes.gpus(nodes)
        self.sizes, gpus = sizes.where(np.isfinite(gpus)), gpus[np.isfinite(gpus)]
        self._most_value = math.inf if problem.max_objective is None else problem.max_objective
        uses, rooms, self._values = [], [], []
        for number, kind in enumerate(problem.node_kinds):
            if (is_of_kind := self.sizes.kind == number).any():
                unit = int(np.gcd.reduce(self.sizes.replica_gpus[is_of_kind]))
                uses.append(np.where(is_of_kind, gpus // unit, 0))
                rooms.append((nodes[number] - problem.cover.idle_nodes) * kind.gpus // unit)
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
        self._partitions = sizes.partitions

    @property
    def work(self) -> int:
        """Cells times items, for every step that tries them."""
        steps = np.bincount(self._partitions.group, minlength=len(self._partitions.groups))
        return math.prod(self.shape) * int(steps[self.sizes.group].sum())

    def best(self) -> Sizes | None:
        """The pools of least value; of equals, those with the fewest GPUs."""
        if not len(self.sizes):
            return None
        cells = np.argwhere(self._served[-1])
        values = cells @ np.array(self._values)
        if not len(cells) or values.min() > self._most_value * (1 + ROUNDING):
            return None
        cell = cells[np.lexsort((cells.sum(axis=1), values))[0]]
        return self.sizes.where(np.array(sorted(self._rows_that_fill(cell))))

    def usable(self) -> Sizes:
        """The rows that some solution has, and perhaps a few more."""
        steps, rows = self._partitions, set()
        rest_fits = [np.flip(cells) for cells in reversed(self._fill(steps.backwards))]
        for source, target, group in zip(steps.source, steps.target, steps.group, strict=True):
            shares = self._shares(self._served[source], group)[-1]
            for item in (item for option in self._options[group] for item in option):
                is_served = shares[item.source] + item.share >= WHOLE
                if (is_served & rest_fits[target][item.target]).any():
                    rows.add(item.row)
        return self.sizes.where(np.array(sorted(rows), np.int64))

    @cached_property
    def _options(self) -> list[list[list[Item]]]:
        """For each group, the items of each of its pool options. At most one of those is taken."""
        sizes = self.sizes
        by_group: list[dict[int, list[Item]]] = [defaultdict(list) for _ in sizes.partitions.groups]
        columns = (sizes.group, sizes.option, sizes.share, self._uses)
        rows = enumerate(zip(*(column.tolist() for column in columns), strict=True))
        for row, (group, option, share, use) in rows:
            if all(map(int.__lt__, use, self.shape)):
                item = Item(row, share, use, *_cells(self.shape, tuple(use)))
                by_group[group][option].append(item)
        return [list(options.values()) for options in by_group]

    @cached_property
    def _served(self) -> list[Mask]:
        return self._fill(self._partitions)

    def _fill(self, steps: Partitions) -> list[Mask]:
        """For each state, the cells that can serve its demands."""
        served = [np.full(self.shape, state == 0) for state in range(steps.states)]
        for state, steps_in in enumerate(steps.steps_into):
            for source, group in zip(steps.source[steps_in], steps.group[steps_in], strict=True):
                if self._options[group] and served[source].any():
                    served[state] |= self._shares(served[source], group)[-1] >= WHOLE
        return served

    def _shares(self, served: Mask, group: int) -> list[Floats]:
        """The most of the group that each cell can carry besides, after each option in turn."""
        tables = [np.where(served, 0.0, -np.inf)]
        for option in self._options[group]:
            tables.append(tables[-1].copy())
            for item in option:
                cells = tables[-1][item.target]
                np.maximum(cells, tables[-2][item.source] + item.share, out=cells)
        return tables

    def _rows_that_fill(self, cell: Ints) -> list[int]:
        """The rows of a solution in this cell, found by walking back from the full state."""

        def share_with(item: Item, table: Floats) -> float:
            fits = all(cell >= item.use)
            return float(table[tuple(cell - item.use)]) + item.share if fits else -math.inf

        steps, rows = self._partitions, []
        state = steps.states - 1
        while state:
            # The smallest groups come first, so that bands share a pool only where it helps.
            for step in reversed(steps.steps_into[state]):
                tables = self._shares(self._served[steps.source[step]], steps.group[step])
                if tables[-1][tuple(cell)] >= WHOLE:
                    break
            wanted, options = WHOLE, self._options[steps.group[step]]
            for option, table in zip(options[::-1], tables[-2::-1], strict=True):
                if table[tuple(cell)] < wanted:
                    item = max(option, key=lambda item: share_with(item, table))
                    rows.append(item.row)
                    cell = cell - item.use
                    wanted = min(wanted - item.share, table[tuple(cell)])
            state = steps.source[step]
        return rows


@lru_cache(maxsize=4096)
def _cells(shape: tuple[int, ...], use: tuple[int, ...]) -> tuple[Cells, Cells]:
    source = tuple(slice(cells - used) for cells, used in zip(shape, use, strict=True))
    return source, tuple(slice(used, None) for used in use)
