"""The limits on nodes, power, racks and cash, and what an order takes of each."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from fleetplan.finance.lots import Lot
from fleetplan.scenario import Scenario, period_index
from fleetplan.scenario.electricity import node_kw
from fleetplan.scenario.horizon import fiscal_year_of, period_names
from fleetplan.scenario.racks import KW_ROUNDING, rack_patterns
from fleetplan_solvers.sources import Racking

YEARLY_BUDGET = "finance.budget_per_year"
RACK_KW, RACK_HEIGHT = "site.max_kw_per_rack", "site.units_per_rack"


class SupplyLimit(NamedTuple):
    key: str  # as the scenario names it
    unit: str
    quarter: int  # for a longer span, its first in the horizon
    level: int = 0  # for a limit that hourly nodes meet anew at each


WHOLE_BUDGET = SupplyLimit("--budget", "cash", 0)

Use = tuple[SupplyLimit, float | None, float]  # a limit, its size if any, and what is taken of it


class Limits:
    def __init__(
        self, scenario: Scenario, quarters: int, levels: int, most_cash: float | None
    ) -> None:
        self._levels = range(levels)
        self._scenario, self._quarters, self._most_cash = scenario, range(quarters), most_cash
        self.has_budget = scenario.finance.has_budget or most_cash is not None
        self._budgets = [list(self._budgets_of(quarter)) for quarter in self._quarters]
        shown = len(period_names(scenario))
        last_year = fiscal_year_of(scenario, shown - 1)
        self._rest_of_last_year = [
            n for n in self._quarters[shown:] if fiscal_year_of(scenario, n) == last_year
        ]
        """A resale then is not counted, so that the quarters shown keep the budget on their own."""
        self.sizes: dict[Hashable, float] = {}
        """Of every limit that has been met so far."""
        self.racks: dict[int, SupplyLimit] = {}
        """By quarter. What nodes take of these is no sum, so they are not in `used_by`."""
        if (racks := scenario.site.racks) is not None:
            self.racks = {n: SupplyLimit("site.racks", "racks", n) for n in self._quarters}
            self.sizes |= dict.fromkeys(self.racks.values(), racks)
        self._patterns = rack_patterns(scenario) if self.racks else []

    def used_by(self, lot: Lot, count: int) -> dict[Hashable, float]:
        used: dict[Hashable, float] = defaultdict(float)
        for limit, size, amount in self._uses(lot, count):
            if size is not None and amount:
                self.sizes[limit] = size
                used[limit] += amount
        return dict(used)

    def racking(self, lot: Lot) -> Racking | None:
        if not (
            lot.is_on_site and any(lot.node_type.name in pattern for pattern in self._patterns)
        ):
            return None
        return Racking(
            [limit for n, limit in self.racks.items() if n in lot.serves], self._patterns
        )

    def _uses(self, lot: Lot, count: int) -> Iterator[Use]:
        if lot.offer and not lot.held:
            if not lot.is_a_start:
                key = f"node_types.{lot.node_type.name}.offers.{lot.offer.name}.max_nodes"
                yield SupplyLimit(key, "nodes", lot.ordered, lot.level or 0), lot.max_nodes, count
            yield WHOLE_BUDGET, self._most_cash, lot.committed_after(len(self._quarters), count)
        for n in self._quarters[lot.ordered : lot.serves.stop + 1]:
            yield from self._type_uses(lot, count, n)
            if n in lot.serves and lot.is_on_site:
                yield from self._site_uses(lot, count, n)
            if self._budgets[n] and (n < lot.serves.stop or n not in self._rest_of_last_year):
                cash = lot.cash(n, count).total
                yield from ((limit, size, cash) for limit, size in self._budgets[n])

    def _type_uses(self, lot: Lot, count: int, quarter: int) -> Iterator[Use]:
        node_type = lot.node_type
        for level in self._levels if node_type.has_hourly_offers else self._levels[:1]:
            if lot.serves_at(quarter, level):
                key = f"node_types.{node_type.name}.max_nodes"
                yield SupplyLimit(key, "nodes", quarter, level), node_type.max_nodes, count

    def _site_uses(self, lot: Lot, count: int, quarter: int) -> Iterator[Use]:
        """The site has room for no node that is too much for a rack of its own."""
        site = self._scenario.site
        yield SupplyLimit("site.max_nodes", "nodes", quarter), site.max_nodes, count
        yield SupplyLimit("site.max_kw", "kW", quarter), site.max_kw, count * lot.site_kw
        if (rack_kw := site.max_kw_per_rack) is not None:
            is_too_much = node_kw(self._scenario, lot.node_type) > rack_kw + KW_ROUNDING
            yield SupplyLimit(RACK_KW, "nodes", quarter), 0 if is_too_much else None, count
        if self.racks and self._scenario.height_units(lot.node_type) > site.units_per_rack:
            yield SupplyLimit(RACK_HEIGHT, "nodes", quarter), 0, count

    def _budgets_of(self, quarter: int) -> Iterator[tuple[SupplyLimit, float]]:
        """Those that the quarter's cash counts against, with their sizes."""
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
