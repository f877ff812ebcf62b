"""What cuts leave, against trying every small fleet."""

import math
from itertools import product

from hypothesis import given, strategies as st
from pytest import approx

from fleetplan_solvers.cuts import Cut, least_nodes_left, separating_prices
from fleetplan_solvers.linear import Solver

KINDS = ("a", "b", "c")
CUTS = st.builds(
    Cut,
    prices=st.fixed_dictionaries(dict.fromkeys(KINDS, st.sampled_from([0, 1, 2.5]))),
    most=st.dictionaries(st.sampled_from(KINDS), st.integers(0, 3)),
    bound=st.sampled_from([0, 2, 4.5, 5, math.inf]),
)


@given(st.lists(st.lists(CUTS, max_size=3), min_size=1, max_size=3))
def test_a_fleet_escapes_the_cuts_just_when_it_holds_one_that_is_left(levels):
    left = least_nodes_left(levels, KINDS)
    for level, counts in product(range(len(levels)), product(range(7), repeat=3)):
        nodes = dict(zip(KINDS, counts, strict=True))
        is_ruled_out = any(
            cut.rules_out(nodes) for level_cuts in levels[level:] for cut in level_cuts
        )
        listed = (fleet for level_fleets in left[: level + 1] for fleet in level_fleets)
        assert any(all(nodes[k] >= fleet[k] for k in KINDS) for fleet in listed) != is_ruled_out


def test_separating_prices_make_the_known_fleets_cost_the_same():
    fleets = [{"a": 10, "b": 0}, {"a": 0, "b": 40}]
    prices, below = separating_prices({"a": 4, "b": 16}, fleets, {"a": 7, "b": 3}, Solver())
    assert (prices["a"] / prices["b"], below) == approx((4, 0.2))


def test_a_cut_bounds_the_fleets_at_other_prices_only_within_its_limits():
    cut, prices = Cut({"a": 2, "b": 4}, {"b": 3}, bound=20), {"a": 3, "b": 2}
    allowed = [(a, b) for a in range(12) for b in range(4) if not cut.rules_out({"a": a, "b": b})]
    assert cut.bound_at(prices, {"b": 3}) == 10 <= min(3 * a + 2 * b for a, b in allowed)
    assert cut.bound_at(prices, {"b": 4}) == cut.bound_at(prices, {}) == 0
