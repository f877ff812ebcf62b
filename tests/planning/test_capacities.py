"""The rule for passing under noise, and the search for a capacity."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fleetplan
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.measurement import capacity_of, estimate_capacity
from fleetplan.capacities.threshold import highest_passing
from fleetplan.runtime.store import Store
from fleetplan.scenario import periods
from fleetplan.simulation.pass_rule import Stage, miss_ratio, planner_accepts
from fleetplan.simulation.samplers import sampler_of
from fleetplan.simulation.streams import scaled
from fleetplan.simulation.tally import percentile_of
from small_fleets import sample_of, small_scenario

REFERENCE = Path(__file__).parents[2] / "scenarios" / "reference.yaml"


def first_kind(scenario):
    candidates = Candidates(scenario)
    candidate = next(candidates.for_load(candidates.traffic.load(periods(scenario)[0])))
    return candidate, ((candidate.streams[0], 1.0),)


def capacity(candidate, mix, size, stage=Stage.FULL):
    return capacity_of(candidate.simulated(size, mix), Store(True), stage)


@given(
    edge=st.integers(-60, 60),
    start=st.integers(-80, 80),
    steepness=st.floats(0.01, 30),
    floor=st.sampled_from([0, 0.5]),
)
def test_the_search_finds_the_last_passing_step_of_any_rising_miss_ratio(
    edge, start, steepness, floor
):
    def ratio_at(step):
        value = math.exp(min(steepness * (step - edge - 0.5), 700))
        return value if value > floor else 0

    expected = min(edge, 49) if edge >= -50 else None
    assert highest_passing(ratio_at, range(-50, 50), start, 0.2) == expected


def test_each_stage_and_the_ceiling_bound_the_capacity_and_pooling_raises_it():
    candidate, mix = first_kind(small_scenario(engine="vllm"))
    per_replica = []
    for size in (1, 4, 16):
        rough = estimate_capacity(candidate.simulated(size, mix), Store(True)).multiple
        measured = capacity(candidate, mix, size, Stage.USUAL).multiple
        final = capacity(candidate, mix, size).multiple
        assert 0 < final <= measured <= rough <= candidate.ceiling.multiple(mix) * size * 1.01
        per_replica.append(final / size)
    assert per_replica == sorted(per_replica)


def test_the_best_token_budget_is_found_beyond_a_level_stretch():
    """Bursts fill any budget from 2,048 up, and each such step is longer than the ITL limit."""
    band = {"arrival_cv": 3, "prefix_hit_rate": 0.3}
    band["input_tokens"] = {"mean": 484, "cv": 0.6, "max": 1646}
    band["output_tokens"] = {"mean": 41, "cv": 0.3, "max": 90}
    band["slo"] = {"percentile": 95, "ttft_ms": 960, "itl_ms": 159}
    node = {"name": "h200", "gpu": "h200-sxm", "gpus": 4, "price_per_gpu_hour": 4}
    settings = {"model": "meta-llama/Llama-3.3-70B-Instruct", "engine": "vllm", "headroom": {}}
    candidate, mix = first_kind(
        small_scenario(band | {"name": "b"}, node_types=[node], tp=[2], **settings)
    )
    beyond = scaled(mix, 1.02 * capacity(candidate, mix, 2).multiple)
    assert all(miss_ratio(pool, Stage.FULL) > 1 for pool in candidate.simulated(2, beyond))


def test_the_confidence_bound_covers_the_long_run_share_nine_times_in_ten():
    candidate, mix = first_kind(small_scenario({"slo": {"percentile": 90, "ttft_ms": 100}}))
    load = scaled(mix, capacity(candidate, mix, 2).multiple)
    tallies = [sample_of(candidate, 2, load, 1, seed).tallies[0] for seed in range(60)]
    long_run = np.mean([tally.share for tally in tallies])
    assert 0.05 < long_run < 0.1
    assert np.mean([tally.share + tally.error(0.95) >= long_run for tally in tallies]) >= 0.9


def test_a_pool_whose_misses_come_in_rare_episodes_is_not_overrated():
    """A saturated step of this pool just misses the TPOT limit, and short runs often meet none."""
    overrides = ["precisions=[fp8-kv8]", "tp=[2]", "engine.max_num_batched_tokens=512"]
    candidate, mix = first_kind(fleetplan.load_scenario(REFERENCE, overrides))
    found = capacity(candidate, mix, 6)
    pool = candidate.simulated(6, scaled(mix, found.multiple))[found.setup]
    samples = [sampler_of(pool, seed).sample(32) for seed in (11, 12)]
    assert max(np.mean([s.tallies[n].share for s in samples]) for n in (0, 1)) <= 0.01


@pytest.mark.parametrize(("tpot_ms", "rps"), [(12, 38), (30, 52.5)])
def test_a_short_run_is_doubted_when_its_misses_are_bunched(tpot_ms, rps):
    """Bursts make these pools miss too often in the long run, yet many short runs pass."""
    chat = {"input_tokens": 256, "output_tokens": {"mean": 400, "cv": 1, "max": 2000}}
    chat |= {"arrival_cv": 3, "slo": {"tpot_ms": tpot_ms}}
    # The rates are just beyond what two replicas carry under this policy.
    candidate, mix = first_kind(small_scenario(chat, routing={"policy": "least-loaded"}))
    load = scaled(mix, rps)
    assert sample_of(candidate, 2, load, 16, 99).tallies[0].share > 0.015
    samples = [sample_of(candidate, 2, load, 1, seed) for seed in range(40)]
    lucky = [s for s in samples if s.tallies[0].share + s.tallies[0].error(0.95) <= 0.01]
    assert len(lucky) >= 5
    assert all(s.may_hide_misses or s.has_stray_misses or s.has_few_bursts for s in lucky)


def test_a_queue_that_grows_fails_however_loose_the_limit():
    candidate, mix = first_kind(small_scenario({"slo": {"ttft_ms": 3_000_000}}))
    most = candidate.ceiling.fluid_multiple(mix)
    overloaded, steady = (sample_of(candidate, 1, scaled(mix, most * f), 1, 0) for f in (1.05, 0.9))
    assert not overloaded.tallies[0].share
    assert overloaded.queue_grows
    assert not steady.queue_grows


def test_a_busy_but_steady_queue_is_not_taken_for_a_growing_one():
    candidate, mix = first_kind(small_scenario({"slo": {"percentile": 50, "ttft_ms": 3000}}))
    load = scaled(mix, 0.92 * candidate.ceiling.fluid_multiple(mix))
    assert not any(sample_of(candidate, 1, load, 1, n).queue_grows for n in range(200))


@given(st.lists(st.floats(0, 100), min_size=1), st.sampled_from([50, 90, 99]), st.floats(0, 100))
def test_a_percentile_is_within_a_limit_exactly_when_few_enough_miss(values, percentile, limit):
    misses = sum(value > limit for value in values)
    is_within = percentile_of(np.array(values), percentile) <= limit
    assert is_within == (100 * misses <= (100 - percentile) * len(values))


def test_bursty_arrivals_have_the_cv_asked_for():
    candidate, mix = first_kind(small_scenario({"arrival_cv": 3}))
    arrival_s = sample_of(candidate, 1, scaled(mix, 2), 8, 0).runs[0].requests["arrival_s"]
    gaps_s = np.diff(arrival_s)
    assert gaps_s.mean() == pytest.approx(1 / 2, rel=0.001)
    assert gaps_s.std() / gaps_s.mean() == pytest.approx(3, rel=0.03)


def test_no_pool_is_accepted_at_the_very_edge_of_saturation():
    even = {"arrival_cv": 0.3, "slo": {"percentile": 50, "ttft_ms": 60_000}}
    candidate, mix = first_kind(small_scenario(even))
    finished_s = sample_of(candidate, 1, scaled(mix, 1e4), 1, 0).column("finished_s")
    saturated_rps = len(finished_s) / np.ptp(finished_s)
    assert not planner_accepts(candidate.simulated(1, scaled(mix, 0.995 * saturated_rps))[0])
    assert planner_accepts(candidate.simulated(1, scaled(mix, 0.98 * saturated_rps))[0])
