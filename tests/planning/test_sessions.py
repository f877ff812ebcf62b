"""Users and simulated caches, from the scenario's keys to the plan, its replay and its drill."""

import json
from pathlib import Path

import numpy as np
import pytest

import fleetplan
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.prefix_caches import lost_share
from fleetplan.plans.cautions import cautions
from fleetplan.scenario import periods
from fleetplan.simulation.miss_ratios import passes
from fleetplan.simulation.pass_rule import planner_accepts, replay
from fleetplan.simulation.samplers import sampler_of
from fleetplan.simulation.steady_run import SteadyRun
from fleetplan_solvers.fleet import Cover
from request_logs import conversations, hashed_log
from small_fleets import VALUES, sample_of, small_scenario, write_fleet

USERS = {"peak_rps": None, "peak_concurrent_users": 60, "think_time_s": 1}
SESSIONS = USERS | {
    "peak_concurrent_users": 300,
    "think_time_s": 10,
    "input_tokens": 8000,
    "session": {"turns": 20, "added_tokens": 200},
    "slo": {"percentile": 90, "ttft_ms": 1500, "tpot_ms": 80},
}


def with_host_cache(gib):
    return [VALUES["node_types"][0] | {"host_cache_gib": gib}]


def replayed(tmp_path, scenario, replicas, **pool):
    fleet = write_fleet(tmp_path, scenario, replicas, **pool)
    return {(c.state, c.band, c.metric): c for c in fleetplan.verify(scenario, fleet=fleet).checks}


def only_candidate(scenario):
    candidates = Candidates(scenario)
    load = candidates.traffic.load(periods(scenario)[0])
    return next(candidates.for_load(load)), load


def test_users_get_what_they_are_promised_from_the_fewest_replicas(tmp_path):
    scenario = small_scenario(USERS, resilience="none")
    plan = fleetplan.plan(scenario)
    (pool,), checks = plan.periods[0].pools, plan.periods[0].checks
    (users,) = (check.users for check in checks if check.users)
    assert users.in_flight < users.users == 60
    assert users.promised_requests_per_s == pytest.approx(60 / (1 + 0.3 + 16 * 0.03), rel=1e-3)
    assert users.promised_requests_per_s < users.requests_per_s < 60
    assert users.requests_per_s == pytest.approx(checks[0].activity.goodput_rps, rel=0.12)
    assert fleetplan.verify(plan).passed
    fewer = replayed(tmp_path, scenario, (pool.replicas - 1) // 2 * 2 or 1)
    assert not all(check.passed for check in fewer.values())


def test_a_fleet_that_keeps_users_waiting_fails_though_its_percentiles_hold(tmp_path):
    crowd = USERS | {"peak_concurrent_users": 1000, "slo": {"percentile": 90, "tpot_ms": 500}}
    checks = replayed(tmp_path, small_scenario(crowd, resilience="none"), 1)
    assert checks["healthy", "chat", "tpot_ms"].passed
    waited = checks["healthy", "chat", "mean_reply_ms"]
    assert not waited.passed
    assert waited.users.requests_per_s < waited.users.promised_requests_per_s


@pytest.mark.parametrize("band", [USERS, SESSIONS])
def test_no_population_passes_beyond_the_ceiling(band):
    loose = {"slo": {"percentile": 50, "ttft_ms": 5000, "tpot_ms": 200}}
    candidate, load = only_candidate(small_scenario(band | loose, resilience="none"))
    ((stream, amount),), most = load, candidate.ceiling.multiple(load)
    assert not passes(sample_of(candidate, 1, ((stream, amount * most),), 1, seed=1))
    assert passes(sample_of(candidate, 1, ((stream, amount * most / 40),), 1, seed=1))


def test_a_plan_of_sessions_counts_the_cache_that_a_node_takes_with_it():
    plan = fleetplan.plan(small_scenario(SESSIONS, headroom={"performance": "auto"}))
    (pool,) = plan.periods[0].pools
    assert pool.routing_policy in ("session-hash", "cache-aware")
    assert pool.engine_args.enable_prefix_caching
    assert pool.evidence == "extrapolated"
    assert "loaded sessions" in pool.missing_evidence
    hits = {check.state: check.activity.prefix_hit_rate for check in plan.periods[0].checks}
    assert hits["degraded"] < hits["healthy"] < 0.95  # A twentieth of the turns are first ones.
    assert fleetplan.verify(plan).passed
    (drilled,) = fleetplan.drill(plan).pools
    usual, lost = np.mean(drilled.uncached_share[:4]), 1 - pool.replicas_alive / pool.replicas
    # In the first column after the failure, the lost replicas' hits are gone.
    assert drilled.uncached_share[4] - usual == pytest.approx(lost * (1 - usual), rel=0.4)


def test_host_memory_serves_what_the_gpus_evict(tmp_path):
    def activity(gib):
        scenario = small_scenario(SESSIONS, resilience="none", node_types=with_host_cache(gib))
        checks = replayed(tmp_path, scenario, 4, routing_policy="session-hash")
        return checks["healthy", "chat", "ttft_ms"].activity

    without, with_it = activity(0), activity(1024)
    assert without.host_hit_rate is None
    assert without.prefix_hit_rate < 0.7 < 0.9 < with_it.prefix_hit_rate
    assert with_it.host_hit_rate > 0.2
    for point in with_it.memory_over_time:
        held_tokens = point.active_tokens + point.retained_tokens
        assert held_tokens == pytest.approx(with_it.resident_tokens.limit, rel=0.02)


def test_a_replicas_host_cache_worked_by_hand():
    # Llama 8B holds 2 x 32 layers x 8 heads x 128 x 2 bytes a token, which is 2**17.
    candidate, _ = only_candidate(small_scenario(SESSIONS, node_types=with_host_cache(512)))
    (setup, *_), tokens = candidate.setups, 256 * 2**30 // 2**17
    server = setup.simulated.bare
    assert setup.args.kv_offloading_size == 256
    assert server.host_blocks * server.block_tokens == tokens
    assert server.host_read_s_per_block / server.block_tokens == pytest.approx(2**17 / 51e9)
    small, _ = only_candidate(small_scenario(SESSIONS, node_types=with_host_cache(64)))
    assert small.setups[0].args.kv_offloading_size is None


def test_a_fleet_with_caching_off_hits_nothing(tmp_path):
    scenario = small_scenario(SESSIONS, resilience="none")
    checks = replayed(tmp_path, scenario, 8, engine_args={"enable_prefix_caching": False})
    assert {check.activity.prefix_hit_rate for check in checks.values()} == {0}


def test_users_share_a_pool_with_a_log(tmp_path):
    (path := tmp_path / "log.jsonl").write_text(hashed_log(conversations(300)))
    logged = {"name": "log", "trace": str(path), "prefix_hit_rate": "auto"}
    logged |= dict.fromkeys(("peak_rps", "input_tokens", "output_tokens"))
    few = USERS | {"peak_concurrent_users": 10, "slo": {"percentile": 90, "itl_ms": 100}}
    values = small_scenario(few, resilience="none").model_dump(exclude_unset=True, mode="json")
    values["bands"].append(logged | {"slo": {"percentile": 90, "ttft_ms": 500}})
    (file := tmp_path / "scenario.json").write_text(json.dumps(values))
    checks = replayed(tmp_path, fleetplan.load_scenario(file), 2)
    assert all(check.passed for check in checks.values())
    assert 8 < checks["healthy", "chat", "mean_reply_ms"].users.requests_per_s < 10


def test_a_log_in_which_no_prefix_comes_twice_hits_nothing(tmp_path):
    rows = (
        {"timestamp": 370 * n, "input_length": 500, "output_length": 20 + n % 7, "hash_ids": [n]}
        for n in range(300)
    )
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    band = {"name": "log", "trace": str(path), "prefix_hit_rate": "auto"}
    values = VALUES | {"bands": [band | {"slo": {"percentile": 90, "ttft_ms": 500}}]}
    (file := tmp_path / "scenario.json").write_text(json.dumps(values))
    checks = replayed(tmp_path, fleetplan.load_scenario(file), 2)
    assert {(check.passed, check.activity.prefix_hit_rate) for check in checks.values()} == {
        (True, 0)
    }


def test_a_log_of_sessions_is_judged_on_several_placements_that_follow_the_seed(tmp_path):
    (path := tmp_path / "log.jsonl").write_text(hashed_log(conversations(300)))
    band = {"name": "log", "trace": str(path), "prefix_hit_rate": "auto"}
    values = VALUES | {"bands": [band | {"slo": {"percentile": 90, "ttft_ms": 500}}]}
    (file := tmp_path / "scenario.json").write_text(json.dumps(values))
    candidate, load = only_candidate(fleetplan.load_scenario(file))
    samples = (sample_of(candidate, 4, load, 1, seed) for seed in (0, 1))
    placements = [run.requests["engine"].tobytes() for sample in samples for run in sample.runs]
    assert len(set(placements)) == len(placements) >= 8
    assert "session-hash" not in {setup.policy for setup in candidate.setups}
    named = fleetplan.load_scenario(file, ["routing.policy=session-hash"])
    assert any("x-session-id" in words for words in cautions(named, []))


def test_a_pool_that_thrashes_only_after_hours_is_not_accepted():
    # At this load one replica tips over after some 100,000 turns, and the usual run is far shorter.
    overrides = ["routing.policy=session-hash", "resilience=none"]
    scenario = fleetplan.load_scenario(
        Path(__file__).parents[2] / "scenarios/agents.yaml", overrides
    )
    candidate, load = only_candidate(scenario)
    (pool,) = candidate.simulated(9, load)
    assert passes(sampler_of(pool, seed=2).sample(1))
    assert not passes(replay(pool, seed=2))
    assert not planner_accepts(pool)


def test_a_slice_of_a_large_pool_speaks_for_all_its_users(tmp_path):
    scenario = small_scenario(USERS | {"peak_concurrent_users": 2000}, resilience="none")
    users = replayed(tmp_path, scenario, 200)["healthy", "chat", "mean_reply_ms"].users
    assert users.users == pytest.approx(2000, abs=0.1)
    assert users.requests_per_s == pytest.approx(2000 - users.in_flight, rel=0.01)


@pytest.mark.parametrize(("think_s", "users"), [(0.01, 3), (1, 3000)])
def test_a_run_is_as_long_as_was_asked_however_fast_its_users_ask(think_s, users):
    band = USERS | {"think_time_s": think_s, "peak_concurrent_users": users}
    candidate, load = only_candidate(small_scenario(band | {"slo": {"e2e_ms": 10_000}}))
    assert 20_000 <= SteadyRun(candidate.simulated(1, load)[0], 0).sample(20_000).requests < 30_000


def test_a_lost_zone_takes_its_whole_share_of_the_replicas():
    assert lost_share(Cover(zones=1, of_zones=3), replicas_per_node=1, alive=3) == 2 / 5
    assert lost_share(Cover(nodes=2), replicas_per_node=4, alive=12) == 8 / 20
