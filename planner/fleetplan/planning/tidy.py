"""Among equally cheap fleets: the fewest new pools each quarter, then the fewest GPUs."""

from dataclasses import replace

from fleetplan.planning.capacities import curve_of
from fleetplan.planning.finding import find_fleet
from fleetplan.planning.goal import BETTER, Goal
from fleetplan.planning.horizon import Horizon
from fleetplan_solvers.fleet import Budget, Fleet
from fleetplan_solvers.orders import Schedule, solve_orders


def tidy(
    horizon: Horizon, schedule: Schedule, running: frozenset[object]
) -> tuple[Schedule, list[Fleet]]:
    """The base future's fleets, and orders that cost no more. `running` is today's pools."""
    supply, fleets = horizon.supply, []
    for number, nodes in enumerate(schedule.outcomes[0].nodes):
        quarter, prices = horizon.quarters[0][number], supply.usual_prices(number)
        cost = sum(prices[name] * count for name, count in nodes.items())
        most_gpus = max(cost / prices[t.name] * t.gpus for t in horizon.scenario.node_types)
        goal = Goal(
            prices=dict.fromkeys(prices, 0.0),
            # Rented nodes may be swapped for others of the same cost; committed ones may not.
            most=supply.most_nodes(number) if supply.is_plain_rent else nodes,
            budget=Budget(prices, cost * (1 + BETTER / 100)),
            price_per_gpu_used=1.0,
            kept_pools=running,
            price_per_new_pool=round(most_gpus + 1) * bool(running),
        )
        fleet = find_fleet(quarter, goal, prove=not quarter.is_large)
        assert fleet is not None  # the schedule's own fleet meets the goal
        fleets.append(fleet)
        horizon.effort.advance()
        running = frozenset(curve_of(pool).kind.identity for pool in fleet.pools)
    return _orders_for(horizon, fleets), fleets


def _orders_for(horizon: Horizon, fleets: list[Fleet]) -> Schedule:
    problem = horizon.order_problem(horizon.weights, {}, {})
    (probability, needs), *other_futures = problem.futures
    needs = [
        replace(need, enough=[quarter.nodes(fleet)])
        for need, quarter, fleet in zip(needs, horizon.quarters[0], fleets, strict=True)
    ]
    problem = replace(problem, futures=[(probability, needs), *other_futures])
    schedule, _ = solve_orders(problem, horizon.order_solver(), relaxed=False)
    assert schedule is not None
    return schedule
