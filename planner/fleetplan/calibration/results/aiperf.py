"""The exports of AIPerf and of GenAI-Perf, its forerunner."""

from dataclasses import dataclass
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
from fleetplan.inputs.refusal import quote
from fleetplan.units import MS_PER_S

MS_PER_UNIT = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": MS_PER_S, "sec": MS_PER_S}
_RAMPS = ("rate_ramp", "rate_series", "request_rate_ramp_duration", "user_centric_rate")
_SCHEDULES = ("fixed_schedule", "user_centric")
_PREFIX_LENGTHS = ("length", "shared_system_length", "shared_system_prompt_length")


@dataclass(frozen=True)
class _Client:
    """How requests were sent, which each generation of the tool records in its own way."""

    rate: float | None = None
    concurrency: float | None = None
    arrival_cv: float | None = None
    sent: float | None = None
    varies: bool = False


def is_aiperf_export(document: Json) -> bool:
    return "input_sequence_length" in (document.get("records") or document)


def read_aiperf(export: Json) -> BenchmarkRun:
    """Its inter-token latency is our TPOT, and its output sequence length includes reasoning."""
    records, config = export.get("records") or export, export.get("input_config") or {}
    means = {name: nested(record, "avg") for name, record in records.items()}
    means = {name: mean for name, mean in means.items() if mean is not None}
    latencies = {
        "ttft": _in_ms(records.get("ttft") or records.get("time_to_first_token")),
        "tpot": _in_ms(records.get("inter_token_latency")),
        "itl": _in_ms(records.get("inter_chunk_latency")),
        "e2e": _in_ms(records.get("request_latency")),
    }
    input_tokens, output_tokens = (number(means, f"{n}put_sequence_length") for n in ("in", "out"))
    rps = optional_number(means, "request_throughput") or 0
    in_flight, client = rps * latencies["e2e"].get("mean", 0) / MS_PER_S, _client(config)
    spread = optional_number(records["output_sequence_length"], "std")
    cached = optional_number(means, "usage_prompt_cache_read_tokens")
    stated = {
        "model": _model(config),
        **({} if client.varies else load_fields(client.rate, client.concurrency, in_flight)),
        "arrival_cv": client.arrival_cv,
        "requests": optional_number(means, "request_count"),
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "length_cv": spread and round(spread / output_tokens, 3),
        "prefix_hit_rate": cached and cached / input_tokens,
        "output_tok_s": optional_number(means, "output_token_throughput"),
    }
    settings = {**means, **_shared_prompts(config)}
    unusable = VARYING_LOAD if client.varies else None
    return BenchmarkRun(stated, latencies, _failed(export, means, client), settings, unusable)


def _in_ms(record: Json | None) -> Statistics:
    if (unit := nested(record, "unit") or "ms") not in MS_PER_UNIT:
        raise ValueError(f"{quote(unit)} is not a unit of time")
    return statistics(record, MS_PER_UNIT[unit])


def _model(config: Json) -> Any:
    items = [item["name"] for item in nested(config, "models", "items") or ()]
    names = nested(config, "endpoint", "model_names") or config.get("model_names")
    names = items or names or config.get("model")
    return names[0] if names and isinstance(names, list) else names or None


def _client(config: Json) -> _Client:
    if phases := config.get("phases"):
        measured = [phase for phase in phases if not _is_warm_up(phase)]
        return _phase(measured[0]) if len(measured) == 1 else _Client(varies=True)
    if loadgen := config.get("loadgen"):
        names = {"rate": "request_rate", "requests": "request_count"}
        names |= {"duration": "benchmark_duration", "smoothness": "arrival_smoothness"}
        kind = loadgen.get("arrival_pattern") or loadgen.get("request_rate_mode")
        if nested(config, "input", "fixed_schedule"):
            kind = "fixed_schedule"
        return _phase({**loadgen, "type": kind, **{k: loadgen.get(v) for k, v in names.items()}})
    return _genai_perf_client(config)


def _is_warm_up(phase: Json) -> bool:
    named = "warmup" in (phase.get("kind"), phase.get("name"))
    return named or bool(phase.get("exclude_from_results"))


def _phase(phase: Json) -> _Client:
    shape = optional_number(phase, "smoothness") or 1
    return _Client(
        rate=optional_number(phase, "rate"),
        concurrency=optional_number(phase, "concurrency"),
        arrival_cv={"constant": 0, "gamma": gamma_cv(shape)}.get(phase["type"], 1),
        sent=None if phase.get("duration") else optional_number(phase, "requests"),
        varies=phase["type"] in _SCHEDULES or any(map(phase.get, _RAMPS)),
    )


def _genai_perf_client(config: Json) -> _Client:
    """Its Perf Analyzer spaces requests evenly. Early releases record their flags unnested."""
    stimulus = nested(config, "perf_analyzer", "stimulus") or config
    measurement = nested(config, "perf_analyzer", "measurement") or {}
    is_counted = str(measurement.get("mode")).lower() == "request_count"
    sent = measurement.get("num") if is_counted else config.get("request_count")
    rate = optional_number(stimulus, "request_rate")
    return _Client(
        rate=rate,
        concurrency=None if rate else optional_number(stimulus, "concurrency"),
        arrival_cv=0 if rate else None,
        sent=float(sent) if sent else None,
    )


def _failed(export: Json, means: Json, client: _Client) -> float | None:
    """AIPerf lists its errors, and GenAI-Perf does not. A run that was stopped drops requests."""
    if export.get("was_cancelled") or export.get("is_complete") is False:
        return None
    errors = export.get("error_summary")
    listed = None if errors is None else sum(number(error, "count") for error in errors)
    completed = optional_number(means, "request_count")
    sent = None if completed is None else client.sent
    counted = optional_number(means, "error_request_count")
    return count_failures(completed or 0, sent, listed, counted)


def _shared_prompts(config: Json) -> Json:
    data = next(iter(config.get("datasets") or ()), None) or config.get("input") or {}
    prefix = data.get("prefix_prompts") or nested(data, "prompt", "prefix_prompt") or {}
    if nested(data, "prefix_prompt", "num"):  # GenAI-Perf records a length even with no prefixes
        prefix = data["prefix_prompt"]
    turns = (
        data.get("turns")
        or nested(data, "conversation", "turn")
        or nested(data, "sessions", "turns")
    )
    return {
        "prefix_tokens": max(optional_number(prefix, key) or 0 for key in _PREFIX_LENGTHS),
        "turns": nested(turns, "mean"),
        "dataset_name": data.get("format") or data.get("custom_dataset_type"),
    }
