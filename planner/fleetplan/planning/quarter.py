"""The best fleet for one quarter's load, simulating only what the answer depends on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from fleetplan.planning.candidates import Candidates
from fleetplan.planning.capacities import Capacities, Curve
from fleetplan.planning.failures import cover_of
from fleetplan.planning.variants import Variant
from fleetplan.simulation.streams import Load
from fleetplan_solvers.bounds import GpuBounds
from fleetplan_solvers.fleet import Budget, ChosenPool, Fleet, FleetProblem, NodeKind, PoolOption
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.orders import Cut, Nodes
from fleetplan_solvers.placement import solve_fleet

LARGE_FLEET_GPUS = 256  # from here on, a proof to the last node is slow and worth little
LARGE_FLEET_GAP = 0.005
BETTER = 1e-5  # a fleet must be this much better to count; solvers' tolerances are ten times less
NEAR_NODES = 2  # a first fleet is sought among pools whose bound is this near to the best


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
        self._settle_likeliest(goal)
        self._find_good_fleet(goal)
        bound = self._prove(goal) if prove or not self.best_known(goal) else self.bound(goal)
        if goal.budget is None:
            self.cuts.append(Cut(goal.prices, goal.most, bound))
        return self.best_known(goal)

    def bound(self, goal: Goal) -> float:
        """On the goal's value, from what is known already."""
        return self._bounds(self.problem(goal), goal).lower_bound

    def drop_refuted_fleets(self) -> None:
        self.fleets = [fleet for fleet in self.fleets if self._carries(fleet)]

    def keep_to(self, variant: Variant) -> None:
        self.curves = [curve for curve in self.curves if variant.admits(curve.kind)]
        self.fleets = [
            fleet
            for fleet in self.fleets
            if all(variant.admits(curve_of(pool).kind) for pool in fleet.pools)
        ]

    def problem(self, goal: Goal) -> FleetProblem:
        """With optimistic capacities wherever none has been simulated."""
        options = tuple(
            PoolOption(
                curve,
                curve.kind.config.node_type.name,
                curve.kind.config.replica.gpus,
                tuple(stream.name for stream in curve.kind.streams),
                spans,
                goal.pool_price(curve),
            )
            for curve in self.curves
            if goal.most.get(curve.kind.config.node_type.name, math.inf) > self.cover.nodes
            and (spans := curve.spans())
        )
        return FleetProblem(
            tuple(NodeKind(n, g, goal.prices[n], goal.most.get(n)) for n, g in self._gpus.items()),
            options,
            tuple(stream.name for stream, _ in self.load),
            self.cover,
            goal.price_per_gpu_used,
            budget=goal.budget,
        )

    def simulated_problem(self, goal: Goal) -> FleetProblem:
        problem = self.problem(goal)
        options = [
            replace(o, spans=tuple(s for s in o.spans if not curve_in(o).unmeasured(s.least)))
            for o in problem.options
        ]
        return replace(problem, options=tuple(option for option in options if option.spans))

    def shortlist(self, goal: Goal, most: float, problem: FleetProblem) -> FleetProblem:
        """The pool sizes that a fleet of at most this value, and within the goal, can have."""
        problem = self._bounds(problem, goal).within(most)
        if goal.budget:
            return self._at(goal.budget.prices, problem).within(goal.budget.most)
        affordable = {
            n: most // price for n, price in goal.prices.items() if price and most < 1e300
        }
        box = {n: min(goal.most.get(n, math.inf), affordable.get(n, math.inf)) for n in self._gpus}
        usual_cost = sum(self.usual_prices[name] * count for name, count in box.items())
        return self._at(self.usual_prices, problem).within(usual_cost)

    def _settle_likeliest(self, goal: Goal) -> None:
        """Simulate until the pools that need the least GPUs, by price, rest on simulation."""
        prices = goal.prices if all(goal.prices.values()) else self.usual_prices
        while True:
            problem = self.problem(goal)
            if self._effort.is_out_of_time:
                alone = tuple(option for option in problem.options if len(option.demands) == 1)
                problem = replace(problem, options=alone)
            bounds = self._at(prices, problem)
            if not self._measure([entry[1:] for entry in bounds.ranked(bounds.lower_bound)]):
                return

    def _find_good_fleet(self, goal: Goal) -> None:
        problem = self.simulated_problem(goal)
        if all(goal.prices.values()):
            near = self._bounds(problem, goal).lower_bound + NEAR_NODES * max(goal.prices.values())
        else:
            near = math.inf
        best = self.best_known(goal)
        cutoff = self._cutoff(best, goal)
        problem = self.shortlist(goal, min(near, cutoff), problem)
        self._improve(problem, cutoff, hurry=best is not None)

    def _prove(self, goal: Goal) -> float:
        """Look for a better fleet among optimistic capacities, and simulate what it relies on."""
        bound = self.bound(goal)
        while True:
            best = self.best_known(goal)
            cutoff = self._cutoff(best, goal)
            if bound > cutoff or math.isinf(bound) or (best and self._effort.is_out_of_time):
                break
            problem = self.shortlist(goal, cutoff, self.problem(goal))
            fleet, solved_bound = self._improve(problem, cutoff, hurry=best is not None)
            bound = max(bound, min(solved_bound, math.nextafter(cutoff, math.inf)))
            if fleet is None:
                break
            self._measure([(pool.option, pool.alive) for pool in fleet.pools])
        if best and bound >= self.value(best, goal) * (1 - BETTER):
            return self.value(best, goal)
        return bound

    def _improve(
        self, problem: FleetProblem, cutoff: float, hurry: bool
    ) -> tuple[Fleet | None, float]:
        deadline_s = self._effort.deadline_s if hurry else math.inf
        solver = Solver(self._effort.options.solver, deadline_s, self._gap(problem) / 2)
        limited = replace(problem, max_objective=None if math.isinf(cutoff) else cutoff)
        fleet, bound = solve_fleet(limited, solver)
        if fleet and not any(curve_of(pool).unmeasured(pool.alive) for pool in fleet.pools):
            self.fleets.append(fleet)
        return fleet, bound

    def _measure(self, picks: list[tuple[PoolOption, int]]) -> bool:
        """Simulate around these sizes. False if there was nothing left to simulate."""
        curves = [(curve_in(option), alive) for option, alive in picks]
        wanted = [(curve, size) for curve, alive in curves for size in curve.unmeasured(alive)[-1:]]
        self._capacities.measure(wanted)
        return bool(wanted)

    def _gap(self, problem: FleetProblem) -> float:
        if self._effort.options.gap is not None:
            return self._effort.options.gap
        gpus = GpuBounds(problem, dict.fromkeys(self._gpus, 1.0), option_prices=False).lower_bound
        return LARGE_FLEET_GAP if LARGE_FLEET_GPUS <= gpus < math.inf else 0.0

    def _cutoff(self, best: Fleet | None, goal: Goal) -> float:
        """The most that a fleet may be worth and still be better."""
        if best is None:
            return math.inf
        gap = self._effort.options.gap
        if gap is None:
            gap = LARGE_FLEET_GAP * (best.gpus_used >= LARGE_FLEET_GPUS)
        value = self.value(best, goal)
        return value - max(gap, BETTER) * (value or 1)

    def _bounds(self, problem: FleetProblem, goal: Goal) -> GpuBounds:
        per_gpu = {n: goal.prices[n] / g + goal.price_per_gpu_used for n, g in self._gpus.items()}
        return GpuBounds(problem, per_gpu)

    def _at(self, prices: Mapping[str, float], problem: FleetProblem) -> GpuBounds:
        per_gpu = {name: prices[name] / gpus for name, gpus in self._gpus.items()}
        return GpuBounds(problem, per_gpu, option_prices=False)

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
