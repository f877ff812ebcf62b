"""What the table infers from a few simulations, against simulating every pool for itself."""

from itertools import product

import pytest
from hypothesis import given, strategies as st

import fleetplan
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.curve import spans_in_proportion
from fleetplan.capacities.pools import LoadedPool, demand_on
from fleetplan.capacities.table import CapacityTable
from fleetplan.capacities.threshold import highest_value
from fleetplan.runtime.resources import make_runtime
from fleetplan.scenario import periods
from fleetplan.simulation.pass_rule import Stage, planner_accepts
from fleetplan.simulation.streams import scaled
from small_fleets import small_scenario

LONG = {"name": "long", "input_tokens": 4096, "slo": {"percentile": 90, "ttft_ms": 900}}


@pytest.fixture
def table():
    with make_runtime(fleetplan.Options()) as runtime:
        yield CapacityTable(runtime)


def demands_of(*bands):
    candidates = Candidates(scenario := small_scenario(*bands))
    load = candidates.traffic.load(periods(scenario)[0])
    return {candidate: demand_on(candidate, load) for candidate in candidates.for_load(load)}


def share_in(spans, alive):
    return next((s.share_at(alive) for s in spans if s.least <= alive <= s.most), 0)


def is_accepted(candidate, alive, load):
    return any(map(planner_accepts, candidate.simulated(alive, load)))


def test_no_pool_passes_above_the_bound_that_other_sizes_and_mixes_give_it(table):
    demands = demands_of({"peak_rps": 600}, LONG | {"peak_rps": 120})
    ceilings = {
        candidate: table.optimistic_spans(candidate, demand)
        for candidate, demand in demands.items()
    }
    for candidate, demand in demands.items():
        other_mix = (demand[0], *scaled(demand[1:], 0.5))
        assert table.estimate_anew([LoadedPool(candidate, 8, other_mix, 1)])
    lowered = 0
    for (candidate, demand), alive in product(demands.items(), (1, 3, 7)):
        bound = share_in(table.optimistic_spans(candidate, demand), alive)
        lowered += bound < 0.98 * share_in(ceilings[candidate], alive)
        assert not is_accepted(candidate, alive, scaled(demand, 1.01 * bound))
    assert lowered >= 3


def test_a_failed_verdict_lowers_the_bound_to_a_load_that_passes(table):
    ((candidate, demand),) = demands_of({"peak_rps": 140}).items()
    overloaded = LoadedPool(candidate, 5, demand, 1)
    assert not table.all_pass([overloaded], Stage.FULL)
    assert table.is_refuted(overloaded)
    while not table.all_pass([lowered := at_its_bound(table, overloaded)], Stage.FULL):
        assert table.is_refuted(lowered)
    assert is_accepted(candidate, 5, scaled(demand, lowered.share))
    assert not is_accepted(candidate, 5, scaled(demand, 1.03 * lowered.share))
    assert share_in(table.passed_spans(candidate, demand), 5) == pytest.approx(lowered.share)
    assert not share_in(table.passed_spans(candidate, demand), 4)


def at_its_bound(table, pool):
    share = share_in(table.optimistic_spans(pool.candidate, pool.demand), pool.alive)
    return LoadedPool(pool.candidate, pool.alive, pool.demand, share)


@given(st.lists(st.tuples(st.integers(1, 20), st.floats(0.01, 0.3)), min_size=1, max_size=5))
def test_passed_loads_hold_for_larger_pools_up_to_the_first_that_carries_all(passes):
    spans = spans_in_proportion(passes)
    for alive in range(1, spans[-1].most + 1):
        expected = alive * max((share for size, share in passes if size <= alive), default=0)
        assert share_in(spans, alive) == pytest.approx(expected)
        assert (expected >= 1 - 1e-6) == (alive == spans[-1].most)


@given(edge=st.floats(1e-3, 1e3), start=st.floats(0.1, 10))
def test_the_highest_value_is_within_a_step_of_the_edge(edge, start):
    assert edge / 1.0101 < highest_value(edge.__ge__, 1e-4, 1e4, start) <= edge
    assert highest_value(edge.__ge__, 1.02 * edge, 1e4, start) == 0
