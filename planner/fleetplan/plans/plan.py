"""plan.json: everything that a report, a replay or a review needs, in one document."""

import math
from contextlib import suppress
from typing import Any, Literal

from pydantic import model_validator

from fleetplan.inputs.section import Section
from fleetplan.plans.candidates import CandidateList, Rejection
from fleetplan.plans.fleet import Check, Layout, Pool
from fleetplan.plans.money import (
    BandCost,
    BreakEven,
    Cost,
    MarginCost,
    Order,
    PeriodCost,
    RackLoad,
    Steady,
)
from fleetplan.plans.risk import Risk
from fleetplan.plans.verdict import UnitCosts, Verdict
from fleetplan.scenario import Scenario
from fleetplan.scenario.assumed import Assumed

FORMAT = "fleetplan.plan/1"
Status = Literal["optimal", "feasible", "infeasible"]


class GpuStep(Section):
    name: str
    gpus: float


class Level(Section):
    """Hours with one demand, taken at their highest, and the fleet that runs in them.

    Within a quarter, pools of one name differ only in their replicas and their shares of bands.
    """

    hours: tuple[int, ...]
    """Of each week, from 0 for the hour that begins at midnight on Monday, in `day.time_zone`."""
    demand_rps: dict[str, float]
    """Before headroom. For work that waits, the rate at which it is fed to the fleet."""
    demand_users: dict[str, float] = {}  # noqa: RUF012
    capacity_rps: dict[str, float]
    nodes: dict[str, int]
    """All that are paid for in these hours."""
    hourly_nodes: dict[str, int]
    """Those of them that are paid by the hour. The others are the base, which every level has."""
    pools: tuple[Pool, ...]
    placement: tuple[Layout, ...]
    checks: tuple[Check, ...]


class PlannedPeriod(Section):
    period: str
    fiscal_year: str
    cost: PeriodCost
    demand_rps: dict[str, float]
    """At peak, before headroom. For users, the least that their limits promise them."""
    demand_users: dict[str, float] = {}  # noqa: RUF012
    """Likewise, of the bands whose users wait for their replies."""
    capacity_rps: dict[str, float]
    """What the pools carry inside the SLOs after the worst failure."""
    nodes: dict[str, int]
    """All that are paid for, idle ones included."""
    gpus_used: int
    gpus_free: int
    gpu_steps: tuple[GpuStep, ...] = ()
    """Where the GPUs go. The steps add up to all that are paid for."""
    utilisation: float
    """Mean demand as a share of what all the GPUs paid for could carry."""
    site_kw: float
    """Of owned and bought nodes, with PUE."""
    kw: float
    """Of all nodes, without PUE. Where no draw is stated or assumed, the GPUs' rating."""
    racks: tuple[RackLoad, ...] = ()
    """With `site.racks`: the owned and bought nodes, in as few racks as hold them."""
    uncovered_hours_per_year: float
    """The expected time with more nodes down than the plan covers."""
    cold_start_s: float | None = None
    """With cold spares: how long a failure leaves the SLOs missed."""
    band_costs: dict[str, BandCost]
    held_capital: float = 0
    """The depreciation and interest on the nodes in hand, which `cost` leaves out."""
    pools: tuple[Pool, ...]
    placement: tuple[Layout, ...]
    checks: tuple[Check, ...]
    levels: tuple[Level, ...] = ()
    """With profiles or deadlines, from the heaviest demand down. The period's own `nodes`, `pools`,
    `placement` and `checks` are then those of the level with the most nodes, which may not serve
    every band."""
    grouping_cost: float = 0
    """An estimate of what the quarter would save with a level for every hour. Not discounted."""

    @property
    def by_level(self) -> list["PlannedPeriod"]:
        """The period as it runs at each level, with that level alone. Without levels, itself."""
        shared = Level.model_fields.keys() & PlannedPeriod.model_fields.keys()
        return [
            self.model_copy(
                update={key: getattr(level, key) for key in shared} | {"levels": (level,)}
            )
            for level in self.levels
        ] or [self]

    @property
    def gpus_paid(self) -> int:
        return self.gpus_used + self.gpus_free

    @property
    def capacity_users(self) -> dict[str, float]:
        return {
            band: users and users * self.capacity_rps.get(band, 0) / self.demand_rps[band]
            for band, users in self.demand_users.items()
        }


class Alternative(Section):
    """The best fleet in one precision. Only the chosen one was replayed."""

    name: str
    status: Status | Literal["ruled out", "unfinished"]
    chosen: bool = False
    total: float | None = None
    lower_bound: float | None = None
    last_nodes: dict[str, int] = {}  # noqa: RUF012
    reason: str | None = None


class Runway(Section):
    """How long the nodes in hand last."""

    runs_out: str | None
    """The first quarter that they cannot carry; null if they last the whole horizon."""
    order_by: dict[str, str]
    """By `node type/offer`, the last quarter to order in. It may be past."""


class Plan(Section):
    format: Literal["fleetplan.plan/1"] = "fleetplan.plan/1"
    status: Status
    cost: Cost | None = None
    """Null when there is no fleet."""
    reasons: tuple[str, ...] = ()
    """Why there is none."""
    periods: tuple[PlannedPeriod, ...] = ()
    orders: tuple[Order, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    runway: Runway | None = None
    break_even: tuple[BreakEven, ...] = ()
    risk: Risk | None = None
    steady: Steady | None = None
    margin_cost: MarginCost | None = None
    verdict: Verdict | None = None
    """Null in a plan of 1.0.0, and where the time limit came first."""
    unit_costs: UnitCosts | None = None
    rejected: tuple[Rejection, ...] = ()
    candidates: CandidateList
    assumed: tuple[Assumed, ...] | None = None
    """The figures that the scenario leaves out. Null in a plan of 1.0.0, which assumed nothing."""
    warnings: tuple[str, ...] = ()
    scenario: Scenario

    @model_validator(mode="before")
    @classmethod
    def _give_pools_a_policy(cls, given: Any) -> Any:
        """A plan of 1.0.0 states one policy for all its pools, in its scenario."""
        with suppress(KeyError, TypeError):  # Validation then names what is malformed.
            stated = {"routing_policy": given["scenario"]["routing"]["policy"]}
            periods = [
                period | {"pools": [stated | pool for pool in period["pools"]]}
                for period in given["periods"]
            ]
            return given | {"periods": periods}
        return given

    @property
    def by_level(self) -> list[PlannedPeriod]:
        """Every fleet that it runs: each period at each of its levels."""
        return [level for period in self.periods for level in period.by_level]

    @property
    def is_of_first_release(self) -> bool:
        """Under 1.0.0 a holding with no `last_period` never retired, and quality had no floor."""
        return self.assumed is None

    @property
    def minimised_cost(self) -> float:
        """`cost.total`, but over all futures and any steady quarters. Infinite with no fleet."""
        if self.steady:
            return self.steady.total
        if self.risk:
            return self.risk.expected_cost
        return self.cost.total if self.cost else math.inf

    def to_json(self) -> str:
        """The plan as JSON, with paths as they stand. `write_plan` makes them relative."""
        return self.model_dump_json(indent=1, by_alias=True) + "\n"
