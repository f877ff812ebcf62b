"""One level of a quarter in one future: its candidates, its fleets, and the cuts on others."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.pools import LoadedPool, demand_on
from fleetplan.plans.failures import cover_of
from fleetplan.scenario import Period
from fleetplan.search.goal import FleetResult, Goal, candidate_of, candidates_in
from fleetplan.search.state import SearchState
from fleetplan.search.tolerances import LARGE_FLEET_GPUS
from fleetplan.search.variants import Variant
from fleetplan.simulation.streams import Load
from fleetplan_solvers.cuts import Cut, Nodes
from fleetplan_solvers.fleet import Cover, Fleet, FleetProblem, NodeKind, PoolOption
from fleetplan_solvers.relaxation import Relaxation
from fleetplan_solvers.sizes import Pick


@dataclass(eq=False)
class DemandPoint:
    state: SearchState
    variant: Variant
    period: Period
    load: Load
    usual_prices: dict[str, float]
    cuts: list[Cut] = field(default_factory=list)
    results: dict[Hashable, FleetResult] = field(default_factory=dict)
    """The results of the searches so far, by goal and gap, so that none is made twice."""
    searches_made: int = 0

    @cached_property
    def demands(self) -> dict[Candidate, Load]:
        """Its candidates, each with the load of the streams that it would serve."""
        kept = self.state.kept_pools.get((self.variant.name, self.load))
        return {
            candidate: demand_on(candidate, self.load)
            for candidate in self.state.candidates.for_load(self.load)
            if self.variant.admits(candidate)
            and (kept is None or candidate in kept)
            and candidate.fits
        }

    @cached_property
    def node_gpus(self) -> dict[str, int]:
        return {node.name: node.gpus for node in self.state.scenario.node_types}

    @cached_property
    def cover(self) -> Cover:
        return cover_of(self.state.scenario.resilience)

    @property
    def fleets(self) -> list[Fleet]:
        found = self.state.fleets[self.load]
        return [fleet for fleet in found if all(c in self.demands for c in candidates_in(fleet))]

    @property
    def gpus(self) -> float:
        """The GPUs of its smallest fleet, or a bound on them before there is one."""
        return (
            min(fleet.gpus_used for fleet in fleets)
            if (fleets := self.fleets)
            else self._least_gpus
        )

    @property
    def is_large(self) -> bool:
        return LARGE_FLEET_GPUS <= self.gpus < math.inf

    def narrowed(self, variant: Variant) -> "DemandPoint":
        """The same point with fewer candidates, so every cut still holds."""
        return replace(self, variant=variant, cuts=list(self.cuts), results={})

    def nodes(self, fleet: Fleet) -> dict[str, int]:
        return {name: fleet.nodes(name) for name in self.node_gpus}

    def best_known(self, goal: Goal) -> Fleet | None:
        allowed = filter(goal.allows, self.fleets)
        return min(allowed, key=lambda fleet: (goal.value(fleet), fleet.gpus_used), default=None)

    def known_fleet_on(self, nodes: Nodes) -> Fleet | None:
        return self.best_known(Goal(self.usual_prices, nodes))

    def bound_from_cuts(self, goal: Goal) -> float:
        return max([0.0, *(cut.bound_at(goal.prices, goal.most) for cut in self.cuts)])

    def add_cut(self, goal: Goal, bound: float) -> None:
        """No fleet within the goal's limits is worth less, unless a cut says as much already."""
        if bound > self.bound_from_cuts(goal):
            self.cuts.append(Cut(goal.prices, goal.most, bound))

    def relaxation(self, goal: Goal, passed_only: bool = False) -> Relaxation:
        """It is limited to the fleets that are no worse than the best so far."""
        cutoff = goal.value(best) if (best := self.best_known(goal)) else None
        return Relaxation.of(replace(self.problem(goal, passed_only), max_objective=cutoff))

    def problem(self, goal: Goal, passed_only: bool = False) -> FleetProblem:
        """The solver's problem, on upper bounds or else only on the loads that have passed."""
        table = self.state.table
        spans_of = table.passed_spans if passed_only else table.optimistic_spans
        kinds = tuple(
            NodeKind(name, gpus, goal.prices[name], goal.most.get(name))
            for name, gpus in self.node_gpus.items()
        )
        options = tuple(
            PoolOption(
                candidate,
                candidate.node_type,
                candidate.gpus,
                candidate.stream_names,
                spans,
                goal.pool_price(candidate),
            )
            for candidate, demand in self.demands.items()
            if goal.most.get(candidate.node_type, math.inf) > self.cover.nodes
            and (spans := spans_of(candidate, demand))
        )
        demands = tuple(stream.name for stream, _ in self.load)
        return FleetProblem(
            kinds, options, demands, self.cover, goal.price_per_gpu_used, budget=goal.budget
        )

    def fully_loaded(self, pick: Pick) -> LoadedPool:
        """The pool with all of its demand, or as much of it as the solver took it to carry."""
        option, alive = pick
        candidate, share = candidate_of(option), option.span_of(alive).share_at(alive)
        return LoadedPool(candidate, alive, self.demands[candidate], min(share, 1))

    @cached_property
    def _least_gpus(self) -> float:
        return Relaxation.of(self.problem(Goal(self.node_gpus, {}))).lower_bound()
