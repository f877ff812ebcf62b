"""The results of `vllm bench serve` and of SGLang's `bench_serving`, which share their keys."""

import re
from collections import defaultdict
from statistics import fmean, pstdev
from typing import Any

from fleetplan.calibration.results.run import (
    VARYING_LOAD,
    BenchmarkRun,
    Json,
    Statistics,
    count_failures,
    gamma_cv,
    load_fields,
    nested,
    number,
    optional_number,
    statistics,
)
from fleetplan.inputs.text import name_key
from fleetplan.units import MS_PER_S

METADATA_PREFIX = "fleetplan_"
_LATENCY_KEY = re.compile(r"(mean|median|p[\d.]+)_(ttft|tpot|itl|e2e)(?:l|_latency)?_ms")
# The server's arguments: vLLM's as `vllm bench sweep` copies them, and SGLang's `server_info`.
_ARGUMENTS = {
    "tp": ("tensor_parallel_size", "tp_size"),
    "pp": ("pipeline_parallel_size", "pp_size"),
    "replicas": ("data_parallel_size", "dp_size"),
    "max_num_seqs": ("max_num_seqs",),
    "max_num_batched_tokens": ("max_num_batched_tokens",),
    "gpu_memory_utilization": ("gpu_memory_utilization",),
}


def read_bench_serve(result: Json) -> BenchmarkRun:
    """Lengths come from the totals, since the flags give only what was asked for."""
    completed, duration_s = number(result, "completed"), number(result, "duration")
    total_output_tokens = number(result, "total_output_tokens")
    output_tokens, latencies = total_output_tokens / completed, _latencies(result)
    ttft_ms, tpot_ms = (latencies.get(name, {}).get("mean", 0) for name in ("ttft", "tpot"))
    in_flight = completed / duration_s * (ttft_ms + tpot_ms * output_tokens) / MS_PER_S
    varies = result.get("ramp_up_strategy") or result.get("request_rate") == "trace"
    burstiness = optional_number(result, "burstiness")
    stated = {
        **_server(result),
        **({} if varies else _load(result, in_flight)),
        "arrival_cv": None if burstiness is None else gamma_cv(burstiness),
        "requests": completed,
        "input_tokens": number(result, "total_input_tokens") / completed,
        "output_tokens": output_tokens,
        "length_cv": _cv(result.get("output_lens") or []),
        "output_tok_s": total_output_tokens / duration_s,
        **_metadata(result),
    }
    # Only with its details does SGLang list every request, those that failed too.
    sent = optional_number(result, "num_prompts") or len(result.get("errors") or ()) or None
    failed = count_failures(completed, sent, optional_number(result, "failed"))
    unusable = result.get("not_for_calibration") or (VARYING_LOAD if varies else None)
    return BenchmarkRun(stated, latencies, failed, result, unusable)


def _latencies(result: Json) -> dict[str, Statistics]:
    figures: dict[str, dict[str, Any]] = defaultdict(dict)
    for key in result:
        if match := _LATENCY_KEY.fullmatch(key):
            figures[match[2]][match[1]] = optional_number(result, key)
    return {name: statistics(of_metric) for name, of_metric in figures.items()}


def _load(result: Json, in_flight: float) -> Json:
    rate = optional_number(result, "request_rate")
    return load_fields(rate, optional_number(result, "max_concurrency"), in_flight)


def _server(result: Json) -> Json:
    info = result.get("server_info") or {}
    arguments = {name_key(key): value for key, value in {**result, **info}.items()}
    has_fp8_cache = str(arguments.get("kv_cache_dtype")).startswith("fp8")
    return {
        "model": result.get("model_id") or info.get("model_path"),
        "engine": "sglang" if name_key(str(result.get("backend"))).startswith("sglang") else None,
        "engine_version": info.get("version"),
        "kv_cache": "fp8" if has_fp8_cache else None,
        "prefix_hit_rate": _hit_rate(result, arguments),
        **{
            field: next(filter(None, map(arguments.get, keys)), None)
            for field, keys in _ARGUMENTS.items()
        },
    }


def _hit_rate(result: Json, arguments: Json) -> float | None:
    """SGLang also reports no hits for a server that does not count them."""
    cached = nested(result, "cache_report", "total_cached_tokens")
    if cached := cached or sum(result.get("cached_tokens") or ()):
        return float(cached) / number(result, "total_input_tokens")
    off = {"disable_radix_cache": "true", "enable_prefix_caching": "false"}
    return 0 if any(str(arguments.get(key)).lower() == off[key] for key in off) else None


def _metadata(result: Json) -> Json:
    """What a run was told with `--metadata fleetplan_gpu=h100-sxm` and the like."""
    tagged = (key for key in result if key.startswith(METADATA_PREFIX) and result[key] != "")
    return {key.removeprefix(METADATA_PREFIX): result[key] for key in tagged}


def _cv(lengths: list[int]) -> float | None:
    served = [length for length in lengths if length]
    return pstdev(served) / fmean(served) if served else None
