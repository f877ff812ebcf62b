"""What the first page says, against plan.json, and that every form of it says the same."""

import io
import json
import re
import shlex

import openpyxl
import pytest

import fleetplan
from fleetplan.plans.money import MarginCost, Steady
from fleetplan.plans.verdict import BindingLimit, LikeForLike, OneNodeType, Renting, Rival
from fleetplan.reports.first_page import first_page
from fleetplan.reports.pages import html_report, markdown_summary
from fleetplan.reports.screens.plan import show_plan
from fleetplan.reports.workbook.plan import workbook
from made_plans import (
    changed,
    hardest,
    order,
    variation,
    with_actuals,
    with_every_finding,
    with_futures,
    with_mean_rates,
    with_verdict,
)
from shown import Page, as_html, in_one_line
from small_fleets import small_scenario


@pytest.fixture
def round_plan(plan):
    """It buys, costs 500,000 and takes 900,000 in cash."""
    cost = changed(plan.cost, total=500_000, cash=900_000)
    return changed(plan, cost=cost, orders=[order("buy", 5)], verdict=None, alternatives=())


def findings(plan):
    return dict(first_page(plan).findings)


def rival_of(plan, **values):
    other = variation(plan, 70_000, order("buy", 9, "nvl", "b"))
    return Rival(**{"node_type": "hgx", "offer": "quote", "variation": other, **values})


def test_each_figure_of_the_first_page_is_that_of_plan_json(plan, folder):
    stored = json.loads((folder / "plan.json").read_text())
    page = Page((folder / "report.html").read_text("utf-8").partition('id="orders"')[0])
    for name, key in (("Cost", "total"), ("Cash", "cash")):
        assert f"{name}USD {stored['cost'][key]:,.0f}" in page.text
    now = [order for order in stored["orders"] if order["period"] == "2027Q3"]
    assert now
    for due in now:
        [line] = [line for line in first_page(plan).orders if due["offer"] in line]
        assert line in page.text and line.startswith(f"{due['kind'].title()} {due['count']} hgx")
        assert f"USD {due['count'] * due['cash_per_node']:,.0f}" in line
    [(_, *years, _)] = page.tables
    for name, *_, cash in years:
        quarters_cash = [
            p["cost"]["cash"] for p in stored["periods"] if name.startswith(p["fiscal_year"])
        ]
        assert int(cash.replace(",", "")) == pytest.approx(sum(quarters_cash), abs=1)
    assert len(years) == 2 and "Approved by" in page.text


def test_page_terminal_summary_and_workbook_say_the_same(plan, capsys):
    made = with_every_finding(with_actuals(with_futures(plan)))
    show_plan(made)
    sheet = openpyxl.load_workbook(io.BytesIO(workbook(made)), data_only=True).worksheets[0]
    cells = (cell for row in sheet.values for cell in row if cell is not None)
    texts = [
        Page(html_report(made).partition('id="orders"')[0]).text,
        capsys.readouterr().out,
        Page(as_html(markdown_summary(made))).text,
        " ".join(cell if isinstance(cell, str) else f"{cell:,}" for cell in cells),
    ]
    page = first_page(made)
    assert len(page.findings) == 10
    said = [page.headline, page.service, *page.orders, page.later, *page.risk]
    said += [words for point in page.findings for words in point]
    said += [words for total in page.totals for words in (total.meaning, f"{total.amount:,.0f}")]
    said += [row[-1] for row in page.years.rows]
    for text in map(in_one_line, texts):
        assert [words for words in said if in_one_line(words) not in text] == []
        assert [text.count(total.meaning) for total in page.totals] == [1, 1]


@pytest.mark.parametrize(
    ("orders", "words"),
    [
        (
            [order("rent", 4, offer="cloud"), order("buy", 5)],
            "Buy 5 hgx nodes from the quote offer now, for USD 500,000.",
        ),
        ([order("rent", 1, offer="rent")], "Rent 1 hgx node for 2027Q3, for USD 100,000."),
        (
            [order("rent", 4, offer="rent"), order("buy", 5, period="2028Q1")],
            "Rent 4 hgx nodes for 2027Q3, and buy nothing until 2028Q1.",
        ),
        (
            [order("buy", 2), order("buy", 3, offer="b"), order("reserve", 1)],
            "Buy 5 nodes and reserve 1 node now, for USD 600,000.",
        ),
        (
            [order("buy", 5, period="2028Q1")],
            "Order nothing in 2027Q3: the first order falls in 2028Q1.",
        ),
        ([], "Order nothing, now or later."),
    ],
)
def test_the_headline_is_the_purchase(plan, orders, words):
    assert first_page(changed(plan, orders=orders)).headline == words


def test_orders_that_the_first_page_has_no_room_for_are_summed_there(plan):
    made = hardest(plan, "hgx")
    lines = first_page(made).orders
    values = [int(re.search(r"USD ([\d,]+)", line)[1].replace(",", "")) for line in lines]
    now = [order.count * order.cash_per_node for order in made.orders if order.period == "2027Q3"]
    assert len(lines) == 5 and sum(values) == sum(now) and "32 more orders" in lines[-1]


def test_a_rival_has_its_orders_and_both_totals(round_plan):
    words = findings(with_verdict(round_plan, rival=rival_of(round_plan)))["Best alternative"]
    assert words == (
        "Without the quote offer for hgx, buy 9 nvl nodes from the b offer in 2027Q3. "
        "That costs USD 570,000 (70,000 more) and takes 1,040,000 in cash."
    )


@pytest.mark.parametrize("is_decided", [True, False])
def test_like_for_like_comes_first_and_an_open_choice_names_its_benchmark(round_plan, is_decided):
    alike = LikeForLike(
        margin=0.08, total=480_000, rival_total=490_000, is_decided=is_decided, benchmark="nvl, hot"
    )
    made = with_verdict(round_plan, rival=rival_of(round_plan, like_for_like=alike))
    words = findings(made)["Best alternative"]
    assert words.index("USD 490,000 against this plan's 480,000") < words.index("USD 570,000")
    assert ("undecided" in first_page(made).service) != is_decided
    assert ("undecided" in words, "nvl, hot" in findings(made).get("To decide it", "")) == (
        not is_decided,
    ) * 2


def test_the_base_futures_figures_and_the_average_have_a_sentence_each(round_plan):
    rival = rival_of(round_plan, variation=variation(round_plan, -4000, extra_cost=33_000))
    steady = Steady(last_period="2031Q1", total=2e6, lower_bound=2e6)
    made = with_verdict(changed(with_futures(round_plan), steady=steady), rival=rival)
    _, base, average = findings(made)["Best alternative"].split(". ")
    assert "496,000 (4,000 less)" in base and base.endswith("in the base future")
    assert average == "On average over the futures by 2031Q1, it costs 33,000 more."


def test_a_variation_with_a_gap_is_not_passed_off_as_the_cheapest(round_plan):
    rival = rival_of(round_plan, variation=variation(round_plan, 1, gap=0.031))
    assert "up to 3.1% less" in findings(with_verdict(round_plan, rival=rival))["Best alternative"]


@pytest.mark.parametrize(
    ("quarter", "words"),
    [
        ("2028Q1", "pays back in 2028Q1, when"),
        ("2029Q1", "pays back in 2029Q1, if demand stays at its last level"),
        (None, "does not pay back"),
    ],
)
def test_renting_alone_has_its_total_and_the_payback_and_is_given_once(round_plan, quarter, words):
    rents = variation(round_plan, 250_000, order("rent", 4), order("rent", 6, period="2027Q4"))
    renting = Renting(variation=rents, payback_period=quarter)
    said = findings(with_verdict(round_plan, renting=renting))["Renting alone"]
    assert said.startswith("Rent up to 6 hgx nodes") and "USD 750,000" in said and words in said
    both = with_verdict(round_plan, renting=renting, rival=rival_of(round_plan, variation=rents))
    assert "Renting alone" not in findings(both) and words in findings(both)["Best alternative"]


def test_a_limit_that_binds_has_its_price(round_plan):
    limit = BindingLimit(
        key="site.max_kw", unit="kW", period="2027Q4", stated=68, needed=79.56, price=27_551.2
    )
    assert findings(with_verdict(round_plan, binding_limits=[limit]))["Limit that binds"] == (
        "The power limit of 68 kW on site (site.max_kw) adds USD 27,551 to the cost: "
        "a cheaper plan needs 79.6 kW on site in 2027Q4."
    )


def test_the_flags_for_one_node_type_survive_a_shell(round_plan, names):
    setting = f"node_types.{names['offer']}.max_nodes=0"
    one = OneNodeType(node_type="hgx", settings=[setting], variation=variation(round_plan, 1))
    words = findings(with_verdict(round_plan, one_node_type=one))["One node type"]
    assert shlex.split(words.splitlines()[-1]) == ["--set", setting]


def test_the_horizon_capital_and_providers_are_stated(plan):
    said = findings(with_every_finding(with_mean_rates(plan)))
    assert said["The end date"].endswith("--set forecast.after=steady")
    assert "offer now. That saves USD 123,456 over 20 quarters" in said["The end date"]
    assert "or 0.42 with the capital of the nodes in hand" in said["Unit cost"]
    assert "USD 4,500,000 (0.72 a million)" in said["Buying tokens"]
    assert "only above 3.2B tokens a day, 250% of the forecast" in said["Buying tokens"]


def test_a_plan_with_no_rival_names_the_next_precision(plan):
    dearer = next(alternative for alternative in plan.alternatives if not alternative.chosen)
    words = findings(with_verdict(plan))["Best alternative"]
    assert f"({dearer.name}) costs USD {dearer.total:,.0f}" in words and "%" not in words


def test_a_limit_that_costs_nothing_is_said_not_to_bind(round_plan, hostile_plan):
    assert findings(with_verdict(round_plan))["Limit that binds"].startswith("None")
    assert "Limit that binds" not in findings(with_verdict(hostile_plan))


def test_a_plan_with_no_verdict_claims_none_and_says_how_to_get_one(round_plan, plan):
    first_release = changed(round_plan, unit_costs=None, assumed=None)
    assert list(findings(first_release)) == ["Unit cost", "Assumed"]
    words = findings(changed(plan, verdict=None))["Best alternative"]
    assert "were not worked out" in words and "--time-limit" in words and "USD" not in words


def test_an_assumed_price_is_in_the_headline(plan):
    made = fleetplan.plan(small_scenario(node_types=[{"gpus": 2}]))
    price = made.scenario.node_types[0].price_per_gpu_hour
    assert first_page(made).headline.endswith(f"assumed price of USD {price:.2f} a GPU-hour.")
    assert "h100-sxm is assumed" in Page(html_report(made)).text
    assert "assumed" not in first_page(plan).headline


def test_kw_is_that_on_site_everywhere(plan, folder):
    on_site = [period.site_kw for period in plan.periods]
    tables = Page((folder / "report.html").read_text("utf-8")).tables
    tables += [list(sheet.values) for sheet in openpyxl.load_workbook(folder / "plan.xlsx")]
    columns = [
        column for table in tables for column in zip(*table, strict=True) if "kW" in column[0]
    ]
    assert [column[0] for column in columns] == ["kW on site"] * 2
    for column in columns:
        assert [float(cell) for cell in column[1:5]] == pytest.approx(on_site, abs=0.5)


def test_an_order_reads_as_its_quote_does(quoted_plan):
    """3 x 50,001 is 150,003; 6% off is 9,000.18; 8% on 147,002.82 is 11,760.23."""
    assert (
        first_page(quoted_plan)
        .orders[0]
        .endswith(
            "USD 158,763 (list price 150,003, less a discount of 9,000, plus one-off costs of "
            "6,000, plus tax of 11,760), with 47,629 due on ordering and 111,134 on delivery."
        )
    )
    text = Page(html_report(quoted_plan)).text
    assert "1 rack of 2 pair" in text and "10 weeks, counted as 1 quarter" in text
    assert "Colocation6,480" in text  # 6 kW for 6 months


def test_a_yearly_budget_is_named_by_its_fiscal_year_and_what_is_left_of_it(quoted_plan):
    amounts = {"stated": 1.5e6, "needed": 1.7e6, "price": 900}
    limit = BindingLimit(key="finance.budget_per_year", unit="cash", period="2027Q1", **amounts)
    words = findings(with_verdict(quoted_plan, binding_limits=[limit]))["Limit that binds"]
    assert "USD 1,500,000 that is left" in words and words.endswith("USD 1,700,000 in FY27.")


def test_the_tables_hold_the_options_and_the_limits(plan):
    tables = fleetplan.tables(with_every_finding(plan))
    totals = dict(zip(tables["options"].option, tables["options"].total, strict=True))
    assert totals["rival"] - totals["plan"] == pytest.approx(364_437)
    assert list(tables["limits"].price) == [27_551, 9000, 800]


def test_the_last_forecast_has_a_table_in_each_file(plan):
    made, row = with_actuals(plan), ["2027Q2", "chat", "40", "56", "+40.0%"]
    assert "40% above the forecast" in findings(made)["Last forecast"]
    for page in (html_report(made), as_html(markdown_summary(made))):
        assert any(row in table for table in Page(page).tables)
    sheet = openpyxl.load_workbook(io.BytesIO(workbook(made)))["Last forecast"]
    assert list(sheet.values)[1][2:5] == (40, 56, pytest.approx(0.4))


@pytest.mark.parametrize(("total", "words"), [(0, "adds nothing"), (9000, "adds USD 9,000")])
def test_a_benchmark_is_asked_for_only_where_the_margin_costs_something(plan, total, words, capsys):
    made = changed(plan, margin_cost=MarginCost(total=total, last_nodes=0, benchmark="it hot"))
    show_plan(made)
    out = in_one_line(capsys.readouterr().out)
    assert "it hot" not in out and (words in out, "what to measure" in out) == (total > 0,) * 2
    report = Page(html_report(made)).text
    assert words in report and ("benchmark it hot" in report) == (total > 0)


def test_the_terminal_spells_out_a_pools_size_once_and_uses_no_other_shorthand(plan, capsys):
    show_plan(plan)
    out, pool = in_one_line(capsys.readouterr().out), plan.periods[0].pools[0]
    assert out.count(f"{pool.replicas}xTP1 means") == 1
    assert not re.search(r"TTFT|TPOT|SLO|\bp9\d|amortised|[Rr]egret|[Bb]and|[Pp]ool", out)


def test_the_heading_names_a_bands_own_model_too(plan):
    first, *others = plan.scenario.bands
    other_model = changed(plan.scenario.model, name="org/other")
    first = first.model_copy(update={"model": other_model})
    scenario = changed(plan.scenario, bands=[first, *others])
    heading = f"GPU fleet plan for org/other and {scenario.model.name}"
    assert heading in html_report(changed(plan, scenario=scenario))


def test_futures_that_cost_the_same_are_given_no_range(plan):
    risk = with_futures(plan).risk
    alike = [changed(future, planned=risk.futures[0].planned) for future in risk.futures]
    summary = markdown_summary(changed(plan, risk=changed(risk, futures=alike)))
    assert f"In each of the 3 futures the cost is USD {plan.cost.total:,.0f}." in summary
