"""Each figure at one margin is checked against a plan that is made with that margin alone."""

import re

import pytest

import fleetplan
from fleetplan.questions import planner
from fleetplan.questions.break_even import BreakEvenPrice, OfferPrice
from fleetplan.reports.comparison.break_even import break_even_words
from small_fleets import small_scenario

BAND = {"peak_rps": 62.4}  # Its own margin then costs NVL a node.
AUTO = {"performance": "auto"}
SXM = {"name": "sxm", "gpu": "h100-sxm", "gpus": 2, "price_per_gpu_hour": 3}


def nvl(price):
    return {"name": "nvl", "gpu": "h100-nvl", "gpus": 2, "price_per_gpu_hour": price}


def rivals(price, headroom=AUTO):
    return small_scenario(BAND, node_types=[SXM, nvl(price)], headroom=headroom)


def alone(node_type, margin):
    scenario = small_scenario(BAND, node_types=[node_type], headroom={"performance": margin})
    return fleetplan.plan(scenario)


@pytest.fixture(scope="module")
def close_price():
    """At which NVL is cheaper at one margin, and dearer as planned."""
    sxm, other = fleetplan.compare(rivals(1), by="node-type", quick=True).options
    alike = sxm.like_for_like.total / other.like_for_like.total
    planned = sxm.cost.total / other.cost.total
    assert planned < alike
    return round((alike + planned) / 2, 3)


@pytest.fixture
def plans_made(monkeypatch):
    precisions, solve = [], planner.solve_after

    def counting(earlier, scenario, runtime):
        precisions.append(scenario.precisions[0].name)
        return solve(earlier, scenario, runtime)

    monkeypatch.setattr(planner, "solve_after", counting)
    return precisions


def said(cli, tmp_path, scenario, command, *arguments):
    (path := tmp_path / "job.json").write_text(scenario.model_dump_json(exclude_none=True))
    return " ".join(cli(command, path, *arguments).out.split())


@pytest.mark.parametrize("quick", [False, True])
def test_each_option_costs_what_it_plans_to_at_the_widest_shared_margin(quick):
    result = fleetplan.compare(rivals(6), by="node-type", quick=quick)
    margin = max(pool.shared_margin for option in result.options for pool in option.pools)
    totals = [alone(node_type, margin).cost.total for node_type in (SXM, nvl(6))]
    alike = [option.like_for_like for option in result.options]
    assert [(figures.margin, figures.total) for figures in alike] == [
        (margin, total) for total in totals
    ]
    assert alike[1].saving.total == totals[0] - totals[1]
    assert (result.ranking is None, result.is_untested) == (quick, quick)


def test_a_clear_lead_is_tested_against_a_rival_that_is_as_fast_as_it_may_be():
    result = fleetplan.compare(rivals(6), by="node-type")
    (lead,), (pool,) = result.ranking.leads, result.options[1].pools
    margin = max(result.options[1].like_for_like.margin - (pool.margin - pool.shared_margin), 0)
    assert lead.dearer_without_margin == alone(nvl(6), round(margin, 2)).cost.total
    assert (lead.cheaper, lead.survives, lead.benchmarks) == ("sxm", True, ())


def test_a_decided_break_even_price_holds_at_one_margin_and_as_planned():
    result = fleetplan.compare(rivals(6), by="node-type")
    (found,), sxm = result.break_even, result.options[0]
    at_one_margin = alone(nvl(found.prices[0].break_even), sxm.like_for_like.margin)
    assert at_one_margin.cost.total == pytest.approx(sxm.like_for_like.total)
    as_planned = alone(nvl(6 * found.price_factor_as_planned), "auto")
    assert as_planned.cost.total == pytest.approx(sxm.cost.total)


@pytest.mark.parametrize("quick", [False, True])
def test_an_order_that_the_margins_reverse_is_undecided_and_has_a_range(close_price, quick):
    result = fleetplan.compare(rivals(close_price), by="node-type", quick=quick)
    (lead,), (found,) = result.ranking.leads, result.break_even
    assert (result.order, result.cheapest, lead.survives) == (("nvl", "sxm"), "sxm", False)
    assert lead.benchmarks[0] == result.options[1].pools[0].benchmark
    low, high = found.price_factor_range
    sxm, other = result.options
    assert high >= other.cost.total / sxm.like_for_like.total
    assert low <= other.like_for_like.total / sxm.cost.total
    assert low < 1 < high and found.price_factor is found.prices[0].break_even is None


def test_an_undecided_comparison_calls_nothing_cheapest(close_price, cli, tmp_path):
    words = said(cli, tmp_path, rivals(close_price), "compare", "--by", "node-type")
    assert "undecided between nvl and sxm" in words and "cheapest" not in words
    assert words.index("Like for like") < words.index("As planned, with a margin of")
    assert re.search(r"is undecided: USD [\d.]+ to [\d.]+ a GPU-hour", words)
    assert "fleetplan calibrate: - nvl in fp8" in words


def test_why_not_holds_the_plan_to_its_own_choice_at_one_margin(close_price, cli, tmp_path):
    result = fleetplan.explain(rivals(close_price), why_not="nvl")
    alike = result.why_not[0].like_for_like
    saving = alone(SXM, alike.margin).cost.total - alone(nvl(close_price), alike.margin).cost.total
    assert (
        alike.saving.total == pytest.approx(saving) and saving > 0 > result.why_not[0].saving.total
    )
    words = said(cli, tmp_path, rivals(close_price), "explain", "--why-not", "nvl")
    assert "Why not nvl? It is undecided." in words and "fleetplan calibrate" in words


def test_quick_says_what_it_did_not_test(cli, tmp_path):
    words = said(cli, tmp_path, rivals(6), "compare", "--by", "node-type", "--quick")
    assert "sxm is ahead; --quick did not test" in words and "cheapest" not in words


def test_a_fixed_margin_is_the_one_margin_and_takes_no_further_plan(plans_made):
    scenario = small_scenario(BAND, precisions=["fp16", "fp8"], headroom={"performance": 0.1})
    result = fleetplan.compare(scenario)
    assert plans_made == ["fp16", "fp8"]
    for option in result.options:
        assert (option.like_for_like.margin, option.like_for_like.total) == (0.1, option.cost.total)


def test_settings_on_the_same_hardware_are_at_one_margin_but_share_the_error(plans_made):
    scenario = small_scenario(node_types=[nvl(3)], headroom=AUTO)
    result = fleetplan.compare(scenario, by="bands.chat.peak_rps=20,62.4")
    alike = result.options[1].like_for_like
    assert len(plans_made) == 4 and result.ranking is None
    assert alike.total == alone(nvl(3), alike.margin).cost.total < result.options[1].cost.total


def test_margins_that_are_themselves_compared_are_left_as_they_are(cli, tmp_path):
    by = "headroom.performance=0,50%"
    result = fleetplan.compare(small_scenario(BAND), by=by)
    assert [option.like_for_like for option in result.options] == [None, None]
    assert result.options[1].saving.total < 0
    words = said(cli, tmp_path, small_scenario(BAND), "compare", "--by", by)
    assert "performance=0 is cheapest" in words and "Like for like" not in words


@pytest.mark.parametrize("floor", [{"min_quality": 0.98}, {}], ids=["stated", "default"])
def test_an_option_below_the_floor_is_priced_and_never_ranked(floor, cli, tmp_path):
    precisions = ["fp16", {"name": "fp8", "quality": 0.9}]
    scenario = small_scenario(BAND | floor, precisions=precisions, headroom=AUTO)
    result = fleetplan.compare(scenario)
    fp16, fp8 = result.options
    assert fp8.cost is None and fp8.cost_if_allowed == alone(SXM, "auto").cost.total
    assert fp8.like_for_like.total == alone(SXM, fp8.like_for_like.margin).cost.total
    assert fp8.cost_if_allowed < fp16.cost.total
    assert (result.cheapest, result.order) == ("fp16", ("fp16",))
    for command in (["compare"], ["explain", "--why-not", "fp8"]):
        words = said(cli, tmp_path, scenario, *command)
        assert "below the floor" in words and "cannot work" not in words
        assert f"{fp8.cost_if_allowed:,.0f}" in words


def test_an_option_that_only_its_own_margin_rules_out_is_undecided(cli, tmp_path):
    margin = (
        fleetplan.compare(rivals(1), by="node-type", quick=True).options[0].like_for_like.margin
    )
    enough = alone(nvl(1), margin).periods[0].nodes["nvl"]
    scenario = small_scenario(BAND, node_types=[SXM, nvl(1) | {"max_nodes": enough}], headroom=AUTO)
    result = fleetplan.compare(scenario, by="node-type")
    (lead,) = result.ranking.leads
    assert result.options[1].cost is lead.cheaper_with_margin is None
    assert (lead.cheaper, lead.survives) == ("nvl", False)
    assert "nvl in fp8 at TP1, under load" in lead.benchmarks
    for command in (["compare", "--by", "node-type"], ["explain", "--why-not", "nvl"]):
        assert "nvl may have no fleet" in said(cli, tmp_path, scenario, *command)


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ((0.8123, 1.2345), "undecided: USD 230,000 to 350,000 a node (now 285,000)."),
        ((None, 1.2345), "undecided: at most USD 350,000 a node"),
        ((0.8123, None), "undecided: at least USD 230,000 a node"),
        ((None, None), "is undecided."),
    ],
)
def test_a_range_has_two_digits_and_may_be_open(ends, words):
    price = OfferPrice(offer="a", key="purchase_price_per_node", stated=285_000, break_even=None)
    names = {"option": "a", "node_type": "hgx", "against": "b"}
    found = BreakEvenPrice(**names, prices=[price], price_factor_range=ends)
    assert words in break_even_words(found, "USD")
