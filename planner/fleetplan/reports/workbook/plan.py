"""`plan.xlsx`, for procurement. Formulas name columns by letter, so keep their order."""

from collections.abc import Sequence

from xlsxwriter.utility import xl_col_to_name

from fleetplan.plans.plan import Plan
from fleetplan.reports.assumptions import assumptions
from fleetplan.reports.first_page import FirstPage, first_page
from fleetplan.reports.ledger import Entry, discount_factor, quarter_entries
from fleetplan.reports.sums import PART_NAMES, fiscal_years
from fleetplan.reports.workbook.fleet import fleet_sheets
from fleetplan.reports.workbook.orders import orders_sheet
from fleetplan.reports.workbook.xlsx import (
    PRECISE,
    WHOLE,
    Cell,
    Column,
    Formula,
    Sheet,
    as_xlsx,
    money_column,
    number,
)

YEAR_COLUMN = 1  # of the cash flow


def workbook(plan: Plan, page: FirstPage | None = None) -> bytes:
    given = Sheet(
        "Assumptions",
        [Column("Topic"), Column("Subject"), Column("Assumption")],
        [(topic, *row) for topic, rows in assumptions(plan).items() for row in rows],
    )
    if plan.cost is None:
        reasons = [("No fleet can do it", reason) for reason in plan.reasons]
        return as_xlsx([_summary_sheet(plan, reasons), given])
    flow = _cash_flow(plan)
    rest = [_years(plan, flow), *fleet_sheets(plan)]
    summary = _summary(plan, page or first_page(plan), flow)
    return as_xlsx([summary, orders_sheet(plan), flow, *rest, given])


def _summary_sheet(plan: Plan, rows: Sequence[Sequence[Cell]]) -> Sheet:
    notes = [("Note", warning) for warning in plan.warnings]
    totals = [Column(f"{name} ({plan.scenario.currency})", WHOLE) for name in ("Cost", "Cash")]
    columns = [Column(plan.scenario.name), Column("Detail"), *totals]
    filled = [[*row, *[None] * (len(columns) - len(row))] for row in (*rows, *notes)]
    return Sheet("Summary", columns, filled)


def _summary(plan: Plan, page: FirstPage, flow: Sheet) -> Sheet:
    """The report's first page. The fiscal years add up to the two totals below them."""
    cost, cash = page.totals
    cost_x, cash_x = (flow.columns.index(_total(plan, total.name)) for total in page.totals)
    rows: list[Sequence[Cell]] = [
        ("Recommendation", page.headline),
        ("Service", page.service),
        *(("Order now", words) for words in page.orders),
        *(("Later", words) for words in filter(None, [page.later])),
        *(
            (year, None, _year_total(flow, year, cost_x), _year_total(flow, year, cash_x))
            for year in fiscal_years(plan)
        ),
        (cost.name, cost.meaning, flow.total(cost_x)),
        (cash.name, cash.meaning, None, flow.total(cash_x)),
        *page.findings,
        ("Main risk", " ".join(page.risk)),
        *(("Other risk", " ".join(risk)) for risk in page.other_risks),
    ]
    return _summary_sheet(plan, rows)


def _total(plan: Plan, heading: str) -> Column:
    return money_column(plan.scenario.currency, heading)


def _cash_flow(plan: Plan) -> Sheet:
    """Each total follows its parts."""
    entries = quarter_entries(plan)
    parts = [p for p in PART_NAMES if any(e.cost_parts[p] or e.cash_parts[p] for e in entries)]
    parts = parts or ["rent"]
    columns = [Column("Quarter"), Column("Fiscal year")]
    for total in ("Cash", "Cost"):
        columns += [*(_total(plan, f"{total}: {part}") for part in parts), _total(plan, total)]
    columns.append(Column("Discount factor in the cost", PRECISE))
    return Sheet("Cash flow", columns, [_flow_row(entry, parts) for entry in entries])


def _flow_row(entry: Entry, parts: Sequence[str]) -> list[Cell]:
    [period] = entry.periods
    row: list[Cell] = [period.period, period.fiscal_year]
    for amounts in (entry.cash_parts, entry.cost_parts):
        first, last = xl_col_to_name(len(row)), xl_col_to_name(len(row) + len(parts) - 1)
        total = Formula(f"=SUM({first}{{row}}:{last}{{row}})", sum(amounts.values()))
        row += [*(amounts[part] for part in parts), total]
    return [*row, discount_factor(period.cost)]


def _year_total(flow: Sheet, year: str, column: int) -> Formula:
    """A year's sum of a column of the cash flow, for a row that starts with the year's name."""
    value = sum(number(row[column]) for row in flow.rows if row[YEAR_COLUMN] == year)
    return Formula(f"=SUMIF({flow.cells(YEAR_COLUMN)},A{{row}},{flow.cells(column)})", value)


def _years(plan: Plan, flow: Sheet) -> Sheet:
    summed = [x for x, column in enumerate(flow.columns) if column.summed]
    rows: list[list[Cell]] = [
        [year, *(_year_total(flow, year, x) for x in summed)] for year in fiscal_years(plan)
    ]
    return Sheet("Fiscal years", [Column("Fiscal year"), *(flow.columns[x] for x in summed)], rows)
