"""Quick bounds from what pools cost, with no regard to packing them into nodes.

They tell which pool sizes can be part of a fleet within a given cost. The rest need neither a place
in the model nor a precise capacity.
"""

import numpy as np

from fleetplan_solvers.partitions import Floats, Ints
from fleetplan_solvers.sizes import ROUNDING, Sizes


def cheapest_cover(sizes: Sizes, rows: Ints, costs: Floats) -> Ints | None:
    """The cheapest of these rows that together serve every demand, each by one pool."""
    group_costs = np.full(len(sizes.partitions.groups), np.inf)
    np.minimum.at(group_costs, sizes.group[rows], costs[rows])
    if (groups := sizes.partitions.cheapest(group_costs)) is None:
        return None
    by_group = (rows[sizes.group[rows] == group] for group in groups)
    return np.array([of_group[costs[of_group].argmin()] for of_group in by_group], np.int64)


def least_costs_with(sizes: Sizes, costs: Floats) -> Floats:
    """For each row, a lower bound on the cost of any fleet that has such a pool."""
    with_rest, group_costs = costs.copy(), np.full(len(sizes.partitions.groups), np.inf)
    for group, rows in sizes.rows_by_share.items():
        with_rest[rows] += _cost_of_the_rest(sizes.share[rows], costs[rows])
        group_costs[group] = with_rest[rows].min()
    bounds: Floats = with_rest + sizes.partitions.least_costs_beside(group_costs)[sizes.group]
    return bounds


def _cost_of_the_rest(shares: Floats, costs: Floats) -> Floats:
    """The least cost of what each of these pools, in order of share, leaves of its group.

    That takes one pool that is large enough; or several smaller ones, at the best rate among those.
    """
    wanted, shares = 1 - shares, np.maximum(shares, ROUNDING)
    first_enough = np.searchsorted(shares, wanted - ROUNDING)
    one_pool = np.append(np.minimum.accumulate(costs[::-1])[::-1], np.inf)[first_enough]
    best_rate = np.append(np.inf, np.minimum.accumulate(costs / shares))[first_enough]
    several = np.maximum(np.maximum(wanted, ROUNDING) * best_rate, 2 * costs.min(initial=np.inf))
    return np.where(wanted > ROUNDING, np.minimum(one_pool, several), 0.0)
