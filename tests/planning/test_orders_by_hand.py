"""Orders and books against cases worked by hand. A node carries 10 requests/s."""

import json

import pytest
from pytest import approx

from fleetplan.reports.tables import table_rows
from order_cases import RENT, buy, node, order_scenario, orders, planned, reserve

POWER = {"price_per_kwh": 0.1, "pue": 1.25}  # 0.8 kW at the node is 1 kW, and 219 a quarter


def cash(plan):
    return [period.cost.cash for period in plan.periods]


def costs(plan):
    return [period.cost.total for period in plan.periods]


def test_a_purchase_that_pays_off():
    plan = planned([20] * 4, node(RENT, buy(8000)))
    assert orders(plan) == [(0, "buy", 2)]
    assert (costs(plan), cash(plan)) == ([4000] * 4, [16000, 0, 0, 0])
    assert (plan.status, plan.cost.lower_bound, plan.cost.gap) == ("optimal", 16000, 0)
    assert plan.break_even[0].utilisation == approx(2000 / 3000)


def test_a_purchase_that_would_stand_idle_does_not_pay_off():
    """The second node is needed for half of its life, and breaks even at two thirds."""
    plan = planned([20, 20, 10, 10], node(RENT, buy(8000)))
    assert orders(plan) == [(0, "buy", 1), (0, "rent", 1), (1, "rent", 1)]
    assert plan.cost.total == 8000 + 2 * 3000


def test_power_and_upkeep_tip_a_purchase_over_the_rent():
    """2,500 + 219 + 300 a quarter, against 3,000."""
    offer = buy(10000, upkeep_per_node_month=100)
    plan = planned([10, 10], node(RENT, offer, power_kw=0.8), site=POWER)
    assert orders(plan) == [(0, "rent", 1), (1, "rent", 1)]
    assert plan.break_even[0].utilisation == approx(3019 / 3000)
    assert (plan.periods[0].site_kw, plan.periods[0].kw) == (0, 0.8)


def test_rent_bridges_a_lead_time():
    plan = planned([20] * 4, node(RENT, buy(8000, lead_quarters=2)))
    assert orders(plan) == [(0, "buy", 2), (0, "rent", 2), (1, "rent", 2)]
    purchase = next(order for order in plan.orders if order.kind == "buy")
    assert (purchase.ready, purchase.last_period) == ("2027Q3", "2028Q2")
    assert (costs(plan), cash(plan)) == ([6000, 6000, 4000, 4000], [22000, 6000, 0, 0])


def test_a_reservation_is_paid_in_full_while_demand_falls():
    """Its 8,400 beats three quarters' rent, and not two."""
    plan = planned([30, 30, 20, 10], node(RENT, reserve(700)))
    assert orders(plan) == [(0, "rent", 1), (0, "reserve", 2), (1, "rent", 1)]
    assert costs(plan) == cash(plan) == [7200, 7200, 4200, 4200]
    assert (plan.periods[-1].nodes, plan.periods[-1].gpus_free) == ({"sxm": 2}, 1)


def test_a_power_limit_binds_what_is_owned_and_not_what_is_rented():
    """3.5 kW with PUE holds three nodes, and one is there already."""
    nodes = node(RENT, buy(4000), power_kw=0.8, holdings=[{"count": 1}])
    plan = planned([50, 50], nodes, site=POWER | {"max_kw": 3.5})
    assert orders(plan) == [(0, "buy", 2), (0, "rent", 2), (1, "rent", 2)]
    assert [period.site_kw for period in plan.periods] == [3, 3]
    parts = plan.periods[0].cost.amortised_parts
    unused = {"upkeep": 0, "colocation": 0}
    assert dict(parts) == approx({"hardware": 2000, "rent": 6000, "power": 657} | unused)


def test_the_example_in_the_manual():
    """docs/orders.md. 46.41% a year is 10% a quarter."""
    offer = buy(9000, resale_per_node=1000, upkeep_per_node_month=20, lead_quarters=1)
    rent = RENT | {"price_per_node_month": 1500}
    plan = planned(
        [10, 10, 20],
        node(rent, offer, power_kw=0.8),
        site=POWER | {"max_kw": 1},
        finance={"discount_rate": 0.4641},
    )
    assert orders(plan) == [(0, "buy", 1), (0, "rent", 1), (2, "rent", 1)]
    hardware = [period.cost.amortised_parts.hardware for period in plan.periods]
    assert hardware == approx([9000 / 11, 2000 + 7000 / 11, 2000 + 5000 / 11])
    assert cash(plan) == approx([13500, 279, 4779])
    assert plan.cost.total == approx(13500 + 279 / 1.1 + 4779 / 1.1**2 - 5000 / 1.1**3)
    assert round(plan.cost.total) == 13947
    annuity = sum(1.1**-n for n in (1, 2, 3, 4))
    owning = 9000 - 1000 / 1.1**5 + 279 * annuity
    assert plan.break_even[0].utilisation == approx(owning / (4500 * annuity))


def test_the_end_of_the_horizon_neither_flatters_nor_punishes_a_commitment():
    bought = planned([10, 20], node(RENT, buy(40000, life_quarters=16)))
    assert orders(bought) == [(0, "buy", 1), (1, "buy", 1)]
    assert (bought.cost.total, bought.cost.cash) == (3 * 2500, 80000)
    reserved = planned([10, 20], node(RENT, reserve(500, upfront_per_node=2000)))
    assert (reserved.cost.total, reserved.cost.cash) == (3 * 2000, 2 * 2000 + 3 * 1500)
    assert reserved.cost.committed_after_horizon == (2 + 3) * 1500
    assert reserved.orders[0].cash_per_node == 8000


def test_a_node_is_sold_and_replaced_when_its_life_ends():
    plan = planned([10] * 3, node(buy(5000, life_quarters=2, resale_per_node=1000)))
    assert orders(plan) == [(0, "buy", 1), (2, "buy", 1)]
    assert (costs(plan), cash(plan)) == ([2000] * 3, [5000, 0, 4000])


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"min_order_nodes": 4}, [(0, "buy", 4)]),  # 16,000 against 18,000 of rent
        ({"min_order_nodes": 5}, [(0, "rent", 3), (1, "rent", 3)]),
        ({"max_nodes": 2}, [(0, "buy", 2), (0, "rent", 1), (1, "buy", 1)]),
        (
            {"max_nodes": 0, "changes": [{"period": "2027Q2", "max_nodes": 9}]},
            [(0, "rent", 3), (1, "buy", 3)],
        ),
        (  # 3,000 + 500 against 4,000
            {"changes": [{"period": "2027Q2", "purchase_price_per_node": 2000}]},
            [(0, "rent", 3), (1, "buy", 3)],
        ),
    ],
)
def test_an_offers_terms_shape_the_order(terms, expected):
    assert orders(planned([30, 30], node(RENT, buy(8000, **terms)))) == expected


def test_prices_drift_from_when_they_were_stated_and_an_order_keeps_its_own():
    changes = [
        {"period": "2027Q3", "price_per_node_hour": 1},
        {"period": "2027Q3", "max_nodes": 5},
    ]
    rented = planned([10] * 4, node(RENT | {"price_change_per_year": 0.4641, "changes": changes}))
    assert cash(rented) == approx([3000, 3300, 2190, 2409])
    reserved = planned([10] * 3, node(reserve(1000, 2, price_change_per_year=0.4641)))
    assert cash(reserved) == approx([3000, 3000, 3630])


def test_a_budget_puts_a_purchase_off():
    finance = {"budget_per_quarter": 11000, "budgets": [{"period": "2027Q1", "cash": 6000}]}
    plan = planned([20] * 3, node(RENT, buy(8000)), finance=finance)
    assert orders(plan) == [(0, "rent", 2), (1, "buy", 1), (1, "rent", 1), (2, "buy", 1)]
    assert cash(plan) == [6000, 11000, 8000]


def test_holdings_cost_what_is_still_to_pay():
    holdings = [
        {"count": 1, "last_period": "2027Q1"},
        {"count": 1, "offer": "buy"},
        {"count": 1, "offer": "reserve", "last_period": "2027Q4"},
    ]
    offers = RENT, buy(99000, upkeep_per_node_month=50), reserve(1100, upfront_per_node=900)
    plan = planned([30, 30], node(*offers, power_kw=0.8, holdings=holdings), site=POWER)
    assert orders(plan) == [(1, "rent", 1)]
    assert costs(plan) == cash(plan) == approx([438 + 150 + 3300, 219 + 150 + 3300 + 3000])
    assert plan.cost.committed_after_horizon == 2 * 3300


def test_nodes_on_order_serve_and_cost_from_their_first_period():
    holdings = [
        {"count": 1, "first_period": "2026Q1"},
        {"count": 1, "offer": "buy", "first_period": "2027Q2"},
        {"count": 1, "offer": "reserve", "first_period": "2028Q1", "last_period": "2028Q2"},
    ]
    nodes = node(RENT, buy(99000), reserve(1100), power_kw=0.8, holdings=holdings, max_nodes=2)
    plan = planned([20, 20], nodes, site=POWER)
    assert orders(plan) == [(0, "rent", 1)]
    assert cash(plan) == approx([219 + 3000, 438])
    assert plan.cost.committed_after_horizon == 2 * 3300


def test_the_runway_counts_the_spare_and_each_lead_time():
    nodes = node(RENT, buy(8000, lead_quarters=1), holdings=[{"count": 3}])
    runway = planned([10, 20, 30], nodes, resilience={"lose": "node"}).runway
    assert runway.runs_out == "2027Q3"
    assert runway.order_by == {"sxm/rent": "2027Q3", "sxm/buy": "2027Q2"}
    assert planned([10, 20, 30], nodes).runway.runs_out is None


def test_unit_costs_and_utilisation_are_at_the_mean_rate():
    period = planned([20], node(RENT), band={"mean_rps": 5}).periods[0]
    requests, chat = 5 * 2190 * 3600, period.band_costs["chat"]
    assert chat.per_thousand_requests == approx(6000 / requests * 1e3)
    assert chat.per_million_tokens == approx(6000 / (requests * (2048 + 16)) * 1e6)
    assert (chat.rate, period.utilisation) == ("mean", 0.25)


def test_fiscal_years_sum_their_own_quarters():
    plan = planned([10] * 3, node(buy(8000)), finance={"fiscal_year_start_month": 7})
    years = table_rows(plan)["fiscal_years"]
    assert [(year["fiscal_year"], year["cost_hardware"], year["cash"]) for year in years] == [
        ("FY27", 4000, 8000),
        ("FY28", 2000, 0),
    ]


@pytest.mark.parametrize(
    ("nodes", "values", "reason"),
    [
        (
            node(buy(8000), power_kw=0.8),
            {"site": POWER | {"max_kw": 2.5}},
            "site.max_kw of 2.5 kW is 0.5 kW short in 2027Q2, and at worst 1.5 kW short in 2027Q3",
        ),
        (
            node(buy(8000)),
            {"site": {"max_nodes": 3}},
            "site.max_nodes of 3 nodes is 1 node short in 2027Q3",
        ),
        (
            node(RENT),
            {"finance": {"budget_per_quarter": 10000}},
            "finance.budget_per_quarter of USD 10,000 is USD 2,000 short in 2027Q3",
        ),
        (
            node(RENT, max_nodes=3),
            {},
            "node_types.sxm.max_nodes of 3 nodes is 1 node short in 2027Q3",
        ),
        (
            node(RENT | {"max_nodes": 3}),
            {},
            "node_types.sxm.offers.rent.max_nodes of 3 nodes is 1 node short in 2027Q3",
        ),
        (
            node(buy(8000, lead_quarters=2), holdings=[{"count": 2}]),
            {},
            "2027Q2 is 1 node short (1 sxm), in fp8: the holdings are too few, and no offer can",
        ),
    ],
)
def test_an_impossible_forecast_names_the_limit_the_quarter_and_the_shortfall(
    cli, tmp_path, nodes, values, reason
):
    scenario = order_scenario([20, 30, 40], nodes, **values)
    (tmp_path / "tight.json").write_text(scenario.model_dump_json(exclude_unset=True))
    outcome = cli("plan", "tight.json", "--json")
    [stated] = json.loads(outcome.out)["reasons"]
    assert (outcome.code, stated[: len(reason)]) == (3, reason)


def test_a_budget_is_blamed_from_the_first_quarter_that_it_cannot_pay_for():
    """Overspending on a purchase in 2027Q1 would lack less in all, but that quarter can rent."""
    plan = planned([10, 20, 20, 20], node(RENT, buy(5500)), finance={"budget_per_quarter": 3000})
    assert "USD 5,500 short in 2027Q2" in plan.reasons[0]


def test_a_shortfall_is_what_is_left_after_using_every_type():
    """Three sxm and two nvl carry 42 of 50, so one more sxm would do."""
    plan = planned([50], node(RENT, max_nodes=3), node(RENT, name="nvl", max_nodes=2))
    assert plan.reasons == (
        "node_types.sxm.max_nodes of 3 nodes is 1 node short in 2027Q1, in fp8",
    )


def test_a_large_fleet_of_two_types_is_within_one_percent():
    """For each request/s, nvl costs 250 a quarter and sxm 300. The site has room for 200 nvl."""
    nodes = node(RENT), node(buy(6000), name="nvl")
    plan = planned([3000, 3300], *nodes, site={"max_nodes": 200, "price_per_kwh": 0})
    least = 2 * 200 * 1500 + (180 + 210) * 3000
    assert 0.99 * plan.cost.total <= plan.cost.lower_bound <= least <= plan.cost.total
