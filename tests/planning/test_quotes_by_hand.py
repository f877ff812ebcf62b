"""A quote's terms, racks and yearly budgets, against cases worked by hand.

A node carries 10 requests/s, and rents for 3,000 a quarter unless a test says otherwise.
"""

import pytest
from pytest import approx

from fleetplan import plan as make_plan
from fleetplan.finance.limits import SupplyLimit
from fleetplan.finance.supply import Supply
from order_cases import RENT, buy, manual_quote, node, order_scenario, orders, planned, reserve

FREE_POWER = {"price_per_kwh": 0}


def cash(plan):
    return [period.cost.cash for period in plan.periods]


def bought(plan):
    return [(quarter, count) for quarter, offer, count in orders(plan) if offer == "buy"]


def test_the_quote_in_the_manual():
    """docs/orders.md. Four nodes cost less than the three that are needed."""
    plan = make_plan(manual_quote())
    assert orders(plan) == [(0, "buy", 4), (0, "rent", 3)]
    order = next(order for order in plan.orders if order.kind == "buy")
    assert (order.ready, order.last_period) == ("2027Q2", "2028Q1")
    assert order.cash_per_node == approx(8250)
    assert dict(order.payment) == approx(
        {"list_price": 40000, "discount": 12000, "one_off_cost": 2000, "tax": 3000}
        | {"on_ordering": 9900, "on_delivery": 23100, "each_quarter": 0}
    )
    costs = [period.cost for period in plan.periods]
    assert [cost.amortised_parts.hardware for cost in costs] == approx([900, 10500, 9750])
    assert [cost.amortised_parts.power for cost in costs] == approx([0, 876, 876])
    assert [cost.amortised_parts.colocation for cost in costs] == approx([0, 480, 480])
    assert [cost.amortised_parts.total for cost in costs] == approx([14400, 11856, 11106])
    assert [round(cost.total) for cost in costs] == [14400, 10778, 9179]
    assert cash(plan) == approx([23400, 24456, 1356])
    assert (plan.status, round(plan.cost.total), round(plan.cost.cash)) == ("optimal", 34357, 49212)
    assert plan.cost.total == approx(23400 + 24456 / 1.1 + 1356 / 1.1**2 - 16500 / 1.1**3)
    assert [dict(load) for load in plan.periods[1].racks] == [{"count": 2, "nodes": {"sxm": 2}}]


@pytest.mark.parametrize("limit", ["site.racks=1", "finance.budget_per_year=49k"])
def test_the_quote_in_the_manual_under_a_tighter_limit(limit):
    plan = make_plan(manual_quote(), [limit])
    assert bought(plan) == [(0, 2)]
    assert (round(plan.cost.total), round(plan.cost.cash)) == (36056, 48056)


@pytest.mark.parametrize(("one_off_cost", "expected"), [(0, [(0, 1), (1, 1)]), (3000, [(0, 2)])])
def test_a_one_off_cost_gathers_orders(one_off_cost, expected):
    """Buying the second node early costs 1,000, and a second order 3 quarters of 750."""
    plan = planned([10, 20, 20, 20], node(buy(4000, one_off_cost=one_off_cost)))
    assert bought(plan) == expected


def test_the_one_off_cost_of_free_nodes_counts_against_a_budget():
    plan = planned([10], node(buy(0, one_off_cost=500)), finance={"budget_per_quarter": 400})
    assert "is USD 100 short" in plan.reasons[0]


def test_a_discount_far_beyond_the_need_is_still_seen():
    """A hundred nodes at 99.5% off cost half of one."""
    plan = planned([10], node(buy(4000, discounts=[{"from_nodes": 100, "share": "99.5%"}])))
    assert (bought(plan), plan.cost.cash) == ([(0, 100)], approx(2000))


def test_tax_tips_a_purchase_over_the_rent():
    assert bought(planned([10] * 4, node(RENT, buy(11500)))) == [(0, 1)]
    taxed = planned([10] * 4, node(RENT, buy(11500, tax_rate="8%")))
    assert (bought(taxed), taxed.break_even[0].utilisation) == ([], approx(12420 / 12000))


def test_a_deposit_fits_a_purchase_into_the_quarters_budgets():
    finance = {"budget_per_quarter": 5000}
    assert not bought(planned([10] * 4, node(RENT, buy(6000, lead_quarters=1)), finance=finance))
    offer = buy(6000, lead_quarters=1, deposit="25%")
    assert cash(planned([10] * 4, node(RENT, offer), finance=finance)) == [4500, 4500, 0, 0]


def test_a_held_reservation_keeps_its_offers_discount_and_tax():
    terms = {"discounts": [{"from_nodes": 2, "share": "10%"}], "tax_rate": "20%", "max_nodes": 0}
    held = {"count": 2, "offer": "reserve", "first_period": "2026Q4"}
    all_in = held | {"price_per_node_month": 400}
    nodes = [node(reserve(500, **terms), holdings=[holding]) for holding in (held, all_in)]
    assert [planned([20], node).cost.cash for node in nodes] == approx([3240, 2400])


@pytest.mark.parametrize(
    ("stated", "due"),
    [({}, 0.75 * 13000), ({"purchase_price_per_node": 4000}, 6000), ({"balance_per_node": 0}, 0)],
)
def test_the_balance_on_nodes_that_are_on_order_is_cash_and_no_cost(stated, due):
    offer = buy(6000, lead_quarters=2, deposit="25%", one_off_cost=1000)
    held = {"count": 2, "offer": "buy", "first_period": "2027Q2"} | stated
    plan = planned([10, 20], node(RENT, offer, holdings=[held]))
    assert (cash(plan), plan.cost.total) == ([3000, due], 3000)
    is_named = any(assumption.key.endswith("balance_per_node") for assumption in plan.assumed)
    assert is_named == bool(due)


@pytest.mark.parametrize(("last", "expected"), [("2026Q4", [2000, 3000]), ("2027Q1", [0, 2000])])
def test_a_holding_is_sold_in_the_quarter_after_its_last(last, expected):
    held = {"count": 1, "last_period": last, "resale_per_node": 1000}
    assert cash(planned([10, 10], node(RENT, holdings=[held]))) == expected


@pytest.mark.parametrize(
    ("site", "most"),
    [
        ({"racks": 2, "max_kw_per_rack": 3}, 2),  # 6 kW in all would hold three
        ({"racks": 1, "max_kw_per_rack": 6, "pue": 2}, 3),
        ({"racks": 1}, 4),  # of 10U
        ({"racks": 1, "units_per_rack": 52}, 5),
        ({"racks": 1, "units_per_rack": 9}, 0),
        ({"max_kw_per_rack": 1.9}, 0),
        ({"max_kw_per_rack": 2}, 6),
        ({"racks": 0}, 0),
    ],
)
def test_a_rack_takes_whole_nodes(site, most):
    plan = planned([60], node(RENT, buy(4000), power_kw=2, rack_units=10), site=FREE_POWER | site)
    assert sum(count for _, count in bought(plan)) == most


def test_node_types_share_racks_only_as_they_really_fit():
    """Beside each 6 kW node, a rack of 10 has room for one of 2.5, though two racks have 8 left."""
    large = node(RENT, power_kw=6, holdings=[{"count": 2}])
    small = node(buy(400), name="nvl", power_kw=2.5)
    plan = planned([38], large, small, site=FREE_POWER | {"racks": 2, "max_kw_per_rack": 10})
    assert orders(plan) == [(0, "buy", 2), (0, "rent", 1)]
    assert [(rack.count, rack.nodes) for rack in plan.periods[0].racks] == [
        (2, {"nvl": 1, "sxm": 1})
    ]
    assert {assumption.key for assumption in plan.assumed} >= {"node_types.nvl.rack_units"}


@pytest.mark.parametrize(
    ("finance", "expected"),
    [
        ({"budget_per_year": 20000}, [(0, 2)]),
        ({"budget_per_year": 19000}, [(0, 1)]),
        ({"budget_per_year": 19000, "fiscal_year_start_month": 7}, [(0, 1), (2, 1)]),
        ({"budget_per_year": 20000, "fiscal_year_start_month": 7}, [(0, 2)]),
        (
            {"budget_per_year": 20000, "fiscal_year_start_month": 7, "spent_this_year": 1000},
            [(0, 1), (2, 1)],
        ),
    ],
)
def test_a_yearly_budget_follows_the_fiscal_year(finance, expected):
    """Two nodes bought take 20,000. One, with the other rented, takes 16,000 by July."""
    plan = planned([20] * 3, node(RENT, buy(10000)), finance=finance)
    assert bought(plan) == expected
    is_unsaid = "fiscal_year_start_month" in finance and "spent_this_year" not in finance
    assert (
        any(assumption.key == "finance.spent_this_year" for assumption in plan.assumed) == is_unsaid
    )


def test_a_resale_after_the_forecast_does_not_pay_for_its_last_year():
    offers = node(buy(5000, 1, resale_per_node=4000))
    scenario = order_scenario([10], offers, finance={"budget_per_year": 4500})
    supply = Supply(scenario, 2)
    assert list(supply.used([1, 0]).values()) == [5000]


def test_undated_quarters_count_in_fours():
    values = {"forecast": {"quarters": 5}, "finance": {"budget_per_year": 12000}}
    plan = planned([], node(RENT), band={"peak_rps": 10}, **values)
    assert cash(plan) == [3000] * 5


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (
            {"site": FREE_POWER | {"racks": 1, "max_kw_per_rack": 4}},
            "site.racks of 1 rack is 1 rack short in 2027Q2",
        ),
        (
            {"site": FREE_POWER | {"max_kw_per_rack": 1}},
            "site.max_kw_per_rack is too little for one node",
        ),
        (
            {"finance": {"budget_per_year": 12000}},
            "budget_per_year of USD 12,000 is USD 1,000 short in FY27",
        ),
        (
            {"finance": {"budget_per_year": 13000, "spent_this_year": 500}},
            "with USD 12,500 left, is USD 500 short",
        ),
    ],
)
def test_the_limit_that_is_short_is_named(values, reason):
    plan = planned([20, 30], node(buy(4000, one_off_cost=1000), power_kw=2), **values)
    assert plan.status == "infeasible"
    assert len(plan.reasons) == 1
    assert reason in plan.reasons[0]


def test_a_supply_tells_what_any_schedule_costs_and_takes_also_past_the_forecast():
    supply = Supply(manual_quote(), 6)
    counts = [5 if (lot.offer.kind, lot.ordered) == ("buy", 3) else 0 for lot in supply.lots]
    used, paid = supply.used(counts), (5 * 7000 + 2000) * 1.1
    assert used[SupplyLimit("site.racks", "racks", 4)] == 3
    years = [used[SupplyLimit("finance.budget_per_year", "cash", first)] for first in (0, 4)]
    assert years == approx([0.3 * paid, 0.7 * paid + 2 * 5 * 339])
    flows = [0.3 * paid, 0.7 * paid + 5 * 339, 5 * 339, -paid / 2]
    assert supply.cost_of(counts) == approx(sum(flow / 1.1**n for n, flow in enumerate(flows, 3)))


def test_a_scenario_with_none_of_the_terms_has_none_in_its_order_model():
    supply = Supply(order_scenario([10, 10], node(RENT, buy(4000), reserve(500))), 2)
    assert not supply.limits
    assert not any(
        source.setup or source.price_breaks or source.racking for source in supply.sources(8)
    )
