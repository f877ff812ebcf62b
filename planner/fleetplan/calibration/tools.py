"""What each benchmark tool's result holds, under the names of a `Point`."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

Json = Mapping[str, Any]
# By field of a Point; also `failed`, a count of requests, and `unusable`, a reason.
Values = dict[str, Any]

MS_PER_S = 1000
METADATA_PREFIX = "fleetplan_"
CAPPED_SHARE = 0.8  # of a concurrency limit in use, from which it and not the rate sets the load


def results_of(document: Json) -> list[Values] | None:
    """None if no tool that is known wrote it."""
    if "benchmarks" in document:
        return [_guidellm(benchmark) for benchmark in document["benchmarks"]]
    if "successes" in document:
        return [_inference_perf(document)]
    if "input_sequence_length" in document.get("records", document):
        return [_aiperf(document)]
    if "total_input_tokens" in document:
        return [_bench_serve(document)]
    return None


def _bench_serve(result: Json) -> Values:
    """`vllm bench serve` and SGLang's `bench_serving`. Lengths come from the totals."""
    completed, server = result["completed"], result.get("server_info") or {}
    output_tokens = result["total_output_tokens"] / completed
    latency_ms = (result.get("mean_ttft_ms") or 0) + (
        result.get("mean_tpot_ms") or 0
    ) * output_tokens
    in_flight = completed / result["duration"] * latency_ms / MS_PER_S
    return {
        "model": result.get("model_id") or server.get("model_path"),
        "engine": "sglang" if str(result.get("backend")).startswith("sglang") else None,
        "engine_version": server.get("version"),
        "tp": server.get("tp_size"),
        **_load(float(result["request_rate"]), result.get("max_concurrency"), in_flight),
        "arrival_cv": float(result.get("burstiness") or 1) ** -0.5,
        "requests": completed,
        "failed": result.get("num_prompts", completed) - completed,
        "input_tokens": result["total_input_tokens"] / completed,
        "output_tokens": output_tokens,
        "length_cv": _cv(result.get("output_lens") or []),
        **_latencies(lambda name, statistic: result.get(f"{statistic}_{name}_ms")),
        "output_tok_s": result["total_output_tokens"] / result["duration"],
        "unusable": result.get("not_for_calibration"),
        **_metadata(result),
    }


def _metadata(result: Json) -> Values:
    """What a run was told with `--metadata fleetplan_gpu=h100-sxm` and the like."""
    tagged = (key for key in result if key.startswith(METADATA_PREFIX) and result[key] != "")
    return {key.removeprefix(METADATA_PREFIX): result[key] for key in tagged}


def _guidellm(benchmark: Json) -> Values:
    """Its inter-token latency is our TPOT; its time per output token includes the TTFT."""
    settings, metrics = benchmark.get("config") or benchmark["args"], benchmark["metrics"]
    strategy = settings["strategy"]
    totals = metrics.get("request_totals") or benchmark["request_totals"]

    def figure(name: str, statistic: str = "mean") -> Any:
        figures = metrics[name]["successful"]
        return {**figures, **figures.get("percentiles", {})}.get(statistic)

    if strategy["type_"] in ("constant", "poisson"):
        load = _load(
            strategy["rate"], strategy.get("max_concurrency"), figure("request_concurrency")
        )
    else:  # one stream, several, or as many as it could open
        streams = strategy.get("streams") or max(1, round(figure("request_concurrency")))
        load = _load(None, streams)
    names = {"ttft": "time_to_first_token_ms", "tpot": "inter_token_latency_ms"}
    output_tokens = figure("output_token_count")
    return {
        "model": settings.get("backend", {}).get("model")
        or benchmark.get("worker", {}).get("backend_model"),
        **load,
        "arrival_cv": 0 if strategy["type_"] == "constant" else 1,
        "requests": totals["successful"],
        "failed": totals["errored"],
        "input_tokens": figure("prompt_token_count"),
        "output_tokens": output_tokens,
        "length_cv": round(figure("output_token_count", "std_dev") / output_tokens, 3),
        **_latencies(lambda name, statistic: figure(names[name], statistic)),
        "output_tok_s": figure("requests_per_second") * output_tokens,
    }


def _aiperf(export: Json) -> Values:
    """Its inter-token latency is our TPOT, and its output sequence length includes reasoning."""
    records, settings = export.get("records", export), export.get("input_config") or {}
    loadgen = settings.get("loadgen") or {}

    def figure(name: str, statistic: str = "mean") -> Any:
        return (records.get(name) or {}).get("avg" if statistic == "mean" else statistic)

    first = "ttft" if "ttft" in records else "time_to_first_token"
    names = {"ttft": first, "tpot": "inter_token_latency"}
    output_tokens = records["output_sequence_length"]["avg"]
    in_flight = (figure("request_throughput") or 0) * (figure("request_latency") or 0) / MS_PER_S
    rate, concurrency = loadgen.get("request_rate"), loadgen.get("concurrency")
    return {
        "model": next(iter(settings.get("endpoint", {}).get("model_names", ())), None),
        **(_load(rate, concurrency, in_flight) if rate or concurrency else {}),
        "arrival_cv": 0 if "constant" in loadgen.values() else 1,
        "requests": figure("request_count"),
        "failed": figure("error_request_count"),
        "input_tokens": figure("input_sequence_length"),
        "output_tokens": output_tokens,
        "length_cv": round((figure("output_sequence_length", "std") or 0) / output_tokens, 3),
        **_latencies(
            lambda name, statistic: _in_ms(records, names[name], figure(names[name], statistic))
        ),
        "output_tok_s": figure("output_token_throughput"),
    }


def _in_ms(records: Json, name: str, value: float | None) -> float | None:
    ms_per_unit = {"ns": 1e-6, "us": 1e-3, "ms": 1, "sec": MS_PER_S, "s": MS_PER_S}
    return value and value * ms_per_unit[records[name].get("unit", "ms")]


def _inference_perf(stage: Json) -> Values:
    """In seconds. Its own TPOT can count stream chunks for tokens, so ours is worked out again."""
    load, done = stage.get("load_summary") or {}, stage["successes"]
    first, whole = done["latency"].get("time_to_first_token"), done["latency"]["request_latency"]
    output_tokens, latencies = done["output_len"]["mean"], {}
    if first:  # absent unless the replies were streamed
        decode_ms = (whole["mean"] - first["mean"]) * MS_PER_S
        latencies = {
            "ttft_mean_ms": first["mean"] * MS_PER_S,
            "ttft_p99_ms": first.get("p99", 0) * MS_PER_S or None,
            "tpot_mean_ms": decode_ms / (output_tokens - 1) if output_tokens > 1 else None,
        }
    concurrency, rate = load.get("concurrency"), load.get("requested_rate")
    return {
        **(_load(None if concurrency else rate, concurrency) if rate or concurrency else {}),
        "requests": done["count"],
        "failed": (stage.get("failures") or {}).get("count"),
        "input_tokens": done["prompt_len"]["mean"],
        "output_tokens": output_tokens,
        **latencies,
        "output_tok_s": done["throughput"]["output_tokens_per_sec"],
    }


def _load(rate: float | None, concurrency: int | None, in_flight: float = 0) -> Values:
    has_rate = rate is not None and rate != inf
    if concurrency and (not has_rate or in_flight >= CAPPED_SHARE * concurrency):
        return {"load_kind": "concurrency", "load": concurrency}
    return {"load_kind": "rate", "load": rate} if has_rate else {"load_kind": "offline"}


def _latencies(figure: Callable[[str, str], Any]) -> Values:
    """Tools write 0 for what they could not measure."""
    return {
        f"{name}_{statistic}_ms": figure(name, statistic) or None
        for name in ("ttft", "tpot")
        for statistic in ("mean", "p99")
    }


def _cv(lengths: list[int]) -> float | None:
    if not (served := [length for length in lengths if length]):
        return None
    mean = sum(served) / len(served)
    return float((sum((length - mean) ** 2 for length in served) / len(served)) ** 0.5 / mean)
