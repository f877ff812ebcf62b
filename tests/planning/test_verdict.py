"""What a plan is weighed against, by hand and against whole plans. A node carries 10 requests/s."""

import random

import pytest
from pytest import approx

import fleetplan
from order_cases import QUARTERS, RENT, buy, node, order_scenario, orders, planned, reserve
from small_fleets import small_scenario

STEADY = ["forecast.after=steady"]
ONE_KW = {"price_per_kwh": 0, "pue": 1}


def test_the_rival_does_without_the_main_offer_and_renting_without_any():
    plan = planned([20] * 4, node(RENT, buy(8000), reserve(800)))
    rival, renting = plan.verdict.rival, plan.verdict.renting
    assert (plan.cost.total, rival.offer, rival.like_for_like) == (16000, "buy", None)
    assert orders(rival.variation) == [(0, "reserve", 2)]
    assert (rival.variation.total, rival.variation.extra_cost) == approx((19200, 3200))
    assert (renting.variation.total, renting.variation.cash) == (24000, 24000)


def test_a_purchase_pays_back_when_the_rent_has_come_to_its_price():
    """8,000 against 3,000 a quarter: the third quarter's rent passes it."""
    assert planned([10] * 4, node(RENT, buy(8000))).verdict.renting.payback_period == "2027Q3"


def test_what_a_reservation_saves_does_not_pay_for_a_purchase():
    """One node may be bought. The three that are reserved save 1,800 a quarter on renting."""
    node_type = node(
        RENT, buy(8000, max_nodes=1, changes=[{"period": "2027Q2", "max_nodes": 0}]), reserve(800)
    )
    plan = planned([40] * 4, node_type)
    assert orders(plan) == [(0, "buy", 1), (0, "reserve", 3)]
    assert plan.verdict.renting.payback_period == "2027Q3"


def test_payback_may_come_after_the_horizon():
    """20,000 and 300 a quarter, against 3,000: 7.4 quarters."""
    offer = buy(20000, life_quarters=12, upkeep_per_node_month=100)
    assert planned([10] * 2, node(RENT, offer)).verdict.renting.payback_period == "2028Q4"


def test_a_plan_that_only_rents_is_weighed_against_nothing():
    verdict = planned([10, 10], node(RENT)).verdict
    assert not any(verdict.model_dump().values())


def test_an_offer_that_nothing_can_replace_has_no_rival():
    plan = planned([20], node(RENT | {"max_nodes": 1}, buy(8000)))
    assert (plan.verdict.rival.variation, plan.verdict.renting.variation) == (None, None)


def test_a_limit_with_room_to_spare_can_still_bind():
    """2.5 kW hold two nodes of the three, and the third's rent is 1,000 a quarter more."""
    plan = planned([30] * 4, node(RENT, buy(8000), power_kw=1), site=ONE_KW | {"max_kw": 2.5})
    (limit,) = plan.verdict.binding_limits
    assert (limit.key, limit.stated, limit.needed) == ("site.max_kw", 2.5, 3)
    assert (limit.period, limit.price, limit.together_with) == ("2027Q1", approx(4000), ())


def test_a_limit_that_is_reached_but_costs_nothing_does_not_bind():
    plan = planned([30] * 4, node(RENT, buy(8000), power_kw=1), site=ONE_KW | {"max_kw": 3})
    assert plan.verdict.binding_limits == ()


def test_limits_that_bind_only_together_are_named_together():
    site = ONE_KW | {"max_kw": 2, "max_nodes": 2}
    (limit,) = planned(
        [30] * 4, node(RENT, buy(8000), power_kw=1), site=site
    ).verdict.binding_limits
    assert {limit.key, *limit.together_with} == {"site.max_kw", "site.max_nodes"}
    assert limit.price == approx(4000)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("site.racks", {"site": ONE_KW | {"racks": 1, "max_kw_per_rack": 2}}),
        ("finance.budget_per_quarter", {"finance": {"budget_per_quarter": 19000}}),
    ],
)
def test_racks_and_budgets_bind_at_the_price_of_a_plan_without_them(key, values):
    scenario = order_scenario([30] * 4, node(RENT, buy(8000), power_kw=1), **values)
    plan = fleetplan.plan(scenario)
    (limit,) = plan.verdict.binding_limits
    assert (limit.key, limit.price) == (key, approx(plan.cost.total - 24000))
    assert limit.price > 0 and limit.needed > limit.stated


def test_a_limit_on_a_large_fleet_has_its_price():
    """300 nodes would do. Held to 150, the rest takes 250 of the slower type."""
    plan = planned([3000], node(RENT, max_nodes=150), node(RENT, name="nvl"))
    (limit,) = plan.verdict.binding_limits
    assert (limit.key, limit.needed) == ("node_types.sxm.max_nodes", 300)
    assert limit.price == approx(100 * 3000)


def two_types(nvl_monthly):
    nvl = node(RENT | {"price_per_node_month": nvl_monthly}, name="nvl")
    return order_scenario([46], node(RENT), nvl)


def test_a_second_type_that_saves_little_has_the_plan_on_one_beside_it():
    """Four and one cost 14,700, where five cost 15,000."""
    scenario = two_types(900)
    alone = fleetplan.plan(scenario).verdict.one_node_type
    assert (alone.node_type, alone.variation.extra_cost) == ("sxm", approx(300))
    assert fleetplan.plan(scenario, overrides=alone.settings).cost.total == alone.variation.total


def test_a_second_type_that_saves_over_three_percent_stands_alone():
    plan = fleetplan.plan(two_types(800))
    assert (len(plan.periods[0].nodes), plan.verdict.one_node_type) == (2, None)


def late_purchase():
    """Cheap to own, but it arrives when two quarters are over."""
    return order_scenario([10, 10], node(RENT, buy(8000, life_quarters=8, lead_quarters=2)))


def test_the_plan_says_when_the_end_of_the_horizon_decides():
    """Over 11 quarters: 9 of rent at 3,000, where owning costs 1,000."""
    plan = fleetplan.plan(late_purchase())
    past = plan.verdict.past_the_horizon
    assert orders(plan) == [(0, "rent", 1), (1, "rent", 1)]
    assert (past.quarters, orders(past), past.saving) == (11, [(0, "buy", 1)], approx(18000))


def test_steady_demand_is_planned_for_and_the_cost_stays_inside_the_forecast():
    plan = fleetplan.plan(late_purchase(), overrides=STEADY)
    assert orders(plan) == [(0, "buy", 1), (0, "rent", 1), (1, "rent", 1)]
    assert (len(plan.periods), plan.cost.total, plan.cost.cash) == (2, 6000, 14000)
    assert (plan.steady.last_period, plan.minimised_cost) == ("2029Q3", approx(15000))
    assert (plan.status, plan.verdict.past_the_horizon) == ("optimal", None)


def test_a_purchase_that_arrives_after_the_forecast_pays_back():
    """From 2027Q3 it saves 3,000 a quarter, which passes its 8,000 in the third."""
    scenario = late_purchase()
    plan = fleetplan.plan(scenario, overrides=STEADY)
    assert plan.verdict.renting.payback_period == "2028Q1"
    (bought, *_) = fleetplan.compare(scenario, by="offer", overrides=STEADY).options
    assert bought.payback.period == "2028Q1"


def test_nodes_in_hand_with_no_end_serve_through_the_steady_quarters():
    node_type = node(RENT, buy(8000, lead_quarters=2), holdings=[{"count": 1}])
    plan = fleetplan.plan(order_scenario([10, 10], node_type), overrides=STEADY)
    assert (plan.orders, plan.minimised_cost) == ((), 0)


def test_a_horizon_that_decides_nothing_is_not_mentioned():
    assert planned([20] * 4, node(RENT, buy(8000))).verdict.past_the_horizon is None


@pytest.mark.parametrize("seed", range(6))
def test_steady_demand_costs_what_a_forecast_written_out_does(seed):
    draw = random.Random(seed)
    peaks = [draw.randrange(5, 45) for _ in range(3)]
    offers = (
        RENT,
        buy(draw.randrange(6000, 11000), lead_quarters=1),
        reserve(draw.randrange(700, 950), 3),
    )
    finance = {"discount_rate": draw.choice([0, 0.2])}
    plan = fleetplan.plan(order_scenario(peaks, node(*offers), finance=finance), overrides=STEADY)
    written_out = planned(peaks + peaks[-1:] * 4, node(*offers), finance=finance)
    assert plan.steady.last_period == QUARTERS[6]
    assert plan.minimised_cost == approx(written_out.cost.total)


def test_steady_demand_holds_each_future_at_its_own_last_level():
    futures = [
        {"name": "base", "probability": 0.5},
        {"name": "low", "probability": 0.5, "extra_growth_per_quarter": -0.5},
    ]
    scenario = order_scenario([20, 20], node(RENT, reserve(2000, 3)), futures=futures)
    risk = fleetplan.plan(scenario, overrides=STEADY).risk
    assert [future.planned.cost for future in risk.futures] == approx([8 * 3000, 5 * 3000])


@pytest.mark.parametrize("seed", range(8))
def test_each_variation_costs_what_a_whole_plan_of_it_does(seed):
    draw = random.Random(seed)
    sxm = node(RENT, buy(draw.randrange(6000, 10000), lead_quarters=draw.randrange(2)), power_kw=1)
    nvl = node(buy(draw.randrange(4000, 7000)), name="nvl", power_kw=0.5)
    peaks = [draw.randrange(20, 60) for _ in range(4)]
    scenario = order_scenario(peaks, sxm, nvl, site=ONE_KW | {"max_kw": draw.randrange(1, 4)})
    plan = fleetplan.plan(scenario)
    verdict = plan.verdict

    def cost_with(*settings):
        return fleetplan.plan(scenario, overrides=settings).cost.total

    closed = "node_types.{}.offers.buy.max_nodes=0".format
    assert verdict.rival.variation.total == approx(cost_with(closed(verdict.rival.node_type)))
    assert verdict.renting.variation.total == approx(cost_with(closed("sxm"), closed("nvl")))
    price = sum(limit.price for limit in verdict.binding_limits)
    assert price == approx(plan.cost.total - cost_with("site.max_kw=null"), abs=0.01)


def quotes(nvl_price):
    """Nothing was published for the H100 NVL, so its pools have a wide margin of their own."""
    types = [node(buy(100_000)), node(buy(nvl_price), name="nvl")]
    return small_scenario({"peak_rps": 150}, node_types=types, site=ONE_KW, headroom={})


def test_a_lead_that_the_rivals_own_margin_gives_is_undecided():
    scenario = quotes(60_000)
    rival = fleetplan.plan(scenario).verdict.rival
    alike = rival.like_for_like
    assert (rival.node_type, alike.is_decided) == ("sxm", False)
    assert rival.variation.extra_cost > 0 > alike.rival_total - alike.total
    assert alike.benchmark.startswith("nvl in fp8")
    for other, total in (("nvl", alike.total), ("sxm", alike.rival_total)):
        settings = [f"headroom.performance={alike.margin}", f"node_types.{other}.max_nodes=0"]
        assert total == approx(fleetplan.plan(scenario, overrides=settings).cost.total)


def test_a_lead_that_no_error_could_close_is_decided():
    alike = fleetplan.plan(quotes(80_000)).verdict.rival.like_for_like
    assert (alike.is_decided, alike.benchmark) == (True, None)
