"""Set partitioning by dynamic programming: the ways to part the demands into groups.

A group is a set of demands that share their pools, written as a bit mask. A state is a set of
demands that are served. A step adds a group that holds the first demand still unserved, so each
partition is exactly one path from the empty state to the full one.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Partitions:
    demands: int
    groups: tuple[int, ...]
    states: int
    """They are numbered so that every step leads upwards, from 0 to the full state."""
    source: Ints
    target: Ints
    group: Ints

    @property
    def membership(self) -> NDArray[np.bool_]:
        """Whether each demand is in each group."""
        return np.array([[bool(g >> d & 1) for g in self.groups] for d in range(self.demands)])

    @cached_property
    def steps_into(self) -> list[Ints]:
        return [np.flatnonzero(self.target == state) for state in range(self.states)]

    @cached_property
    def backwards(self) -> "Partitions":
        """The same paths from their ends, with states numbered from the full one."""
        source, target = self.states - 1 - self.target, self.states - 1 - self.source
        return Partitions(self.demands, self.groups, self.states, source, target, self.group)

    def least_costs(self, group_costs: Floats) -> Floats:
        """The least cost of reaching each state. Further axes of the costs are solved apart."""
        costs = np.zeros((self.states, *group_costs.shape[1:]))
        for state, steps in enumerate(self.steps_into[1:], start=1):
            through = costs[self.source[steps]] + group_costs[self.group[steps]]
            costs[state] = through.min(axis=0, initial=np.inf)
        return costs

    def least_costs_beside(self, group_costs: Floats) -> Floats:
        """For each group, the least cost of all the other demands."""
        before, after = self.least_costs(group_costs), self.backwards.least_costs(group_costs)[::-1]
        beside = np.full(len(self.groups), np.inf)
        np.minimum.at(beside, self.group, before[self.source] + after[self.target])
        return beside

    def cheapest(self, group_costs: Floats) -> list[int] | None:
        """The groups of the cheapest partition."""
        costs, state, chosen = self.least_costs(group_costs), self.states - 1, list[int]()
        if np.isinf(costs[state]):
            return None
        while state:
            steps = self.steps_into[state]
            step = steps[(costs[self.source[steps]] + group_costs[self.group[steps]]).argmin()]
            chosen, state = [int(self.group[step]), *chosen], int(self.source[step])
        return chosen


@lru_cache(maxsize=256)
def partitions_of(demands: int, groups: tuple[int, ...]) -> Partitions:
    steps, seen, waiting = [], {0}, [0]
    while waiting:
        served = waiting.pop()
        first_unserved = ~served & (served + 1)
        for number, group in enumerate(groups):
            if group & first_unserved and not group & served:
                steps.append((served, served | group, number))
                if served | group not in seen:
                    seen.add(served | group)
                    waiting.append(served | group)
    states = {served: n for n, served in enumerate(sorted({*seen, 2**demands - 1}))}
    rows = [(states[source], states[target], group) for source, target, group in sorted(steps)]
    return Partitions(demands, groups, len(states), *np.array(rows, np.int64).reshape(-1, 3).T)
