"""The limits on nodes, power, racks and cash, and what an order takes of each."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from fleetplan.finance.lots import Lot
from fleetplan.scenario import NodeType, Scenario, period_index
from fleetplan.scenario.electricity import node_kw
from fleetplan.scenario.horizon import fiscal_year_of, period_names
from fleetplan.scenario.racks import KW_ROUNDING, rack_patterns
from fleetplan_solvers.sources import Racking

YEARLY_BUDGET = "finance.budget_per_year"
RACK_KW = "site.max_kw_per_rack"
RACK_HEIGHT = "site.units_per_rack"


class SupplyLimit(NamedTuple):
    key: str  # as the scenario names it
    unit: str
    quarter: int  # for a longer span, its first in the horizon
    level: int = 0  # for a limit that hourly nodes meet anew at each


WHOLE_BUDGET = SupplyLimit("--budget", "cash", 0)


class Limits:
    def __init__(
        self,
        scenario: Scenario,
        lots: Sequence[Lot],
        quarters: int,
        levels: int,
        most_cash: float | None,
    ) -> None:
        self._scenario, self._most_cash = scenario, most_cash
        self._quarters, self._levels = range(quarters), range(levels)
        self.has_budget = scenario.finance.has_budget or most_cash is not None
        self._budgets = [dict(self._budgets_of(quarter)) for quarter in self._quarters]
        shown = len(period_names(scenario))
        last_year = fiscal_year_of(scenario, shown - 1)
        self._rest_of_last_year = [
            n for n in self._quarters[shown:] if fiscal_year_of(scenario, n) == last_year
        ]
        """A resale then is not counted, so that the quarters shown keep the budget on their own."""
        racked = () if scenario.site.racks is None else self._quarters
        self.racks = {n: SupplyLimit("site.racks", "racks", n) for n in racked}
        """By quarter. What nodes take of these is no sum, so they are not in `used_by`."""
        self._patterns = rack_patterns(scenario) if self.racks else []
        self.sizes: dict[Hashable, float] = {
            limit: size for limit, size in self._sizes(lots) if size is not None
        }
        """Of every limit that the scenario sets."""

    def used_by(self, lot: Lot, count: int) -> dict[Hashable, float]:
        used: dict[Hashable, float] = defaultdict(float)
        for limit, amount in self._uses(lot, count):
            if amount and limit in self.sizes:
                used[limit] += amount
        return dict(used)

    def racking(self, lot: Lot) -> Racking | None:
        fits_a_rack = any(lot.node_type.name in pattern for pattern in self._patterns)
        if not (lot.is_on_site and fits_a_rack):
            return None
        limits = [limit for quarter, limit in self.racks.items() if quarter in lot.serves]
        return Racking(limits, self._patterns)

    def _sizes(self, lots: Sequence[Lot]) -> Iterator[tuple[SupplyLimit, float | None]]:
        site = self._scenario.site
        yield from ((limit, lot.max_nodes) for lot in lots if (limit := _offer_limit(lot)))
        yield from ((limit, site.racks) for limit in self.racks.values())
        for quarter in self._quarters:
            yield from self._budgets[quarter].items()
            yield SupplyLimit("site.max_nodes", "nodes", quarter), site.max_nodes
            yield SupplyLimit("site.max_kw", "kW", quarter), site.max_kw
            # These two count the nodes that are too much for a rack of their own.
            yield SupplyLimit(RACK_KW, "nodes", quarter), 0
            yield SupplyLimit(RACK_HEIGHT, "nodes", quarter), 0
            for node_type in self._scenario.node_types:
                for level in self._levels:
                    yield _type_limit(node_type, quarter, level), node_type.max_nodes

    def _uses(self, lot: Lot, count: int) -> Iterator[tuple[SupplyLimit, float]]:
        if limit := _offer_limit(lot):
            yield limit, count
        if lot.offer and not lot.held and self._most_cash is not None:
            yield WHOLE_BUDGET, lot.committed_after(len(self._quarters), count)
        levels = self._levels if lot.node_type.has_hourly_offers else self._levels[:1]
        for n in self._quarters[lot.ordered : lot.serves.stop + 1]:
            served = (level for level in levels if lot.serves_at(n, level))
            yield from ((_type_limit(lot.node_type, n, level), count) for level in served)
            if n in lot.serves and lot.is_on_site:
                yield from self._site_uses(lot, count, n)
            if self._budgets[n] and (n < lot.serves.stop or n not in self._rest_of_last_year):
                cash = lot.cash(n, count).total
                yield from ((budget, cash) for budget in self._budgets[n])

    def _site_uses(self, lot: Lot, count: int, quarter: int) -> Iterator[tuple[SupplyLimit, float]]:
        scenario, rack_kw = self._scenario, self._scenario.site.max_kw_per_rack
        yield SupplyLimit("site.max_nodes", "nodes", quarter), count
        yield SupplyLimit("site.max_kw", "kW", quarter), count * lot.site_kw
        if rack_kw is not None and node_kw(scenario, lot.node_type) > rack_kw + KW_ROUNDING:
            yield SupplyLimit(RACK_KW, "nodes", quarter), count
        if self.racks and scenario.height_units(lot.node_type) > scenario.site.units_per_rack:
            yield SupplyLimit(RACK_HEIGHT, "nodes", quarter), count

    def _budgets_of(self, quarter: int) -> Iterator[tuple[SupplyLimit, float]]:
        """The budgets that the quarter's cash counts against, with their sizes."""
        scenario, finance = self._scenario, self._scenario.finance
        stated = [
            budget.cash
            for budget in finance.budgets
            if period_index(scenario, budget.period) == quarter
        ]
        if stated:
            yield SupplyLimit("finance.budgets", "cash", quarter), stated[0]
        elif (most := finance.budget_per_quarter) is not None:
            yield SupplyLimit("finance.budget_per_quarter", "cash", quarter), most
        if (most := finance.budget_per_year) is not None:
            first, year = quarter, fiscal_year_of(scenario, quarter)
            while first and fiscal_year_of(scenario, first - 1) == year:
                first -= 1
            spent = 0 if first else finance.spent_this_year or 0
            yield SupplyLimit(YEARLY_BUDGET, "cash", first), most - spent
        if self._most_cash is not None:
            yield WHOLE_BUDGET, self._most_cash


def _offer_limit(lot: Lot) -> SupplyLimit | None:
    """The offer's `max_nodes`. It does not count nodes in hand, or those that are starting."""
    if not lot.offer or lot.held or lot.is_a_start:
        return None
    key = f"node_types.{lot.node_type.name}.offers.{lot.offer.name}.max_nodes"
    return SupplyLimit(key, "nodes", lot.ordered, lot.level or 0)


def _type_limit(node_type: NodeType, quarter: int, level: int) -> SupplyLimit:
    return SupplyLimit(f"node_types.{node_type.name}.max_nodes", "nodes", quarter, level)
