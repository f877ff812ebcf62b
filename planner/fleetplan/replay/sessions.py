"""What a sample shows of its users, and of what holds the caches."""

from typing import Any

import numpy as np

from fleetplan.plans.fleet import MemoryPoint, Spread, Throughput
from fleetplan.simulation.kernel.state import Floats
from fleetplan.simulation.runs import Run
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.tally import percentile_of
from fleetplan.simulation.user_streams import UserStream, simulates_cache
from fleetplan.units import MS_PER_S

MEMORY_POINTS = 48  # enough for a chart, and few enough for each check to carry
RATE_DIGITS = 4


def throughput_of(sample: Sample, band: int, replicas: int) -> Throughput:
    """The whole pool's rates, by the response time law: users = rate x (think + reply)."""
    (stream, amount), run = sample.load[band], sample.runs[0]
    assert isinstance(stream, UserStream) and stream.cycle
    promised_rps = amount * replicas / len(run.engines)
    users, replies_ms = promised_rps * stream.cycle.total_s, sample.values(band, "mean_reply_ms")
    is_served = not np.isnan(replies_ms).all()
    reply_s = float(np.nanmean(replies_ms)) / MS_PER_S if is_served else 0.0
    rps = users / (stream.cycle.think_s + reply_s) * (1 - sample.refused_share(band))
    return Throughput(
        users=round(users, RATE_DIGITS),
        requests_per_s=round(rps, RATE_DIGITS),
        promised_requests_per_s=round(promised_rps, RATE_DIGITS),
        in_flight=round(rps * reply_s, 1),
    )


def cache_activity(sample: Sample) -> dict[str, Any]:
    """The keys of an `Activity` that concern prefixes."""
    server, is_served = sample.runs[0].server, np.isfinite(sample.column("finished_s"))
    prompt_tokens = max(sample.column("prompt_tokens").sum(where=is_served), 1)

    def share(name: str) -> float:
        return round(float(sample.column(name).sum(where=is_served) / prompt_tokens), RATE_DIGITS)

    keys: dict[str, Any] = {"prefix_hit_rate": share("cached_tokens")}
    if simulates_cache(sample.load):
        retained, scale = sample.column("seen_retained_blocks"), server.tokens_in(1)
        keys["retained_tokens"] = spread(retained, server.kv_blocks, scale)
        keys["memory_over_time"] = _memory_over_time(sample.runs[0], sample.judged)
        keys["host_hit_rate"] = share("host_tokens") if server.host_blocks else None
    return keys


def spread(values: Floats, limit: float, scale: float = 1) -> Spread:
    p50, p99 = (round(percentile_of(values, percentile) * scale) for percentile in (50, 99))
    return Spread(p50=p50, p99=p99, limit=round(limit * scale))


def _memory_over_time(run: Run, judged: slice) -> list[MemoryPoint]:
    requests, scale = run.requests[judged], run.server.tokens_in(1)
    return [
        MemoryPoint(
            time_s=round(float(part["arrival_s"].mean() - requests["arrival_s"][0]), 1),
            active_tokens=round(float(part["seen_blocks"].mean()) * scale),
            retained_tokens=round(float(part["seen_retained_blocks"].mean()) * scale),
        )
        for part in np.array_split(requests, min(MEMORY_POINTS, len(requests)))
    ]
