"""What the limits on nodes, power and cash lack, where they leave no orders."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import cast

from fleetplan.capacities.threshold import last_true
from fleetplan.finance.limits import RACK_HEIGHT, RACK_KW, YEARLY_BUDGET, SupplyLimit
from fleetplan.finance.supply import Supply
from fleetplan.plans.words import counted, money, node_words
from fleetplan.search.fleet import find_fleet
from fleetplan.search.horizon import Horizon
from fleetplan.search.orders import OrderResult, benders
from fleetplan.search.tolerances import Tolerances
from fleetplan_solvers.orders import OrderProblem, Outcome

EXCESS_COST = 1000  # times the dearest node: limits give only where they must


def shortage_of(horizon: Horizon) -> tuple[float, list[str]] | None:
    """What the limits lack, with a measure of how much. None if no limit is the cause."""
    tolerances, quarters = Tolerances.of(horizon.state.runtime), horizon.supply.quarters
    unlimited = horizon.usual_goals(is_limited=False)
    if not all(find_fleet(point, goal, tolerances).fleet for point, goal in unlimited):
        return None

    @cache
    def giving_way_from(quarter: int) -> OrderResult:
        loosen = partial(_loosened, horizon.supply, quarter)
        return benders(horizon, [(0, 1.0)], tolerances, loosen=loosen)

    # Limits give as late as they can, so that no quarter is blamed for a later one's trouble.
    latest = last_true(lambda quarter: giving_way_from(quarter).schedule, quarters, quarters[-1])
    if not (schedule := giving_way_from(latest or 0).schedule):
        return None
    reasons = list(_shortage_words(horizon, schedule.outcomes[0]))
    return (schedule.expected_cost, reasons) if reasons else None


def _loosened(supply: Supply, first: int, problem: OrderProblem) -> OrderProblem:
    """From the `first` quarter on, each limit may give, at one price for a node's worth of it.

    Where no order could be ready, nodes may come from nowhere, as the very last resort.
    """
    per_node: dict[Hashable, float] = defaultdict(float)
    for source in problem.sources:
        for limit, used in source.limits.items():
            per_node[limit] = max(per_node[limit], used)
    node_cost = EXCESS_COST * max([*(source.cost_of(1) for source in problem.sources), 1.0])
    return replace(
        problem,
        excess_costs={
            limit: node_cost / used
            for limit, used in per_node.items()
            if cast(SupplyLimit, limit).quarter >= first
        },
        missing_costs={
            (snapshot, node_type.name): node_cost * (len(per_node) + 1)
            for number in supply.quarters[first:]
            for snapshot in supply.snapshots_of(number)
            for node_type in supply.scenario.node_types
            if not supply.can_order(node_type, number)
        },
    )


def _shortage_words(horizon: Horizon, outcome: Outcome) -> Iterator[str]:
    names, where = [period.name for period in horizon.periods[0]], f"in {horizon.variant.name}"
    by_quarter = (
        max((outcome.missing[n] for n in snapshots), key=lambda nodes: sum(nodes.values()))
        for snapshots in map(horizon.supply.snapshots_of, horizon.supply.quarters)
    )
    gaps = [
        (name, nodes) for name, nodes in zip(names, by_quarter, strict=True) if any(nodes.values())
    ]
    if gaps:
        shorts = [
            f"{name} is {counted(sum(missing.values()), 'node')} short ({node_words(missing)})"
            for name, missing in dict(
                [gaps[0], max(gaps, key=lambda p: sum(p[1].values()))]
            ).items()
        ]
        yield (
            f"{', and at worst '.join(shorts)}{_in_all(len(gaps), len(shorts))}, {where}: "
            "the holdings are too few, and no offer can deliver by then"
        )
    by_key: dict[str, list[tuple[SupplyLimit, float]]] = defaultdict(list)
    for limit, excess in outcome.excess.items():
        by_key[cast(SupplyLimit, limit).key].append((cast(SupplyLimit, limit), excess))
    for key, excesses in by_key.items():
        first = min(excesses, key=lambda pair: (pair[0].quarter, -pair[1]))
        worst = max(excesses, key=lambda pair: round(pair[1], 3))
        periods = horizon.periods[0]
        when = [period.fiscal_year for period in periods] if key == YEARLY_BUDGET else names
        if first[0].quarter == worst[0].quarter:
            first = worst
        shorts = [
            f"{_amount(horizon, limit, excess)} short in {when[limit.quarter]}"
            for limit, excess in dict([first, worst]).items()
        ]
        short = len({limit.quarter for limit, _ in excesses})
        others = _in_all(short, len(shorts), "year" if key == YEARLY_BUDGET else "quarter")
        yield f"{_stated(horizon, first[0])} is {', and at worst '.join(shorts)}{others}, {where}"


def _stated(horizon: Horizon, limit: SupplyLimit) -> str:
    size = _amount(horizon, limit, horizon.supply.limits[limit])
    if limit.key in (RACK_KW, RACK_HEIGHT):
        return f"{limit.key} is too little for one node, so the site"
    if (
        limit == SupplyLimit(YEARLY_BUDGET, "cash", 0)
        and horizon.state.scenario.finance.spent_this_year
    ):
        return f"{limit.key}, with {size} left,"
    return f"{limit.key} of {size}"


def _in_all(periods: int, named: int, period: str = "quarter") -> str:
    return f" ({counted(periods, period)} are short in all)" if periods > named else ""


def _amount(horizon: Horizon, limit: SupplyLimit, amount: float) -> str:
    if limit.unit == "nodes":
        return counted(round(amount), "node")
    if limit.unit == "racks":
        return counted(round(amount), "rack")
    return (
        f"{amount:,.1f} kW"
        if limit.unit == "kW"
        else f"{horizon.state.scenario.currency} {money(amount)}"
    )
