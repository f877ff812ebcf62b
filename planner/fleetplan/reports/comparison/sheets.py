"""A comparison as the sheets of a workbook. Differences are formulas on the costs."""

from collections.abc import Iterator

from fleetplan.plans.by_level import hourly_nodes
from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports.comparison.cases import order_now_words, remarks_on
from fleetplan.reports.comparison.text import comparison_text, comparison_warnings
from fleetplan.reports.comparison.words import (
    like_for_like_cost,
    order_words,
    status_words,
    wait_words,
)
from fleetplan.reports.day_words import fleet_words
from fleetplan.reports.workbook.orders import HOURLY_KIND
from fleetplan.reports.workbook.xlsx import (
    DECIMAL,
    FIRST_ROW,
    PRECISE,
    SHARE,
    WHOLE,
    Cell,
    Column,
    Formula,
    Sheet,
)


def comparison_sheets(result: Comparison) -> list[Sheet]:
    main = _cases(result) if result.is_of_cases else _options(result)
    return [main, _in_words(result), _quarters(result), _orders(result), _waits(result)]


def _options(result: Comparison) -> Sheet:
    columns = [Column(result.by)]
    for kind in ("like for like", "as planned"):
        columns += [_money(result, f"Cost {kind}"), _money(result, "Saving")]
        columns.append(Column("Saving", SHARE))
    columns += [Column("One margin", SHARE), Column("Widest margin as planned", SHARE)]
    columns += [_money(result, "Cash"), Column(f"A million tokens ({result.currency})", PRECISE)]
    columns += [Column("Quality, of 16-bit", SHARE), *map(Column, ("First order", "Nodes", "Note"))]
    names = [option.name for option in result.options]
    position = names.index(result.baseline) if result.baseline else 0
    baseline, line = result.options[position], FIRST_ROW + position
    rows: list[list[Cell]] = [
        [
            option.name,
            *_against("B", line, like_for_like_cost(option), like_for_like_cost(baseline), sign=-1),
            *_against("E", line, option.price, baseline.price, sign=-1),
            option.like_for_like.margin if option.like_for_like else None,
            max(option.margins, default=None),
            option.plan.cost.cash if option.plan and option.plan.cost else None,
            option.per_million_tokens,
            option.quality,
            ", ".join(order_words(option.first_orders)),
            f"{fleet_words(option.nodes, option.hourly_nodes)} in {option.period}"
            if option.period
            else None,
            status_words(option) or ("baseline" if option is baseline else None),
        ]
        for option in result.options
    ]
    return Sheet("Comparison", columns, rows)


def _cases(result: Comparison) -> Sheet:
    columns = [Column("What if"), Column("Order now")]
    columns += [_money(result, name) for name in ("Cash", "Cost", "Change in cost")]
    columns += [Column("Change", SHARE), Column("Remarks"), Column("To ask it with --if")]
    todays = _total(result.options[0])
    rows: list[list[Cell]] = [
        [
            option.name,
            order_now_words(option) if option.cost else "cannot work",
            option.cost.cash if option.cost else None,
            *_against("D", FIRST_ROW, _total(option), todays, sign=1),
            _remarks(option, result),
            option.case.text if option.case else None,
        ]
        for option in result.options
    ]
    return Sheet("Comparison", columns, rows)


def _remarks(option: OptionSummary, result: Comparison) -> str:
    points = [f"{remark.title}: {remark.detail}" for remark in remarks_on(option, result)]
    if option.case and option.case.source:
        points.append(f"Its size: {option.case.source}.")
    return " ".join(points)


def _against(
    column: str, line: int, cost: float | None, baseline: float | None, sign: int
) -> list[Cell]:
    """A cost, its difference from that in the baseline's line, and the same as a share."""
    if cost is None or baseline is None:
        return [cost, None, None]
    cell, other = f"{column}{{row}}", f"{column}${line}"
    text, value = f"{cell}-{other}" if sign > 0 else f"{other}-{cell}", sign * (cost - baseline)
    share = Formula(f"=({text})/{other}", value / baseline) if baseline else None
    return [cost, Formula(f"={text}", value), share]


def _in_words(result: Comparison) -> Sheet:
    text = comparison_text(result)
    lines = [f"{result.name}: {text.headline}", *text.lead, *text.reasons, *text.notes]
    lines += (f"Warning: {warning}." for warning in comparison_warnings(result))
    return Sheet("In words", [Column("What the comparison says")], [[line] for line in lines])


def _quarters(result: Comparison) -> Sheet:
    columns = [*map(Column, ("Option", "Quarter", "Nodes")), Column("GPUs", WHOLE)]
    rows: list[list[Cell]] = [
        [name, *_quarter_cells(period)] for name, plan in _plans(result) for period in plan.periods
    ]
    return Sheet("Quarters", [*columns, _money(result, "Cost"), _money(result, "Cash")], rows)


def _quarter_cells(period: PlannedPeriod) -> list[Cell]:
    gpus = period.gpus_paid
    return [
        period.period,
        fleet_words(period.nodes, hourly_nodes(period)),
        gpus,
        period.cost.total,
        period.cost.cash,
    ]


def _orders(result: Comparison) -> Sheet:
    columns = [*map(Column, ("Option", "Order in", "Ready", "Kind", "Node type", "Offer"))]
    columns += [Column("Nodes", WHOLE), _money(result, "A node"), _money(result, "The order")]
    rows: list[list[Cell]] = [
        [name, *_order_cells(order)] for name, plan in _plans(result) for order in plan.orders
    ]
    return Sheet("Orders", columns, rows)


def _order_cells(order: Order) -> list[Cell]:
    value = Formula("=G{row}*H{row}", order.count * order.cash_per_node)
    kind = HOURLY_KIND if order.hourly else order.kind
    names = order.period, order.ready, kind, order.node_type, order.offer
    return [*names, order.count, order.cash_per_node, value]


def _waits(result: Comparison) -> Sheet:
    columns = [*map(Column, ("Option", "Traffic", "Simulated, at its worst"))]
    columns += [Column("Value (ms, or a share)", DECIMAL), Column("Limit", DECIMAL)]
    rows: list[list[Cell]] = [
        [option.name, check.band, wait_words(check), check.value, check.limit]
        for option in result.options
        for check in option.checks
    ]
    return Sheet("Waits", columns, rows)


def _plans(result: Comparison) -> Iterator[tuple[str, Plan]]:
    return ((option.name, option.plan) for option in result.options if option.plan)


def _total(option: OptionSummary) -> float | None:
    return option.cost.total if option.cost else None


def _money(result: Comparison, heading: str) -> Column:
    """Options are alternatives, so no column is summed."""
    return Column(f"{heading} ({result.currency})", WHOLE)
