"""The configurations that a plan's search considered, and those that it ruled out."""

from typing import Literal

from pydantic import Field

from fleetplan.inputs.section import Section
from fleetplan.plans.fleet import Metric, UsuallyOne
from fleetplan.replica import Parallelism


class MissedLimit(Section):
    """A limit that one replica misses with nothing else running."""

    metric: Metric
    percentile: float | None
    limit: float
    value: float | None
    """Null where that percentile of requests is never served."""


class Rejection(Section):
    node_type: str
    precision: str
    tp: int
    pp: int = 1
    ep: UsuallyOne = 1
    model: str
    bands: tuple[str, ...]
    cause: Literal["memory", "latency", "layout", "quality"]
    reason: str
    missed: tuple[MissedLimit, ...] = Field((), exclude_if=lambda missed: not missed)
    """The figures in `reason`, where the cause is latency."""

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(self.tp, self.pp, self.ep)


class Configuration(Section):
    node_type: str
    precision: str
    tp: int
    pp: int
    ep: UsuallyOne = 1
    model: str


class CandidateList(Section):
    """What `optimal`, `lower_bound` and `gap` refer to: every group on every configuration."""

    configurations: tuple[Configuration, ...]
    groups: tuple[tuple[str, ...], ...]
    restrictions: tuple[str, ...] = ()
    """Why some groups of bands were left out, which may have cost something."""
    max_num_batched_tokens: tuple[int, ...]
    simulated_sizes: tuple[int, ...]
    """Capacities are interpolated between these numbers of replicas."""
