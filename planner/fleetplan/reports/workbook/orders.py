"""The workbook's sheet of orders. Formulas name columns by letter, so keep their order."""

import math

from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.reports.order_book import other_cash
from fleetplan.reports.orders import quote_words
from fleetplan.reports.phrases import board_words
from fleetplan.reports.sums import order_value
from fleetplan.reports.workbook.xlsx import SHARE, WHOLE, Cell, Column, Formula, Sheet, money_column

HOURLY_KIND = "rent by the hour: the most nodes at one time, and their mean bill"


def orders_sheet(plan: Plan) -> Sheet:
    """The terms of a quote have columns only where some order has such terms."""
    currency = plan.scenario.currency
    has_terms = any(quote_words(order) or _has_deposit(order) for order in plan.orders)
    names = ["Order in", "Ready", "Last quarter", "Kind", "Node type", "Board", "Offer"]
    columns = [*map(Column, names), Column("Nodes", WHOLE)]
    columns.append(Column(f"List price of a node, whole term ({currency})", WHOLE))
    if has_terms:
        columns += [
            Column("Discount", SHARE),
            Column(f"One-off costs ({currency})", WHOLE),
            Column("Tax", SHARE),
            Column("Due on ordering", SHARE),
            Column("Due on delivery", SHARE),
        ]
    rows = [_order_row(plan, order, has_terms) for order in plan.orders]
    for name, amount in other_cash(plan, [_rounded_value(order) for order in plan.orders]).items():
        rows.append([None, None, None, name, *[None] * (len(columns) - 4), amount])
    return Sheet("Orders", [*columns, money_column(currency, "Cash")], rows)


def _rounded_value(order: Order) -> int:
    """The order's value as a spreadsheet's ROUND gives it, where a half always goes up."""
    return math.floor(round(order_value([order]), 6) + 0.5)


def _has_deposit(order: Order) -> bool:
    return bool(order.payment and order.payment.on_delivery)


def _order_row(plan: Plan, order: Order, has_terms: bool) -> list[Cell]:
    board = next(
        board_words(plan.scenario, node_type)
        for node_type in plan.scenario.node_types
        if node_type.name == order.node_type
    )
    kind = HOURLY_KIND if order.hourly else order.kind
    row: list[Cell] = [order.period, order.ready, order.last_period, kind, order.node_type]
    row += [board, order.offer, order.count]
    value, paid = order_value([order]), order.payment
    if not has_terms or not paid:
        return [
            *row,
            order.cash_per_node,
            Formula("=ROUND(H{row}*I{row},0)", _rounded_value(order)),
        ]
    return [
        *row,
        paid.list_price / order.count,
        _share(paid.discount, paid.list_price),
        paid.one_off_cost,
        _share(paid.tax, value - paid.tax),
        _share(paid.on_ordering, value),
        _share(paid.on_delivery, value),
        Formula("=ROUND((H{row}*I{row}*(1-J{row})+K{row})*(1+L{row}),0)", _rounded_value(order)),
    ]


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
