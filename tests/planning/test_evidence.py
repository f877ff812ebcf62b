"""What a plan says of how sure it is."""

import pytest

import fleetplan
from small_fleets import small_scenario

LLAMA_70B = {"model": "meta-llama/Llama-3.3-70B-Instruct", "headroom": {"performance": "auto"}}
SLOW = {"peak_rps": 4, "slo": {"percentile": 90, "ttft_ms": 3000}}


def only_pool(plan):
    (pool,) = plan.periods[0].pools
    return pool


def test_a_pool_that_nobody_has_measured_takes_a_quarter_more_and_says_what_is_missing():
    known = fleetplan.plan(small_scenario(SLOW, tp=[2], **LLAMA_70B))
    unknown = fleetplan.plan(known.scenario, ["precisions=[int8]"])
    assert only_pool(known).evidence == "validated"
    assert only_pool(unknown).evidence == "extrapolated"
    assert only_pool(known).margin < 0.25 <= only_pool(unknown).margin
    assert any("int8" in warning and "extrapolated" in warning for warning in unknown.warnings)
    assert "int8" in unknown.margin_cost.benchmark


def test_a_stated_rate_sizes_the_pool_and_the_prediction_stands_beside_it():
    stated = {"node_type": "pair", "precision": "fp8", "tp": 1, "rps_per_replica": 5}
    plan = fleetplan.plan(small_scenario({"peak_rps": 19, "measured": [stated]}))
    predicted = (
        fleetplan.envelope(small_scenario(), input_tokens=[2048], output_tokens=16)
        .curves[0]
        .highest_rps
    )
    assert (only_pool(plan).evidence, only_pool(plan).replicas_alive) == ("user-stated", 4)
    assert only_pool(plan).stated.predicted_rps_per_replica == pytest.approx(predicted, rel=0.05)
    assert fleetplan.verify(plan).passed


def test_a_replica_on_the_memory_cliff_is_warned_of():
    roomy, tight = (fleetplan.plan(small_scenario(SLOW, tp=[tp], **LLAMA_70B)) for tp in (2, 1))
    assert not any("left for the cache" in warning for warning in roomy.warnings)
    assert any("left for the cache" in warning for warning in tight.warnings)


def test_large_decode_batches_on_a_thin_margin_are_warned_of():
    chat = SLOW | {"input_tokens": 512, "output_tokens": 256}
    quiet, busy = (
        fleetplan.plan(small_scenario(chat | {"peak_rps": rps}, tp=[2], **LLAMA_70B))
        for rps in (2, 60)
    )
    assert not any("sequences at once" in warning for warning in quiet.warnings)
    assert any("sequences at once" in warning for warning in busy.warnings)


def test_a_small_fp8_token_budget_is_warned_of_unless_the_margin_is_wide():
    def is_warned(budget, margin="auto"):
        scenario = small_scenario(SLOW, tp=[2], **LLAMA_70B)
        overrides = f"engine.max_num_batched_tokens={budget}", f"headroom.performance={margin}"
        return any("token budget" in text for text in fleetplan.plan(scenario, overrides).warnings)

    assert is_warned(512)
    assert not is_warned(2048)
    assert not is_warned(512, margin=0.25)


def test_a_stated_rate_is_not_overruled_by_sharing_a_pool_and_another_tp_is_warned_of():
    stated = {"node_type": "pair", "precision": "fp8", "tp": 1, "rps_per_replica": 5}
    bands = [{"name": name, "peak_rps": 15, "measured": [stated]} for name in "ab"]
    plan = fleetplan.plan(small_scenario(*bands, resilience={"lose": "none"}))
    assert [pool.replicas for pool in plan.periods[0].pools] == [3, 3]
    wider = fleetplan.plan(plan.scenario, ["tp=[1, 2]"])
    assert any("sized by simulation, since you measured a" in each for each in wider.warnings)
