"""What a drill reports. Times are from the event's start, and everything is simulated."""

from typing import Literal

from pydantic import ConfigDict, Field

from fleetplan.inputs.section import Section
from fleetplan.operations.events import Event, Moment
from fleetplan.plans.fleet import Check, Metric
from fleetplan.scenario.policy import RoutingPolicy


class Account(Section):
    """Summed over a pool's runs. `sent` = `served` + `retried` + `refused`."""

    sent: int
    served: int
    """Those that were served at the first attempt."""
    retried: int
    """Lost with a replica, and then served by another."""
    refused: int
    """By an admission limit, or because no replica was open; at any attempt."""
    missed: int
    """Refused, or beyond one of the band's limits."""
    missed_before_recovery: int


class LimitTimeline(Section):
    """One limit, by the step in which requests arrived. Earlier ones lost at 0 count there."""

    metric: Metric
    percentile: float | None
    limit: float
    values: tuple[float | None, ...]
    """Null where that percentile is never served, or where no request arrived."""
    miss_shares: tuple[float | None, ...]
    broken: tuple[bool, ...]
    """More missed than the limit allows, by more than the runs differ."""
    miss_share_after_recovery: float | None
    """Until the event ends, or else until the drill does."""


class DrilledBand(Section):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    band: str
    passed: bool = Field(alias="pass")
    reason: str | None
    recovered_s: float | None
    """0 if it never left its SLO; null if it was not back inside when the drill ended."""
    requests: Account
    limits: tuple[LimitTimeline, ...]


class DrilledPool(Section):
    """The series are means over the runs, at the end of each step."""

    pool: str
    replicas: int
    routing_policy: RoutingPolicy
    simulated_replicas: int
    """Fewer where a slice stands for a large pool. Counts and series are the slice's."""
    fewest_replicas: int
    runs: int
    replicas_serving: tuple[float, ...]
    queued_requests: tuple[float, ...]
    cache_share: tuple[float, ...]
    """In use, on the replicas that serve."""
    uncached_share: tuple[float, ...] = ()
    """Of the prompt tokens that arrive in each step. Empty unless the prefix cache is simulated."""
    bands: tuple[DrilledBand, ...]
    checks: tuple[Check, ...]
    """The steady state, healthy and with `fewest_replicas`, as `verify` judges it."""


class Drill(Section):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    format: Literal["fleetplan.drill/1"] = "fleetplan.drill/1"
    passed: bool = Field(alias="pass")
    period: str
    level: int | None = None
    hours: tuple[int, ...] = ()
    """Of the week, where the period has levels."""
    seed: int
    event: Event
    title: str
    moments: tuple[Moment, ...]
    event_ends_s: float
    whole_upgrade_s: float | None
    recovered_s: float | None
    """When the last band recovered."""
    step_s: float
    times_s: tuple[float, ...]
    """The start of each step."""
    pools: tuple[DrilledPool, ...]
    faults: tuple[str, ...]
    notes: tuple[str, ...]
