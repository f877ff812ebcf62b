"""A quote's keys: how they are read, set, stored and refused."""

from itertools import product

import pytest
from hypothesis import given, settings, strategies as st

from fleetplan.errors import InputError
from fleetplan.loading import revise_scenario
from fleetplan.scenario import Scenario
from fleetplan.scenario.racks import rack_patterns
from order_cases import buy, manual_quote, node, order_scenario, reserve

NODE = "node_types.sxm"
QUOTE, RENT = f"{NODE}.offers.buy", f"{NODE}.offers.rent"


def offer_with(*settings):
    scenario = revise_scenario(manual_quote(), [f"{QUOTE}.{setting}" for setting in settings])
    assert Scenario.model_validate_json(scenario.model_dump_json()) == scenario
    return scenario.node_types[0].offers[0]


def refusal(*overrides):
    with pytest.raises(InputError) as caught:
        revise_scenario(manual_quote(), overrides)
    return str(caught.value)


@pytest.mark.parametrize(
    ("setting", "life_and_lead"),
    [
        ("lead_weeks=0", (4, 0)),
        ("lead_weeks=13", (4, 1)),
        ("lead_weeks=14", (4, 2)),
        ("lead_weeks=+40%", (4, 2)),
        ("lead_weeks=null", (4, 0)),
        ("lead_quarters=2", (4, 2)),
        ("life_years=3.5", (14, 1)),
        ("life_years=3.4", (13, 1)),
        ("life_years=+50%", (6, 1)),
        ("life_quarters=9", (9, 1)),
    ],
)
def test_years_and_weeks_become_quarters(setting, life_and_lead):
    offer = offer_with(setting)
    assert (offer.life_quarters, offer.lead_quarters) == life_and_lead


def test_each_term_can_be_set():
    offer = offer_with("discounts.0.share=6%", "one_off_cost=+50%", "tax_rate=8%", "deposit=null")
    assert (offer.one_off_cost, offer.tax_rate, offer.deposit) == (3000, 0.08, None)
    assert [offer.discount_on(nodes) for nodes in (3, 4)] == [0, 0.06]


@pytest.mark.parametrize(
    ("override", "words"),
    [
        (f"{QUOTE}.one_time_cost=60k", "one_off_cost"),
        (f"{QUOTE}.sales_tax=8%", "tax_rate"),
        (f"{QUOTE}.volume_discount=6%", "discounts: [{from_nodes"),
        (f"{QUOTE}.down_payment=30%", "deposit"),
        (f"{QUOTE}.lead_time=14", "lead_weeks"),
        (f"{QUOTE}.valid_until=2027-02-15", "not modelled"),
        ("finance.contingency=10%", "not modelled"),
        ("finance.annual_budget=2M", "budget_per_year"),
        (f"{QUOTE}.tax_rate=8", "Did you mean 8%?"),
        (f"{QUOTE}.discounts.0.share=100%", "less than 1"),
        (f"{QUOTE}.discounts=[{{from_nodes: 2, share: 5%}}, {{from_nodes: 2, share: 6%}}]", "two"),
        (
            f"{QUOTE}.discounts=[{{from_nodes: 8, share: 2%}}, {{from_nodes: 4, share: 6%}}]",
            "add up",
        ),
        (f"{QUOTE}.lead_weeks=52", "lead_weeks: a lead time of 4 quarters is beyond"),
        (f"{RENT}.tax_rate=8%", "a rent offer has no tax_rate"),
        (f"{RENT}.life_years=2", "a rent offer has no life_years\n"),
        (f"{NODE}.holdings=[{{count: 1, balance_per_node: 5}}]", "first_period"),
        (f"{NODE}.holdings=[{{count: 1, price_per_gpu_hour: 2}}]", "has no price_per_gpu_hour"),
        ("site.max_kw_per_rack=17000", "not W"),
        ("site.price_per_kw_month=0.12", "one kW for a month"),
        ("finance.spent_this_year=51k", "more than budget_per_year"),
    ],
)
def test_a_slip_is_refused_with_its_fix(override, words):
    alone = [f"{RENT}=null"] if "lead_weeks" in override else []
    assert words in refusal(override, *alone) + "\n"


@pytest.mark.parametrize(
    ("offer", "words"),
    [
        (buy(4000, life_years=1), "says again what life_years says"),
        (buy(4000, lead_weeks=3, lead_quarters=1), "says again what lead_weeks says"),
        (reserve(500, deposit="30%"), "a reserve offer has no deposit"),
    ],
)
def test_terms_that_cannot_stand_together_are_refused(offer, words):
    with pytest.raises((InputError, ValueError), match=words):
        order_scenario([10, 10], node(offer))


def racked(sizes, **site):
    values = manual_quote().model_dump(mode="json", exclude_none=True)
    values["node_types"] += [
        node(buy(4000), rack_units=units, power_kw=kw) | {"name": f"type{n}"}
        for n, (units, kw) in enumerate(sizes)
    ]
    values["node_types"][0]["offers"].pop(0)  # It is only rented, and takes no room.
    return Scenario.model_validate(values | {"site": values["site"] | site})


def test_too_many_ways_to_fill_a_rack_are_refused():
    with pytest.raises(InputError, match="100,000 ways"):
        revise_scenario(racked([(1, 0.1)] * 6, max_kw_per_rack=None), [])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(5, 50), st.integers(1, 20)), min_size=1, max_size=3))
def test_nodes_fit_a_rack_exactly_when_some_pattern_holds_them(sizes):
    patterns = rack_patterns(racked(sizes, max_kw_per_rack=17))
    for counts in filter(any, product(range(10), repeat=len(sizes))):
        units, kw = (
            sum(n * size[k] for n, size in zip(counts, sizes, strict=True)) for k in (0, 1)
        )
        holds = (
            all(pattern.get(f"type{t}", 0) >= n for t, n in enumerate(counts))
            for pattern in patterns
        )
        assert any(holds) == (units <= 42 and kw <= 17)
