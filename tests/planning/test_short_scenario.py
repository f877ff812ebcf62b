"""A plan says what it assumed, and how fast replies stream where nothing limits that."""

import pytest

import fleetplan
from fleetplan.loading import revise_scenario
from fleetplan.plans.streaming import unlimited_speeds
from small_fleets import CHAT, VALUES, small_scenario

UNLIMITED = {"percentile": 90, "ttft_ms": 1000}


def test_a_plan_lists_its_defaults_also_when_it_is_loaded_and_changed(tmp_path):
    values = {
        key: value for key, value in VALUES.items() if key not in ("precisions", "node_types")
    }
    scenario = fleetplan.Scenario.model_validate(values | {"bands": [CHAT]})
    (tmp_path / "plan.json").write_text(fleetplan.plan(scenario).to_json())
    loaded = fleetplan.load_plan(tmp_path / "plan.json")
    assert {assumption.key: assumption.value for assumption in loaded.assumed} == {
        "precisions": "[fp16, fp8]",
        "node_types.h100-sxm.gpu": "h100-sxm",
        "node_types.h100-sxm.gpus": 8,
        "node_types.h100-sxm.price_per_gpu_hour": 3.5,
    }
    assert "USD 3.50 a GPU-hour is assumed" in loaded.warnings[0]
    priced = fleetplan.plan(revise_scenario(loaded.scenario, ["node_types.0.price_per_gpu_hour=2"]))
    assert priced.assumed == loaded.assumed[:-1]
    assert not any("assumed" in warning for warning in priced.warnings)


def test_the_speed_shown_is_that_which_a_limit_would_be_judged_on():
    plan = fleetplan.plan(small_scenario({"slo": UNLIMITED}))
    speed = unlimited_speeds(plan.scenario, plan.periods)["chat"]
    limited = fleetplan.verify(plan, ["bands.chat.slo.tpot_ms=1000"]).checks
    gap_ms = max(check.value for check in limited if check.metric == "tpot_ms")
    assert speed.slow_tokens_per_s == pytest.approx(1000 / gap_ms, rel=0.1)
    assert speed.median_tokens_per_s > speed.slow_tokens_per_s
    assert not any(check.streaming for check in limited)


@pytest.mark.parametrize(("peak_rps", "is_slow"), [(2, False), (24, True)])
def test_only_slow_streaming_is_pointed_out(peak_rps, is_slow):
    band = {"peak_rps": peak_rps, "slo": UNLIMITED}
    engine = {"name": "vllm", "max_num_batched_tokens": 8192}
    node = VALUES["node_types"][0] | {"gpus": 1}
    plan = fleetplan.plan(small_scenario(band, engine=engine, node_types=[node], resilience="none"))
    assert (unlimited_speeds(plan.scenario, plan.periods)["chat"].slow_tokens_per_s < 20) == is_slow
    assert any("tokens_per_second: 20" in warning for warning in plan.warnings) == is_slow
