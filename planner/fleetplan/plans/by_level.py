"""What a plan runs over all its levels. A quarter's own figures are those of its largest level."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from fleetplan.plans.fleet import Check, Pool
from fleetplan.plans.money import HourlyUse, Order
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.scenario import Scenario


def pools_of(periods: Iterable[PlannedPeriod]) -> list[Pool]:
    """Every pool, once for each quarter and level that it runs in."""
    return [pool for period in periods for level in period.by_level for pool in level.pools]


def checks_of(periods: Iterable[PlannedPeriod]) -> list[Check]:
    return [check for period in periods for level in period.by_level for check in level.checks]


def largest_pools(period: PlannedPeriod) -> list[Pool]:
    """The quarter's pools, each at the level where it has the most replicas."""
    pools = pools_of([period])
    largest = {pool.name: pool for pool in sorted(pools, key=lambda pool: pool.replicas)}
    return [largest[name] for name in dict.fromkeys(pool.name for pool in pools)]


def hourly_orders(plan: Plan, period: PlannedPeriod | None = None) -> list[tuple[Order, HourlyUse]]:
    """The orders that are paid by the hour, in one quarter or in all."""
    return [
        (order, order.hourly)
        for order in plan.orders
        if order.hourly and (period is None or order.ready == period.period)
    ]


def base_nodes(period: PlannedPeriod) -> Counter[str]:
    """The nodes that are paid for around the clock."""
    if not period.levels:
        return Counter(period.nodes)
    return Counter(period.levels[0].nodes) - Counter(period.levels[0].hourly_nodes)


def hourly_nodes(period: PlannedPeriod) -> dict[str, int]:
    """The nodes that are paid by the hour, at the level with the most nodes."""
    return dict(Counter(period.nodes) - base_nodes(period))


def total_gpus(scenario: Scenario, nodes: dict[str, int]) -> int:
    return sum(node_type.gpus * nodes.get(node_type.name, 0) for node_type in scenario.node_types)


def mean_gpus(scenario: Scenario, period: PlannedPeriod) -> float:
    """The GPUs that are paid for, as a mean over the hours of the quarter."""
    if not period.levels:
        return period.gpus_paid
    gpus = [total_gpus(scenario, level.nodes) for level in period.levels]
    return fmean(gpus, weights=[len(level.hours) for level in period.levels])
