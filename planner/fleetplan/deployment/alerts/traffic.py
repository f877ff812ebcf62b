"""Alerts on the traffic: its rate, its lengths, and the prefix hits that the plan counts on."""

import math
from collections.abc import Iterator

import numpy as np

from fleetplan.deployment.alerts.hours import at_its_level
from fleetplan.deployment.alerts.watched_pool import GIVEN_UP, SIGMAS, Alert, WatchedPool, or_zero
from fleetplan.deployment.engines.interface import Metrics
from fleetplan.simulation.streams import Stream
from fleetplan.units import SECONDS_PER_MINUTE

RATE_MINUTES = 5
LENGTH_MINUTES = 30
DRIFT = 0.1  # of a mean length or a hit rate; less is within the plan's own errors
MORE_MISSES = 0.25  # At a high hit rate, a small fall multiplies the tokens to compute.
LEAST_REQUESTS = 30  # for a mean
LENGTHS = {"prompt_tokens": "Prompts", "output_tokens": "Replies"}


def alerts(watched: WatchedPool) -> Iterator[Alert]:
    if not (metrics := watched.metrics):
        return
    yield from (at_its_level(_demand(at_level, metrics), at_level) for at_level in watched.by_level)
    for column, counter in zip(LENGTHS, (metrics.prompt_tokens, metrics.reply_tokens), strict=True):
        if counter:
            yield _lengths(watched, metrics, column, counter)
    if metrics.cached_tokens and _planned_hit_rate(watched):
        yield _hit_rate(watched, metrics, *metrics.cached_tokens)


def gaps(watched: WatchedPool) -> Iterator[str]:
    if not (metrics := watched.metrics):
        return
    if not metrics.prompt_tokens:
        yield f"the lengths of prompts and replies, which {watched.engine_words} does not count"
    if not metrics.cached_tokens and _planned_hit_rate(watched):
        yield f"the prefix hit rate, which {watched.engine_words} does not count in tokens"


def _demand(watched: WatchedPool, metrics: Metrics) -> Alert:
    """Requests are counted as they end, so those that the router gave up on are added."""
    window_s, planned = RATE_MINUTES * SECONDS_PER_MINUTE, sum(watched.peak_rates.values())
    variance = sum(
        rps * window_s * stream.band.samples * stream.band.arrival_cv**2
        for stream, rps in watched.peak_rates.items()
    )
    most = planned + SIGMAS * math.sqrt(variance) / window_s
    ended = or_zero(watched.total(metrics.requests, RATE_MINUTES))
    return Alert(
        "DemandAbovePlan",
        f"({ended} + {watched.routed(GIVEN_UP, RATE_MINUTES)}) / {window_s} > {most:.6g}",
        RATE_MINUTES,
        "warning",
        f"Demand on {watched.pool.name} is above the planned peak",
        f"It is planned for {planned:,.3g} replies a second in {watched.rollout.period.period}, "
        f"and is asked for more than {most:,.3g}. Plan again with today's demand.",
        looks_back_minutes=RATE_MINUTES,
    )


def _lengths(watched: WatchedPool, metrics: Metrics, column: str, counter: str) -> Alert:
    """A shared pool's mean also moves with its mix of bands, which is harmless below its peak."""
    means = {stream: _highest_mean(stream, column) for stream in watched.streams}
    tokens_per_s = sum(means[stream] * rps for stream, rps in watched.peak_rates.items())
    planned = tokens_per_s / sum(watched.peak_rates.values())
    tokens, count = (watched.total(name, LENGTH_MINUTES) for name in (counter, metrics.requests))
    spread = max(_spread(stream, column) for stream in watched.streams)

    def above(mean: float, deviation: float) -> str:
        chance = f" + {SIGMAS * deviation:.6g} / sqrt({count})" if deviation else ""
        return f"{tokens} / {count} > {mean * (1 + DRIFT):.6g}{chance}"

    expression = above(max(means.values()), spread)
    if len(set(means.values())) > 1:
        rates = [watched.peak_rates[stream] for stream in means]
        between = np.average([(mean - planned) ** 2 for mean in means.values()], weights=rates)
        most = tokens_per_s * LENGTH_MINUTES * SECONDS_PER_MINUTE
        mixed = above(planned, math.sqrt(spread**2 + between))
        expression += f" or ({mixed} and {tokens} > {most:.0f})"
    return Alert(
        f"{LENGTHS[column]}LongerThanPlanned",
        f"({expression}) and {count} >= {LEAST_REQUESTS}",
        RATE_MINUTES,
        "warning",
        f"{LENGTHS[column]} in {watched.pool.name} are longer than planned",
        f"Their mean is over {DRIFT:.0%} above the planned {planned:,.0f} tokens. "
        "Plan again with today's lengths.",
    )


def _highest_mean(stream: Stream, column: str) -> float:
    """A log's lengths change with the hour, and the plan has replayed all its hours."""
    requests = stream.typical
    windows = requests["arrival_s"] // (LENGTH_MINUTES * SECONDS_PER_MINUTE)
    _, places, counts = np.unique(windows, return_inverse=True, return_counts=True)
    means = np.bincount(places, requests[column]) / counts
    return float(means[counts >= LEAST_REQUESTS].max(initial=requests[column].mean()))


def _spread(stream: Stream, column: str) -> float:
    """The standard deviation, widened since one prompt's replies or one session's are alike."""
    band = stream.band
    alike = band.samples * (band.session.turns.mean_tokens if band.session else 1)
    return float(stream.typical[column].std()) * math.sqrt(alike)


def _hit_rate(watched: WatchedPool, metrics: Metrics, hits: str, asked: str) -> Alert:
    planned = _planned_hit_rate(watched)
    found, sought = (
        or_zero(watched.total(hits, LENGTH_MINUTES)),
        watched.total(asked, LENGTH_MINUTES),
    )
    # Only whole blocks hit.
    prompts_per_s = sum(s.mean_input_tokens * rps for s, rps in watched.peak_rates.items())
    lost = watched.pool.memory.block_tokens * sum(watched.peak_rates.values()) / prompts_per_s
    allowed_fall = min(DRIFT * planned, MORE_MISSES * (1 - planned))
    least = max(planned - allowed_fall - lost, planned / 2)
    count = watched.total(metrics.requests, LENGTH_MINUTES)
    expression = f"{found} / {sought} < {least:.4g} and {count} >= {LEAST_REQUESTS}"
    if (
        len(watched.streams) > 1
    ):  # Its mix of bands moves the rate, which is harmless below its peak.
        computed = prompts_per_s * (1 - planned) * LENGTH_MINUTES * SECONDS_PER_MINUTE
        expression += f" and {sought} - {found} > {computed:.0f}"
    return Alert(
        "PrefixHitsBelowPlan",
        expression,
        LENGTH_MINUTES,  # A new replica's cache takes a while to fill.
        "warning",
        f"{watched.pool.name} finds fewer prefixes in its cache than planned",
        f"The plan counts on {planned:.0%} of prompt tokens, and it finds under {least:.0%}. "
        "Check that clients send their session's header, or plan again with today's rate.",
    )


def _planned_hit_rate(watched: WatchedPool) -> float:
    """The lowest hit rate that was simulated, or else the one that the bands state."""
    if any(stream.band.simulates_cache for stream in watched.streams):
        return min((activity.prefix_hit_rate for activity in watched.activities), default=0)
    rates = watched.peak_rates.items()
    cached = sum(float(stream.typical["cached_tokens"].mean()) * rps for stream, rps in rates)
    return cached / sum(stream.mean_input_tokens * rps for stream, rps in rates)
