"""Each engine's command, as serve.sh runs it. The values are those that its source asks for."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

import fleetplan
from fleetplan.capacities.config import Config
from fleetplan.deployment.engines.launch import launch_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.loading import revise_scenario
from fleetplan.replica import Parallelism
from fleetplan.replica.rules import broken_rules
from small_fleets import small_scenario

RECORDER = """#!/bin/sh
printf '%s\\0' "$SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION" "$@"
"""
CHAT = {"peak_rps": 2, "input_tokens": 1000, "output_tokens": 24, "ttft_overhead_ms": 20}
BULK = CHAT | {"name": "bulk", "priority": 20, "prefix_hit_rate": 0.5}


@pytest.fixture(scope="module")
def ranked():
    """One pool with priorities and a prefix cache, whose requests fill its context of 1,024."""
    plan = fleetplan.plan(small_scenario(CHAT, BULK, precisions=["fp16"]))
    assert len(plan.periods[0].pools) == 1
    return plan


def changed(plan, *overrides, args=(), **values):
    """As if it had been planned so. Its pool is not simulated again."""
    [period] = plan.periods
    [pool] = period.pools
    values["engine_args"] = pool.engine_args.model_copy(update=dict(args))
    period = period.model_copy(update={"pools": (pool.model_copy(update=values),)})
    scenario = revise_scenario(plan.scenario, overrides)
    return plan.model_copy(update={"scenario": scenario, "periods": (period,)})


def launch(plan, engine, *overrides, **values):
    name, version = engine.split()
    unranked = ["bands.bulk.priority=0"] if name == "trtllm" else []
    settings = f"engine.name={name}", f"engine.version='{version}'", *unranked, *overrides
    rollout = Rollout.of(changed(plan, *settings, **values), None)
    return launch_of(rollout, rollout.period.pools[0])


def options(words):
    """Each flag, and the words that follow it."""
    parts = (part.split(" ", 1) for part in " ".join(["", *words]).split(" --")[1:])
    return {flag: "".join(value) for flag, *value in parts}


def run_script(plan, program, folder):
    """The variable that SGLang reads, and then the program's arguments."""
    fleetplan.export(plan).write(folder)
    (folder / program).write_text(RECORDER)
    (folder / program).chmod(0o755)
    [slug] = Rollout.of(plan, None).pool_slugs.values()
    env = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(folder)}
    words = ["bash", folder / "serve.sh", slug, "--port", "1"]
    return subprocess.check_output(words, env=env, text=True).split("\0")[:-1]


def test_vllm_is_given_all_that_was_simulated(ranked, tmp_path):
    _, *call = run_script(ranked, "vllm", tmp_path)
    given, model = options(call), ranked.scenario.model.name
    buckets = json.loads(given.pop("custom-histogram-buckets"))
    assert call[:2] == ["serve", model]
    assert given == {
        "served-model-name": model,
        "host": "0.0.0.0",
        "port": "1",
        "tensor-parallel-size": "1",
        "dtype": "bfloat16",
        "kv-cache-dtype": "bfloat16",
        "block-size": "64",
        "gpu-memory-utilization": "0.92",
        "enable-prefix-caching": "",
        "enable-chunked-prefill": "",
        "max-num-batched-tokens": "2048",
        "max-num-seqs": str(ranked.periods[0].pools[0].engine_args.max_num_seqs),
        "max-model-len": "1024",
        "scheduling-policy": "priority",
        "shutdown-timeout": "30",
        "disable-access-log-for-endpoints": "/health,/metrics",
    }
    assert buckets.keys() == {"time_to_first_token", "inter_token_latency"}
    assert buckets["time_to_first_token"][8:11] == [0.25, 0.28, 0.5]
    assert buckets["inter_token_latency"][:4] == [0.01, 0.025, 0.03, 0.05]


def test_sglang_serves_the_lower_priority_first_and_stops_nobody_for_it(ranked, tmp_path):
    generates, *call = run_script(changed(ranked, "engine.name=sglang"), "python3", tmp_path)
    given = options(call)
    assert generates == "false" and call[:3] == ["-m", "sglang.launch_server", "--model-path"]
    assert given.keys() >= {
        *("enable-priority-scheduling", "schedule-low-priority-values-first"),
        *("disable-priority-preemption", "enable-metrics"),
    }
    assert (given["chunked-prefill-size"], given["kv-cache-dtype"]) == ("2048", "bfloat16")
    assert "disable-radix-cache" not in given
    assert int(given["context-length"]) > 1024  # It refuses a request that fills the context.
    earlier = launch(ranked, "sglang 0.5.3")
    assert int(options(earlier.arguments)["priority-scheduling-preemption-threshold"]) >= 20
    assert earlier.health_path == "/get_model_info"


def test_tensorrt_llm_splits_prompts_and_admits_as_simulated(ranked, tmp_path):
    plan = changed(ranked, "engine.name=trtllm", "bands.bulk.priority=0", kv_cache="fp8")
    given = options(run_script(plan, "python3", tmp_path))
    config = yaml.safe_load(Path(given["extra_llm_api_options"]).read_text())
    assert (given["max_num_tokens"], given["max_seq_len"]) == ("2048", "1024")
    assert config["enable_chunked_prefill"] is config["return_perf_metrics"] is True
    assert config["scheduler_config"]["capacity_scheduler_policy"] == "GUARANTEED_NO_EVICT"
    cache = {"free_gpu_memory_fraction": 0.92, "dtype": "fp8", "enable_block_reuse": True}
    assert config["kv_cache_config"] == cache


@pytest.mark.parametrize(
    ("flag", "without", "first"),
    [
        ("shutdown-timeout", "vllm 0.17.1", "vllm 0.18.0"),
        ("custom-histogram-buckets", "vllm 0.31.0", "vllm 0.32.0"),
        ("max-num-queued-tokens", "vllm 0.28.0", "vllm 0.29.0"),
        ("no-enable-prefix-caching", "vllm 0.6.4", "vllm 0.6.5"),
        ("dtype", "vllm 0.21.0", "vllm 0.22.0"),
        ("disable-priority-preemption", "sglang 0.5.9", "sglang 0.5.10"),
    ],
)
def test_a_flag_is_given_only_to_versions_that_have_it(ranked, flag, without, first):
    queue, uncached = "routing.max_queued_requests=4", {"enable_prefix_caching": False}
    old, new = (
        launch(ranked, engine_name, queue, args=uncached) for engine_name in (without, first)
    )
    assert flag not in options(old.arguments) and flag in options(new.arguments)


def test_a_cap_on_prefill_stays_within_the_context(ranked):
    stored = launch(ranked, "vllm 0.35.0", args={"long_prefill_token_threshold": 2048})
    assert options(stored.arguments)["long-prefill-token-threshold"] == "1024"
    plan = fleetplan.plan(ranked.scenario, ["engine.long_prefill_token_threshold=2048"])
    assert plan.periods[0].pools[0].engine_args.long_prefill_token_threshold == 1024


@pytest.mark.parametrize(
    ("version", "budget", "flag"),
    [
        ("0.35.0", 128, {"language-model-only"}),
        ("0.13.0", 128, {"limit-mm-per-prompt"}),
        ("0.12.0", 128, set()),
        ("0.35.0", 8192, set()),
    ],
)
def test_images_are_turned_off_where_one_may_not_fit_a_step(ranked, version, budget, flag):
    model, args = "model=google/gemma-3-27b-it", {"max_num_batched_tokens": budget}
    command = launch(ranked, f"vllm {version}", model, args=args)
    assert (
        options(command.arguments).keys() & {"language-model-only", "limit-mm-per-prompt"} == flag
    )
    assert any("text only" in words for words in command.cautions) == bool(flag)


@pytest.mark.parametrize(
    ("engine", "is_refused"),
    [
        *(("vllm 0.13.0", False), ("vllm 0.21.0", True), ("vllm 0.22.0", False)),
        *(("sglang 0.5.3", True), ("sglang 0.5.10", False), ("trtllm 1.2.0", True)),
    ],
)
def test_a_16_bit_cache_is_refused_where_the_checkpoint_would_overrule_it(engine, is_refused):
    name, version = engine.split()
    llama = small_scenario().model.model_dump()
    model = llama | {"quantization": {"weights": "fp8", "kv_cache": "fp8"}}
    settings = {"model": model, "engine": {"name": name, "version": version}}
    for precision, expected in (("fp8", is_refused), ("fp8-kv8", False)):
        scenario = small_scenario(precisions=[precision], **settings)
        replica = Config.of(
            scenario, scenario.node_types[0], scenario.model, scenario.precisions[0], Parallelism(1)
        ).replica
        assert ("declares an FP8 cache" in "".join(broken_rules(replica, 1024))) == expected


def test_each_engine_limits_its_queue_in_its_own_way_or_says_that_it_cannot(ranked):
    engines = "sglang 0.5.10", "vllm 0.35.0", "trtllm 1.2.0"
    sglang, vllm, trtllm = (launch(ranked, e, "routing.max_queued_requests=4") for e in engines)
    assert options(sglang.arguments)["max-queued-requests"] == "4"
    assert options(vllm.arguments)["max-num-queued-tokens"] == str(4 * 1000 + 2048)
    assert any("routing.max_queued_requests is left to you" in words for words in trtllm.cautions)


def test_the_host_cache_is_stated_in_each_engines_unit(ranked):
    engines, args = ("vllm 0.35.0", "sglang 0.5.10", "trtllm 1.2.0"), {"kv_offloading_size": 256}
    vllm, sglang, trtllm = (launch(ranked, engine, tp=2, args=args) for engine in engines)
    assert options(vllm.arguments)["kv-offloading-size"] == "256"  # GiB, for the replica
    assert options(sglang.arguments)["hicache-size"] == "137"  # GB, for each GPU
    assert yaml.safe_load(trtllm.config)["kv_cache_config"]["host_cache_size"] == 2**37
    assert vllm.host_cache_gib == 256


def test_a_replica_is_given_time_to_finish_its_longest_reply(ranked):
    long = "bands.chat.output_tokens={p50: 100, p95: 1000, max: 8000}"
    new, old = (
        launch(ranked, version, long, args={"max_model_len": 9216})
        for version in ("vllm 0.35.0", "vllm 0.17.0")
    )
    at_the_limits_s = 0.3 + 8000 * 0.03
    assert at_the_limits_s < new.shutdown_s < 3 * at_the_limits_s
    assert options(new.arguments)["shutdown-timeout"] == str(new.shutdown_s)
    assert new.drains and not old.drains and old.shutdown_s == new.shutdown_s


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["engine.name=sglang", "engine.version='0.5.2'"], "sglang 0.5.2 has no priority"),
        (["engine.version='0.8.2'", "engine.long_prefill_token_threshold=256"], "0.8.3 or later"),
        (
            [
                *("engine.version='0.13.0'", "node_types.pair.host_cache_gib=512"),
                *("bands.chat.session={turns: 3, added_tokens: 10}", "bands.chat.think_time_s=2"),
            ],
            "cannot keep its cache in host memory",
        ),
    ],
)
def test_what_a_version_lacks_is_refused_before_planning(ranked, overrides, said):
    with pytest.raises(fleetplan.InputError, match=said):
        fleetplan.plan(ranked.scenario, overrides)
