"""Futures with their own demand by band, worked by hand. A node carries 10 requests/s."""

from pytest import approx

from fleetplan import plan
from order_cases import QUARTERS, RENT, buy, node, order_scenario, orders, planned
from small_fleets import small_scenario

THOUSANDS = 2190 * 3600 / 1000  # of requests in a quarter, at one a second
FUTURES = [{"name": "base", "probability": 0.75}, {"name": "other", "probability": 0.25}]
SLOW_TO_COME = node(buy(8000, lead_quarters=1), holdings=[{"count": 4}])


def rows(band, future, *peaks, **more):
    return [
        {"period": quarter, "band": band, "future": future, "peak_rps": peak, **more}
        for quarter, peak in zip(QUARTERS, peaks, strict=False)
    ]


def two_bands(table, nodes, cost_per_rps):
    measured = order_scenario([1], nodes).bands[0].measured
    scenario = small_scenario(
        {"name": "a", "measured": measured},
        {"name": "b", "measured": measured},
        node_types=[nodes],
        resilience={"lose": "none"},
        site={"price_per_kwh": 0},
        forecast={"table": table},
        futures=FUTURES,
        finance={"shortfall_price": cost_per_rps / THOUSANDS},
    )
    return plan(scenario)


def test_rows_give_what_the_same_growth_gives():
    money = {"finance": {"shortfall_price": 1000 / THOUSANDS}}
    table = rows("chat", "base", 40, 40) + rows("chat", "other", 40, 62.5)
    by_rows = planned([], SLOW_TO_COME, futures=FUTURES, forecast={"table": table}, **money)
    growing = [FUTURES[0], FUTURES[1] | {"extra_growth_per_quarter": 0.5625}]
    by_growth = planned([40, 40], SLOW_TO_COME, futures=growing, **money)
    assert orders(by_rows) == orders(by_growth) == [(0, "buy", 2)]
    assert by_rows.risk == by_growth.risk


def shifting(cost_per_rps):
    """In the other future a halves and b doubles, which takes a fifth node at 2,000."""
    table = rows("a", "base", 20, 20) + rows("a", "other", 20, 10)
    table += rows("b", "base", 20, 20) + rows("b", "other", 20, 40)
    return two_bands(table, SLOW_TO_COME, cost_per_rps)


def test_what_one_band_frees_serves_another():
    made = shifting(cost_per_rps=1000)
    assert orders(made) == [(0, "buy", 1)]
    assert made.risk.futures[1].planned.unserved_requests == 0


def test_only_the_band_that_grew_falls_short():
    """Four nodes serve all 10 of a, and 30 of b's 40."""
    made = shifting(cost_per_rps=100)
    other = made.risk.futures[1].planned
    assert orders(made) == []
    assert (other.cost, other.worst_unserved_share) == approx((1000, 0.2))
    assert other.unserved_requests == approx(10 * THOUSANDS * 1000)


def test_a_band_may_exist_in_one_future_only():
    table = rows("a", "base", 20, 20) + rows("a", "other", 20, 20)
    table += rows("b", "base", 0, 0) + rows("b", "other", 0, 10)
    made = two_bands(table, node(RENT), cost_per_rps=1000)
    assert [future.planned.cost for future in made.risk.futures] == approx([12000, 15000])
