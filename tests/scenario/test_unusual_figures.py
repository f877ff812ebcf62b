"""A price or a draw in the wrong unit is questioned, and an honest one never is."""

import pytest
from hypothesis import given, strategies as st

from fleetplan.errors import InputError
from fleetplan.loading import revise_scenario
from small_fleets import small_scenario

# Roughly what a US dollar buys. Prices may also be written in thousands.
PER_USD = {"USD": 1, "EUR": 0.9, "KWD": 0.3, "INR": 85, "JPY": 150, "KRW": 1400, "IDR": 16000}
PER_USD["kUSD"] = 0.001
HGX, BUY = "node_types.hgx", "node_types.hgx.offers.buy"


def priced(currency="USD", rent=3.0, purchase=300_000, kwh=0.12):
    rate = PER_USD[currency]
    buy = {"name": "buy", "kind": "buy", "purchase_price_per_node": purchase * rate}
    node = {"name": "hgx", "gpu": "h100", "gpus": 8, "price_per_gpu_hour": rent * rate}
    node["offers"] = [buy | {"life_quarters": 16}]
    return small_scenario(currency=currency, node_types=[node], site={"price_per_kwh": kwh * rate})


def questioned(scenario, *overrides):
    try:
        revise_scenario(scenario, overrides)
    except InputError as error:
        assert all(
            "usual" in problem.message or "draws" in problem.message for problem in error.problems
        )
        return [problem.field for problem in error.problems]
    return []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("site.price_per_kwh", 180),
        ("site.price_per_kwh", 12),
        (f"{HGX}.price_per_gpu_hour", 160),
        (f"{HGX}.price_per_gpu_hour", 17520),
        (f"{HGX}.price_per_node_hour", 17520),
        (f"{HGX}.price_per_node_month", 24),
        (f"{HGX}.power_kw", 10200),
        (f"{HGX}.power_kw", 700),
        (f"{BUY}.purchase_price_per_node", 300),
        (f"{BUY}.purchase_price_per_node", "300M"),
        (f"{BUY}.upkeep_per_node_month", "1500k"),
    ],
)
def test_a_figure_in_another_unit_is_named(key, value):
    assert questioned(priced(), f"{key}={value}") == [key]


def test_a_later_price_is_questioned_too():
    changes = f"{BUY}.changes=[{{period: 2027Q2, purchase_price_per_node: 280}}]"
    (field,) = questioned(priced(), "forecast.start=2027Q1", changes)
    assert field == f"{BUY}.changes.0.purchase_price_per_node"


@given(
    st.sampled_from(list(PER_USD)),
    st.just(0) | st.floats(0.5, 13),
    st.just(0) | st.floats(60_000, 600_000),
    st.just(0) | st.floats(0.02, 0.45),
)
def test_honest_prices_pass_in_any_currency(currency, rent, purchase, kwh):
    assert questioned(priced(currency, rent, purchase, kwh)) == []


@pytest.mark.parametrize("currency", PER_USD)
@pytest.mark.parametrize("slip", [{"kwh": 180}, {"rent": 3000}, {"purchase": 300}])
def test_a_slip_of_a_thousand_is_questioned_in_any_currency(currency, slip):
    assert questioned(priced(currency, **slip))


def test_a_small_upkeep_is_honest():
    assert questioned(priced(), f"{BUY}.upkeep_per_node_month=1") == []


def test_the_round_prices_of_an_example_are_honest():
    assert questioned(priced(rent=0.01, purchase=1000, kwh=1)) == []
