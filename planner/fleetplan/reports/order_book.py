"""Every order, and what else makes up the plan's cash: as a table."""

from collections import Counter

from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import money
from fleetplan.reports.formats import Table, whole
from fleetplan.reports.ledger import apportioned
from fleetplan.reports.orders import due_words, offers_words, quote_words, sentence, service_words
from fleetplan.reports.sums import PART_NAMES, order_value


def orders_table(plan: Plan) -> Table:
    assert plan.cost
    others = other_cash(plan)
    cells = [*map(_order_cells, plan.orders), *(["", name, ""] for name in others)]
    values = [*(order_value([order]) for order in plan.orders), *others.values()]
    amounts = apportioned(values, round(plan.cost.cash))
    rows = [[*row, money(amount)] for row, amount in zip(cells, amounts, strict=True)]
    headings = ["Order in", "What", "In service", f">Cash ({plan.scenario.currency})"]
    total = ["Total", "", "", money(plan.cost.cash)]
    return Table(headings, rows, total if len(rows) > 1 else None)


def other_cash(plan: Plan) -> dict[str, float]:
    assert plan.cost
    parts = Counter[str]()
    for period in plan.periods:
        parts.update(dict(period.cost.cash_parts))
    later = plan.cost.committed_after_horizon
    beyond_orders = parts.pop("hardware") + parts.pop("rent") + later - order_value(plan.orders)
    amounts = {
        **{PART_NAMES[part]: amount for part, amount in parts.items()},
        "Payments on nodes in hand, less any resale": beyond_orders,
        f"Less what falls due after {plan.periods[-1].period}": -later,
    }
    return {name: amount for name, amount in amounts.items() if round(amount, 2)}


def _order_cells(order: Order) -> list[str]:
    price = quote_words(order) or f" at {money(order.cash_per_node)} each"
    if order.hourly:
        price = f", for {whole(order.hourly.node_hours)} node-hours{quote_words(order)}"
    what = f"{sentence(offers_words([order]))}{price}{due_words(order)}"
    return [order.period, what, service_words(order)]
