"""`plan.xlsx`, for procurement. Formulas name columns by letter, so keep their order."""

from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.reports import remarks, story
from fleetplan.reports.assumptions import assumptions
from fleetplan.reports.money import PART_NAMES, fiscal_years, gpus_paid
from fleetplan.reports.risks import hazards
from fleetplan.reports.sheets import (
    DECIMAL,
    PRECISE,
    SHARE,
    WHOLE,
    Cell,
    Column,
    Formula,
    Sheet,
    as_xlsx,
    number,
)

YEAR_COLUMN, CASH_COLUMN, DISCOUNTED_COLUMN = 1, 6, 13  # of the cash flow


def workbook(plan: Plan) -> bytes:
    given = Sheet(
        "Assumptions",
        [Column("Topic"), Column("Subject"), Column("Assumption")],
        [(topic, *row) for topic, rows in assumptions(plan).items() for row in rows],
    )
    if plan.cost is None:
        reasons = [("No fleet can do it", None, reason) for reason in plan.reasons]
        return as_xlsx([_summary_sheet(plan, list(reasons)), given])
    flow = _cash_flow(plan)
    rest = [_years(plan, flow), _fleet(plan), _pools(plan), _unit_costs(plan), *_futures(plan)]
    return as_xlsx([_summary(plan, flow), _orders(plan), flow, *rest, given])


def _money(plan: Plan, heading: str) -> Column:
    return Column(f"{heading} ({plan.scenario.currency})", WHOLE, summed=True)


def _summary_sheet(plan: Plan, rows: list[tuple[Cell, Cell, Cell]]) -> Sheet:
    warnings = [("Note", None, warning) for warning in plan.warnings]
    columns = [Column(plan.scenario.name), Column(plan.scenario.currency, WHOLE), Column("Detail")]
    return Sheet("Summary", columns, [*rows, *warnings])


def _summary(plan: Plan, flow: Sheet) -> Sheet:
    assert plan.cost
    rows: list[tuple[Cell, Cell, Cell]] = [
        ("Recommendation", None, story.recommendation(plan)),
        (
            "Cost",
            flow.total(DISCOUNTED_COLUMN),
            f"{story.cost_words(plan)} {story.optimality(plan)}",
        ),
        ("Cash out", flow.total(CASH_COLUMN), story.span_words(plan)),
        (
            "Committed after the horizon",
            plan.cost.committed_after_horizon,
            "Reservations that run on",
        ),
        ("Service", None, f"{story.assurance(plan)} {story.BILLING}"),
        *(("Risk", None, " ".join(hazard)) for hazard in hazards(plan)),
        *(("Timing", None, words) for words in remarks.runway_words(plan)),
        *(("Own or rent", None, words) for words in remarks.break_even_words(plan)),
    ]
    return _summary_sheet(plan, rows)


def _orders(plan: Plan) -> Sheet:
    boards = {own.name: story.board_words(own) for own in plan.scenario.node_types}
    names = ["Order in", "Ready", "Last quarter", "Kind", "Node type", "Board", "Offer"]
    each = Column(f"Each node, whole term ({plan.scenario.currency})", WHOLE)
    rows: list[tuple[Cell, ...]] = [
        (
            own.period,
            own.ready,
            own.last_period,
            own.kind,
            own.node_type,
            boards[own.node_type],
            own.offer,
            own.count,
            own.cash_per_node,
            Formula("=H{row}*I{row}", own.count * own.cash_per_node),
        )
        for own in plan.orders
    ]
    columns = [*map(Column, names), Column("Nodes", WHOLE), each, _money(plan, "Order value")]
    return Sheet("Orders", columns, rows)


def _cash_flow(plan: Plan) -> Sheet:
    columns = [
        Column("Quarter"),
        Column("Fiscal year"),
        *(_money(plan, f"Cash: {part}") for part in PART_NAMES),
        _money(plan, "Cash out"),
        *(_money(plan, f"Cost: {part}") for part in PART_NAMES),
        _money(plan, "Amortised cost"),
        Column("Discount factor", PRECISE),
        _money(plan, "Discounted cost"),
    ]
    return Sheet("Cash flow", columns, [_flow_row(period) for period in plan.periods])


def _flow_row(period: PlannedPeriod) -> list[Cell]:
    cost, amortised = period.cost, period.cost.amortised_parts.total
    return [
        period.period,
        period.fiscal_year,
        *(getattr(cost.cash_parts, part) for part in PART_NAMES),
        Formula("=SUM(C{row}:F{row})", cost.cash),
        *(getattr(cost.amortised_parts, part) for part in PART_NAMES),
        Formula("=SUM(H{row}:K{row})", amortised),
        cost.total / amortised if amortised else None,
        Formula("=L{row}*M{row}", cost.total),
    ]


def _years(plan: Plan, flow: Sheet) -> Sheet:
    summed = [x for x, column in enumerate(flow.columns) if column.summed]

    def year_total(year: str, x: int) -> Formula:
        value = sum(number(row[x]) for row in flow.rows if row[YEAR_COLUMN] == year)
        return Formula(f"=SUMIF({flow.cells(YEAR_COLUMN)},A{{row}},{flow.cells(x)})", value)

    rows: list[list[Cell]] = [[y, *(year_total(y, x) for x in summed)] for y in fiscal_years(plan)]
    return Sheet("Fiscal years", [Column("Fiscal year"), *(flow.columns[x] for x in summed)], rows)


def _fleet(plan: Plan) -> Sheet:
    types = [own.name for own in plan.scenario.node_types]
    bands = [own.name for own in plan.scenario.bands]
    columns = [
        Column("Quarter"),
        *(Column(f"Nodes: {name}", WHOLE) for name in types),
        *(Column(heading, WHOLE) for heading in ("GPUs paid for", "GPUs used")),
        Column("Utilisation", SHARE),
        *(Column(heading, DECIMAL) for heading in ("kW", "kW on site, with PUE")),
        *(Column(f"{w}: {band} (req/s)", DECIMAL) for band in bands for w in ("Peak", "Capacity")),
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            own.period,
            *(own.nodes.get(name, 0) for name in types),
            gpus_paid(own),
            own.gpus_used,
            own.utilisation,
            own.kw,
            own.site_kw,
            *(rps.get(band, 0) for band in bands for rps in (own.demand_rps, own.capacity_rps)),
        )
        for own in plan.periods
    ]
    return Sheet("Fleet", columns, rows)


def _pools(plan: Plan) -> Sheet:
    columns = [
        *map(Column, ("Quarter", "Pool", "Node type", "Precision")),
        *(Column(heading, WHOLE) for heading in ("TP", "PP", "Replicas", "GPUs")),
        Column("Replicas after a failure", WHOLE),
        Column("Margin", SHARE),
        *map(Column, ("Evidence", "Serves")),
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            period.period,
            own.name,
            own.node_type,
            story.precision_words(own),
            own.tp,
            own.pp,
            own.replicas,
            Formula("=E{row}*F{row}*G{row}", own.gpus),
            own.replicas_alive,
            own.margin,
            own.evidence,
            story.serves_words(own),
        )
        for period in plan.periods
        for own in period.pools
    ]
    return Sheet("Pools", columns, rows)


def _unit_costs(plan: Plan) -> Sheet:
    currency = plan.scenario.currency
    columns = [
        *map(Column, ("Quarter", "Band", "Counted at")),
        _money(plan, "Amortised cost"),
        *(Column(heading, WHOLE, summed=True) for heading in ("Requests", "Tokens")),
        Column(f"Per 1,000 requests ({currency})", PRECISE),
        Column(f"Per million tokens ({currency})", PRECISE),
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            period.period,
            band,
            f"{own.rate} demand",
            own.cost,
            own.requests,
            own.tokens,
            Formula("=D{row}/E{row}*1000", own.per_thousand_requests),
            Formula("=D{row}/F{row}*1000000", own.per_million_tokens),
        )
        for period in plan.periods
        for band, own in period.band_costs.items()
    ]
    return Sheet("Unit costs", columns, rows)


def _futures(plan: Plan) -> list[Sheet]:
    if not plan.risk:
        return []
    currency, columns = (
        plan.scenario.currency,
        [Column("Future"), Column("Probability", SHARE, True)],
    )
    for who in ("This plan", "Ordering for base alone"):
        names = f"cost ({currency})", f"regret ({currency})", "unserved requests"
        columns += [Column(f"{who}: {name}", WHOLE) for name in names]
        columns.append(_money(plan, f"{who}: part of expected cost"))
    rows = []
    for future in plan.risk.futures:
        row: list[Cell] = [future.name, future.probability]
        for letter, own in (("C", future.planned), ("G", future.base_only)):
            weighted = Formula(f"=B{{row}}*{letter}{{row}}", future.probability * own.cost)
            row += [own.cost, own.regret, own.unserved_requests, weighted]
        rows.append(row)
    return [Sheet("Futures", columns, rows)]
