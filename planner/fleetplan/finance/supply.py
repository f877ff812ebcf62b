"""Everything that nodes can come from over the horizon, as the order model takes it.

The order model's periods are snapshots: each level of each quarter, numbered in that order.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from fleetplan.finance.hourly import hourly_lots
from fleetplan.finance.limits import Limits
from fleetplan.finance.lots import Lot, discount, lots_of
from fleetplan.finance.racks import nodes_on_site, rack_loads
from fleetplan.scenario import NodeType, Scenario
from fleetplan.scenario.electricity import types_on_site
from fleetplan.scenario.levels import Hours, hours_by_level
from fleetplan.scenario.limits import MOST_ORDER_NODES
from fleetplan.units import HOURS_PER_QUARTER
from fleetplan_solvers.sources import Charge, Source

LEAST_NODE_COST = 1e-3  # so that no free node is ordered for nothing


class Supply:
    def __init__(
        self,
        scenario: Scenario,
        quarters: int,
        most_cash: float | None = None,
        weights_gib: Mapping[str, float] | None = None,
        widths: Mapping[str, int] | None = None,
        grouping: Sequence[Hours] = (),
    ) -> None:
        """`most_cash` limits all the cash of the horizon, with what its orders owe after it.

        `weights_gib` is what an hourly node of each type may have to read before it serves. Nodes
        that stand apart from their type's others are ordered in multiples of its `widths`. A
        `grouping` takes the place of the scenario's own levels.
        """
        self.scenario, self.quarters = scenario, range(quarters)
        self._widths = widths or {}
        self.grouping = list(grouping) or hours_by_level(scenario)
        self.levels = len(self.grouping)
        self.snapshots = range(quarters * self.levels)
        self.lots = list(self._lots(weights_gib or {}))
        self._hourly_numbers: dict[tuple[object, int | None], int] = {
            (lot.order_key, lot.level): number
            for number, lot in enumerate(self.lots)
            if lot.level is not None and not lot.is_a_start
        }
        self._limits = Limits(scenario, self.lots, quarters, self.levels, most_cash)
        self._sources = [self._source(lot) for lot in self.lots]
        self.limits: dict[Hashable, float] = {
            limit: self._limits.sizes[limit] for source in self._sources for limit in source.limits
        }

    @property
    def is_plain_rent(self) -> bool:
        """Whether each quarter's nodes are a decision of their own, at one price a type."""
        return (
            not self._limits.has_budget
            and self.levels == 1
            and all(lot.rate for lot in self.lots)
            and all(
                not node_type.holdings
                and len(node_type.all_offers) == 1
                and node_type.all_offers[0].kind == "rent"
                and node_type.all_offers[0].min_order_nodes == 1
                for node_type in self.scenario.node_types
            )
        )

    def stands_apart(self, lot: Lot) -> bool:
        """Whether it is an order of hourly nodes, or of rented ones where others may be owned."""
        if lot.held or lot.is_a_start or lot.is_on_site:
            return False
        return lot.level is not None or lot.node_type in types_on_site(self.scenario)

    def quarter_of(self, snapshot: int) -> int:
        return snapshot // self.levels

    def snapshots_of(self, quarter: int) -> range:
        return range(quarter * self.levels, (quarter + 1) * self.levels)

    def sources(self, most_gpus: int) -> list[Source]:
        """One for each lot. No order needs more than `most_gpus`, unless for a discount."""
        return [
            source if lot.held else _for_ordering(source, most_gpus // lot.node_type.gpus)
            for lot, source in zip(self.lots, self._sources, strict=True)
        ]

    def cost_of(self, counts: Sequence[int]) -> float:
        """The amortised and discounted cost of taking this many nodes from each lot."""
        return sum(
            source.cost_of(count) for source, count in zip(self._sources, counts, strict=True)
        )

    def used(self, counts: Sequence[int]) -> dict[Hashable, float]:
        """What this many nodes from each lot take of each limit."""
        used = dict.fromkeys(self.limits, 0.0)
        taken = [(lot, count) for lot, count in zip(self.lots, counts, strict=True) if count]
        for lot, count in taken:
            for limit, amount in self._limits.used_by(lot, count).items():
                used[limit] += amount
        for quarter, limit in self._limits.racks.items():
            nodes = nodes_on_site((lot, count) for lot, count in taken if quarter in lot.serves)
            if limit in used:
                used[limit] = sum(load.count for load in rack_loads(self.scenario, nodes))
        return used

    def most_nodes(self, quarter: int) -> dict[str, int]:
        """The most nodes that could be had in this quarter, for the types that have a limit."""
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
            prices[node_type.name] = min((_one_more(lot, quarter) for lot in orders), default=0)
        per_gpu = median(
            [
                prices[node_type.name] / node_type.gpus
                for node_type in types
                if prices[node_type.name]
            ]
            or [1.0]
        )
        return {
            node_type.name: prices[node_type.name] or per_gpu * node_type.gpus
            for node_type in types
        }

    def _serving(self, node_type: NodeType, quarter: int) -> list[Lot]:
        """The type's lots that serve the quarter's first level. The others have the same."""
        return [
            lot for lot in self.lots if lot.node_type is node_type and lot.serves_at(quarter, 0)
        ]

    def _lots(self, weights_gib: Mapping[str, float]) -> Iterator[Lot]:
        for lot in lots_of(self.scenario, len(self.quarters)):
            if self.levels > 1 and lot.offer and lot.offer.is_hourly and not lot.held:
                yield from hourly_lots(lot, self.grouping, weights_gib.get(lot.node_type.name, 0))
            else:
                yield lot

    def _snapshots_served(self, lot: Lot) -> range:
        snapshots = range(lot.serves.start * self.levels, lot.serves.stop * self.levels)
        if lot.is_a_start:
            return range(0)
        return snapshots if lot.level is None else snapshots[lot.level : lot.level + 1]

    def _rise(self, lot: Lot) -> tuple[int, int] | None:
        """The numbers of the two levels' lots whose difference a change of level must start."""
        if not lot.is_a_start:
            return None
        numbers = self._hourly_numbers
        return numbers[lot.order_key, lot.level_before], numbers[lot.order_key, lot.level]

    def _source(self, lot: Lot) -> Source:
        offer = None if lot.held or lot.is_a_start else lot.offer
        least, setup = offer.min_order_nodes if offer else 1, self._charge(lot, 0)
        steps = (
            [tier.from_nodes for tier in offer.discounts if tier.from_nodes > least]
            if offer
            else []
        )
        node = self._charge(lot, least).for_each(least, setup)
        width = self._widths.get(lot.node_type.name, 1)
        return Source(
            lot.node_type.name,
            self._snapshots_served(lot),
            node.cost,
            most=lot.held or 0,
            least_if_any=least,
            held=lot.held or 0,
            shared=lot.is_first_stage,
            uses=node.uses,
            setup=setup if offer and offer.one_off_cost else None,
            price_breaks={n: self._charge(lot, n).for_each(n, setup) for n in sorted(steps)},
            racking=self._limits.racking(lot),
            rise=self._rise(lot),
            step=width if width > 1 and self.stands_apart(lot) else 1,
        )

    def _charge(self, lot: Lot, count: int) -> Charge:
        quarters = self.quarters[lot.ordered : lot.serves.stop]
        cost = sum(discount(self.scenario, n) * lot.amortised(n, count).total for n in quarters)
        return Charge(cost, self._limits.used_by(lot, count))


def _one_more(lot: Lot, quarter: int) -> float:
    """What one more node of the lot would cost if it ran for the whole quarter."""
    added = lot.amortised(quarter).total - lot.amortised(quarter, 0).total
    return added * (HOURS_PER_QUARTER / lot.hours)


def _for_ordering(source: Source, most_needed: int) -> Source:
    most = max([most_needed + source.least_if_any, *source.price_breaks])
    if source.rise:
        return replace(source, most=most + MOST_ORDER_NODES)
    return replace(source, cost=max(source.cost, LEAST_NODE_COST), most=most)
