"""Sums over a plan that more than one report shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fleetplan.plans.by_level import base_nodes, total_gpus
from fleetplan.plans.money import BandCost, Order
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.units import MILLION, THOUSAND

PART_NAMES = {
    "hardware": "Hardware",
    "rent": "Rent",
    "power": "Power",
    "upkeep": "Upkeep",
    "colocation": "Colocation",
}
SOURCE_NAMES = {
    "held": "In hand",
    "buy": "Bought",
    "reserve": "Reserved",
    "rent": "Rented",
    "hourly": "Hourly",
}


@dataclass(frozen=True)
class UnitCost:
    cost: float
    requests: float
    tokens: float
    held_capital: float
    at_peak: bool
    """Whether some of it is counted at the peak rate, for want of a mean."""

    @classmethod
    def of(cls, costs: Sequence[BandCost]) -> "UnitCost":
        return cls(
            sum(cost.cost for cost in costs),
            sum(cost.requests for cost in costs),
            sum(cost.tokens for cost in costs),
            sum(cost.held_capital for cost in costs),
            any(cost.rate == "peak" for cost in costs),
        )

    @property
    def per_million_tokens(self) -> float:
        return self.cost / self.tokens * MILLION

    @property
    def per_million_tokens_with_capital(self) -> float:
        return (self.cost + self.held_capital) / self.tokens * MILLION

    @property
    def per_thousand_requests(self) -> float:
        return self.cost / self.requests * THOUSAND


def unit_costs(plan: Plan) -> dict[str, UnitCost]:
    """Each band's cost and volume over the horizon."""
    by_band: dict[str, list[BandCost]] = {}
    for period in plan.periods:
        for band, cost in period.band_costs.items():
            by_band.setdefault(band, []).append(cost)
    return {band: UnitCost.of(costs) for band, costs in by_band.items()}


def overall_unit_cost(plan: Plan) -> UnitCost | None:
    costs = [cost for period in plan.periods for cost in period.band_costs.values()]
    return UnitCost.of(costs) if costs else None


def order_value(orders: Iterable[Order]) -> float:
    return sum(order.count * order.cash_per_node for order in orders)


def orders_in(plan: Plan, period: PlannedPeriod) -> list[Order]:
    return [order for order in plan.orders if order.period == period.period]


def fiscal_years(plan: Plan) -> dict[str, list[PlannedPeriod]]:
    years: dict[str, list[PlannedPeriod]] = {}
    for period in plan.periods:
        years.setdefault(period.fiscal_year, []).append(period)
    return years


def gpus_by_source(plan: Plan) -> dict[str, list[float]]:
    """The GPUs from each source in each quarter. What no order accounts for was in hand."""
    numbers = {period.period: number for number, period in enumerate(plan.periods)}
    sizes = {node_type.name: node_type.gpus for node_type in plan.scenario.node_types}
    gpus = {source: [0.0] * len(numbers) for source in SOURCE_NAMES}
    for number, period in enumerate(plan.periods):
        gpus["held"][number] = base = total_gpus(plan.scenario, base_nodes(period))
        gpus["hourly"][number] = period.gpus_paid - base
    for order in (order for order in plan.orders if not order.hourly):
        first = numbers.get(order.ready, len(numbers))
        for number in range(first, numbers.get(order.last_period, len(numbers) - 1) + 1):
            gpus[order.kind][number] += order.count * sizes[order.node_type]
            gpus["held"][number] -= order.count * sizes[order.node_type]
    return gpus


def racks_used(period: PlannedPeriod) -> int:
    return sum(load.count for load in period.racks)
