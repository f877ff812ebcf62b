"""Which of a quarter's nodes are owned, reserved, rented, or rented by the hour."""

from collections import Counter

from fleetplan.plans.by_level import base_nodes, hourly_orders
from fleetplan.plans.plan import Plan
from fleetplan.scenario.holdings import quarters_served

TENURES = {"buy": "Owned", "reserve": "Reserved", "rent": "Rented", "hourly": "Hourly"}

Tenures = dict[str, Counter[str]]
"""By the kind of offer, and then by node type. Of hourly nodes, the most at one time."""


def nodes_by_tenure(plan: Plan) -> dict[str, Tenures]:
    """Each quarter's nodes by tenure. What is neither rented nor reserved is owned."""
    hired = _hired(plan)
    found = {}
    for number, period in enumerate(plan.periods):
        nodes = {kind: Counter[str]() for kind in TENURES}
        for kind, node_type, count, quarters in hired:
            if number in quarters:
                nodes[kind][node_type] += count
        nodes["buy"] = base_nodes(period) - nodes["reserve"] - nodes["rent"]
        if hourly_orders(plan, period):
            by_level = (Counter(level.hourly_nodes) for level in period.levels)
            nodes["hourly"] = max(by_level, key=Counter.total)
        found[period.period] = nodes
    return found


def _hired(plan: Plan) -> list[tuple[str, str, int, range]]:
    """The rentals and reservations, ordered or in hand, and the quarters that each serves."""
    numbers = {period.period: number for number, period in enumerate(plan.periods)}
    end = len(numbers)
    hired: list[tuple[str, str, int, range]] = []
    for order in (order for order in plan.orders if not order.hourly):
        quarters = range(numbers.get(order.ready, end), numbers.get(order.last_period, end) + 1)
        hired.append((order.kind, order.node_type, order.count, quarters))
    for node_type in plan.scenario.node_types:
        for holding in node_type.holdings:
            if offer := node_type.offer_of(holding):
                quarters = quarters_served(plan.scenario, node_type, holding)
                hired.append((offer.kind, node_type.name, holding.count, quarters))
    return [entry for entry in hired if entry[0] != "buy"]
