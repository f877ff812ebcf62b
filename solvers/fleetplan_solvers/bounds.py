"""Quick bounds from what pools cost, with no regard to packing them into nodes.

They tell which pool sizes can be part of a fleet within a given cost. The rest need neither a place
in the model nor a precise capacity.
"""

import numpy as np

from fleetplan_solvers.sizes import ROUNDING, Floats, Ints, Sizes


def cheapest_chains(run_costs: Floats) -> Floats:
    """The least cost of the first 0, 1, 2... demands, given that of each run [first, stop)."""
    before = np.zeros(run_costs.shape[1:])
    for stop in range(1, len(run_costs)):
        before[stop] = (before[:stop] + run_costs[:stop, stop]).min(axis=0)
    return before


def cheapest_cover(sizes: Sizes, rows: Ints, costs: Floats) -> Ints | None:
    """The cheapest of these rows that together serve every demand, each by one pool."""
    run_costs = _run_costs(sizes, rows, costs)
    before, stop, chosen = cheapest_chains(run_costs), len(run_costs) - 1, []
    if np.isinf(before[-1]):
        return None
    while stop:
        first = int((before[:stop] + run_costs[:stop, stop]).argmin())
        own = rows[(sizes.first[rows] == first) & (sizes.stop[rows] == stop)]
        chosen.append(own[costs[own].argmin()])
        stop = first
    return np.array(chosen[::-1], np.int64)


def fleets_through(sizes: Sizes, costs: Floats) -> Floats:
    """For each row, a lower bound on the cost of any fleet that has such a pool."""
    run_costs = _run_costs(sizes, np.flatnonzero(sizes.is_shared), costs)
    with_rest = costs.copy()
    for demand in range(len(sizes.problem.demands)):
        own = np.flatnonzero((sizes.first == demand) & ~sizes.is_shared)
        with_rest[own] += _cost_to_carry(1 - sizes.share[own], sizes.share[own], costs[own])
        run_costs[demand, demand + 1] = with_rest[own].min(initial=np.inf)
    before, after = cheapest_chains(run_costs), cheapest_chains(run_costs[::-1, ::-1].T)[::-1]
    bounds: Floats = before[sizes.first] + with_rest + after[sizes.stop]
    return bounds


def _run_costs(sizes: Sizes, rows: Ints, costs: Floats) -> Floats:
    run_costs = np.full((len(sizes.problem.demands) + 1,) * 2, np.inf)
    np.minimum.at(run_costs, (sizes.first[rows], sizes.stop[rows]), costs[rows])
    return run_costs


def _cost_to_carry(wanted: Floats, shares: Floats, costs: Floats) -> Floats:
    """One pool that is large enough; or several smaller ones, at the best rate among those."""
    order = np.argsort(shares, kind="stable")
    shares, costs = np.maximum(shares[order], ROUNDING), costs[order]
    first_enough = np.searchsorted(shares, wanted - ROUNDING)
    one_pool = np.append(np.minimum.accumulate(costs[::-1])[::-1], np.inf)[first_enough]
    best_rate = np.append(np.inf, np.minimum.accumulate(costs / shares))[first_enough]
    several = np.maximum(np.maximum(wanted, ROUNDING) * best_rate, 2 * costs.min(initial=np.inf))
    return np.where(wanted > ROUNDING, np.minimum(one_pool, several), 0.0)
