"""A short time limit, or many fixed charges, may leave a gap, but never a job undone."""

import random

import pytest
from pytest import approx

import fleetplan
from fleetplan import Options
from fleetplan.planning.planner import make_plan
from fleetplan.runtime.resources import make_runtime
from order_cases import RENT, buy, node, order_scenario, planned
from small_fleets import small_scenario


@pytest.mark.parametrize("peak_rps", [150, 260, 420])
def test_a_budget_that_only_the_best_fleet_meets_is_met_with_no_time_to_search(peak_rps):
    bands = {"peak_rps": peak_rps}, {"name": "code", "peak_rps": 7, "input_tokens": 1000}
    best = fleetplan.plan(small_scenario(*bands, tp=[1, 2])).cost.total
    scenario = small_scenario(*bands, tp=[1, 2], finance={"budget_per_quarter": best + 1})
    assert fleetplan.plan(scenario, options=Options(time_limit_s=0)).cost.total == approx(best)


@pytest.mark.parametrize("seed", range(3))
def test_many_fixed_charges_are_planned_to_within_their_gap_of_the_proved_best(seed):
    draw = random.Random(seed)

    def quote(price):
        discounts = [{"from_nodes": 3, "share": 0.08}]
        return buy(price, 6, one_off_cost=draw.randrange(500, 3000), discounts=discounts)

    peaks = sorted(draw.randrange(10, 70) for _ in range(6))  # 18 fixed charges
    second = quote(draw.randrange(11000, 15000)) | {"name": "second"}
    types = node(RENT, quote(12000), second), node(quote(7500), name="nvl")
    plan = planned(peaks, *types)
    with make_runtime(Options(gap=0)) as runtime:  # Proving the verdict too would take far longer.
        proved = make_plan(order_scenario(peaks, *types), runtime, side_questions=False)
    assert proved.status == "optimal" and plan.cost.gap <= 0.0101
    assert plan.cost.lower_bound - 0.01 <= proved.cost.total <= plan.cost.total + 0.01
