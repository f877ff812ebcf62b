"""The presolve: it finds a fleet within a cutoff, and leaves the solver only small cases.

With the numbers of nodes fixed, each pool's spare replicas are known, and bounds become sharp.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fleetplan_solvers.bounds import least_costs_with
from fleetplan_solvers.fleet import Fleet, FleetProblem
from fleetplan_solvers.knapsack import Knapsack
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.node_counts import Allowance, GpuFloors
from fleetplan_solvers.partitions import Floats
from fleetplan_solvers.placement import solve_fleet
from fleetplan_solvers.relaxation import Relaxation
from fleetplan_solvers.sizes import ROUNDING, Pick, Sizes

MOST_KNAPSACK_WORK = 3e8  # Past this, over all node counts, the solver alone is quicker.

Found = tuple[list[Pick], Fleet | None]


@dataclass
class Presolve:
    """Remembers the node counts that it found empty, so its problems may only tighten."""

    stopped: bool = False  # by the solver's limits, or for want of thoroughness
    _empty: list[Floats] = field(default_factory=list)

    def find(self, problem: FleetProblem, solver: Solver, is_thorough: bool = True) -> Found:
        """Pools that may make a fleet within the cutoff, and that fleet if they were placed.

        No pools: there is no such fleet, unless the search was `stopped`. Where the knapsacks
        would be too much work, a search that `is_thorough` solves the whole program.
        """
        allowance = Allowance.of(problem)
        if not len(sizes := shortlist(Sizes.of(problem), allowance)):
            return [], None
        counts = self._open_counts(sizes, allowance)
        if counts is None or (
            len(counts) and len(counts) * _work(sizes, counts) > MOST_KNAPSACK_WORK
        ):
            self.stopped = not is_thorough
            return ([], None) if self.stopped else self._solve(sizes, solver)
        for nodes in counts:
            if (found := self._find_in(sizes, nodes, solver))[0] or self.stopped:
                return found
            self._empty.append(nodes)
        return [], None

    def _open_counts(self, sizes: Sizes, allowance: Allowance) -> Floats | None:
        """The roomiest first."""
        cover = sizes.problem.cover
        counts = allowance.largest_counts(fewest_nodes=cover.nodes + cover.idle_nodes + 1)
        if counts is None:
            return None
        fullness = GpuFloors.of(sizes).fullness(counts)
        counts = counts[np.argsort(fullness, kind="stable")[: (fullness <= 1 + ROUNDING).sum()]]
        for empty in self._empty:
            counts = counts[(counts > empty).any(axis=1)]
        return counts

    def _find_in(self, sizes: Sizes, nodes: Floats, solver: Solver) -> Found:
        kinds = zip(sizes.problem.node_kinds, nodes, strict=True)
        limited_kinds = tuple(replace(kind, max_nodes=int(most)) for kind, most in kinds)
        limited = replace(sizes, problem=replace(sizes.problem, node_kinds=limited_kinds))
        knapsack = Knapsack(limited, nodes)
        if (best := knapsack.best()) is None:
            return [], None
        if guesses := _guesses(best):
            return guesses, None
        if (found := self._solve(best, solver))[0]:
            return found
        # The best pools cannot be packed into the nodes. The program over all others is slow, so it
        # waits until none of them is a guess.
        usable = shortlist(knapsack.usable(), Allowance.of(limited.problem))
        if guesses := _guesses(usable):
            return guesses, None
        return self._solve(usable, replace(solver, gap=1))  # Any fleet within the cutoff will do.

    def _solve(self, sizes: Sizes, solver: Solver) -> Found:
        fleet, bound = solve_fleet(sizes.as_problem(), solver)
        self.stopped = fleet is None and bound < math.inf
        return [(pool.option, pool.alive) for pool in fleet.pools] if fleet else [], fleet


def pools_that_fit(problem: FleetProblem) -> list[Pick] | None:
    """The best pools whose GPUs fit in every kind's max_nodes, before they are placed.

    If the list is empty, no fleet fits. None if the knapsack would be too much work to tell.
    """
    allowance = Allowance.of(problem)
    if not len(sizes := shortlist(Sizes.of(problem), allowance)):
        return []
    knapsack = Knapsack(sizes, allowance.most)
    if len(knapsack.sizes) and knapsack.work > MOST_KNAPSACK_WORK:
        return None
    return [] if (best := knapsack.best()) is None else best.picks()


def _guesses(sizes: Sizes) -> list[Pick]:
    return [(option, alive) for option, alive in sizes.picks() if not option.span_of(alive).is_firm]


def _work(sizes: Sizes, counts: Floats) -> int:
    return Knapsack(sizes, counts[len(counts) // 2]).work


def shortlist(sizes: Sizes, allowance: Allowance) -> Sizes:
    """The rows that a fleet within the allowance and the cutoff can have."""
    cutoff = math.inf if sizes.problem.max_objective is None else sizes.problem.max_objective
    bounds = Relaxation(sizes, allowance.most).bounds_by_row()
    sizes = sizes.where(np.isfinite(bounds) & (bounds <= cutoff * (1 + ROUNDING)))
    if not len(sizes):
        return sizes
    weights = GpuFloors.of(sizes).tightest(allowance)
    worth = allowance.most_value(weights * [kind.gpus for kind in sizes.problem.node_kinds])
    bounds = least_costs_with(sizes, sizes.gpus(allowance.most) * weights[sizes.kind])
    return sizes.where(np.isfinite(bounds) & (bounds <= worth * (1 + ROUNDING)))
