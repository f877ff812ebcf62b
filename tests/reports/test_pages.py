"""The HTML report, the Markdown summary and the terminal's, without a browser."""

import hashlib
import json
import re
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

import fleetplan
from fleetplan.reports import charts, figures, formats
from fleetplan.reports.pages import html_report, markdown_summary
from fleetplan.reports.risks import risks_of
from fleetplan.reports.screens.plan import show_plan
from fleetplan.reports.sums import gpus_by_source
from made_plans import changed, with_costs
from shown import Page, as_html, in_one_line

SECTIONS = "recommendation orders risks demand cost precisions nodes latency memory gpus rejected"


def with_pools(plan, **values):
    periods = [
        changed(p, pools=[changed(pool, **values) for pool in p.pools]) for p in plan.periods
    ]
    return changed(plan, periods=periods)


def test_the_report_opens_with_the_recommendation_its_cost_and_its_risk(plan, folder):
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    ids = [value for name, value in page.attributes if name == "id"]
    assert ids[:12] == [*SECTIONS.split(), "assumptions"]
    opening = page.text.partition("What to order, and when")[0]
    assert f"USD {plan.cost.total:,.0f}" in opening
    assert f"{plan.cost.cash:,.0f}" in opening
    assert "Main risk" in opening
    assert "vllm 0.35.0" in page.text
    assert "4 x H100 SXM with 79.19 GiB each, NVLink between all" in page.text
    assert hashlib.sha256((folder / "plan.json").read_bytes()).hexdigest()[:12] in page.text


def test_the_report_loads_nothing_and_keeps_a_users_text_as_text(plan, hostile_plan, names):
    page, ordinary = Page(html_report(hostile_plan)), Page(html_report(plan))
    assert page.tags <= ordinary.tags - {"script", "img", "link", "a"}
    assert not {"src", "href"} & {name for name, _ in page.attributes}
    assert "url(" not in page.text and "@import" not in page.text
    for text in (*names["bands"], names["node"], names["offer"], names["precision"]):
        assert text in page.text
    assert "\u202e" not in page.text  # it would turn the figures after it back to front


def test_markdown_keeps_a_users_text_as_text(hostile_plan, names):
    page = Page(as_html(markdown_summary(hostile_plan)))
    tables = {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.tags == {"h1", "h2", "p", "strong", "ul", "li", *tables}
    assert names["node"] in page.text and names["currency"] in page.text


@given(st.text("ab1 \\`*_[]()<>|~&#!$@-+=:/.;\"'", min_size=1).map(str.strip).filter(bool))
def test_any_text_survives_a_markdown_table(text):
    page = Page(as_html(f"|h|\n|-|\n| {formats.markdown_text(text)} |\n"))
    assert page.text.strip().removeprefix("h").strip() == text


def test_report_renders_the_same_files_from_plan_json_alone(plan, folder, cli, tmp_path):
    (tmp_path / "plan.json").write_bytes((folder / "plan.json").read_bytes())
    outcome = cli("report", "plan.json", "--json")
    files = json.loads(outcome.out)["files"]
    assert {"report.html", "plan.xlsx", "summary.md", "orders.csv"} <= set(files)
    for name in files:
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes(), name


@pytest.mark.parametrize("command", ["report", "export"])
def test_a_scenario_in_place_of_a_plan_is_refused(command, plan, folder, cli):
    outcome = cli(command, folder / "scenario.yaml")
    assert outcome.code == 2 and "is not a plan" in outcome.err


def test_with_no_fleet_every_report_gives_the_reason(infeasible_plan, tmp_path):
    fleetplan.report(infeasible_plan, tmp_path)
    summary = as_html((tmp_path / "summary.md").read_text(encoding="utf-8"))
    for page in (Page((tmp_path / "report.html").read_text(encoding="utf-8")), Page(summary)):
        assert infeasible_plan.reasons[0] in page.text
        assert "Approved by" not in page.text


def test_gpus_are_split_by_how_they_were_got(plan):
    gpus = gpus_by_source(plan)
    assert gpus["held"] == [8] * 4
    assert gpus["buy"][:2] == [0, 0] and gpus["buy"][-1] > 0  # delivery takes two quarters
    assert [sum(column) for column in zip(*gpus.values(), strict=True)] == [
        4 * period.nodes["hgx"] for period in plan.periods
    ]


def test_the_gravest_risk_comes_first(plan, hostile_plan):
    assert "made up" in risks_of(hostile_plan)[0].title
    assert "quality" in risks_of(hostile_plan)[1].title
    assert "one forecast" in risks_of(with_pools(plan, evidence="validated"))[0].title
    guessed = risks_of(with_pools(plan, evidence="extrapolated", margin=0.25))[0]
    assert "slower than predicted" in guessed.title and "25% slower" in guessed.detail


@pytest.mark.parametrize(("lower_bound", "is_open"), [(300, False), (250, True)])
def test_precisions_have_their_costs_as_planned_and_no_saving(plan, lower_bound, is_open, capsys):
    full, small = sorted(plan.alternatives, key=lambda entry: entry.name)
    dearer = changed(full, total=300, lower_bound=lower_bound, status="feasible")
    made = changed(plan, alternatives=[dearer, changed(small, total=100)])
    show_plan(made)
    for text in (capsys.readouterr().out, Page(html_report(made)).text, markdown_summary(made)):
        words = " ".join(text.split())
        assert "may allow a different margin" in words and "run fleetplan compare" in words
        assert "saves" not in words and "200%" not in words and "67%" not in words
        assert ("a longer search could reach 250" in words) == is_open


def test_a_long_plan_fits_one_screen(plan, capsys):
    checks = [changed(c, band=f"{c.band}-{n}") for n in range(4) for c in plan.periods[0].checks]
    long = with_costs(plan, [([1e5], [1e5])] * 20)
    periods = [changed(period, checks=checks) for period in long.periods]
    show_plan(changed(long, periods=periods, verdict=None))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 100
    assert any(line.startswith("FY32 ") for line in lines)


def test_the_terminal_shows_markup_and_escapes_as_they_are(hostile_plan, names, capsys):
    show_plan(hostile_plan)
    show_plan(changed(hostile_plan, cost=None, reasons=["\x1b[2Jgone"]))
    out = capsys.readouterr().out
    assert names["node"] in out and r"\x1b[2Jgone" in out
    assert not re.search("[\x1b\u202e]", out)


@given(st.lists(st.tuples(*[st.floats(0, 1e9).map(round)] * 4), min_size=1, max_size=40))
def test_columns_are_to_scale_and_their_labels_apart(rows):
    series = [charts.Series(str(n), "", values) for n, values in enumerate(zip(*rows, strict=True))]
    chart = charts.stacked_columns("", [str(n) for n in range(len(rows))], series)
    top = chart.grid[-1].text.replace(",", "")
    top = float(top.rstrip("kMB")) * {"k": 1e3, "M": 1e6, "B": 1e9}.get(top[-1], 1)
    for row, column in zip(rows, chart.columns, strict=True):
        assert sum(piece.at for piece in column.pieces) == pytest.approx(100 * sum(row) / top)
        assert sum(row) <= top
    assert all(b.at - a.at > 12.99 for a, b in pairwise(chart.labels))


@pytest.mark.parametrize(
    ("number", "words"),
    [(0, "0"), (0.00012345, "0.000123"), (99.96, "100"), (999_999, "1M"), (-1_254_000, "-1.25M")],
)
def test_numbers_in_brief(number, words):
    assert formats.brief(number) == words


def test_the_steps_of_the_gpus_climb_to_the_fleet_and_each_is_explained(plan):
    *steps, paid = figures.step_bars(plan.periods[-1])
    assert paid.value == f"{4 * plan.periods[-1].nodes['hgx']} GPUs"
    assert [step.start for step in steps] == pytest.approx(
        [0, *(step.start + step.pieces[0].at for step in steps[:-1])]
    )
    assert steps[-1].start + steps[-1].pieces[0].at == pytest.approx(paid.pieces[0].at)
    assert all(step.detail for step in steps)


def test_a_band_with_no_limit_on_streaming_still_shows_its_speed(plan, folder, capsys):
    speeds = [c.streaming for p in plan.periods for c in p.checks if c.band == "documents"]
    slowest = min(speed.slow_tokens_per_s for speed in speeds)
    show_plan(plan)
    pages = [(folder / name).read_text("utf-8") for name in ("report.html", "summary.md")]
    for text in map(in_one_line, (capsys.readouterr().out, *pages)):
        assert "documents has no limit on streaming" in text and f"at least {slowest:.3g}" in text
        assert "chat has no limit" not in text
