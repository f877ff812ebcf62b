"""Electricity that a scenario leaves out is assumed, and shown as assumed wherever it counts."""

import json

import pytest
from hypothesis import given, settings, strategies as st
from openpyxl import load_workbook
from pytest import approx

import fleetplan
from fleetplan.errors import InputError
from fleetplan.loading import revise_scenario
from fleetplan.plans.audit import audit
from fleetplan.scenario.assumed import assumed_figures
from order_cases import RENT, buy, node, order_scenario, orders, planned, reserve

HELD = node(holdings=[{"count": 1}], gpus=8)
RESERVED = {"count": 1, "offer": "reserve", "last_period": "2027Q4"}


def assumed(scenario):
    return {
        assumed_figure.key: assumed_figure.value for assumed_figure in assumed_figures(scenario)
    }


def assumption_notes(plan):
    return [warning for warning in plan.warnings if "is assumed" in warning]


def power(plan):
    return plan.periods[0].cost.cash_parts.power


def test_a_node_with_no_figures_costs_a_dgx_at_12_cents_and_a_pue_of_1_3():
    plan = planned([10], HELD, site={})
    assert power(plan) == approx(10.2 * 1.3 * 2190 * 0.12)
    assert (plan.periods[0].kw, plan.periods[0].site_kw) == (10.2, 13.26)


@settings(max_examples=20)
@given(*(st.sampled_from([None, *stated]) for stated in ([0, 0.2], [1, 1.5], [0, 5])))
def test_each_figure_that_is_stated_stands_and_each_other_is_assumed(price, pue, power_kw):
    plan = planned([10], HELD | {"power_kw": power_kw}, site={"price_per_kwh": price, "pue": pue})
    expected = 2190
    for stated, usual in ((price, 0.12), (pue, 1.3), (power_kw, 10.2)):
        expected *= usual if stated is None else stated
    assert power(plan) == approx(expected)
    if expected:
        assert len(assumption_notes(plan)) == [price, pue, power_kw].count(None)


def test_electricity_decides_between_buying_and_renting():
    """A purchase is 2,750 a quarter and its 1 kW another 342, against a rent of 3,000."""
    offers = node(RENT, buy(11000), power_kw=1)
    assert orders(planned([10], offers, site={})) == [(0, "rent", 1)]
    assert orders(planned([10], offers, site={"price_per_kwh": 0})) == [(0, "buy", 1)]


def test_the_power_limit_counts_the_assumed_draw_even_if_power_is_free():
    """One GPU's node is taken to draw 1.27 kW, which is 1.66 on site."""
    plan = planned([30], node(RENT, buy(4000)), site={"price_per_kwh": 0, "max_kw": 3.4})
    assert orders(plan) == [(0, "buy", 2), (0, "rent", 1)]


@pytest.mark.parametrize(
    "node_type",
    [
        node(RENT, reserve(900), holdings=[RESERVED]),
        node(RENT, holdings=[{"count": 0}, {"count": 1, "last_period": "2026Q4"}]),
        node(RENT, holdings=[{"count": 1, "first_period": "2028Q1"}]),
        node(RENT, buy(4000, lead_quarters=1)),
    ],
)
def test_with_no_node_on_site_nothing_is_assumed_or_asked(node_type):
    plan = planned([10], node_type, site={}, currency="EUR")
    assert (power(plan), assumption_notes(plan)) == (0, [])


def test_an_assumed_figure_stays_assumed_in_a_stored_plan(tmp_path):
    text = planned([10], HELD, site={}).to_json()
    (tmp_path / "plan.json").write_text(text)
    stored = fleetplan.load_plan(tmp_path / "plan.json").scenario
    assert [assumption["value"] for assumption in json.loads(text)["assumed"]] == [0.12, 1.3, 10.2]
    revised = revise_scenario(stored, ["node_types.sxm.gpu=l40s", "site.pue=1.3"])
    assert assumed(revised) == {"site.price_per_kwh": 0.12, "node_types.sxm.power_kw": 5.1}
    with pytest.raises(InputError, match=r"site\.price_per_kwh: is missing"):
        revise_scenario(stored, ["currency=JPY"])
    assert revise_scenario(stored, ["currency=JPY", "site.price_per_kwh=0"]).currency == "JPY"


def test_a_plan_that_stored_free_electricity_and_no_draw_is_as_it_was():
    plan = planned([10], HELD, site={"price_per_kwh": 0, "pue": 1})
    assert (power(plan), plan.periods[0].site_kw, assumption_notes(plan)) == (0, 0, [])
    unpaid = plan.model_copy(update={"scenario": order_scenario([10], HELD, site={})})
    assert "2027Q1: cash_parts.power is 0.00, and the orders come to 3,484.73" in audit(unpaid)


def test_a_diff_shows_the_figures_in_force():
    def changes(node_type):
        old, new = (planned([10], node_type, site=s) for s in ({"price_per_kwh": 0, "pue": 1}, {}))
        return [
            (change.what, change.before, change.after) for change in fleetplan.diff(old, new).inputs
        ]

    assert changes(HELD) == [("site.price_per_kwh", 0, 0.12), ("site.pue", 1, 1.3)]
    assert changes(node(RENT)) == []


@pytest.fixture
def losing_purchase(tmp_path):
    scenario = order_scenario([10], node(RENT), node(buy(20000), name="nvl"), site={})
    (tmp_path / "s.json").write_text(scenario.model_dump_json(exclude_none=True))
    return "s.json"


@pytest.mark.parametrize(
    "command",
    ["plan", "compare --by node-type --quick", "explain --quick", "capacity --budget 4000"],
)
def test_each_command_says_what_is_assumed(cli, losing_purchase, command):
    outcome = cli(*command.split(), losing_purchase)
    assert "site.price_per_kwh is left out, so 0.12 is assumed" in outcome.out + outcome.err


def test_each_file_says_what_is_assumed(cli, losing_purchase, tmp_path):
    cli("plan", losing_purchase, "-o", "out")
    out = tmp_path / "out"
    texts = [
        json.loads((out / "plan.json").read_text())["warnings"],
        list(load_workbook(out / "plan.xlsx")["Assumptions"].values),
        *((out / name).read_text().replace("\\", "") for name in ("report.html", "summary.md")),
    ]
    for text in map(str, texts):
        assert all(f"so {figure} is assumed" in text for figure in (0.12, 1.3, 0.73))


def test_a_plan_of_the_first_release_opens_and_is_audited_by_its_own_rules(tmp_path):
    """It keeps a holding past its life, in a poor precision, beside a price of 30 for 30k."""
    holding = {"count": 1, "offer": "buy", "last_period": "2027Q2"}
    stored = json.loads(planned([10, 10], node(buy(9000, 1), holdings=[holding])).to_json())
    node_type = stored["scenario"]["node_types"][0]
    node_type["holdings"][0]["last_period"] = None
    node_type["offers"][0]["purchase_price_per_node"] = 30
    stored["scenario"]["precisions"][0]["quality"] = 0.5

    def faults():
        (tmp_path / "plan.json").write_text(json.dumps(stored))
        return audit(fleetplan.load_plan(tmp_path / "plan.json"))

    assert faults() == ["chat does not allow fp8", "2027Q2: the orders give {}, not {'sxm': 1}"]
    del stored["assumed"]
    assert faults() == []
