"""The operator's rules: what may fail, margins, routing and the money."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fleetplan.inputs.durations import PositiveHours, Seconds
from fleetplan.inputs.quantities import (
    Amount,
    Count,
    Keyword,
    OneOrMore,
    PositiveAmount,
    PositiveCount,
    Quarter,
    Share,
)
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section

MOST_ZONES = 8  # more than any cloud region has
MOST_LOST_AT_ONCE = 16
MOST_LENGTH_SPLITS = 3
USUAL_DETECTION_S = 10.0

# vllm-router asks the replicas for a prompt's tokens, in a form that only this engine answers.
CACHE_AWARE_ENGINE = "vllm"

RoutingPolicy = Literal[
    "round-robin",
    "random",
    "power-of-two",
    "least-requests",
    "cache-aware",
    "session-hash",
    "least-loaded",
]


class Resilience(Section):
    lose: Annotated[Literal["none", "gpu", "node", "zone"], Keyword] = "node"
    """What can fail while every band stays inside its SLO. A GPU takes its replica with it."""
    count: Annotated[PositiveCount, Field(le=MOST_LOST_AT_ONCE)] = 1
    """How many of them at once."""
    zones: Annotated[PositiveCount, Field(le=MOST_ZONES)] = 1
    """Zones that the nodes are spread over, for `lose: zone`."""
    upgrade_nodes: Annotated[Count, Field(le=MOST_LOST_AT_ONCE)] = 0
    """Nodes that a rolling upgrade takes out at a time, on top of the failure."""
    spare: Annotated[Literal["hot", "cold"], Keyword] = "hot"
    """Hot: running replicas carry a failure. Cold: idle nodes load the model first."""
    detection_s: Annotated[Literal["auto"], Keyword] | Seconds = USUAL_DETECTION_S
    """From a failure until the router stops sending to it. `auto` is 10, or the least that health
    checks achieve if that is longer. Left out, it becomes `auto` in a plan that needs longer.
    A stated time that they cannot achieve is refused."""
    reschedule_s: Seconds = 70
    """From a failure until its replicas begin to start elsewhere. Kubernetes needs 70, unless its
    `--node-monitor-grace-period` has been shortened."""
    startup_s: Seconds = 300
    """What a replica takes to start, besides reading its weights. One logged 70B restart took
    422 s in all."""
    storage_gb_per_s: PositiveAmount = 1
    """How fast a node reads weights."""
    failures_per_1000_node_days: Amount = 4
    """Training clusters report 2.3 to 6.5 (arXiv 2410.21680, quoted second-hand)."""
    repair_hours: PositiveHours = 24
    """From a node's failure until it, or its replacement, serves again."""
    max_uncovered_hours_per_year: PositiveHours | None = None
    """Raise `count` until the expected time with more nodes down than that is within this."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.lose == "zone" and self.zones <= self.count:
            raise ValueError(f"losing {self.count} zone(s) needs zones of {self.count + 1} or more")
        if self.lose != "zone" and self.zones > 1:
            raise ValueError("zones only matter with lose: zone")
        if self.lose != "node" and self.spare == "cold":
            message = f"cold spares stand in for nodes, and do not go with lose: {self.lose}"
            raise BadValueError(message, "set lose: node, or spare: hot", at=("spare",))
        if self.lose != "node" and self.max_uncovered_hours_per_year:
            raise ValueError("max_uncovered_hours_per_year counts nodes, so it needs lose: node")
        return self


class Headroom(Section):
    performance: Annotated[Literal["auto"], Keyword] | Share = "auto"
    """Slow every step by this share. `auto` takes each pool's margin from the model's errors."""
    demand: Share = 0
    """Raise every rate by this share."""


class Routing(Section):
    policy: Annotated[Literal["auto", RoutingPolicy], Keyword] = "auto"
    """How a pool's router picks a replica. `auto` takes, for each pool, the best policy that
    `export` can deploy. No exported router has `least-loaded`."""
    split_at_input_tokens: Annotated[
        tuple[PositiveCount, ...], Field(max_length=MOST_LENGTH_SPLITS), OneOrMore
    ] = ()
    """The router may send a band's prompts up to these lengths to other pools than its longer
    ones. The planner does so where that is cheaper, and each part must then meet the band's SLO."""
    max_queued_requests: PositiveCount | None = None
    """Refuse a request when this many wait at its replica."""
    long_request_tokens: PositiveCount | None = None
    """A prompt of this length or more is long."""
    max_long_requests: PositiveCount | None = None
    """Refuse a long request when its replica already has this many."""

    @model_validator(mode="after")
    def _long_is_defined(self) -> Self:
        if (self.long_request_tokens is None) != (self.max_long_requests is None):
            raise ValueError("long_request_tokens and max_long_requests go together")
        return self


class Budget(Section):
    period: Quarter
    """The quarter."""
    cash: Amount
    """The most that may leave the bank in it."""


class Finance(Section):
    discount_rate: Share = 0
    """Yearly."""
    fiscal_year_start_month: Annotated[PositiveCount, Field(le=12)] = 1
    """1 is January."""
    budget_per_quarter: Amount | None = None
    """The most cash that may leave the bank in any quarter."""
    budgets: tuple[Budget, ...] = ()
    """Budgets of single quarters, in place of `budget_per_quarter`."""
    budget_per_year: Amount | None = None
    """The most cash that may leave the bank in a fiscal year. Undated quarters count in fours."""
    spent_this_year: Amount | None = None
    """Cash spent in the plan's first fiscal year, before its first quarter. It counts against
    `budget_per_year`. Left out, none is assumed."""
    shortfall_price: PositiveAmount | None = None
    """What a thousand unserved requests cost, in futures other than the base."""

    @property
    def has_budget(self) -> bool:
        return bool(self.budgets) or {self.budget_per_quarter, self.budget_per_year} != {None}

    @model_validator(mode="after")
    def _is_not_overspent(self) -> Self:
        if self.budget_per_year is not None and (self.spent_this_year or 0) > self.budget_per_year:
            raise ValueError("spent_this_year is more than budget_per_year, so no plan keeps to it")
        return self
