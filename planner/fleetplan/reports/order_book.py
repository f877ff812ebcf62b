"""Every order, and what else makes up the plan's cash: as a table."""

from collections.abc import Sequence

from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import money
from fleetplan.reports.formats import Table, sentence, whole
from fleetplan.reports.ledger import merged, quarter_entries
from fleetplan.reports.orders import due_words, offers_words, quote_words, service_words
from fleetplan.reports.sums import PART_NAMES, order_value

RUNNING_PARTS = ("power", "upkeep", "colocation")


def orders_table(plan: Plan) -> Table:
    assert plan.cost
    values = [round(order_value([order])) for order in plan.orders]
    rows = [
        [*_order_cells(order), money(value)]
        for order, value in zip(plan.orders, values, strict=True)
    ]
    rows += [["", name, "", money(amount)] for name, amount in other_cash(plan, values).items()]
    headings = ["Order in", "What", "In service", f">Cash ({plan.scenario.currency})"]
    total = ["Total", "", "", money(plan.cost.cash)]
    return Table(headings, rows, total if len(rows) > 1 else None)


def other_cash(plan: Plan, order_values: Sequence[int]) -> dict[str, int]:
    """What takes the orders' values, as they are shown, to the plan's cash.

    Running costs come from the ledger, so that they are the same in every table.
    """
    assert plan.cost
    parts, later = merged(quarter_entries(plan)).cash_parts, plan.cost.committed_after_horizon
    to_suppliers = sum(
        period.cost.cash_parts.hardware + period.cost.cash_parts.rent for period in plan.periods
    )
    for_held = to_suppliers + later - order_value(plan.orders)
    amounts = {
        **{PART_NAMES[part]: parts[part] for part in RUNNING_PARTS},
        "Payments on nodes in hand, less any resale": round(for_held),
        f"Less what falls due after {plan.periods[-1].period}": -round(later),
    }
    amounts["Rounding"] = round(plan.cost.cash) - sum(order_values) - sum(amounts.values())
    return {name: amount for name, amount in amounts.items() if amount}


def _order_cells(order: Order) -> list[str]:
    price = quote_words(order) or f" at {money(order.cash_per_node)} each"
    if order.hourly:
        price = f", for {whole(order.hourly.node_hours)} node-hours{quote_words(order)}"
    what = f"{sentence(offers_words([order]))}{price}{due_words(order)}"
    return [order.period, what, service_words(order)]
