"""What the repair loop ends with. The writers of a plan only read it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fleetplan.capacities.pools import LoadedPool
from fleetplan.capacities.setup import Setup
from fleetplan.plans.fleet import Layout
from fleetplan.plans.risk import Risk
from fleetplan.replay.pool import PoolReplay
from fleetplan.scenario import Period
from fleetplan.search.horizon import Horizon
from fleetplan.search.variants import Variant
from fleetplan_solvers.orders import Schedule


@dataclass(frozen=True)
class DeployedPool:
    loaded: LoadedPool
    setup: Setup
    replayed: PoolReplay
    room: float = 1.0
    """How many times its load it is known to carry."""
    predicted_rps_per_replica: float | None = None
    """It is simulated only where the user stated a capacity, to be set beside that."""


@dataclass(frozen=True)
class Deployment:
    """One chosen fleet, as replayed."""

    period: Period
    pools: tuple[DeployedPool, ...]
    placement: tuple[Layout, ...]

    @property
    def gpus_used(self) -> int:
        return sum(pool.replayed.pool.spec.gpus for pool in self.pools)


@dataclass(frozen=True)
class Solution:
    """Every fleet that one of its figures rests on has passed the planner's rule and a replay."""

    variant: Variant
    horizon: Horizon
    """It is narrowed to the precisions that were chosen."""
    schedule: Schedule
    deployments: tuple[Deployment, ...]
    """The base future's, by snapshot of the forecast."""
    risk: Risk | None
    lower_bound: float
    """It bounds the base future's cost, among all orders that do as well in the other futures."""
    restrictions: tuple[str, ...] = ()
    """The restrictions on the levels' fleets that may have added to the cost."""

    @property
    def by_quarter(self) -> list[tuple[Deployment, ...]]:
        """Each quarter's fleets, one for every level."""
        supply, quarters = self.horizon.supply, self.horizon.state.forecast_quarters
        return [
            tuple(self.deployments[n] for n in supply.snapshots_of(quarter)) for quarter in quarters
        ]


def fullest(by_level: Sequence[Deployment]) -> Deployment:
    """The one with the most nodes, which stands for its quarter."""
    return max(
        by_level,
        key=lambda fleet: (sum(layout.count for layout in fleet.placement), fleet.gpus_used),
    )
