"""Offers side by side. Every option takes two nodes, so the money is worked by hand."""

import json

import pytest

import fleetplan
from fleetplan import InputError
from small_fleets import small_scenario

QUARTER_HOURS = 2190
RENT = 2 * 2 * 3 * QUARTER_HOURS  # two nodes of two GPUs, for a quarter
DATED = {"start": "2027Q1", "quarters": 4}
CLOUD = {"name": "cloud", "kind": "rent", "price_per_gpu_hour": 3}


def quote(name, price, **terms):
    usual = {"kind": "buy", "life_quarters": 16, "lead_quarters": 1}
    return {"name": name, "purchase_price_per_node": price, **usual, **terms}


def node_type(name, *offers, **more):
    return {"name": name, "gpu": "h100-sxm", "gpus": 2, "offers": offers, **more}


def job(*node_types, forecast=DATED, **more):
    site = {"price_per_kwh": 0}
    return small_scenario(
        {"peak_rps": 1}, node_types=node_types, forecast=forecast, site=site, **more
    )


def bridged(price):
    """A quarter of rent, and three sixteenths of two nodes."""
    return RENT + 2 * price * 3 / 16


def named(comparison):
    return {option.name: option for option in comparison.options}


def said(cli, tmp_path, scenario, *arguments):
    (path := tmp_path / "job.json").write_text(scenario.model_dump_json(exclude_none=True))
    outcome = cli(arguments[0], path, *arguments[1:])
    assert outcome.code == 0, outcome.err
    return " ".join(outcome.out.split())


TWO_QUOTES = job(node_type("a", quote("qa", 80_000), CLOUD), node_type("b", quote("qb", 48_000)))


def test_each_quote_is_bridged_by_a_rental_of_any_type_and_saves_on_renting():
    result = fleetplan.compare(TWO_QUOTES, by="offer")
    assert {option.name: option.cost.total for option in result.options} == {
        "qa": bridged(80_000),
        "qb": bridged(48_000),
        "cloud": 4 * RENT,
        "best mix": bridged(48_000),
    }
    assert (result.baseline, result.cheapest) == ("cloud", "qb")
    assert result.order == ("qb", "qa", "cloud")
    qb = named(result)["qb"]
    assert {(first_order.offer, first_order.count) for first_order in qb.first_orders} == {
        ("qb", 2),
        ("cloud", 2),
    }
    assert qb.cost.cash == RENT + 96_000
    # From the second quarter it saves 26,280 of rent in each, and four of those exceed 96,000.
    assert (qb.payback.period, qb.payback.renting_cost) == ("2028Q1", 4 * RENT)
    assert named(result)["cloud"].payback is None


def test_a_node_type_keeps_the_rental_that_bridges_it_though_that_is_a_type_of_its_own():
    types = [node_type("a", quote("qa", 80_000)), node_type("b", quote("qb", 48_000))]
    result = fleetplan.compare(job(*types, node_type("c", CLOUD)), by="node-type")
    costs = [option.cost.total for option in result.options]
    assert costs == [bridged(80_000), bridged(48_000), 4 * RENT]


def test_a_break_even_price_moves_the_quote_and_not_the_rental_that_bridges_it():
    for by, option in (("offer", "qa"), ("node-type", "a")):
        found = fleetplan.compare(TWO_QUOTES, by=by).break_even[0]
        assert found.option == option
        assert [(price.offer, price.break_even) for price in found.prices] == [
            ("qa", pytest.approx(48_000))
        ]


def test_a_rental_breaks_even_where_three_quarters_of_it_cost_what_the_purchase_does():
    found = fleetplan.compare(TWO_QUOTES, by="offer").break_even[1]
    hourly = 2 * 48_000 * 3 / 16 / (3 * 4 * QUARTER_HOURS)
    assert (found.option, found.prices[0].break_even) == ("cloud", pytest.approx(hourly))


def test_a_break_even_price_is_the_list_price_under_a_discount_a_one_off_cost_and_tax():
    terms = {"discounts": [{"from_nodes": 2, "share": 0.1}], "one_off_cost": 8000, "tax_rate": 0.2}
    types = node_type("a", quote("qa", 80_000, deposit=0.3, **terms), CLOUD)
    scenario = job(types, node_type("b", quote("qb", 48_000)))
    price = fleetplan.compare(scenario, by="offer").break_even[0].prices[0].break_even
    assert (2 * price * 0.9 + 8000) * 1.2 == pytest.approx(2 * 48_000)


@pytest.mark.parametrize("forecast", [DATED, {"quarters": 4}], ids=["dated", "undated"])
def test_a_quote_that_renting_beats_still_shows_what_it_costs(forecast, cli, tmp_path):
    scenario = job(node_type("a", quote("dear", 320_000), CLOUD), forecast=forecast)
    result = fleetplan.compare(scenario, by="offer")
    dear = named(result)["dear"]
    assert (dear.cost.total, dear.cost_if_passed_over) == (bridged(320_000), 4 * RENT)
    assert result.cheapest == "cloud" and dear.payback.period is None
    assert result.break_even[0].prices[0].break_even == pytest.approx(RENT * 16 / 2)
    for command in (("compare", "--by", "offer"), ("explain", "--why-not", "buy")):
        words = said(cli, tmp_path, scenario, *command)
        assert "would rather rent everything, for USD 105,120" in words and "146,280" in words


def test_a_dear_quote_that_cannot_do_the_job_alone_is_not_given_the_rentals_cost(cli, tmp_path):
    scenario = job(node_type("a", quote("dear", 320_000), max_nodes=1), node_type("c", CLOUD))
    dear = fleetplan.compare(scenario, by="offer").options[0]
    assert (dear.cost, dear.cost_if_passed_over) == (None, 4 * RENT)
    words = said(cli, tmp_path, scenario, "compare", "--by", "offer")
    assert "not worth taking" in words and "has no fleet" not in words


def test_a_quote_that_comes_after_the_forecast_says_so():
    scenario = job(node_type("a", quote("late", 1000, lead_quarters=4), CLOUD))
    late = fleetplan.compare(scenario, by="offer").options[0]
    assert late.cost is None and "takes 4 quarters to arrive" in late.reasons[0]


def test_offers_that_share_a_name_are_told_apart_and_a_closed_one_is_no_option():
    old = quote("old", 1000, max_nodes=0)
    held = node_type("a", CLOUD, old, holdings=[{"count": 1, "offer": "old"}])
    result = fleetplan.compare(job(held, node_type("b", CLOUD)), by="offer")
    assert [option.name for option in result.options] == ["a/cloud", "b/cloud", "best mix"]
    assert named(result)["b/cloud"].nodes["a"] == 1


def test_the_best_mix_may_beat_every_offer_alone(cli, tmp_path):
    cheap = CLOUD | {"name": "spot", "price_per_gpu_hour": 1, "max_nodes": 1}
    scenario = job(node_type("a", CLOUD, cheap))
    result = fleetplan.compare(scenario, by="offer")
    assert (result.order, result.cheapest) == (("cloud",), "best mix")
    assert "best mix costs USD 70,080" in said(cli, tmp_path, scenario, "compare", "--by", "offer")


@pytest.mark.parametrize(
    ("choice", "total"),
    [
        ("qa", bridged(80_000)),
        ("a/qa", bridged(80_000)),
        ("a", bridged(80_000)),
        ("a,buy", bridged(80_000)),
        ("b", bridged(48_000)),
        ("Buy", bridged(48_000)),
        ("rent", 4 * RENT),
        ("cloud,fp8", 4 * RENT),
    ],
)
def test_why_not_takes_an_offer_a_kind_or_a_type_with_its_bridge(choice, total):
    (forced,) = fleetplan.explain(TWO_QUOTES, why_not=choice).why_not
    assert forced.cost.total == total
    assert forced.saving.total == bridged(48_000) - total


def test_why_not_a_kind_that_nobody_offers_says_so_and_two_offers_are_refused():
    (forced,) = fleetplan.explain(TWO_QUOTES, why_not="reserve").why_not
    assert forced.reasons == ("the scenario has no such offer",)
    with pytest.raises(InputError, match="more than one offer"):
        fleetplan.explain(TWO_QUOTES, why_not="qa,qb")


def test_power_is_shown_on_site_and_only_where_an_option_has_some(cli, tmp_path):
    bought = node_type("a", quote("qa", 48_000), CLOUD, power_kw=2)
    scenario = job(bought).model_copy(
        update={"site": job(bought).site.model_copy(update={"pue": 1.5})}
    )
    assert "kW on site 6 0 6" in said(cli, tmp_path, scenario, "compare", "--by", "offer")
    printed = said(cli, tmp_path, scenario, "compare", "--by", "offer", "--json")
    assert [(o["site_kw"], o["kw"]) for o in json.loads(printed)["options"][:2]] == [(6, 4), (0, 4)]
    assert "kW" not in said(cli, tmp_path, job(node_type("a", CLOUD)), "compare")


def test_under_steady_demand_every_option_runs_to_the_same_quarter(cli, tmp_path):
    short = quote("short", 20_000, life_quarters=2, lead_quarters=0)
    long = quote("long", 24_000, life_quarters=4, lead_quarters=0)
    steady = {"start": "2027Q1", "quarters": 1, "after": "steady"}
    scenario = job(node_type("a", short, CLOUD), node_type("b", long), forecast=steady)
    result = fleetplan.compare(scenario, by="offer")
    assert [option.expected_cost for option in result.options] == [80_000, 48_000, 4 * RENT, 48_000]
    assert result.break_even[0].prices[0].break_even == pytest.approx(12_000)
    assert "Costs run to 2027Q4" in said(cli, tmp_path, scenario, "compare", "--by", "offer")
    (forced,) = fleetplan.explain(scenario, why_not="rent").why_not
    assert forced.like_for_like.saving.total == 48_000 - 4 * RENT


def test_tokens_are_priced_with_the_capital_in_hand_and_from_a_provider(cli, tmp_path):
    held = node_type("a", quote("qa", 80_000), CLOUD, holdings=[{"count": 2, "offer": "qa"}])
    prices = {"price_per_million_input_tokens": 1, "price_per_million_output_tokens": 1}
    scenario = job(held, api_prices=[{"name": "host", **prices}])
    millions = 2064 * 4 * QUARTER_HOURS * 3600 / 1e6
    words = said(cli, tmp_path, scenario, "compare", "--set", "bands.chat.mean_rps=1")
    assert f"With capital in hand {2 * 80_000 / 4 / millions:.2f}" in words
    assert f"From host the same tokens cost USD {millions:,.0f}" in words


def test_a_scenario_with_only_nodes_in_hand_has_no_offers_to_compare():
    with pytest.raises(InputError, match="no offer to compare"):
        fleetplan.compare(job(node_type("a", holdings=[{"count": 2}])), by="offer")


def test_a_node_in_hand_keeps_its_capital_in_the_other_types_option():
    held = node_type("a", quote("qa", 80_000), CLOUD, holdings=[{"count": 1}])
    scenario = job(held, node_type("b", quote("qb", 48_000)))
    for option in fleetplan.compare(scenario, by="node-type").options:
        units = option.unit_costs
        assert units.total_with_capital - option.cost.total == 80_000 * 4 / 16
        assert not units.unpriced_holdings


def test_an_option_that_also_reserves_has_no_payback():
    reserve = {"name": "r", "kind": "reserve", "price_per_gpu_hour": 1, "term_quarters": 1}
    scenario = job(node_type("a", quote("qa", 48_000), reserve, CLOUD), node_type("b", CLOUD))
    mixed = fleetplan.compare(scenario, by="node-type").options[0]
    assert {order.kind for order in mixed.plan.orders} == {"buy", "reserve"}
    assert mixed.payback is None


def test_under_steady_demand_a_type_may_have_only_an_offer_that_comes_after_the_forecast():
    reserve = {"name": "r", "kind": "reserve", "price_per_gpu_hour": 9, "term_quarters": 1}
    late = node_type("a", quote("qa", 8000, life_quarters=4), reserve)
    forecast = {"start": "2027Q1", "quarters": 1, "after": "steady"}
    result = fleetplan.compare(job(late, node_type("b", CLOUD), forecast=forecast), by="offer")
    assert named(result)["qa"].expected_cost == RENT + 2 * 8000
