"""Choosing each pool's routing policy."""

import json
from pathlib import Path

import pytest

import fleetplan
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.measurement import capacity_of, passing_part
from fleetplan.errors import InputError
from fleetplan.plans.audit import audit
from fleetplan.runtime.store import Store
from fleetplan.scenario import periods
from fleetplan.simulation.pass_rule import Stage, miss_ratio
from small_fleets import small_scenario, write_fleet

ONE_GPU = [{"name": "one", "gpu": "h100-sxm", "gpus": 1, "price_per_gpu_hour": 3}]
EVEN = {"peak_rps": 64, "input_tokens": 256, "output_tokens": 512}
EVEN["slo"] = {"percentile": 90, "ttft_ms": 60}
UNEVEN = {"peak_rps": 64, "input_tokens": {"mean": 2048, "cv": 1, "max": 10_000}}
SESSIONS = {"session": {"turns": 4, "added_tokens": 100}, "think_time_s": 1}
FIRST_RELEASE = Path(__file__).parents[1] / "compatibility" / "v1" / "plan.json"


def scenario_of(band, policy="auto", **values):
    usual = {"node_types": ONE_GPU, "resilience": "none", "routing": {"policy": policy}}
    return small_scenario(band, **usual | values)


def candidate_of(scenario):
    candidates = Candidates(scenario)
    return next(candidates.for_load(candidates.traffic.load(periods(scenario)[0])))


@pytest.mark.parametrize(("band", "winner"), [(EVEN, "round-robin"), (UNEVEN, "least-requests")])
def test_auto_carries_what_the_best_of_all_deployable_policies_does(band, winner):
    def capacity(policy):
        candidate = candidate_of(scenario_of(band, policy, engine="vllm"))
        pools = candidate.simulated(4, ((candidate.streams[0], 1.0),))
        found = capacity_of(pools, Store(True), Stage.USUAL)
        return found.multiple, candidate.setups[found.setup].policy

    each = [
        capacity(policy)[0]
        for policy in ("round-robin", "random", "power-of-two", "least-requests")
    ]
    assert capacity("auto") == (pytest.approx(max(each), rel=0.011), winner)
    assert min(each[0], each[3]) < 0.97 * max(each)


def test_a_policy_that_loses_at_the_best_budget_of_another_is_tried_at_its_own(load):
    """Round-robin peaks at 512 tokens, where least-requests does worse; at 1,024 it does better."""
    documents = (
        "{name: docs, peak_rps: 1.88, input_tokens: {p50: 8000, p95: 20000, max: 30000},"
        " output_tokens: 400, slo: {percentile: 95, ttft_ms: 6000, tpot_ms: 80}}"
    )
    candidate = candidate_of(load(f"bands=[{documents}]", "precisions=[fp8]", "tp=[2]"))
    pools = candidate.simulated(4, ((candidate.streams[0], 1.88),))
    passing = [n for n, pool in enumerate(pools) if miss_ratio(pool, Stage.USUAL) <= 1]
    assert {candidate.setups[n].policy for n in passing} == {"least-requests"}
    for likeliest in range(0, len(pools), 2):
        found = passing_part(pools, Stage.USUAL, likeliest, Store(True))
        assert (found.multiple, found.setup in passing) == (1, True)


def test_a_plan_is_replayed_under_the_policy_that_it_chose_unless_another_is_named():
    scenario = scenario_of(UNEVEN | {"peak_rps": 200})
    plan = fleetplan.plan(scenario)
    assert [pool.routing_policy for pool in plan.periods[0].pools] == ["least-requests"]
    assert not any("exported router" in warning for warning in plan.warnings)
    assert fleetplan.verify(plan).passed
    other = fleetplan.verify(plan, ["routing.policy=random"])
    assert not other.passed
    assert any("random, in place of its own least-requests" in note for note in other.notes)


def test_a_fleet_file_is_given_the_best_policy_unless_it_has_one(tmp_path):
    def verified(**pool):
        scenario = scenario_of(UNEVEN)
        return fleetplan.verify(scenario, fleet=write_fleet(tmp_path, scenario, 4, **pool))

    assert "all is given the routing_policy least-requests" in verified().notes
    assert verified(routing_policy="random").fleets[0].pools[0].routing_policy == "random"


def test_a_plan_with_least_loaded_says_that_no_exported_router_has_it():
    plan = fleetplan.plan(scenario_of({}, "least-loaded"))
    for said in (plan.warnings, fleetplan.verify(plan).notes):
        assert any("no exported router has the least-loaded policy" in line for line in said)
    faults = audit(plan.model_copy(update={"scenario": scenario_of({})}))
    assert faults == [
        "Q1: chat-1 is routed by least-loaded, which routing.policy: auto does not allow"
    ]


def test_the_pools_of_a_first_release_take_their_scenarios_policy():
    stored = json.loads(FIRST_RELEASE.read_text())
    stored["scenario"]["routing"]["policy"] = "round-robin"
    plan = fleetplan.Plan.model_validate(stored)
    assert {pool.routing_policy for period in plan.periods for pool in period.pools} == {
        "round-robin"
    }


@pytest.mark.parametrize(
    ("engine", "affinities"),
    [("vllm", ("session-hash", "cache-aware")), ("sglang", ("session-hash",))],
)
def test_affinity_is_weighed_first_where_the_cache_is_simulated(engine, affinities):
    candidate = candidate_of(scenario_of(SESSIONS, engine=engine))
    assert candidate.policies == (*affinities, "round-robin", "least-requests")
    assert all(setup.args.enable_prefix_caching for setup in candidate.setups)


def test_cache_aware_is_refused_for_an_engine_that_gives_the_router_no_tokens(tmp_path):
    scenario = scenario_of({}, engine="sglang")
    fleet = write_fleet(tmp_path, scenario, 2, routing_policy="cache-aware")
    with pytest.raises(InputError, match="cannot get from sglang"):
        fleetplan.verify(scenario, fleet=fleet)
    with pytest.raises(InputError, match="cannot get from sglang"):
        fleetplan.plan(scenario, ["routing.policy=cache-aware"])
