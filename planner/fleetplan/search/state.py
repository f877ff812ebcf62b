"""What all the searches of one scenario share."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.node_weights import most_weights_gib
from fleetplan.capacities.pools import LoadedPool, demand_on
from fleetplan.capacities.table import CapacityTable
from fleetplan.finance.supply import Supply
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Period, Scenario, periods
from fleetplan.scenario.horizon import steady_quarters
from fleetplan.scenario.levels import FedShares, Hours
from fleetplan.search.goal import candidates_in
from fleetplan.simulation.streams import Load
from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.fleet import Fleet
from fleetplan_solvers.orders import Schedule


@dataclass(frozen=True)
class ChosenFleet:
    period: Period
    load: Load
    fleet: Fleet
    nodes: Nodes
    """All that are paid for."""

    @property
    def pools(self) -> list[LoadedPool]:
        return loaded_pools(self.fleet, self.load)


class SearchState:
    def __init__(
        self, candidates: Candidates, runtime: Runtime, most_cash: float | None = None
    ) -> None:
        """`most_cash` is a budget for the whole horizon, beside the scenario's own limits."""
        self.candidates, self.scenario, self.runtime = candidates, candidates.scenario, runtime
        self.forecast_quarters = range(len(periods(self.scenario)))
        self.widths: Mapping[str, int] = {}
        """By node type, where nodes must be ordered for whole replicas of this many."""
        self.grouping: Sequence[Hours] = ()
        """Each level's hours, where those of a handover were made a level of their own."""
        self.supply = self._supply(most_cash)
        self.table = CapacityTable(runtime)
        self.fleets: dict[Load, list[Fleet]] = defaultdict(list, {(): [Fleet()]})
        """The fleets found for each load, in any precision. Their pools have passed a usual run."""
        self.solved_orders: dict[bytes, tuple[Schedule | None, float]] = {}
        """By a digest of the order model: its best schedule, and its bound."""
        self.fed_shares: Mapping[tuple[int, str], FedShares] = {}
        """By future and quarter, where work that waits is not spread by the first estimate."""
        self.kept_pools: Mapping[tuple[str, Load], Container[Candidate]] = {}
        """By a variant's name and a load, where only these candidates may serve it."""

    def revised(
        self,
        fed_shares: Mapping[tuple[int, str], FedShares] | None = None,
        kept_pools: Mapping[tuple[str, Load], Container[Candidate]] | None = None,
    ) -> "SearchState":
        """A copy with these revisions as well. What either state learns, both know."""
        other = copy(self)
        other.fed_shares = {**self.fed_shares, **(fed_shares or {})}
        other.kept_pools = {**self.kept_pools, **(kept_pools or {})}
        return other

    def in_whole_replicas(self, widths: Mapping[str, int]) -> "SearchState":
        other = copy(self)
        other.widths = widths
        other.supply = other._supply(None)
        return other

    def regrouped(self, grouping: Sequence[Hours]) -> "SearchState":
        other = copy(self)
        other.grouping = grouping
        other.supply = other._supply(None)
        return other

    def with_any_pools(self) -> "SearchState":
        other = copy(self)
        other.kept_pools = {}
        return other

    def unrevised(self) -> "SearchState":
        other = self.with_any_pools()
        other.fed_shares, other.widths = {}, {}
        return other.regrouped(())

    def on_terms_of(self, scenario: Scenario) -> "SearchState":
        """A copy with other offers or limits. What either state learns, both know."""
        other = copy(self)
        other.scenario = scenario
        other.supply = other._supply(None)
        return other

    def _supply(self, most_cash: float | None) -> Supply:
        scenario = self.scenario
        quarters = len(self.forecast_quarters) + steady_quarters(scenario)
        hourly = {node.name for node in scenario.node_types if node.has_hourly_offers}
        offered = {precision.name for precision in scenario.precisions}
        configs = (
            config
            for config in self.candidates.configs
            if config.node_type.name in hourly and config.precision in offered
        )
        weights_gib = most_weights_gib(configs)
        return Supply(scenario, quarters, most_cash, weights_gib, self.widths, self.grouping)

    def drop_refuted_fleets(self) -> list[tuple[Load, Fleet]]:
        """Drop and return the fleets with a pool that a longer run or a replay has since failed."""
        dropped = []
        for load, fleets in self.fleets.items():
            for fleet in list(fleets):
                if any(map(self.table.is_refuted, loaded_pools(fleet, load))):
                    fleets.remove(fleet)
                    dropped.append((load, fleet))
        return dropped


def loaded_pools(fleet: Fleet, load: Load) -> list[LoadedPool]:
    """The fleet's pools after the worst failure, each with its share of the load."""
    columns = zip(candidates_in(fleet), fleet.pools, fleet.shares, strict=True)
    return [
        LoadedPool(candidate, pool.alive, demand_on(candidate, load), share)
        for candidate, pool, share in columns
    ]
