"""A day as its readers see it, against figures worked by hand."""

import csv
import io
import re

import openpyxl
import pytest

import fleetplan
from day_cases import DAYS, OFFICE, band, hourly, planned_day, quarterly, waiting
from fleetplan.reports.diff import diff_plans
from fleetplan.reports.screens.plan import show_plan
from fleetplan.reports.workbook.plan import workbook
from shown import Page, as_html, calculated, in_one_line

NIGHT = [1] * 8 + [0] * 16
# With night, 3, 10 and 5 nodes for 8 hours each. At these prices the base is 5.
CHAT, DARK = band("chat", peak_rps=100, profile=OFFICE), band("night", peak_rps=10, profile=NIGHT)
OFFERS = quarterly(1.5), hourly(3, ready_minutes=30)
NODE_HOURS, STARTING_HOURS = 5 * 8.5 * DAYS, 5 * 0.5 * DAYS


@pytest.fixture(scope="module")
def day():
    return planned_day([CHAT, DARK], *OFFERS)


@pytest.fixture(scope="module")
def written(day, tmp_path_factory):
    fleetplan.write_plan(day, folder := tmp_path_factory.mktemp("day"))
    return folder


def html_of(plan, folder):
    fleetplan.write_plan(plan, folder)
    return (folder / "report.html").read_text()


def rows_of(folder, name):
    return list(csv.DictReader((folder / name).read_text("utf-8-sig").splitlines()))


def drawn(html, series):
    return [float(figure) for figure in re.findall(rf'title="[^"]*:00, {series}: ([\d.]+)"', html)]


def test_every_view_gives_the_base_the_hourly_nodes_and_their_risk(day, written, capsys):
    show_plan(day)
    summary = openpyxl.load_workbook(written / "plan.xlsx")["Summary"]
    views = [
        capsys.readouterr().out,
        Page((written / "report.html").read_text()).text,
        Page(as_html((written / "summary.md").read_text())).text,
        " ".join(str(cell.value) for row in summary.iter_rows() for cell in row),
    ]
    for text in map(in_one_line, views):
        assert "Rent up to 5 sxm nodes from the burst offer by the hour" in text
        assert not re.search(r"[Rr]ent \d+ sxm nodes from the burst", text)
        assert f"for {NODE_HOURS:,.0f} node-hours" in text
        assert "the base is 5 nodes around the clock" in text
        assert f"USD {3 * NODE_HOURS:,.0f}, of which {3 * STARTING_HOURS:,.0f} pays" in text
        assert "Above 12 hours of the average day, a node costs less from base" in text
        assert "50% of the GPUs (5 sxm) are rented by the hour" in text
        assert "max_nodes on burst" in text


def test_the_chart_has_each_hour_s_nodes_and_demand(written):
    html = (written / "report.html").read_text()
    assert drawn(html, "Base") == [5] * 24
    assert drawn(html, "Hourly") == [5] * 8
    assert 'title="08:00, Hourly: 5"' in html
    assert drawn(html, "Demand") == [10 * rate for rate in OFFICE] + [10] * 8


def test_a_band_that_the_largest_level_lacks_is_shown_everywhere(day, written, capsys):
    assert all("night" not in pool.bands for pool in day.periods[0].pools)
    tables = Page((written / "report.html").read_text()).tables
    assert "night" in {row[1] for table in tables if table[0][0] == "Pool" for row in table}
    assert {row["level"] for row in rows_of(written, "checks.csv") if row["band"] == "night"}
    show_plan(day)
    assert re.search(r"^night +first token", capsys.readouterr().out, re.MULTILINE)


def test_hourly_nodes_are_not_counted_as_held(written):
    tables = Page((written / "report.html").read_text()).tables
    assert dict(zip(*tables[0], strict=True)).items() >= {
        ("Rented nodes", "5"),
        ("Hourly nodes", "up to 5"),
    }
    assert "Owned nodes" not in tables[0][0]


def test_the_tables_have_the_levels_and_the_bill(written):
    levels = {row["when"]: row for row in rows_of(written, "levels.csv")}
    assert {when: row["hourly_nodes_sxm"] for when, row in levels.items()} == {
        "00:00-08:00": "0",
        "08:00-16:00": "5",
        "16:00-24:00": "0",
    }
    (order,) = (row for row in rows_of(written, "orders.csv") if row["offer"] == "burst")
    assert float(order["hourly_node_hours"]) == pytest.approx(NODE_HOURS)


def test_the_workbook_s_formulas_give_the_bill_and_the_cash(day):
    book = openpyxl.load_workbook(io.BytesIO(workbook(day)))
    bill, orders = book["Hourly nodes"], book["Orders"]
    assert bill["G2"].value == pytest.approx(3)
    assert calculated(bill, bill["H3"].value) == pytest.approx(3 * NODE_HOURS)
    total = orders.cell(orders.max_row, orders.max_column).value
    assert calculated(orders, total) == round(3 * NODE_HOURS + 5 * 1.5 * 24 * DAYS)


def test_a_day_s_files_are_known_as_ours_without_their_receipt(day, tmp_path):
    fleetplan.write_plan(day, tmp_path)
    (tmp_path / ".fleetplan-written").unlink()
    fleetplan.write_plan(planned_day([band("chat", peak_rps=10)], quarterly(1)), tmp_path)
    assert rows_of(tmp_path, "levels.csv") == []
    assert "level" not in rows_of(tmp_path, "checks.csv")[0]
    assert "Through the day" not in (tmp_path / "report.html").read_text()


def test_a_week_is_drawn_by_its_busiest_day_and_whole(tmp_path):
    week = [2] * 48 + OFFICE + [2] * 96
    html = html_of(planned_day([band("chat", peak_rps=100, profile=week)], *OFFERS), tmp_path)
    assert "Nodes on Wednesday, the busiest day" in html
    assert 'title="Wed 08:00, Hourly: 8"' in html
    assert "Wed 08:00-16:00" in Page(html).text


def test_work_that_waits_says_when_it_runs_and_that_it_needs_a_queue(tmp_path):
    """A mean of 20 requests a second is 60 in the night, which has room for 80."""
    chat = band("chat", peak_rps=100, profile=[2] * 8 + [10] * 16)
    plan = planned_day([chat, waiting("<b>", 20, 24)], quarterly(1))
    page = Page(html_of(plan, tmp_path))
    assert "<b> is done within 24 h: in Q1 it runs 00:00-08:00, at 60 requests" in page.text
    assert "a queue in front" in page.text
    assert "streaming" not in page.text


def test_a_diff_shows_hours_that_grow_with_no_more_nodes(day):
    longer = band("chat", peak_rps=100, profile=[2] * 8 + [10] * 12 + [5] * 4)
    offers = quarterly(1.7), OFFERS[1]
    diff = diff_plans(day, planned_day([longer, DARK], *offers))
    assert [(order.before, order.after) for order in diff.orders] == [
        (round(NODE_HOURS), round(5 * 12.5 * DAYS))
    ]
    assert {node.what for node in diff.nodes} == {
        "sxm, hourly, 08:00-16:00",
        "sxm, hourly, 08:00-20:00",
    }
