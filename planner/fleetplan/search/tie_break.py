"""Among equally cheap fleets: the fewest new pools each quarter, then the fewest GPUs.

Within a quarter, a level keeps a heavier level's fleet if it can, and otherwise its pools.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

from fleetplan.search.continuity import continuing
from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.fleet import find_fleet
from fleetplan.search.goal import Goal, candidates_in
from fleetplan.search.greedy import keep_if_it_passes
from fleetplan.search.horizon import Horizon
from fleetplan.search.order_model import schedule_known_fleets
from fleetplan.search.orders import OrderResult
from fleetplan.search.state import loaded_pools
from fleetplan.search.tolerances import BETTER, Tolerances
from fleetplan.search.variants import Variant
from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.fleet import Budget, Fleet
from fleetplan_solvers.orders import Need, Schedule


@dataclass(frozen=True)
class Choice:
    """Orders, and the base future's fleet in each snapshot."""

    variant: Variant
    horizon: Horizon
    schedule: Schedule
    fleets: list[Fleet]


def break_ties(tied: dict[Variant, OrderResult], running: frozenset[object]) -> Choice:
    """`running` is the pools that run today."""
    choices = (
        Choice(
            variant, result.horizon, *_least_disruptive(result.horizon, result.schedule, running)
        )
        for variant, result in tied.items()
        if result.schedule
    )
    return min(choices, key=lambda choice: _disruption(choice.fleets, running))


def _least_disruptive(
    horizon: Horizon, schedule: Schedule, running: frozenset[object]
) -> tuple[Schedule, list[Fleet]]:
    """Rented nodes can be swapped for others of the same price.

    With other offers a swap may cost more, so it is tried only to save today's pools.
    """
    is_plain_rent = horizon.supply.is_plain_rent
    fleets = _fleets(horizon, schedule, running, may_swap=is_plain_rent)
    orders = _orders_for(horizon, fleets, is_needed=is_plain_rent)
    if orders and (is_plain_rent or orders.expected_cost < schedule.expected_cost * (1 - BETTER)):
        schedule = orders
    if running and not is_plain_rent and _pools_of(fleets[0]) - running:
        swapped = _fleets(horizon, schedule, running, may_swap=True)
        if _disruption(swapped, running) < _disruption(fleets, running):
            orders = _orders_for(horizon, swapped, is_needed=False)
            if orders and orders.expected_cost <= schedule.expected_cost * (1 + BETTER):
                return orders, swapped
    return schedule, fleets


def _fleets(
    horizon: Horizon, schedule: Schedule, running: frozenset[object], may_swap: bool
) -> list[Fleet]:
    supply, runtime, points, fleets = horizon.supply, horizon.state.runtime, horizon.base_points, []
    runtime.begin("Choosing among equally cheap fleets", len(points))
    for quarter in supply.quarters:
        heavier: list[Fleet] = []
        for snapshot in supply.snapshots_of(quarter):
            point, nodes = points[snapshot], schedule.outcomes[0].nodes[snapshot]
            most = supply.most_nodes(quarter) if may_swap else nodes
            kept = {
                candidate.identity
                for fleet in heavier[:1]
                for candidate in continuing(point, fleet)
            }
            goal = _goal(
                point,
                supply.usual_prices(quarter),
                nodes,
                most,
                running | kept,
            )
            heavier.append(_kept_fleet(point, heavier, nodes) or _best_fleet(point, goal))
            running = _pools_of(*heavier)
            runtime.advance()
        fleets += heavier
    return fleets


def _goal(
    point: DemandPoint,
    prices: dict[str, float],
    nodes: Nodes,
    most: Nodes,
    running: frozenset[object],
) -> Goal:
    cost = sum(prices[name] * count for name, count in nodes.items())
    most_gpus = max(cost / prices[name] * gpus for name, gpus in point.node_gpus.items())
    return Goal(
        prices=dict.fromkeys(prices, 0.0),
        most=most,
        budget=Budget(prices, cost * (1 + BETTER / 100)),
        price_per_gpu_used=1.0,
        kept_pools=running,
        price_per_new_pool=round(most_gpus + 1) if running else 0,
    )


def _best_fleet(point: DemandPoint, goal: Goal) -> Fleet:
    if not point.is_large:
        find_fleet(point, goal, Tolerances.of(point.state.runtime))
    fleet = point.best_known(goal)
    assert fleet is not None  # The schedule's own fleet meets the goal.
    return fleet


def _kept_fleet(point: DemandPoint, heavier: list[Fleet], nodes: Nodes) -> Fleet | None:
    """One that fits on these nodes and carries this load too, so that nothing need change."""
    streams, on_the_nodes = {stream for stream, _ in point.load}, Goal(point.usual_prices, nodes)
    for fleet in filter(on_the_nodes.allows, heavier):
        candidates = candidates_in(fleet)
        served = {stream for candidate in candidates for stream in candidate.streams}
        if served != streams or not all(candidate in point.demands for candidate in candidates):
            continue
        if any(map(point.state.table.is_refuted, loaded_pools(fleet, point.load))):
            continue
        if fleet in point.fleets or keep_if_it_passes(point, fleet):
            return fleet
    return None


def _orders_for(horizon: Horizon, fleets: list[Fleet], is_needed: bool) -> Schedule | None:
    problem = horizon.order_problem(horizon.weights, {})
    (probability, _), *other_futures = problem.futures
    pairs = zip(horizon.base_points, fleets, strict=True)
    needs = [[Need([point.nodes(fleet)], ())] for point, fleet in pairs]
    problem = replace(problem, futures=[(probability, needs), *other_futures])
    return schedule_known_fleets(horizon, problem, is_needed)


def _disruption(fleets: list[Fleet], running: frozenset[object]) -> tuple[int, int]:
    """Pools that are new, and GPUs used, over all quarters."""
    pools = pairwise([running, *map(_pools_of, fleets)])
    new_pools = sum(len(now - before) for before, now in pools if before)
    return new_pools, sum(fleet.gpus_used for fleet in fleets)


def _pools_of(*fleets: Fleet) -> frozenset[object]:
    return frozenset(candidate.identity for fleet in fleets for candidate in candidates_in(fleet))
