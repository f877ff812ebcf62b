"""The workbook and the CSV tables, read back by other libraries."""

import csv
import io
import re

import openpyxl
import pytest

import fleetplan
from fleetplan.reports.workbook.plan import workbook
from shown import calculated


def cells(book):
    return [cell for sheet in book for row in sheet.iter_rows() for cell in row]


@pytest.mark.parametrize("which", ["plan", "hostile_plan", "quoted_plan"])
def test_every_formula_gives_the_value_that_is_stored_beside_it(which, request):
    content = workbook(request.getfixturevalue(which))
    book, stored = (openpyxl.load_workbook(io.BytesIO(content), data_only=d) for d in (False, True))
    formulas = [cell for cell in cells(book) if cell.data_type == "f"]
    assert len(formulas) > 25
    for cell in formulas:
        value = stored[cell.parent.title][cell.coordinate].value
        assert calculated(cell.parent, cell.value) == pytest.approx(value), cell


def test_the_totals_are_the_plans_and_follow_an_edited_figure(plan, folder):
    book = openpyxl.load_workbook(folder / "plan.xlsx")
    summary = book["Summary"]
    rows = {row[0].value: row for row in summary.iter_rows()}
    cost, cash = rows["Cost"][2], rows["Cash"][3]
    assert calculated(summary, cost.value) == round(plan.cost.total)
    assert calculated(summary, cash.value) == round(plan.cost.cash)
    assert cost.number_format == "#,##0"
    book["Cash flow"]["D2"].value += 1000
    assert calculated(summary, cash.value) == round(plan.cost.cash) + 1000


def test_orders_are_numbers_with_their_prices(plan, folder):
    rows = list(openpyxl.load_workbook(folder / "plan.xlsx", data_only=True)["Orders"].values)
    by_hand = {"buy": 90_000, "rent": 4 * 4 * 2190, "reserve": 2.7 * 4 * 2190 * 4}
    orders = [(row[7], row[-1]) for row in rows[1:] if row[7]]
    assert orders == [(o.count, pytest.approx(o.count * by_hand[o.kind])) for o in plan.orders]


def test_a_users_text_is_never_a_formula(hostile_plan, hostile_folder, names):
    every = cells(openpyxl.load_workbook(hostile_folder / "plan.xlsx"))
    texts = {cell.value.strip() for cell in every if cell.data_type == "s"}
    assert {*names["bands"], names["offer"], names["precision"]} <= texts
    assert f"Cost ({names['currency']})" in texts
    assert not [c for c in every if c.data_type == "f" and re.search(r"1\+1|HYPER|2\+3", c.value)]


def test_no_cell_of_a_csv_starts_like_a_formula(hostile_plan, hostile_folder, names):
    found = set()
    for path in hostile_folder.glob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            found |= {cell for row in csv.reader(file) for cell in row}
    assert {f"'{name}" for name in names["bands"]} <= found
    assert not [cell for cell in found if cell.startswith(("=", "+", "-", "@"))]


def test_the_tables_sum_to_the_plans_cost(plan):
    tables = fleetplan.tables(plan)
    assert list(tables["fiscal_years"]["fiscal_year"]) == ["FY27", "FY28"]
    for name in ("quarters", "fiscal_years"):
        assert tables[name]["cost_discounted"].sum() == pytest.approx(plan.cost.total)
        assert tables[name]["cash"].sum() == pytest.approx(plan.cost.cash)
    assert tables["checks"]["activity_resident_tokens_p99"].min() > 0
