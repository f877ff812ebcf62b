"""A later scenario whose `current_fleet` is a plan. A node carries 10 requests/s."""

import pytest
from pytest import approx

import fleetplan
from fleetplan.loading import revise_scenario
from order_cases import QUARTERS, RENT, buy, node, order_scenario, orders, reserve

PEAKS = [30, 30, 50, 50, 50, 50]
OWNED = {"count": 2, "offer": "buy", "last_period": "2030Q4"}
BOUGHT = {"count": 3, "offer": "buy", "first_period": "2027Q3", "last_period": "2031Q2"}
RESERVED = {"count": 1, "offer": "reserve", "last_period": "2027Q2"}
OFFERS = RENT, reserve(700, 2), buy(16_000, 16, lead_quarters=2, deposit=0.25)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    made = fleetplan.plan(order_scenario(PEAKS, node(*OFFERS, holdings=[OWNED])))
    assert orders(made) == [(0, "buy", 3), (0, "reserve", 1)]
    path = tmp_path_factory.mktemp("first") / "plan.json"
    path.write_text(made.to_json())
    return path


def later(current, *holdings, start="2027Q2", offers=OFFERS, **values):
    scenario = order_scenario(PEAKS, node(*offers, holdings=[OWNED, *holdings]), **values)
    return revise_scenario(scenario, [f"forecast.start={start}", f"current_fleet={current}"])


def held(scenario):
    return sorted((holding.offer, holding.count) for holding in scenario.node_types[0].holdings)


def cash(made):
    return [period.cost.cash for period in made.periods]


def test_last_quarters_orders_are_not_placed_again(first):
    made, by_hand = fleetplan.plan(later(first)), fleetplan.plan(later("null", BOUGHT, RESERVED))
    assert orders(made) == orders(by_hand) == []
    assert cash(made) == cash(by_hand) == approx([2100, 36_000, 0, 0, 0])
    assert made.cost.total == by_hand.cost.total
    assert any(
        "3 sxm bought in 2027Q1 on buy, serving 2027Q3" in warning for warning in made.warnings
    )


@pytest.mark.parametrize(
    "written",
    [
        [BOUGHT, RESERVED],
        [BOUGHT | {"first_period": "2027Q4", "last_period": "2031Q3"}, RESERVED],
        [BOUGHT | {"count": 2}, RESERVED],
        [BOUGHT | {"count": 1}, BOUGHT | {"count": 2}, RESERVED],
        [{"count": 3, "offer": "buy"}, {"count": 1, "offer": "reserve", "first_period": "2027Q1"}],
        [{"count": 3}, RESERVED],
    ],
)
def test_orders_that_are_written_as_holdings_count_as_written(first, written):
    assert later(first, *written).node_types == later("null", *written).node_types


def test_a_smaller_count_than_was_ordered_is_named(first):
    notes = later(first, BOUGHT | {"count": 2}, RESERVED).forecast.notes
    assert "serving 2027Q3 to 2031Q2, of which they have 2" in notes[0]


def test_only_the_order_that_is_not_written_is_added(first):
    assert held(later(first, BOUGHT)) == [("buy", 2), ("buy", 3), ("reserve", 1)]


@pytest.mark.parametrize(
    ("offer", "old"),
    [
        (buy(8000, 16, lead_quarters=1), {"count": 2, "offer": "buy"}),
        (reserve(500), {"count": 2, "offer": "reserve", "last_period": "2027Q1"}),
    ],
    ids=["undated, and seeming to end with the order", "just ended"],
)
def test_an_old_holding_does_not_stand_for_a_new_order(tmp_path, offer, old):
    changes = [{"period": "2027Q2", "max_nodes": 0}]
    scenario = order_scenario(
        [20, 30, 30, 30], node(RENT, offer | {"changes": changes}, holdings=[old])
    )
    made = fleetplan.plan(scenario)
    (tmp_path / "plan.json").write_text(made.to_json())
    moved = revise_scenario(
        scenario, ["forecast.start=2027Q2", f"current_fleet={tmp_path}/plan.json"]
    )
    assert [holding.count for holding in moved.node_types[0].holdings] == [2, made.orders[0].count]


def test_loading_planning_and_rolling_again_add_nothing(first, tmp_path):
    scenario = later(first)
    fleetplan.write_plan(fleetplan.plan(scenario), tmp_path)
    again = fleetplan.plan(tmp_path / "plan.json", ["site.pue=1.1"])
    assert held(again.scenario) == held(scenario) == [("buy", 2), ("buy", 3), ("reserve", 1)]
    fleetplan.roll(tmp_path / "plan.json", tmp_path / "next.yaml")
    assert held(fleetplan.load_scenario(tmp_path / "next.yaml")) == [("buy", 2), ("buy", 3)]
    # The orders of the plan before the last are not forgotten either.
    assert held(later(tmp_path / "plan.json", start="2027Q3")) == [("buy", 2), ("buy", 3)]
    assert held(later(tmp_path / "plan.json")) == held(scenario)


def test_a_plan_of_the_same_quarters_changes_nothing(first):
    scenario = later(first, start=QUARTERS[0])
    assert (held(scenario), scenario.holdings_as_of) == ([("buy", 2)], None)


def test_holdings_may_be_declared_complete(first):
    assert held(later(first, holdings_as_of="2027Q2")) == [("buy", 2)]


def test_an_offer_that_is_gone_keeps_its_orders_and_takes_no_more(first):
    made = fleetplan.plan(later(first, offers=OFFERS[::2]), ["bands.chat.peak_rps=+100%"])
    assert ("reserve", 1) in held(made.scenario)
    assert "reserve" not in {order.offer for order in made.orders}


def test_the_years_spending_so_far_is_taken_from_the_plan(first):
    assert later(first, finance={"budget_per_year": 1e6}).finance.spent_this_year == 12_000 + 2100
    stated = {"budget_per_year": 1e6, "spent_this_year": 5}
    assert later(first, finance=stated).finance.spent_this_year == 5


def test_diff_leads_with_the_cash_of_the_same_quarters(first, cli, tmp_path):
    """One more node is rented for 2027Q2, at 3,000."""
    scenario = revise_scenario(later(first), ["forecast.table.1.peak_rps=40"])
    (tmp_path / "new.json").write_text(fleetplan.plan(scenario).to_json())
    out = cli("diff", first, "new.json").out.splitlines()
    assert out[:2] == [
        "Over the quarters that both plans have, 2027Q2 to 2028Q2, not discounted",
        "  Cash out: USD 38,100 -> USD 41,100 (+3,000, +7.9%)",
    ]
    assert out[2].startswith("  Cost, with the capital of the nodes in hand: ")
    assert "(+3,000, " in out[2]
    assert "  Cash out: USD 52,200 and USD 41,100" in out
