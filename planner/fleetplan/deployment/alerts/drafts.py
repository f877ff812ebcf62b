"""The alert on the acceptance that a speculating pool counts on."""

from collections.abc import Iterator

from fleetplan.deployment.alerts.traffic import LEAST_REQUESTS, LENGTH_MINUTES, RATE_MINUTES
from fleetplan.deployment.alerts.watched_pool import Alert, WatchedPool, or_zero
from fleetplan.deployment.engines.interface import Metrics
from fleetplan.plans.drafts import acceptance_by_band
from fleetplan.units import SECONDS_PER_MINUTE

ALLOWED_FALL = 0.05  # of the tokens in a step: no more than a calibrated pool's least margin


def alerts(watched: WatchedPool) -> Iterator[Alert]:
    """A shared pool's mean also moves with its mix of bands, which is harmless below its peak."""
    if not (watched.replica.draft_tokens and (metrics := watched.metrics)):
        return
    planned = watched.acceptance_length
    lowest = min(acceptance_by_band(watched.rollout.scenario, watched.pool).values())
    seen, count = (
        _tokens_per_step(watched, metrics),
        watched.total(metrics.requests, LENGTH_MINUTES),
    )
    expression = f"{seen} < {lowest * (1 - ALLOWED_FALL):.4g}"
    if lowest < planned:
        at_peak = sum(watched.peak_rates.values()) * LENGTH_MINUTES * SECONDS_PER_MINUTE
        share_of_peak = f"clamp_max({count} / {at_peak:.6g}, 1)"
        expression += f" or {seen} < {planned * (1 - ALLOWED_FALL):.4g} * {share_of_peak}"
    yield Alert(
        "AcceptanceBelowPlan",
        f"({expression}) and {count} >= {LEAST_REQUESTS}",
        RATE_MINUTES,
        "warning",
        f"{watched.pool.name} accepts fewer drafts than planned",
        f"The plan counts on {planned:g} tokens a step, and it yields over {ALLOWED_FALL:.0%} "
        "fewer. Plan again with today's acceptance_length.",
    )


def _tokens_per_step(watched: WatchedPool, metrics: Metrics) -> str:
    if metrics.acceptance_gauge:
        # It is 0 on a replica that has not yet decoded.
        return (
            f"avg(avg_over_time({watched.series(metrics.acceptance_gauge)}[{LENGTH_MINUTES}m]) > 0)"
        )
    assert metrics.accepted_tokens
    # A lookup that finds nothing is no draft, so steps are counted by their gaps.
    steps = watched.total(f"{metrics.latencies['itl_ms'].name}_count", LENGTH_MINUTES)
    return f"(1 + {or_zero(watched.total(metrics.accepted_tokens, LENGTH_MINUTES))} / {steps})"
