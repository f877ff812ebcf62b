import math
from itertools import combinations, product

import pytest
from hypothesis import assume, given, strategies as st

import fleetplan
from fleetplan.plans.audit import audit
from fleetplan.plans.failures import (
    cover_of,
    loading_s,
    replicas_alive,
    uncovered_hours_per_year,
)
from fleetplan.plans.fleet import Layout
from fleetplan.scenario import Resilience
from small_fleets import small_scenario

POLICIES = {
    "none": {"lose": "none"},
    "gpu": {"lose": "gpu"},
    "node": {"lose": "node"},
    "two nodes": {"count": 2},
    "upgrade": {"upgrade_nodes": 1},
    "zone": {"lose": "zone", "zones": 2},
    "zone and upgrade": {"lose": "zone", "zones": 3, "upgrade_nodes": 1},
    "cold": {"spare": "cold"},
}


@pytest.fixture(scope="module")
def plans():
    return {
        name: fleetplan.plan(small_scenario({"peak_rps": 55}, resilience=policy))
        for name, policy in POLICIES.items()
    }


def fewest_left(pool, placement, resilience):
    """Every set of zones, then of nodes, then of GPUs, one by one."""
    nodes = [(lay.zone, lay.replicas.get(pool, 0)) for lay in placement for _ in range(lay.count)]
    replicas = [(zone, n, slot) for n, (zone, held) in enumerate(nodes) for slot in range(held)]
    lost = dict.fromkeys(("zone", "node", "gpu"), 0)
    lost[resilience.lose] = resilience.count * (resilience.spare == "hot")
    return min(
        sum(r[0] not in zones and r[1] not in down and r not in broken for r in replicas)
        for zones, down, broken in product(
            combinations(range(resilience.zones), lost["zone"]),
            combinations(
                range(len(nodes)), min(lost["node"] + resilience.upgrade_nodes, len(nodes))
            ),
            combinations(replicas, min(lost["gpu"], len(replicas))),
        )
    )


def test_more_cover_never_costs_less(plans):
    costs = [plans[name].cost.total for name in ("none", "gpu", "node", "two nodes")]
    assert costs == sorted(costs)
    assert costs[0] < costs[2] < costs[3]
    assert plans["upgrade"].cost.total == plans["two nodes"].cost.total


@pytest.mark.parametrize("name", POLICIES)
def test_each_plan_survives_every_failure_set_on_the_fewest_nodes(plans, name):
    plan, needed = plans[name], plans["none"].periods[0].pools[0].replicas
    period, resilience = plan.periods[0], plan.scenario.resilience
    (pool,) = period.pools
    assert fewest_left(pool.name, period.placement, resilience) == pool.replicas_alive >= needed
    assert period.checks[-1].activity.replicas == pool.replicas_alive
    one_fewer = period.nodes["pair"] - 1 - (name == "cold")
    for zones in product(range(resilience.zones), repeat=one_fewer):
        full = [Layout(node_type="pair", count=1, replicas={"p": 2}, zone=zone) for zone in zones]
        assert fewest_left("p", full, resilience) < needed


@given(
    nodes=st.lists(st.tuples(*map(st.integers, (1, 0, 0), (2, 4, 2))), min_size=1, max_size=4),
    lose=st.sampled_from(["none", "gpu", "node", "zone"]),
    count=st.integers(1, 2),
    upgrade_nodes=st.integers(0, 2),
)
def test_the_audit_and_the_replay_find_the_worst_of_all_failure_sets(plans, nodes, **policy):
    resilience = Resilience(**policy, zones=3 if policy["lose"] == "zone" else 1)
    plan, period = plans["node"], plans["node"].periods[0]
    name = period.pools[0].name
    placement = [
        Layout(node_type="pair", count=count, replicas={name: held}, zone=zone % resilience.zones)
        for count, held, zone in nodes
    ]
    left = fewest_left(name, placement, resilience)
    assert replicas_alive(name, placement, cover_of(resilience)) == left
    assume(left)

    def objects_to(replayed):
        check = period.checks[0]
        check = check.model_copy(
            update={"activity": check.activity.model_copy(update={"replicas": replayed})}
        )
        changed = {
            "scenario": plan.scenario.model_copy(update={"resilience": resilience}),
            "periods": (period.model_copy(update={"placement": placement, "checks": [check]}),),
        }
        return any("a failure leaves" in fault for fault in audit(plan.model_copy(update=changed)))

    assert not objects_to(left)
    assert objects_to(left + 1)


def test_a_plan_fails_its_replay_against_more_cover_than_it_has(plans):
    assert fleetplan.verify(plans["node"]).passed
    assert not fleetplan.verify(plans["node"], ["resilience.count=2"]).passed
    assert not fleetplan.verify(plans["none"], ["resilience={spare: cold}"]).passed


def test_cold_spares_stand_idle_and_the_plan_says_how_long_the_slo_is_missed(plans):
    period = plans["cold"].periods[0]
    assert [layout.count for layout in period.placement if not layout.replicas] == [1]
    # Two copies of 9.08 GB: 7 billion weights of one byte, and two tables of 0.53 billion of two.
    assert period.cold_start_s == pytest.approx(70 + 300 + 2 * 9.08, abs=1)
    assert any("spares are cold" in warning for warning in plans["cold"].warnings)


def test_a_restart_worked_by_hand():
    resilience = Resilience(startup_s=60, storage_gb_per_s=2)
    assert loading_s(resilience, weights_gib=100) == pytest.approx(60 + 107.374 / 2, abs=0.01)


@pytest.mark.parametrize("count", [1, 2])
def test_uncovered_hours_equal_a_sum_over_every_state(count):
    # Up for 10 days on average, then down for one.
    resilience = Resilience(count=count, failures_per_1000_node_days=100, repair_hours=24)
    states = (state for state in product([0, 1], repeat=6) if sum(state) > count)
    chance = sum(math.prod(1 / 11 if down else 10 / 11 for down in state) for state in states)
    assert uncovered_hours_per_year(resilience, nodes=6) == pytest.approx(8760 * chance)


def test_a_fleet_that_has_outgrown_one_node_is_warned_and_a_target_chooses_the_count():
    fragile = {"failures_per_1000_node_days": 40}
    warned = fleetplan.plan(small_scenario({"peak_rps": 55}, resilience=fragile))
    assert any("outgrown its cover" in warning for warning in warned.warnings)
    target = fragile | {"max_uncovered_hours_per_year": 1}
    plan = fleetplan.plan(small_scenario({"peak_rps": 55}, resilience=target))
    count = plan.scenario.resilience.count
    assert plan.periods[0].uncovered_hours_per_year <= 1
    assert not any("outgrown" in warning for warning in plan.warnings)
    fewer = fleetplan.plan(
        small_scenario({"peak_rps": 55}, resilience=fragile | {"count": count - 1})
    )
    assert fewer.periods[0].uncovered_hours_per_year > 1
