"""A stage of inference-perf, with what the reports beside it add. Its times are in seconds."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from fleetplan.calibration.results.run import (
    ARRIVAL_CVS,
    VARYING_LOAD,
    BenchmarkRun,
    Json,
    count_failures,
    load_fields,
    nested,
    number,
    optional_number,
    statistics,
)
from fleetplan.errors import InputError
from fleetplan.inputs.text import read_text
from fleetplan.units import MS_PER_S

AGREEING_TPOT = 0.05  # how far its own mean may lie from ours, for its gaps to be taken as they are


def read_inference_perf(stage: Json, path: Path) -> BenchmarkRun:
    load, done = stage.get("load_summary") or {}, stage["successes"]
    if path.name.endswith("prometheus_metrics.json"):
        return BenchmarkRun({}, unusable="it holds the server's metrics, and not the client's")
    if not (completed := number(done, "count")):
        return BenchmarkRun({"requests": 0}, unusable="no request completed")
    prompts = done.get("prompt_len") or done["prompt_tokens"]
    # The first is the server's count; the second comes from tokenising the text again.
    replies = done["output_tokens"] if nested(done, "output_tokens", "mean") else done["output_len"]
    output_tokens, config = number(replies, "mean"), _config(path)
    latencies, scaled_tpot = _latencies(done["latency"], output_tokens)
    concurrency = optional_number(load, "concurrency")
    rate = None if concurrency else optional_number(load, "requested_rate")
    rps = optional_number(done["throughput"], "requests_per_sec")
    stated = {
        "model": nested(config, "server", "model_name"),
        **load_fields(rate, concurrency),
        "arrival_cv": ARRIVAL_CVS.get(nested(config, "load", "type")),
        "requests": completed,
        "input_tokens": number(prompts, "mean"),
        "output_tokens": output_tokens,
        "prefix_hit_rate": _hit_rate(done, path),
        "output_tok_s": rps * output_tokens if rps else done["throughput"]["output_tokens_per_sec"],
        **scaled_tpot,
    }
    recorded = optional_number(stage.get("failures") or {}, "count")
    failed = count_failures(completed, optional_number(load, "count"), recorded)
    settings = {
        "dataset_name": nested(config, "data", "type"),
        "itl_mean_ms": _in_ms(done["latency"], "inter_token_latency").get("mean"),
    }
    stages = nested(config, "load", "stages") or ()
    unusable = VARYING_LOAD if "load_kind" not in stated and len(stages) > 1 else None
    return BenchmarkRun(stated, latencies, failed, settings, unusable)


def _in_ms(latency: Json, name: str) -> dict[str, float]:
    return statistics(latency.get(name), MS_PER_S)


def _latencies(latency: Json, output_tokens: float) -> tuple[dict[str, Any], Json]:
    """Those measured, and estimates of TPOT's percentiles by field of a `Point`.

    Its own TPOT can count stream chunks for tokens, so the mean is worked out again.
    """
    ttft, e2e = _in_ms(latency, "time_to_first_token"), _in_ms(latency, "request_latency")
    measured = {"ttft": ttft, "e2e": e2e}
    if not ttft or output_tokens <= 1:  # the replies were not streamed, or have no gaps
        return measured, {}
    mean_ms = (e2e["mean"] - ttft["mean"]) / (output_tokens - 1)
    reported = _in_ms(latency, "time_per_output_token")
    factor = mean_ms / reported.get("mean", mean_ms)
    if abs(factor - 1) <= AGREEING_TPOT:
        gaps = {"tpot": reported | {"mean": mean_ms}, "itl": _in_ms(latency, "inter_token_latency")}
        return measured | gaps, {}
    scaled = {
        f"tpot_{name}_ms": reported[name] * factor for name in ("p50", "p99") if name in reported
    }
    return measured | {"tpot": {"mean": mean_ms}}, scaled


def _hit_rate(done: Json, path: Path) -> float | None:
    """It also reports no cached tokens for a server that does not count them."""
    if cached := optional_number(done.get("prompt_tokens") or {}, "cached"):
        return cached / number(done["prompt_tokens"], "total")
    server = path.with_name(path.name.replace("lifecycle_metrics", "prometheus_metrics"))
    with suppress(InputError, json.JSONDecodeError):
        metrics = json.loads(read_text(server))
        if percent := nested(metrics, "successes", "prefix_cache_hit_percent"):
            return float(nested(percent, "mean") or percent) / 100
    return None


def _config(path: Path) -> Json:
    """The copy of its configuration that it saves beside its reports."""
    with suppress(InputError, yaml.YAMLError):
        config = yaml.load(read_text(path.with_name("config.yaml")), yaml.BaseLoader)
        if path.name.endswith("lifecycle_metrics.json") and nested(config, "load", "stages"):
            return dict(config)
    return {}
