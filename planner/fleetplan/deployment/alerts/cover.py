"""Alerts on what is running: replicas, routers, and the metrics that the other alerts need."""

from collections.abc import Iterator

from fleetplan.deployment.alerts.hours import at_its_level, except_in
from fleetplan.deployment.alerts.watched_pool import POOL, ROUTER, Alert, Watch, or_zero
from fleetplan.deployment.schedule.clock import minutes_of
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.plans.failures import replicas_alive, routers_per_pool
from fleetplan.plans.words import counted, failure_words
from fleetplan_solvers.fleet import Cover

MISSED_SCRAPE_MINUTES = 2  # so that one failed scrape is no alert
IDLE_MINUTES = 60  # Some engines show a counter only after their first request.


def alerts(watch: Watch) -> Iterator[Alert]:
    yield from _routers(watch)
    if not watch.metrics:
        return
    serving = Timetable(watch.rollout).serving(watch.pool)
    for own in watch.by_level:
        for alert, least in _replicas(own):
            # While GPUs pass between pools, it may have fewer by plan.
            swaps = minutes_of(own.rollout.demand.hours) & (serving < least)
            yield except_in(at_its_level(alert, own), watch.rollout, swaps)
    yield Alert(
        "MetricsMissing",
        f"{_up(POOL, watch)} > 0 and on () absent({watch.series(watch.metrics.requests)})",
        IDLE_MINUTES,
        "warning",
        f"{watch.pool.name} reports no requests, so its other alerts cannot fire",
        f"Its replicas answer, but with no {watch.metrics.requests}. Either they do not run "
        f"{watch.engine_words} as exported, or they have served nothing since they started.",
    )


def gaps(watch: Watch) -> Iterator[str]:
    if not watch.metrics:
        yield f"its replicas, since {watch.engine_words} has no Prometheus metrics"
    if watch.rollout.scenario.resilience.spare == "cold":
        yield "whether the cold spares are still idle and healthy"


def _replicas(watch: Watch) -> Iterator[tuple[Alert, int]]:
    """Each with the count that it asks for."""
    pool, resilience = watch.pool, watch.rollout.scenario.resilience
    # Nodes that the plan sets aside for upgrades may be down with the cover whole.
    upgrade = Cover(nodes=resilience.upgrade_nodes)
    covered = replicas_alive(pool.name, watch.rollout.period.placement, upgrade)
    if covered > pool.replicas_alive:
        lost = Alert(
            "CoverLost",
            f"{_up(POOL, watch)} < {covered}",
            MISSED_SCRAPE_MINUTES,
            "warning",
            f"{pool.name} has lost its cover",
            f"It needs {counted(covered, 'replica')} up to carry its peak with "
            f"{failure_words(resilience)} down, and has fewer.",
        )
        yield lost, covered
    too_few = Alert(
        "TooFewReplicas",
        f"{_up(POOL, watch)} < {pool.replicas_alive}",
        MISSED_SCRAPE_MINUTES,
        "critical",
        f"{pool.name} has too few replicas for its peak",
        f"The plan holds with {counted(pool.replicas_alive, 'replica')} up, and it has fewer.",
    )
    yield too_few, pool.replicas_alive


def _routers(watch: Watch) -> Iterator[Alert]:
    planned, name = routers_per_pool(watch.rollout.scenario.resilience), watch.pool.name
    yield Alert(
        "RouterCoverLost",
        f"{_up(ROUTER, watch)} < {planned}",
        MISSED_SCRAPE_MINUTES,
        "warning",
        f"A router of {name} is down",
        f"It needs {planned} to keep one through a failure, and has fewer.",
    )
    yield Alert(
        "NoRouter",
        f"{_up(ROUTER, watch)} == 0",
        MISSED_SCRAPE_MINUTES,
        "critical",
        f"{name} has no router",
        "None answers Prometheus, so no request reaches the pool unless another router sends it.",
    )


def _up(label: str, watch: Watch) -> str:
    """Each target once, however many jobs scrape it. Pods that are gone leave no series."""
    return or_zero(f'sum(max by (instance) (up{{{label}="{watch.slug}"}}))')
