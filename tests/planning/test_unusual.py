"""Valid scenarios that are far from the usual one."""

import numpy as np
import pytest

import fleetplan
from fleetplan.capacities import groups, measurement
from fleetplan.planning.pool_specs import rounded_shares
from fleetplan.replay import bottleneck
from fleetplan.replica import step_time
from fleetplan.simulation import samplers
from replicas import LLAMA_8B, replica_of
from small_fleets import small_scenario, write_fleet

HGX = {"name": "hgx", "gpu": "h100-sxm", "gpus": 8, "price_per_gpu_hour": 3}
DRAWN = dict.fromkeys(["peak_rps", "input_tokens", "output_tokens"])
YEAR_2026_S = 1_767_225_600


def write_log(path, requests, span_s, input_tokens=1000):
    times_s = YEAR_2026_S + np.sort(np.random.default_rng(0).uniform(0, span_s, requests))
    rows = (f"{time_s:.3f},{input_tokens},8\n" for time_s in times_s)
    path.write_text("timestamp,input_tokens,output_tokens\n" + "".join(rows))
    return str(path)


@pytest.fixture
def short_replays(monkeypatch):
    """Lowers the limits on a replay's length, and records each one's."""
    lengths, replay_log = [], samplers.replay_log

    def recorded(*arguments):
        replayed = replay_log(*arguments)
        lengths.append(replayed.fates["sent"].sum())
        return replayed

    monkeypatch.setattr(measurement, "MOST_REQUESTS", 2**13)
    monkeypatch.setattr(bottleneck, "MOST_REQUESTS", 2**13)
    monkeypatch.setattr(measurement, "MOST_TRIED_FOR_ROOM", 2**14)
    monkeypatch.setattr(groups, "LONGEST_REPLAY", 2**14)
    monkeypatch.setattr(samplers, "replay_log", recorded)
    return lengths


def test_a_larger_pool_absorbs_bursts_that_one_replica_cannot_at_any_load(tmp_path):
    scenario = small_scenario({"peak_rps": 1, "arrival_cv": 8}, resilience={"lose": "none"})
    assert not fleetplan.verify(scenario, fleet=write_fleet(tmp_path, scenario, 1)).passed
    assert fleetplan.verify(fleetplan.plan(scenario)).passed


def test_bursts_that_no_pool_absorbs_are_named_as_the_cause():
    bursty = {"name": "bursty", "peak_rps": 1, "arrival_cv": 60}
    (reason,) = fleetplan.plan(
        small_scenario({}, bursty, routing={"policy": "round-robin"})
    ).reasons
    assert reason.startswith("bursty ")
    assert "no room for its bursts" in reason


def test_prompts_that_shrink_are_blamed_at_their_longest():
    band = {"input_tokens": 30_000, "input_growth_per_quarter": -0.9}
    (reason,) = fleetplan.plan(small_scenario(band, forecast={"quarters": 2})).reasons
    assert "chat cannot meet its p90 TTFT" in reason


def test_cold_spares_may_far_outnumber_the_working_nodes():
    resilience = {"spare": "cold", "count": 5}
    plan = fleetplan.plan(small_scenario({"peak_rps": 1}, node_types=[HGX], resilience=resilience))
    assert plan.periods[0].nodes == {"hgx": 6}


def test_a_band_that_dwindles_to_next_to_nothing_keeps_its_true_latency():
    forecast = {"quarters": 9, "growth_per_quarter": -0.99}
    *_, quiet, _, _, _, last = fleetplan.plan(small_scenario(forecast=forecast)).periods
    assert last.demand_rps["chat"] < 1e-14
    assert last.checks[0].value == pytest.approx(quiet.checks[0].value, rel=0.001)
    prefill_s = step_time(replica_of(LLAMA_8B, "fp8"), 2048).by_tokens_s[2048]
    assert last.checks[0].value > 1000 * prefill_s > 25


def test_two_logs_with_the_same_times_do_not_share_a_cached_replay(tmp_path):
    scenario = small_scenario()
    fleet = write_fleet(tmp_path, scenario, 2, engine_args={"max_model_len": 32_768})
    logs = [write_log(tmp_path / f"{n}.csv", 300, 600, input_tokens=n) for n in (500, 30_000)]
    passed = [fleetplan.verify(scenario, fleet=fleet, trace=log).passed for log in logs]
    assert passed == [True, False]


def test_a_quiet_trace_is_not_multiplied_until_it_fills_a_replica(tmp_path, short_replays):
    log = write_log(tmp_path / "week.csv", 500, 7 * 86_400)
    logged = DRAWN | {"name": "logged", "trace": log, "trace_copies": "independent"}
    plan = fleetplan.plan(small_scenario(logged, {"peak_rps": 1}))
    assert plan.status == "optimal"
    assert plan.candidates.groups == (("logged",), ("chat",))
    assert max(short_replays) <= 2**15  # A full replica would take 40 million


def test_a_short_log_is_not_repeated_for_a_year_to_share_a_pool(tmp_path):
    logs = {"year": (200, 365 * 86_400), "minute": (300, 60)}
    bands = (
        DRAWN | {"name": n, "trace": write_log(tmp_path / f"{n}.csv", *size)}
        for n, size in logs.items()
    )
    hurried = fleetplan.Options(time_limit_s=0)
    candidates = fleetplan.plan(small_scenario(*bands), options=hurried).candidates
    assert sorted(candidates.groups) == [("minute",), ("year",)]
    assert "a long log was not tried in one pool" in candidates.restrictions[0]


def test_a_limit_on_a_replay_s_length_does_not_limit_a_growing_trace(tmp_path, request):
    logged = DRAWN | {"trace": write_log(tmp_path / "minutes.csv", 3000, 300)}
    scenario = small_scenario(logged, forecast={"quarters": 3, "growth_per_quarter": "300%"})
    unlimited = fleetplan.plan(scenario).cost
    request.getfixturevalue("short_replays")
    assert fleetplan.plan(scenario).cost == unlimited


def test_one_replica_beside_fifty_thousand_keeps_its_share():
    shares = list(rounded_shares([("chat", 50_000 / 50_001), ("long", 1), ("chat", 1 / 50_001)]))
    assert shares == [0.99998, 1, 0.00002]
