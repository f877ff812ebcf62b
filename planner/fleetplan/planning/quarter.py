"""The best fleet for one quarter's load, simulating only what the answer depends on."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import cast

from fleetplan.planning.candidates import Candidates
from fleetplan.planning.capacities import Capacities, Curve
from fleetplan.planning.failures import cover_of
from fleetplan.planning.variants import Variant
from fleetplan.simulation.streams import Load
from fleetplan_solvers.fleet import Budget, ChosenPool, Fleet, FleetProblem, NodeKind, PoolOption
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.orders import Cut, Nodes
from fleetplan_solvers.placement import solve_fleet
from fleetplan_solvers.pricing import Pricing
from fleetplan_solvers.refining import refined_bound
from fleetplan_solvers.search import FleetSearch
from fleetplan_solvers.sizes import Pick

LARGE_FLEET_GPUS = 256  # from here on, a proof to the last node is slow and worth little
LARGE_FLEET_GAP = 0.009
BETTER = 1e-5  # a fleet must be this much better to count; solvers' tolerances are ten times less
FIRST_GAP, FIRST_BRANCHES = 0.001, 200  # for placing a few pools that are already chosen
LIKELIEST_PART_OF_GAP = 0.4  # the rest is left for rounding to whole nodes


@dataclass(frozen=True)
class Goal:
    """Minimise the nodes' cost at these prices, and whatever breaks ties, within `most` nodes."""

    prices: Mapping[str, float]
    most: Nodes  # a type that is left out has no limit
    budget: Budget | None = None
    price_per_gpu_used: float = 0.0
    kept_pools: frozenset[object] = frozenset()
    price_per_new_pool: float = 0.0

    def pool_price(self, curve: Curve) -> float:
        return self.price_per_new_pool * (curve.kind.identity not in self.kept_pools)


def curve_in(option: PoolOption) -> Curve:
    return cast(Curve, option.key)


def curve_of(pool: ChosenPool) -> Curve:
    return curve_in(pool.option)


class Quarter:
    """Keeps the fleets that carry the load, and the cuts that rule out numbers of nodes."""

    def __init__(
        self,
        candidates: Candidates,
        capacities: Capacities,
        load: Load,
        variant: Variant,
        usual_prices: Mapping[str, float],
    ) -> None:
        self.load, self.usual_prices = load, usual_prices
        self._capacities, self._effort = capacities, capacities.effort
        self._gpus = {node.name: node.gpus for node in candidates.scenario.node_types}
        self.cover = cover_of(candidates.scenario.resilience)
        amounts = dict(load)
        self.curves = [
            Curve(
                kind,
                tuple((stream, amounts[stream]) for stream in kind.streams),
                candidates.ceiling(kind),
                capacities,
            )
            for kind in candidates.kinds(load)
            if variant.admits(kind) and kind.setups
        ]
        self.fleets: list[Fleet] = [] if load else [Fleet()]
        self.cuts: list[Cut] = []

    @property
    def is_large(self) -> bool:
        return min((fleet.gpus_used for fleet in self.fleets), default=0) >= LARGE_FLEET_GPUS

    def nodes(self, fleet: Fleet) -> dict[str, int]:
        return {name: fleet.nodes(name) for name in self._gpus}

    def best_known(self, goal: Goal) -> Fleet | None:
        allowed = [fleet for fleet in self.fleets if self._is_within(fleet, goal)]
        return min(allowed, key=lambda f: (self.value(f, goal), f.gpus_used), default=None)

    def value(self, fleet: Fleet, goal: Goal) -> float:
        return (
            sum(goal.prices[name] * fleet.nodes(name) for name in self._gpus)
            + goal.price_per_gpu_used * fleet.gpus_used
            + sum(goal.pool_price(curve_of(pool)) for pool in fleet.pools)
        )

    def solve(self, goal: Goal, prove: bool = True) -> Fleet | None:
        """The best fleet; or, without `prove`, a good one. What is learnt stays in `cuts`."""
        if not self.load:
            return self.fleets[0]
        if not self.best_known(goal):
            self._try_likeliest(goal, may_share=not self._looks_large(goal))
        if prove and self.is_large and goal.budget is None:
            self._settle_likeliest(goal, may_share=True)
            near = Pricing.of(self.problem(goal, simulated_only=True)).likeliest(near_ties=True)
            self._place(goal, {option.key for option, _ in near.picks()} if near else set())
        bound = self._improve(goal, prove or not self.best_known(goal))
        if goal.budget is None:
            self.cuts.append(Cut(goal.prices, goal.most, bound))
        return self.best_known(goal)

    def quick_bound(self, goal: Goal) -> float:
        """On the goal's value, from what is known already."""
        best = self.best_known(goal)
        problem = replace(self.problem(goal), max_objective=best and self.value(best, goal))
        return Pricing.of(problem).lower_bound() if self.load else 0.0

    def drop_refuted_fleets(self) -> None:
        self.fleets = [fleet for fleet in self.fleets if self._carries(fleet)]

    def keep_to(self, variant: Variant) -> None:
        self.curves = [curve for curve in self.curves if variant.admits(curve.kind)]
        self.fleets = [
            fleet
            for fleet in self.fleets
            if all(variant.admits(curve_of(pool).kind) for pool in fleet.pools)
        ]

    def problem(self, goal: Goal, simulated_only: bool = False) -> FleetProblem:
        """With optimistic capacities wherever none has been simulated, or without those sizes."""
        options = tuple(
            PoolOption(
                curve,
                curve.kind.config.node_type.name,
                curve.kind.config.replica.gpus,
                curve.demands,
                spans,
                goal.pool_price(curve),
            )
            for curve in self.curves
            if goal.most.get(curve.kind.config.node_type.name, math.inf) > self.cover.nodes
            and (spans := curve.simulated_spans() if simulated_only else curve.spans())
        )
        return FleetProblem(
            tuple(NodeKind(n, g, goal.prices[n], goal.most.get(n)) for n, g in self._gpus.items()),
            options,
            tuple(stream.name for stream, _ in self.load),
            self.cover,
            goal.price_per_gpu_used,
            budget=goal.budget,
        )

    def _try_likeliest(self, goal: Goal, may_share: bool) -> None:
        """Make a fleet of the likeliest pools; or, if none can be made, of those on each type."""
        self._place(goal, self._settle_likeliest(goal, may_share))
        if not self.best_known(goal) and goal.most:
            on_one_type = [
                Goal(self.usual_prices, {other: 0 for other in self._gpus if other != name})
                for name in self._gpus
                if goal.most.get(name, math.inf) > self.cover.nodes
            ]
            self._place(goal, {c for own in on_one_type for c in self._settle_likeliest(own, False)})

    def _settle_likeliest(self, goal: Goal, may_share: bool) -> set[Hashable]:
        """Simulate until the pools that cost least, by the GPU, rest on simulation."""
        while True:
            problem, best = self.problem(goal), self.best_known(goal)
            if not may_share or self._effort.is_out_of_time:
                alone = tuple(option for option in problem.options if len(option.demands) == 1)
                problem = replace(problem, options=alone)
            pricing = Pricing.of(problem)
            if near_enough := self._gap(best) * LIKELIEST_PART_OF_GAP:
                simulated = Pricing.of(self.problem(goal, simulated_only=True))
                if pricing.likeliest_cost() >= simulated.likeliest_cost() * (1 - near_enough):
                    pricing = simulated
            picks = pools.picks() if (pools := pricing.likeliest()) else []
            if not self._learn(picks):
                return {option.key for option, _ in picks}

    def _place(self, goal: Goal, curves: set[Hashable]) -> None:
        """Keep the best fleet of these pools, unless it is no better than the best so far."""
        problem, best = self.problem(goal, simulated_only=True), self.best_known(goal)
        options = tuple(option for option in problem.options if option.key in curves)
        value = self.value(best, goal) * (1 - BETTER) if best else None
        solver = replace(self._solver(FIRST_GAP), most_branches=FIRST_BRANCHES)
        self._keep(solve_fleet(replace(problem, options=options, max_objective=value), solver)[0])

    def _improve(self, goal: Goal, simulate: bool) -> float:
        """Look for ever better fleets, and simulate what they rely on. Returns a lower bound."""
        search = FleetSearch(self._solver(), _is_simulated)
        while True:
            best = self.best_known(goal)
            if best and self._effort.is_out_of_time:
                break
            cutoff = self._cutoff(best, goal) if best else None
            search.solver = self._solver(self._gap(best) / 2, in_time=bool(best))
            search.is_thorough = not self._gap(best)
            problem = replace(self.problem(goal, not simulate), max_objective=cutoff)
            picks, fleet = search.find(problem)
            if not picks:
                if simulate and not search.stopped:
                    return self._proved_bound(goal, best)
                if simulate and best and not self._effort.is_out_of_time:
                    whole = replace(problem, max_objective=self.value(best, goal))
                    return refined_bound(whole, enough=self._cutoff(best, goal))
                break
            if not self._learn(picks):
                self._keep(fleet)
        return self.quick_bound(goal)

    def _proved_bound(self, goal: Goal, best: Fleet | None) -> float:
        if best is None:
            return math.inf
        if not self._gap(best):
            return self.value(best, goal)
        return max(self._cutoff(best, goal), self.quick_bound(goal))

    def _learn(self, picks: list[Pick]) -> bool:
        return self._capacities.learn((curve_in(option), alive) for option, alive in picks)

    def _keep(self, fleet: Fleet | None) -> None:
        self.fleets += [fleet] if fleet else []

    def _solver(self, gap: float = 0.0, in_time: bool = False) -> Solver:
        deadline_s = self._effort.deadline_s if in_time else math.inf
        return Solver(self._effort.options.solver, deadline_s, gap)

    def _looks_large(self, goal: Goal) -> bool:
        by_gpu = self.problem(Goal(self._gpus, goal.most))
        return LARGE_FLEET_GPUS <= Pricing.of(by_gpu).lower_bound() < math.inf

    def _gap(self, best: Fleet | None) -> float:
        if self._effort.options.gap is not None:
            return self._effort.options.gap
        return LARGE_FLEET_GAP if best and best.gpus_used >= LARGE_FLEET_GPUS else 0.0

    def _cutoff(self, best: Fleet, goal: Goal) -> float:
        """The most that a fleet may be worth and still be better."""
        value = self.value(best, goal)
        return value - max(self._gap(best), BETTER) * (value or 1)

    def _is_within(self, fleet: Fleet, goal: Goal) -> bool:
        nodes, budget = self.nodes(fleet), goal.budget
        return all(nodes[name] <= most for name, most in goal.most.items()) and (
            not budget or sum(budget.prices[n] * count for n, count in nodes.items()) <= budget.most
        )

    def _carries(self, fleet: Fleet) -> bool:
        return all(
            sum(
                curve_of(pool).share(pool.alive)
                for pool in fleet.pools
                if stream.name in pool.option.demands
            )
            >= 1 - BETTER
            for stream, _ in self.load
        )


def _is_simulated(picks: list[Pick]) -> bool:
    return not any(curve_in(option).unmeasured(alive) for option, alive in picks)
