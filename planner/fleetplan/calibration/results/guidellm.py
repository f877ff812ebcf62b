"""GuideLLM's report, in either generation of its schema."""

import json
import re
from collections.abc import Iterator
from math import sqrt

from fleetplan.calibration.results.run import (
    ARRIVAL_CVS,
    VARYING_LOAD,
    BenchmarkRun,
    Json,
    Statistics,
    count_failures,
    load_fields,
    nested,
    number,
    optional_number,
    statistics,
)
from fleetplan.units import MS_PER_S

CLOSED_LOOPS = ("synchronous", "concurrent", "throughput")
# The requests in flight at an instant are about Poisson, and rarely further above their mean.
IN_FLIGHT_DEVIATIONS = 3
_PERCENTILE_NAMES = {"p001": "p0.1", "p999": "p99.9"}


def read_guidellm(report: Json) -> Iterator[BenchmarkRun]:
    data = nested(report, "config", "spec", "data") or nested(report, "args", "data")
    return (_run(benchmark, data) for benchmark in report["benchmarks"])


def _run(benchmark: Json, data: object) -> BenchmarkRun:
    """Its inter-token latency is our TPOT; its time per output token includes the TTFT."""
    config, metrics = benchmark.get("config") or benchmark["args"], benchmark["metrics"]
    totals = metrics.get("request_totals") or benchmark["request_totals"]
    completed, strategy = number(totals, "successful"), config["strategy"]
    if not completed:
        return BenchmarkRun({"requests": 0}, unusable="no request completed")
    output_tokens, in_flight = _mean(metrics, "output_token_count"), _in_flight(metrics)
    spread = nested(metrics, "output_token_count", "successful", "std_dev") or 0
    stated = {
        "model": nested(config, "backend", "model") or nested(benchmark, "worker", "backend_model"),
        **_load(strategy, in_flight),
        "arrival_cv": ARRIVAL_CVS.get(strategy["type_"]),
        "requests": completed,
        "input_tokens": _mean(metrics, "prompt_token_count"),
        "output_tokens": output_tokens,
        "length_cv": round(float(spread) / output_tokens, 3),
        "prefix_hit_rate": _hit_rate(nested(benchmark, "requests", "successful") or []),
        "output_tok_s": _mean(metrics, "requests_per_second") * output_tokens,
    }
    latencies = {
        "ttft": _latency(metrics, "time_to_first_token_ms"),
        "tpot": _latency(metrics, "inter_token_latency_ms"),
        "e2e": _latency(metrics, "request_latency", MS_PER_S),
    }
    loaders = [data, config.get("requests"), benchmark.get("request_loader")]
    settings = {**_shared_prompts(json.dumps(loaders, default=str)), **_chunks(metrics)}
    is_steady = strategy["type_"] in (*ARRIVAL_CVS, *CLOSED_LOOPS)
    unusable = None if is_steady else VARYING_LOAD
    return BenchmarkRun(stated, latencies, _failed(totals, in_flight), settings, unusable)


def _mean(metrics: Json, name: str) -> float:
    return number({name: metrics[name]["successful"]["mean"]}, name)


def _in_flight(metrics: Json) -> float:
    if nested(metrics, "request_concurrency", "successful", "mean") is None:
        return _mean(metrics, "requests_per_second") * _mean(metrics, "request_latency")
    return _mean(metrics, "request_concurrency")


def _latency(metrics: Json, name: str, factor: float = 1) -> Statistics:
    figures = nested(metrics, name, "successful") or {}
    percentiles = (figures.get("percentiles") or {}).items()
    named = {_PERCENTILE_NAMES.get(key, key): value for key, value in percentiles}
    return statistics({**figures, **named}, factor)


def _load(strategy: Json, in_flight: float) -> Json:
    if strategy["type_"] in ARRIVAL_CVS:
        rate, limit = (optional_number(strategy, key) for key in ("rate", "max_concurrency"))
        return load_fields(rate, limit, in_flight) if rate else {}
    if strategy["type_"] in CLOSED_LOOPS:
        return load_fields(None, optional_number(strategy, "streams") or max(1, round(in_flight)))
    return {}


def _failed(totals: Json, in_flight: float) -> float | None:
    """A timed run cuts off the requests in flight. Any more than those were stuck."""
    completed, errored = number(totals, "successful"), optional_number(totals, "errored")
    usual = round(in_flight + IN_FLIGHT_DEVIATIONS * sqrt(in_flight))
    cut_off = min(incomplete := optional_number(totals, "incomplete") or 0, usual)
    sent = optional_number(totals, "total")
    recorded = None if errored is None else errored + incomplete - cut_off
    return count_failures(completed, sent and sent - cut_off, recorded)


def _hit_rate(requests: list[Json]) -> float | None:
    counted = [request for request in requests if request.get("cached_tokens") is not None]
    prompt_tokens = sum(number(request, "prompt_tokens") for request in counted)
    cached_tokens = sum(number(request, "cached_tokens") for request in counted)
    return cached_tokens / prompt_tokens if prompt_tokens else None


def _shared_prompts(loaders: str) -> Json:
    """Its data are described by a mapping, by JSON in a string, or as `key=value,key=value`."""
    return {
        key: max(map(int, re.findall(rf"\b{key}\W+(\d+)", loaders)), default=None)
        for key in ("prefix_tokens", "turns")
    }


def _chunks(metrics: Json) -> Json:
    names = ("iter_tokens_per_iteration", "output_tokens_per_iteration")
    means = (nested(metrics, name, "successful", "mean") for name in names)
    return {"tokens_per_chunk": next(filter(None, means), None)}
