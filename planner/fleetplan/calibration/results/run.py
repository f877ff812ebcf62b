"""One benchmark run in our own terms, whichever tool measured it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

from fleetplan.inputs.refusal import quote

Json = Mapping[str, Any]
Statistics = dict[str, float]
"""By `mean`, or by a percentile such as `p50` or `p99.9`."""

ARRIVAL_CVS = {"constant": 0, "poisson": 1}
CAPPED_SHARE = 0.8  # of a concurrency limit in use, from which it and not the rate sets the load
VARYING_LOAD = "the load followed a ramp, a trace or several stages"
_STATISTIC = re.compile(r"mean|p\d+(\.\d+)?")
_SYNONYMS = {"avg": "mean", "median": "p50", "max": "p100"}


@dataclass(frozen=True)
class BenchmarkRun:
    stated: Json
    """By field of a `Point`, without the latencies. None stands for what the file does not say."""
    latencies_ms: Mapping[str, Statistics] = field(default_factory=dict)
    """By `ttft`, `tpot`, `itl` and `e2e`, over the completed requests."""
    failed: float | None = None
    """None where the file gives no way to count them."""
    settings: Json = field(default_factory=dict)
    """Whatever else it records of the client and the server."""
    unusable: str | None = None
    """Why no operating point describes it."""
    line: int | None = None

    @property
    def point_fields(self) -> dict[str, Any]:
        latencies = {
            f"{name}_{statistic}_ms": self.latencies_ms.get(name, {}).get(statistic)
            for name in ("ttft", "tpot")
            for statistic in ("mean", "p50", "p99")
        }
        known = (*latencies.items(), *self.stated.items())
        return {key: value for key, value in known if value is not None}


def number(values: Json, key: str) -> float:
    try:
        return float(values[key])
    except (TypeError, ValueError):
        raise ValueError(f"{key} is {quote(values[key])}") from None


def optional_number(values: Json, key: str) -> float | None:
    return None if values.get(key) in (None, "") else number(values, key)


def nested(values: Any, *keys: str) -> Any:
    """The value under these keys, or None where one is missing."""
    for key in keys:
        values = values.get(key) if isinstance(values, Mapping) else None
    return values


def statistics(figures: Json | None, factor: float = 1) -> Statistics:
    """Tools write 0 for what they could not measure, so that is left out."""
    figures, found = figures or {}, {}
    for key in figures:
        name = _SYNONYMS.get(key, key)
        if _STATISTIC.fullmatch(name) and (value := optional_number(figures, key)):
            found[name] = value * factor
    return found


def load_fields(rate: float | None, concurrency: float | None, in_flight: float = 0) -> Json:
    """Empty if neither is known. An infinite rate with no limit sends everything at once."""
    is_paced = rate is not None and rate != inf
    if concurrency and (not is_paced or in_flight >= CAPPED_SHARE * concurrency):
        return {"load_kind": "concurrency", "load": concurrency}
    if is_paced:
        return {"load_kind": "rate", "load": rate}
    return {"load_kind": "offline"} if rate else {}


def gamma_cv(shape: float) -> float:
    """The CV of arrival gaps. vLLM calls their shape burstiness, and AIPerf smoothness."""
    if not shape > 0:
        raise ValueError(f"the shape of its arrivals is {shape:g}")
    return float(shape**-0.5)


def count_failures(completed: float, sent: float | None, *recorded: float | None) -> float | None:
    """The highest count that the file supports: a lost request need not leave an error."""
    counts = [count for count in recorded if count is not None]
    if sent is not None and sent >= completed:
        counts.append(sent - completed)
    return max(counts, default=None)
