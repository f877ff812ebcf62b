"""Every number of nodes that can be had in each quarter, at its least cost.

The sums follow docs/orders.md, for the terms that the random scenarios use. Those state their
electricity, and have no discounting, upfront sums or changing prices.
"""

import math
from itertools import product
from typing import NamedTuple

from fleetplan.scenario import NodeType, Offer, Scenario

Counts = tuple[int, ...]

HOURS_IN_A_QUARTER, MONTHS_IN_A_QUARTER = 2190, 3


class Schedule(NamedTuple):
    cost: float
    nodes: tuple[Counts, ...]
    """By quarter, and then by node type."""


def schedules(scenario: Scenario, quarters: int, most_cost: float) -> list[Schedule]:
    """From the cheapest up."""
    by_type = (
        _costs(scenario, node_type, quarters, most_cost).items()
        for node_type in scenario.node_types
    )
    found = []
    for choice in product(*by_type):
        nodes, costs = zip(*choice, strict=True)
        if sum(costs) <= most_cost:
            found.append(Schedule(sum(costs), tuple(zip(*nodes, strict=True))))
    return sorted(found)


def rent(node_type: NodeType, price_per_gpu_hour: float) -> float:
    """Of one node for a quarter."""
    return price_per_gpu_hour * node_type.gpus * HOURS_IN_A_QUARTER


def _costs(
    scenario: Scenario, node_type: NodeType, quarters: int, most_cost: float
) -> dict[Counts, float]:
    """By the nodes of this type in each quarter. Holdings serve, and are paid for, throughout."""
    held = sum(holding.count for holding in node_type.holdings)
    costs = {(held,) * quarters: held * _electricity(scenario, node_type) * quarters if held else 0}
    most_nodes = node_type.max_nodes or math.inf
    for offer, ordered in product(node_type.all_offers, range(quarters)):
        ready = ordered + offer.lead_quarters
        term = offer.term_quarters or offer.life_quarters or 1
        if not (served := range(ready, min(ready + term, quarters))):
            continue
        price = _quarterly_cost(scenario, node_type, offer) * len(served)
        for nodes, cost in list(costs.items()):
            for count in _order_sizes(offer, int((most_cost - cost) / price)):
                more = tuple(n + count if q in served else n for q, n in enumerate(nodes))
                if max(more) <= most_nodes:
                    costs[more] = min(costs.get(more, math.inf), cost + count * price)
    return costs


def _order_sizes(offer: Offer, affordable: int) -> range:
    return range(offer.min_order_nodes, min(offer.max_nodes or affordable, affordable) + 1)


def _quarterly_cost(scenario: Scenario, node_type: NodeType, offer: Offer) -> float:
    if offer.kind != "buy":
        return rent(node_type, offer.price_per_gpu_hour)
    depreciation = (offer.purchase_price_per_node - offer.resale_per_node) / offer.life_quarters
    upkeep = offer.upkeep_per_node_month * MONTHS_IN_A_QUARTER
    return depreciation + upkeep + _electricity(scenario, node_type)


def _electricity(scenario: Scenario, node_type: NodeType) -> float:
    site = scenario.site
    return node_type.power_kw * site.pue * HOURS_IN_A_QUARTER * site.price_per_kwh
