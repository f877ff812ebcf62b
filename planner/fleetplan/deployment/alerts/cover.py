"""Alerts on what is running: replicas, routers, and the metrics that the other alerts need."""

from collections.abc import Iterator

from fleetplan.deployment.alerts.hours import at_its_level, except_in
from fleetplan.deployment.alerts.watched_pool import POOL, ROUTER, Alert, WatchedPool, or_zero
from fleetplan.deployment.schedule.clock import minutes_of
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.plans.failures import replicas_alive, routers_per_pool
from fleetplan.plans.words import counted, failure_words
from fleetplan_solvers.fleet import Cover

MISSED_SCRAPE_MINUTES = 2  # so that one failed scrape is no alert
IDLE_MINUTES = 60  # Some engines show a counter only after their first request.


def alerts(watched: WatchedPool) -> Iterator[Alert]:
    yield from _routers(watched)
    if not watched.metrics:
        return
    serving = Timetable(watched.rollout).serving(watched.pool)
    for at_level in watched.by_level:
        for alert, least in _replicas(at_level):
            # While GPUs pass between pools, it may have fewer by plan.
            swaps = minutes_of(at_level.rollout.demand.hours) & (serving < least)
            yield except_in(at_its_level(alert, at_level), watched.rollout, swaps)
    yield Alert(
        "MetricsMissing",
        f"{_up(POOL, watched)} > 0 and on () absent({watched.series(watched.metrics.requests)})",
        IDLE_MINUTES,
        "warning",
        f"{watched.pool.name} reports no requests, so its other alerts cannot fire",
        f"Its replicas answer, but with no {watched.metrics.requests}. Either they do not run "
        f"{watched.engine_words} as exported, or they have served nothing since they started.",
    )


def gaps(watched: WatchedPool) -> Iterator[str]:
    if not watched.metrics:
        yield f"its replicas, since {watched.engine_words} has no Prometheus metrics"
    if watched.rollout.scenario.resilience.spare == "cold":
        yield "whether the cold spares are still idle and healthy"


def _replicas(watched: WatchedPool) -> Iterator[tuple[Alert, int]]:
    """The alerts on replicas, each with the count below which it fires."""
    pool, resilience = watched.pool, watched.rollout.scenario.resilience
    # Nodes that the plan sets aside for upgrades may be down with the cover whole.
    upgrade = Cover(nodes=resilience.upgrade_nodes)
    covered = replicas_alive(pool.name, watched.rollout.period.placement, upgrade)
    if covered > pool.replicas_alive:
        lost = Alert(
            "CoverLost",
            f"{_up(POOL, watched)} < {covered}",
            MISSED_SCRAPE_MINUTES,
            "warning",
            f"{pool.name} has lost its cover",
            f"It needs {counted(covered, 'replica')} up to carry its peak with "
            f"{failure_words(resilience)} down, and has fewer.",
        )
        yield lost, covered
    too_few = Alert(
        "TooFewReplicas",
        f"{_up(POOL, watched)} < {pool.replicas_alive}",
        MISSED_SCRAPE_MINUTES,
        "critical",
        f"{pool.name} has too few replicas for its peak",
        f"The plan holds with {counted(pool.replicas_alive, 'replica')} up, and it has fewer.",
    )
    yield too_few, pool.replicas_alive


def _routers(watched: WatchedPool) -> Iterator[Alert]:
    planned, name = routers_per_pool(watched.rollout.scenario.resilience), watched.pool.name
    yield Alert(
        "RouterCoverLost",
        f"{_up(ROUTER, watched)} < {planned}",
        MISSED_SCRAPE_MINUTES,
        "warning",
        f"A router of {name} is down",
        f"It needs {planned} to keep one through a failure, and has fewer.",
    )
    yield Alert(
        "NoRouter",
        f"{_up(ROUTER, watched)} == 0",
        MISSED_SCRAPE_MINUTES,
        "critical",
        f"{name} has no router",
        "None answers Prometheus, so no request reaches the pool unless another router sends it.",
    )


def _up(label: str, watched: WatchedPool) -> str:
    """How many targets are up, each counted once however many jobs scrape it."""
    return or_zero(f'sum(max by (instance) (up{{{label}="{watched.slug}"}}))')
