"""Alerts on the bands' limits. They count what lies beyond a bucket's edge, uninterpolated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from fleetplan.catalog.features import Feature
from fleetplan.deployment.alerts.allowance import LEAST_MISSES, Allowance
from fleetplan.deployment.alerts.hours import or_at_its_levels
from fleetplan.deployment.alerts.watched_pool import (
    GIVEN_UP,
    SERVED,
    TURNED_AWAY,
    Alert,
    WatchedPool,
)
from fleetplan.deployment.engines.interface import Histogram, Metrics
from fleetplan.deployment.served_pool import engine_limit_s, longest_reply_tokens
from fleetplan.plans.fleet import Metric
from fleetplan.plans.words import METRIC_NAMES, value_words
from fleetplan.simulation.streams import Stream
from fleetplan.simulation.tally import limits_of
from fleetplan.units import MS_PER_S

LATENCIES: tuple[Metric, ...] = ("ttft_ms", "tpot_ms", "itl_ms", "e2e_ms")
GAPS = ("tpot_ms", "itl_ms")
FOR_MINUTES = 5  # for which a limit is missed before its alert fires
# Up to this share of misses, a mean above the limit is taken to show that the limit is missed.
LARGEST_TAIL = 0.1


@dataclass(frozen=True)
class _Bound:
    """What a pool's bands allow of one latency."""

    metric: Metric
    seconds: float
    allowance: Allowance

    @property
    def bounds_the_mean(self) -> bool:
        return max(self.allowance.shares.values()) <= LARGEST_TAIL

    @property
    def words(self) -> str:
        return f"{METRIC_NAMES[self.metric]} limit of {_time_words(self.seconds)}"


def alerts(watched: WatchedPool) -> Iterator[Alert]:
    """In a shared pool, a level with less of the looser bands allows fewer misses than the day."""
    is_mixed = len(watched.streams) > 1
    by_level = [
        (alert, level) for level in watched.by_level if is_mixed for alert in _alerts(level)
    ]
    return (or_at_its_levels(alert, by_level) for alert in _alerts(watched))


def _alerts(watched: WatchedPool) -> Iterator[Alert]:
    yield _refusals(watched)
    for bound in _bounds(watched):
        if watched.metrics and (tests := list(_tests(watched, watched.metrics, bound))):
            queries, reasons = zip(*tests, strict=True)
            yield Alert(
                "LimitMissed",
                " or ".join(f"({query})" for query in queries),
                FOR_MINUTES,
                "critical",
                f"{watched.pool.name} misses its {bound.words}",
                f"On the engine's clock, {', or '.join(reasons)}.",
                {"limit": f"{bound.metric}={bound.seconds * MS_PER_S:g}"},
                bound.allowance.minutes,
            )


def gaps(watched: WatchedPool) -> Iterator[str]:
    if len(watched.streams) > 1:
        unseen = _refusal_allowance(watched).unseen_words(watched.streams)
        yield f"errors in {watched.pool.name} for up to {unseen}, while its other bands have none"
    if not (metrics := watched.metrics):
        return
    for bound in _bounds(watched):
        limit, histogram = (
            f"{watched.pool.name}'s {bound.words}",
            metrics.latencies.get(bound.metric),
        )
        if histogram is None:
            but = ", except by its mean" if any(_tests(watched, metrics, bound)) else ""
            yield f"{limit}{but}, since {watched.engine_words} has no histogram of it"
            continue
        if (edge_s := _edge_s(watched, histogram, bound)) > bound.seconds:
            yield f"a miss of {limit} that stays under the next bucket's {_time_words(edge_s)}"
        if bound.metric not in GAPS:
            yield from _hidden(bound, limit)


def _hidden(bound: _Bound, limit: str) -> Iterator[str]:
    """One band's misses look like those that the others are allowed."""
    allowance = bound.allowance
    if others := ", ".join(stream.band.name for stream in allowance.unlimited):
        yield f"misses of {limit} that are fewer than the requests of {others} at its peak"
    if len(allowance.shares) - len(allowance.unlimited) > 1:
        owners = [s for s in allowance.shares if bound.seconds in dict(_promises(s, bound.metric))]
        unseen = allowance.unseen_words(owners)
        yield f"misses of {limit} by up to {unseen}, while its other bands have none"


def _bounds(watched: WatchedPool) -> Iterator[_Bound]:
    for metric in LATENCIES:
        for seconds in watched.limits_s(metric):
            shares = {stream: _allowance(stream, metric, seconds) for stream in watched.streams}
            # The requests in a step share its time, so their gaps are alike whatever their band.
            if metric in GAPS:
                loosest = max(share for share in shares.values() if share < 1)
                shares = dict.fromkeys(shares, loosest)
            yield _Bound(metric, seconds, Allowance(watched, shares))


def _allowance(stream: Stream, metric: Metric, seconds: float) -> float:
    """The share of a band that its limits let be slower than this."""
    return min(
        (share for limit_s, share in _promises(stream, metric) if limit_s <= seconds), default=1
    )


def _promises(stream: Stream, metric: Metric) -> list[tuple[float, float]]:
    """A band's limits on a latency, in seconds and with their allowances.

    They include those that follow from its other limits.
    """

    def stated(name: Metric) -> list[tuple[float, float]]:
        limits = (limit for limit in limits_of(stream.band) if limit.metric == name)
        return [(engine_limit_s(stream.band, limit), limit.allowance) for limit in limits]

    if metric == "ttft_ms":
        return stated("ttft_ms") + stated("e2e_ms")
    if metric != "e2e_ms":
        return stated(metric)
    pairs, tokens = product(stated("ttft_ms"), stated("tpot_ms")), longest_reply_tokens(stream)
    return stated(metric) + [
        (first_s + tokens * gap_s, first_share + gap_share)
        for (first_s, first_share), (gap_s, gap_share) in pairs
    ]


def _tests(watched: WatchedPool, metrics: Metrics, bound: _Bound) -> Iterator[tuple[str, str]]:
    """Queries that each show the limit to be missed, and what they say."""
    histogram = metrics.latencies.get(bound.metric)
    if histogram and math.isfinite(_edge_s(watched, histogram, bound)):
        yield _too_many_misses(watched, histogram, bound)
    is_exact = histogram and _edge_s(watched, histogram, bound) == bound.seconds
    if bound.metric == "tpot_ms":  # The mean of all gaps stands in for that of the replies' means.
        histogram = histogram or metrics.latencies.get("itl_ms")
    if histogram and bound.bounds_the_mean and not is_exact:
        yield _slow_mean(watched, histogram, bound)


def _too_many_misses(watched: WatchedPool, histogram: Histogram, bound: _Bound) -> tuple[str, str]:
    minutes, edge_s = bound.allowance.minutes, _edge_s(watched, histogram, bound)
    # A replica that was started with the usual buckets is judged at the next of those.
    edges = "|".join(map(_edge_pattern, sorted({edge_s, _next_edge_s(histogram, bound)})))
    buckets = watched.series(f"{histogram.name}_bucket", f'le=~"{edges}"')
    counts = watched.series(f"{histogram.name}_count")
    within = f"min without (le) (increase({buckets}[{minutes}m]))"
    misses = f"sum(increase({counts}[{minutes}m]) - {within})"
    query = bound.allowance.exceeded(misses, watched.total(f"{histogram.name}_count", minutes))
    return query, f"over {bound.allowance.words(f'took longer than {_time_words(edge_s)}')}"


def _slow_mean(watched: WatchedPool, histogram: Histogram, bound: _Bound) -> tuple[str, str]:
    minutes = bound.allowance.minutes
    total, count = (watched.total(f"{histogram.name}_{part}", minutes) for part in ("sum", "count"))
    query = f"{total} / {count} > {bound.seconds:g} and {count} >= {LEAST_MISSES}"
    return query, f"the mean is above {_time_words(bound.seconds)}"


def _refusals(watched: WatchedPool) -> Alert:
    """The alert on errors, which only the router knows.

    It retries a full queue, and an engine does not count a prompt that is too long.
    """
    allowance = _refusal_allowance(watched)
    minutes = allowance.minutes
    turned_away = watched.routed(TURNED_AWAY, minutes, 'error_type="non_retryable_error"')
    refused = f"({watched.routed(GIVEN_UP, minutes)} + {turned_away})"
    return Alert(
        "RequestsRefused",
        allowance.exceeded(refused, f"({refused} + {watched.routed(SERVED, minutes)})"),
        FOR_MINUTES,
        "critical",
        f"{watched.pool.name} refuses more requests than its limits allow",
        f"Over {allowance.words('end in an error')}. Each is a miss. Look for full queues, "
        f"failing replicas, and requests over the planned {watched.max_model_len:,} tokens.",
        looks_back_minutes=minutes,
    )


def _refusal_allowance(watched: WatchedPool) -> Allowance:
    """An error misses every limit, so a band's tightest counts."""
    shares = {s: min(limit.allowance for limit in limits_of(s.band)) for s in watched.streams}
    return Allowance(watched, shares)


def _edge_s(watched: WatchedPool, histogram: Histogram, bound: _Bound) -> float:
    """The exported command puts an edge at each limit, where the engine lets it."""
    return bound.seconds if watched.has(Feature.CUSTOM_BUCKETS) else _next_edge_s(histogram, bound)


def _next_edge_s(histogram: Histogram, bound: _Bound) -> float:
    return min((s for s in histogram.usual_edges_s if s >= bound.seconds), default=math.inf)


def _edge_pattern(seconds: float) -> str:
    """Python writes a whole edge as 1.0, and some collectors pass it on as 1."""
    if math.isinf(seconds):
        return "[+]Inf"
    return f"{seconds:.0f}([.]0)?" if seconds == int(seconds) else str(seconds).replace(".", "[.]")


def _time_words(seconds: float) -> str:
    return value_words("ttft_ms", seconds * MS_PER_S) if math.isfinite(seconds) else "end"
