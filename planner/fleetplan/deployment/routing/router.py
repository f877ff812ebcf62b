"""The arguments of the vllm-router that stands in front of a pool."""

from collections.abc import Iterator

from fleetplan.deployment.arguments import flags
from fleetplan.deployment.engines.launch import launch_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.errors import Problem
from fleetplan.inputs.refusal import raise_problems
from fleetplan.plans.detection import (
    INTERVAL_S,
    MOST_FAILURES,
    SHARPEST,
    detection_problems,
    health_check,
    loss_of,
)
from fleetplan.plans.fleet import Pool
from fleetplan.simulation.kernel.server import (
    BACKOFF_JITTER,
    BACKOFF_MULTIPLIER,
    FIRST_BACKOFF_MS,
    MOST_ATTEMPTS,
)

VERSION = "0.1.17"
LEAST_REQUEST_TIMEOUT_S = 1800  # This is the router's default.

# The thresholds are the router's defaults.
_BY_PREFIX = {"policy": "cache_aware", "balance_abs_threshold": 64, "balance_rel_threshold": 1.5}
POLICIES: dict[str | None, dict[str, object]] = {
    "round-robin": {"policy": "round_robin"},
    "random": {"policy": "random"},
    "power-of-two": {"policy": "power_of_two"},
    # No prompt matches more than all of itself, so this always takes the fewest requests.
    "least-requests": _BY_PREFIX | {"cache_threshold": 1.0},
    "cache-aware": _BY_PREFIX | {"cache_threshold": 0.3},
    "session-hash": {"policy": "consistent_hash"},
}
RETRIES: dict[str, object] = {
    "retry_max_retries": MOST_ATTEMPTS,  # It counts the first attempt too.
    "retry_initial_backoff_ms": FIRST_BACKOFF_MS,
    "retry_backoff_multiplier": BACKOFF_MULTIPLIER,
    "retry_jitter_factor": BACKOFF_JITTER,
}
# A crashed replica fails at once and so looks idle, which draws every retry back to it. This
# breaker opens while a request still has attempts left, and one bad request opens only one.
BREAKER: dict[str, object] = {
    "cb_failure_threshold": 3,
    "cb_success_threshold": 1,
    "cb_timeout_duration_secs": 1,
}


def router_name(rollout: Rollout, pool: Pool) -> str:
    """No pool's slug has two dashes in a row, so this is no pool's name."""
    return f"{rollout.pool_slugs[pool.name]}--router"


def deployed_policy(pool: Pool) -> str | None:
    """No router has least-loaded, so the nearest policy runs in its place."""
    return "least-requests" if pool.routing_policy == "least-loaded" else pool.routing_policy


def request_timeout_s(rollout: Rollout, pool: Pool) -> int:
    """The router's limit on a whole reply, however steadily that streams."""
    return max(LEAST_REQUEST_TIMEOUT_S, ServedPool(rollout, pool).shutdown_s)


def router_arguments(rollout: Rollout, pool: Pool) -> list[str]:
    """All the arguments but those for where it listens and how it finds the replicas."""
    return [
        *flags(POLICIES[deployed_policy(pool)] | RETRIES | _health_checks(rollout, pool)),
        *(["--disable-circuit-breaker"] if _limits_its_queue(rollout, pool) else flags(BREAKER)),
        *flags({"request_timeout_secs": request_timeout_s(rollout, pool)}),
    ]


def router_warnings(rollout: Rollout) -> Iterator[str]:
    pools = rollout.period.pools
    if unmatched := [pool.name for pool in pools if deployed_policy(pool) != pool.routing_policy]:
        yield (
            f"no exported router has the least-loaded policy, so {', '.join(unmatched)} will run "
            "least-requests, which may miss the limits; plan again with routing.policy: auto"
        )
    if any(_limits_its_queue(rollout, pool) for pool in pools):
        yield (
            "the routers cannot tell a full queue from a crash, so routing.max_queued_requests "
            f"turns their breaker off; for about {INTERVAL_S} s after a replica crashes, new "
            "requests can get a 500, which clients must retry"
        )
    yield from (f"{problem.field}: {problem.message}" for problem in _unachievable(rollout))


def require_achievable_detection(rollout: Rollout) -> None:
    """A plan of 1.0.0 knew nothing of health checks, so it gets a warning in place of this."""
    if not rollout.plan.is_of_first_release:
        raise_problems(_unachievable(rollout))


def _unachievable(rollout: Rollout) -> Iterator[Problem]:
    return detection_problems(rollout.scenario.resilience, rollout.placements)


def _limits_its_queue(rollout: Rollout, pool: Pool) -> bool:
    """An engine refuses with a 503, which a breaker would take for a failure."""
    return bool(ServedPool(rollout, pool).max_queued_requests)


def _health_checks(rollout: Rollout, pool: Pool) -> dict[str, object]:
    """The most patient checks that notice the worst loss of any level in time."""
    losses = [
        loss_of(pool.name, rollout.scenario.resilience, placement)
        for placement in rollout.placements
    ]
    # With no breaker, only a check stops a crashed replica from drawing requests.
    most_failures = 1 if _limits_its_queue(rollout, pool) else MOST_FAILURES
    checks = [
        *(health_check(loss, rollout.detection_s, most_failures) for loss in losses),
        SHARPEST,
    ]
    check = next(
        check for check in checks if max(map(check.worst_s, losses)) <= rollout.detection_s
    )
    return {
        "worker_startup_check_interval": INTERVAL_S,
        "health_check_endpoint": launch_of(rollout, pool).health_path,
        "health_check_interval_secs": INTERVAL_S,
        "health_check_timeout_secs": check.timeout_s,
        "health_failure_threshold": check.failures,
        # An engine that was only busy is back at its next answer, and has lost no request.
        "health_success_threshold": 1,
    }
