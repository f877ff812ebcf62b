"""What a benchmark records of speculative decoding."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fleetplan.calibration.features import amount_in, at_any_depth
from fleetplan.calibration.results.run import BenchmarkRun, Json

PERCENT = 100
SGLANG_METHODS = {"EAGLE3": "eagle3", "NEXTN": "mtp", "STANDALONE": "draft-model"}
LENGTH_KEYS = ("spec_decode_acceptance_length", "accept_length", "avg_spec_accept_length")


def drafts_of(run: BenchmarkRun, given: Json) -> dict[str, Any]:
    """By field of a `Point`, as far as the run and the flags tell. Empty for a plain run."""
    settings = dict(at_any_depth(_with_config_read(run.settings)))
    stated = {**given, **run.point_fields}
    method = stated.get("spec_method") or _method(settings)
    length = _first(settings, *LENGTH_KEYS)
    if str(method or "").lower() == "none" or not (method or length):
        return {}
    found = {
        "spec_method": method,
        "draft_tokens": _draft_tokens(settings, length) or stated.get("draft_tokens"),
        "acceptance_length": length,
    }
    # vLLM's figure leaves out the steps in which a lookup found nothing to draft.
    if not length or str(method).startswith("ngram"):
        found["acceptance_length"] = _tokens_per_chunk(run, settings)
    return {key: value for key, value in found.items() if value}


def _with_config_read(settings: Json) -> Json:
    """`vllm bench sweep` copies the server's argument, which may be JSON in a string."""
    for key in ("speculative_config", "speculative-config"):
        with suppress(TypeError, ValueError, KeyError, RecursionError):
            return {**settings, key: json.loads(settings[key])}
    return settings


def _method(settings: Json) -> str | None:
    if isinstance(config := settings.get("speculative_config"), Mapping) and config.get("method"):
        return str(config["method"]).removesuffix("_gpu")
    is_chain = (_first(settings, "speculative_eagle_topk") or 1) == 1
    return SGLANG_METHODS.get(str(settings.get("speculative_algorithm"))) if is_chain else None


def _draft_tokens(settings: Json, length: float | None) -> int | None:
    """Each of vLLM's figures implies it."""
    if stated := _first(settings, "num_speculative_tokens", "speculative_num_steps"):
        return round(stated)
    if isinstance(rates := settings.get("spec_decode_per_position_acceptance_rates"), list):
        return len(rates) or None
    tokens, drafts = (_first(settings, f"spec_decode_{n}") for n in ("draft_tokens", "num_drafts"))
    if tokens and drafts:
        return round(tokens / drafts)
    rate = _first(settings, "spec_decode_acceptance_rate")
    return round((length - 1) * PERCENT / rate) if length and rate else None


def _tokens_per_chunk(run: BenchmarkRun, settings: Json) -> float | None:
    itl_ms, tpot_ms = (run.latencies_ms.get(name, {}).get("mean") for name in ("itl", "tpot"))
    is_by_step = (_first(settings, "stream_interval") or 1) == 1
    return round(max(itl_ms / tpot_ms, 1), 3) if itl_ms and tpot_ms and is_by_step else None


def _first(settings: Json, *keys: str) -> float | None:
    """AIPerf gives a figure as its statistics."""
    values = (settings.get(key) for key in keys)
    amounts = (
        amount_in(value.get("avg") if isinstance(value, Mapping) else value) for value in values
    )
    return next((amount for amount in amounts if amount and amount < float("inf")), None)
