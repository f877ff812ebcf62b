"""Branch and bound on ranges of node counts, for a sharper lower bound on a large fleet.

The fewer nodes of a kind there are, the more replicas of a pool one of them holds, and the more
spares it takes to cover its loss. A bound that knows the range knows the spares.
"""

import heapq
from dataclasses import replace
from itertools import count

import numpy as np

from fleetplan_solvers.fleet import FleetProblem
from fleetplan_solvers.node_counts import Allowance
from fleetplan_solvers.partitions import Floats
from fleetplan_solvers.presolve import shortlist
from fleetplan_solvers.relaxation import Relaxation
from fleetplan_solvers.sizes import ROUNDING, Sizes

MOST_BRANCHES = 24  # later ones add little


def refined_bound(problem: FleetProblem, enough: float) -> tuple[float, Floats]:
    """A bound on the objective up to the cutoff, and the most nodes of the range that sets it.

    It stops on reaching `enough`.
    """
    cutoff, allowance = problem.max_objective, Allowance.of(problem)
    assert cutoff is not None
    sizes = shortlist(Sizes.of(problem), allowance)
    prices = np.array([kind.price for kind in problem.node_kinds])
    ranges: list[tuple[float, int, Floats, Floats]] = []
    numbers = count()

    def add(least: Floats, most: Floats, bound: float) -> None:
        spare_money = cutoff - least @ prices
        most = np.minimum(most, least + np.floor(spare_money / np.maximum(prices, ROUNDING)))
        bound = (
            max(bound, least @ prices, relaxed_within(sizes, most).lower_bound())
            if spare_money >= 0
            else cutoff
        )
        heapq.heappush(ranges, (min(bound, cutoff), next(numbers), least, most))

    add(np.zeros(len(prices)), allowance.most, 0)
    for _ in range(MOST_BRANCHES):
        bound, _, least, most = ranges[0]
        kind = int(((most - least) * prices).argmax())
        if bound >= enough or not prices[kind] or least[kind] == most[kind]:
            break
        heapq.heappop(ranges)
        is_kind, middle = np.arange(len(prices)) == kind, (least[kind] + most[kind]) // 2
        add(least, np.where(is_kind, middle, most), bound)
        add(np.where(is_kind, middle + 1, least), most, bound)
    bound, _, _, most = ranges[0]
    return float(bound), most


def relaxed_within(sizes: Sizes, most_nodes: Floats) -> Relaxation:
    kinds = zip(sizes.problem.node_kinds, most_nodes, strict=True)
    limited = tuple(replace(kind, max_nodes=int(most)) for kind, most in kinds)
    problem = replace(sizes.problem, node_kinds=limited)
    return Relaxation(replace(sizes, problem=problem), most_nodes)
