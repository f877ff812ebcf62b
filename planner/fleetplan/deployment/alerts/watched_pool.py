"""One pool as Prometheus sees it, and the form of an alert."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from fleetplan.catalog.features import Feature
from fleetplan.deployment.engines import METRICS
from fleetplan.deployment.engines.interface import Metrics
from fleetplan.deployment.served_pool import ServedPool

# Prometheus' names for the pods' labels fleetplan/pool and fleetplan/router.
POOL = "fleetplan_pool"
ROUTER = "fleetplan_router"
# These are vllm-router's counters of what its clients got.
SERVED = "vllm_router_requests_total"
GIVEN_UP = "vllm_router_retries_exhausted_total"
TURNED_AWAY = "vllm_router_request_errors_total"
SIGMAS = 3  # Chance alone passes this many standard deviations once in about 700 looks.


@dataclass(frozen=True)
class WatchedPool(ServedPool):
    """Writes queries on one pool. They hold only slugs and numbers, and never a user's text."""

    @property
    def slug(self) -> str:
        return self.rollout.pool_slugs[self.pool.name]

    @cached_property
    def by_level(self) -> list["WatchedPool"]:
        return [WatchedPool(level, pool) for level, pool in self.rollout.levels_of(self.pool)]

    @cached_property
    def metrics(self) -> Metrics | None:
        name = self.rollout.scenario.engine.name
        return METRICS[name](self) if self.has(Feature.METRICS) else None

    def series(self, name: str, *matchers: str) -> str:
        """A selector for one of the engine's metrics."""
        selector = ", ".join([f'{POOL}="{self.slug}"', *matchers])
        if self.metrics and self.metrics.prefix:
            return f'{{__name__=~"({self.metrics.prefix})?{name}", {selector}}}'
        return f"{name}{{{selector}}}"

    def total(self, name: str, minutes: int) -> str:
        """What a counter of the engine's has gained, over all the pool's replicas."""
        return f"sum(increase({self.series(name)}[{minutes}m]))"

    def routed(self, name: str, minutes: int, *matchers: str) -> str:
        """What a counter of the pool's routers has gained. It appears only when it first counts."""
        selector = ", ".join([f'{ROUTER}="{self.slug}"', *matchers])
        return or_zero(f"sum(increase({name}{{{selector}}}[{minutes}m]))")


@dataclass(frozen=True)
class Alert:
    name: str
    expression: str
    for_minutes: int
    severity: Literal["warning", "critical"]
    summary: str
    description: str
    labels: dict[str, str] = field(default_factory=dict)
    looks_back_minutes: int = 0

    def rule(self, watched: WatchedPool) -> dict[str, Any]:
        return {
            "alert": f"Fleetplan{self.name}",
            "expr": self.expression,
            "for": f"{self.for_minutes}m",
            "labels": {"severity": self.severity, POOL: watched.slug, **self.labels},
            "annotations": {
                "summary": _as_text(self.summary),
                "description": _as_text(self.description),
            },
        }


def or_zero(query: str) -> str:
    return f"({query} or vector(0))"


def _as_text(words: str) -> str:
    """An annotation is a Go template, in which a name with braces would be run."""
    return words.replace("{", '{{ "{" }}')
