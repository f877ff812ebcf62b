"""A plan's two totals in whole amounts, so that every table of them adds up as it is printed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fleetplan.plans.money import CostParts, PeriodCost
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.reports.sums import fiscal_years


@dataclass(frozen=True)
class Entry:
    """One or more quarters, by the names of `CostParts`. Its cost is discounted."""

    periods: tuple[PlannedPeriod, ...]
    cost_parts: dict[str, int]
    cash_parts: dict[str, int]

    @property
    def cost(self) -> int:
        return sum(self.cost_parts.values())

    @property
    def cash(self) -> int:
        return sum(self.cash_parts.values())


def apportioned(amounts: Sequence[float], total: int) -> list[int]:
    """Whole amounts that add up to the total, by the method of largest remainders."""
    floors = [math.floor(amount) for amount in amounts]
    ranked = sorted(range(len(amounts)), key=lambda n: floors[n] - amounts[n])
    for n in ranked[: max(total - sum(floors), 0)]:
        floors[n] += 1
    return floors


def discount_factor(cost: PeriodCost) -> float:
    return cost.total / cost.amortised_parts.total if cost.amortised_parts.total else 1.0


def quarter_entries(plan: Plan) -> list[Entry]:
    """The total is shared out among the years, each year's among its quarters, and so on."""
    assert plan.cost
    years = list(fiscal_years(plan).values())
    costs = [[_discounted(period.cost) for period in year] for year in years]
    cash = [[dict(period.cost.cash_parts) for period in year] for year in years]
    periods = [(period,) for year in years for period in year]
    return list(map(Entry, periods, _whole(costs, plan.cost.total), _whole(cash, plan.cost.cash)))


def year_entries(plan: Plan) -> dict[str, Entry]:
    years: dict[str, list[Entry]] = {}
    for entry in quarter_entries(plan):
        years.setdefault(entry.periods[0].fiscal_year, []).append(entry)
    return {year: merged(entries) for year, entries in years.items()}


def merged(entries: Iterable[Entry]) -> Entry:
    periods: list[PlannedPeriod] = []
    cost, cash = Counter[str](), Counter[str]()
    for entry in entries:
        periods += entry.periods
        cost.update(entry.cost_parts)
        cash.update(entry.cash_parts)
    return Entry(tuple(periods), dict(cost), dict(cash))


def _discounted(cost: PeriodCost) -> dict[str, float]:
    return {part: amount * discount_factor(cost) for part, amount in cost.amortised_parts}


def _whole(years: list[list[dict[str, float]]], total: float) -> list[dict[str, int]]:
    sums = [[sum(parts.values()) for parts in year] for year in years]
    year_totals = apportioned([sum(year) for year in sums], round(total))
    return [
        dict(zip(CostParts.model_fields, apportioned([*parts.values()], amount), strict=True))
        for year, quarter_sums, year_total in zip(years, sums, year_totals, strict=True)
        for parts, amount in zip(year, apportioned(quarter_sums, year_total), strict=True)
    ]
