"""Every column of money adds up, as it is printed, to the plan's cost or to its cash."""

import io
import re

import openpyxl
import pytest
from hypothesis import given, settings, strategies as st

from fleetplan.reports.ledger import apportioned, year_entries
from fleetplan.reports.pages import html_report, markdown_summary
from fleetplan.reports.screens.plan import show_plan
from fleetplan.reports.tenure import nodes_by_tenure
from fleetplan.reports.workbook.plan import workbook
from made_plans import changed, hardest, order, with_costs
from shown import Page, as_html

PARTS = st.lists(st.floats(0, 1e7), min_size=4, max_size=4)
# Rounded one by one, these would come to too little in one column and too much in the other.
AWKWARD = [([100.4, 0.4, 0.4, 0.4], [100.6, 0.6, 0.6, 0.6])] * 7


@pytest.fixture(params=["ordinary", "quoted", "awkward", "hardest"])
def any_plan(request, plan, quoted_plan):
    made = {"quoted": quoted_plan, "awkward": with_costs(plan, AWKWARD)}
    made["hardest"] = hardest(plan, "hgx")
    return made.get(request.param, plan)


def assert_adds_up(tables, plan):
    """Returns how many columns were added."""
    totals = {"Cost (USD)": round(plan.cost.total), "Cash (USD)": round(plan.cost.cash)}
    added = 0
    for headings, *rows in tables:
        for x, heading in enumerate(headings):
            if "USD" in heading and heading != "As planned (USD)":
                amounts = [int(row[x].replace(",", "")) for row in rows]
                if rows[-1][0].startswith("Total"):
                    assert amounts.pop() == totals[heading]
                assert sum(amounts) == totals[heading], headings
                added += 1
    return added


def test_the_columns_of_the_report_and_the_summary_add_up(any_plan):
    assert assert_adds_up(Page(html_report(any_plan)).tables, any_plan) >= 8
    assert assert_adds_up(Page(as_html(markdown_summary(any_plan))).tables, any_plan) == 5


def test_the_columns_of_the_terminal_add_up(any_plan, capsys):
    show_plan(any_plan)
    [table] = [
        paragraph
        for paragraph in capsys.readouterr().out.split("\n\n")
        if "Cash (USD)" in paragraph
    ]
    rows = [re.split(r"\s{2,}", line.strip()) for line in table.splitlines() if "─" not in line]
    assert assert_adds_up([[[row[0], *row[-2:]] for row in rows]], any_plan) == 2


def test_the_columns_of_the_workbook_add_up(any_plan):
    book = openpyxl.load_workbook(io.BytesIO(workbook(any_plan)), data_only=True)
    totals = {"Cost (USD)": round(any_plan.cost.total), "Cash (USD)": round(any_plan.cost.cash)}
    columns = [column for sheet in book for column in sheet.iter_cols(values_only=True)]
    added = [column for column in columns if column[0] in totals]
    assert len(added) >= 7
    for heading, *cells in added:
        *amounts, total = (cell for cell in cells if cell is not None)
        assert sum(amounts) == pytest.approx(total, abs=1e-3) and round(total) == totals[heading]


def test_the_orders_sheet_has_the_running_costs_and_the_total_of_the_cash_flow(any_plan):
    book = openpyxl.load_workbook(io.BytesIO(workbook(any_plan)), data_only=True)
    headings, *_, totals = book["Cash flow"].values
    flow = dict(zip(headings, totals, strict=True))
    _, *rows, total = book["Orders"].values
    assert sum(round(row[-1]) for row in rows) == total[-1] == flow["Cash (USD)"]
    power = next(row[-1] for row in rows if row[3] == "Power")
    assert power == flow["Cash: power (USD)"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(PARTS, PARTS), min_size=1, max_size=14))
def test_each_year_is_within_a_unit_of_the_plans_figure_and_the_years_add_up(plan, amounts):
    made = with_costs(plan, amounts)
    years = year_entries(made)
    assert sum(year.cost for year in years.values()) == round(made.cost.total)
    assert sum(year.cash for year in years.values()) == round(made.cost.cash)
    for year, entry in years.items():
        costs = [period.cost for period in made.periods if period.fiscal_year == year]
        assert entry.cost == pytest.approx(sum(cost.total for cost in costs), abs=1)
        assert entry.cash == pytest.approx(sum(cost.cash for cost in costs), abs=1)


def test_rounding_moves_the_amounts_that_lose_least_by_it():
    assert apportioned([285_000, 1.4, 2.45, -3.7, 1.3], 285_001) == [285_000, 1, 3, -4, 1]


def test_owned_reserved_and_rented_nodes_are_told_apart(plan):
    """Of nine nodes, two are in hand on a reservation that ends after the second quarter."""
    [hgx] = plan.scenario.node_types
    held = changed(hgx.holdings[0], count=2, offer="one-year", last_period="2027Q4")
    scenario = changed(plan.scenario, node_types=[changed(hgx, holdings=[held])])
    orders = [order("rent", 3), order("reserve", 1, ready="2027Q4", last_period="2028Q3")]
    periods = [changed(period, nodes={"hgx": 9}) for period in plan.periods]
    nodes = nodes_by_tenure(changed(plan, scenario=scenario, orders=orders, periods=periods))
    counts = [[node[kind]["hgx"] for kind in ("buy", "reserve", "rent")] for node in nodes.values()]
    assert counts == [[4, 2, 3], [6, 3, 0], [8, 1, 0], [8, 1, 0]]
