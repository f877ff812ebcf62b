"""Everything that nodes can come from over the horizon, and the limits on it."""

from collections.abc import Hashable, Iterator
from statistics import median
from typing import NamedTuple

from fleetplan.finance.lots import Lot, discount, lots_of
from fleetplan.scenario import NodeType, Scenario, period_index
from fleetplan_solvers.orders import Source

LEAST_NODE_COST = 1e-3  # so that no free node is ordered for nothing


class SupplyLimit(NamedTuple):
    key: str  # as the scenario names it
    unit: str
    quarter: int


class Supply:
    def __init__(self, scenario: Scenario, quarters: int) -> None:
        self.scenario, self.quarters = scenario, range(quarters)
        self.lots = list(lots_of(scenario, quarters))
        self.limits: dict[Hashable, float] = {}
        self._uses: list[dict[Hashable, float]] = []
        for lot in self.lots:
            limited = [entry for entry in self._limits_on(lot) if entry[1] is not None and entry[2]]
            self.limits |= {limit: most for limit, most, _ in limited if most is not None}
            self._uses.append({limit: used for limit, _, used in limited})
        self.costs = [
            sum(discount(scenario, n) * lot.amortised(n).total for n in self.quarters)
            for lot in self.lots
        ]

    @property
    def is_plain_rent(self) -> bool:
        """Whether each quarter's nodes are a decision of their own, at one price a type."""
        finance = self.scenario.finance
        return (
            finance.budget_per_quarter is None
            and not finance.budgets
            and all(lot.rate for lot in self.lots)
            and all(
                not node_type.holdings
                and len(node_type.all_offers) == 1
                and node_type.all_offers[0].kind == "rent"
                and node_type.all_offers[0].min_order_nodes == 1
                for node_type in self.scenario.node_types
            )
        )

    def sources(self, most_gpus: int) -> list[Source]:
        """One for each lot. No order needs more than `most_gpus`."""
        return [
            Source(
                lot.node_type.name,
                lot.serves,
                cost if lot.held else max(cost, LEAST_NODE_COST),
                most=lot.held or most_gpus // lot.node_type.gpus + _least_order(lot),
                least_if_any=_least_order(lot),
                held=lot.held or 0,
                shared=lot.precedes_the_future,
                uses=uses,
            )
            for lot, cost, uses in zip(self.lots, self.costs, self._uses, strict=True)
        ]

    def most_nodes(self, quarter: int) -> dict[str, int]:
        """That could be had in this quarter, for the types that have a limit."""
        most = {}
        for node_type in self.scenario.node_types:
            counts = [lot.held or lot.max_nodes for lot in self._serving(node_type, quarter)]
            known = [count for count in counts if count is not None]
            limits = [node_type.max_nodes, sum(known) if known == counts else None]
            if stated := [limit for limit in limits if limit is not None]:
                most[node_type.name] = min(stated)
        return most

    def held_nodes(self, quarter: int) -> dict[str, int]:
        return {
            node_type.name: sum(lot.held or 0 for lot in self._serving(node_type, quarter))
            for node_type in self.scenario.node_types
        }

    def can_order(self, node_type: NodeType, quarter: int) -> bool:
        return any(not lot.held for lot in self._serving(node_type, quarter))

    def usual_prices(self, quarter: int) -> dict[str, float]:
        """What one more node costs in this quarter, by the cheapest offer.

        They guide the search. A type that has no such price is given the others' for its GPUs.
        """
        types, prices = self.scenario.node_types, {}
        for node_type in types:
            orders = [lot for lot in self._serving(node_type, quarter) if not lot.held]
            prices[node_type.name] = min(
                (lot.amortised(quarter).total for lot in orders), default=0
            )
        per_gpu = median([prices[t.name] / t.gpus for t in types if prices[t.name]] or [1.0])
        return {t.name: prices[t.name] or per_gpu * t.gpus for t in types}

    def _serving(self, node_type: NodeType, quarter: int) -> list[Lot]:
        return [lot for lot in self.lots if lot.node_type is node_type and quarter in lot.serves]

    def _limits_on(self, lot: Lot) -> Iterator[tuple[SupplyLimit, float | None, float]]:
        """Each limit, its size, and what one node of the lot takes of it."""
        site, finance = self.scenario.site, self.scenario.finance
        key = f"node_types.{lot.node_type.name}"
        budgets = {period_index(self.scenario, b.period): b.cash for b in finance.budgets}
        if lot.offer and not lot.held:
            limit = SupplyLimit(f"{key}.offers.{lot.offer.name}.max_nodes", "nodes", lot.ordered)
            yield limit, lot.max_nodes, 1
        for n in self.quarters:
            runs = n in lot.serves
            yield SupplyLimit(f"{key}.max_nodes", "nodes", n), lot.node_type.max_nodes, runs
            yield SupplyLimit("site.max_nodes", "nodes", n), site.max_nodes, runs * lot.is_on_site
            yield SupplyLimit("site.max_kw", "kW", n), site.max_kw, runs * lot.site_kw
            budget_key = "finance.budgets" if n in budgets else "finance.budget_per_quarter"
            if (budget := budgets.get(n, finance.budget_per_quarter)) is not None:
                yield SupplyLimit(budget_key, "cash", n), budget, lot.cash(n).total


def _least_order(lot: Lot) -> int:
    return lot.offer.min_order_nodes if lot.offer and not lot.held else 1
