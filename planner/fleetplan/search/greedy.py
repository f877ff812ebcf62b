"""A greedy heuristic for good fleets: take the pools that cost least by the GPU, and place them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.goal import Goal, candidates_in
from fleetplan.search.state import loaded_pools
from fleetplan.search.tolerances import (
    BETTER,
    FIRST_FLEET_GAP,
    PLACING_BRANCHES,
    PLACING_GAP,
    ROUNDING_GAP,
    Tolerances,
)
from fleetplan.simulation.pass_rule import Stage
from fleetplan_solvers.fleet import Fleet
from fleetplan_solvers.placement import solve_fleet
from fleetplan_solvers.relaxation import Relaxation
from fleetplan_solvers.sizes import Pick

MOST_GROWTH_IN_A_REPAIR = 1.25  # A fleet that needs more nodes is better found afresh.


def learn_anything_from(point: DemandPoint, picks: list[Pick]) -> bool:
    """Estimate these pools or, if that is done, judge them. False if they stand as they are."""
    pools, table = list(map(point.fully_loaded, picks)), point.state.table
    return table.estimate_anew(pools) or not table.all_pass(pools, Stage.USUAL)


def keep_if_it_passes(point: DemandPoint, fleet: Fleet) -> bool:
    if passes := point.state.table.all_pass(loaded_pools(fleet, point.load), Stage.USUAL):
        point.state.fleets[point.load].append(fleet)
    return passes


def place_anew(point: DemandPoint, refuted: Fleet) -> None:
    """Place a refuted fleet's pools at loads that have passed, on its nodes or a few more.

    It takes no simulation, so even past the deadline a repair costs little.
    """
    nodes, candidates = point.nodes(refuted), set(candidates_in(refuted))
    solver = point.state.runtime.solver(PLACING_GAP, False, PLACING_BRANCHES)
    for most in (
        nodes,
        {name: math.ceil(n * MOST_GROWTH_IN_A_REPAIR) for name, n in nodes.items()},
    ):
        problem = point.problem(Goal(point.usual_prices, most), passed_only=True)
        options = tuple(option for option in problem.options if option.key in candidates)
        fleet, _ = solve_fleet(replace(problem, options=options), solver)
        if fleet and keep_if_it_passes(point, fleet):
            return


@dataclass(frozen=True)
class Greedy:
    point: DemandPoint
    goal: Goal
    tolerances: Tolerances

    def find_first(self) -> None:
        """Place the likeliest pools. If they make no fleet, place the likeliest on each type."""
        point, most = self.point, self.goal.most
        may_share = not point.is_large and not point.state.runtime.is_short_of_time
        self._place(self._likeliest(self.goal, may_share))
        if (best := point.best_known(self.goal)) and point.is_large:
            # Each further type costs a spare node, which prices by the GPU do not show.
            nodes = point.nodes(best)
            main = max(nodes, key=lambda name: nodes[name] * point.usual_prices[name])
            if nodes[main] < min(sum(nodes.values()), most.get(main, math.inf)):
                self._place(self._likeliest(self._on_one_type(main), may_share=False))
        if most and not best:
            names = (n for n in point.node_gpus if most.get(n, math.inf) > point.cover.nodes)
            by_type = (self._likeliest(self._on_one_type(name), may_share=False) for name in names)
            self._place(set().union(*by_type))

    def improve(self) -> None:
        """The best mix of the likeliest pools, shared or not, and of those that nearly tie."""
        self._likeliest(self.goal, may_share=True)
        passed = self.point.relaxation(self.goal, passed_only=True)
        self._place(_keys(passed.likeliest(near_ties=not self.tolerances.acceptable_gap)))

    def _likeliest(self, goal: Goal, may_share: bool) -> set[Hashable]:
        """The candidates of the pools that cost least by the GPU, once those have passed."""
        gap = min(self.tolerances.fleet_gap(self.point.is_large), FIRST_FLEET_GAP) - ROUNDING_GAP
        if self.point.state.runtime.is_short_of_time and not self.point.best_known(self.goal):
            gap = 1
        while not self._is_late:
            optimistic = self.point.relaxation(goal)
            if not may_share:
                optimistic = optimistic.unshared()
            if gap > 0:
                passed = self.point.relaxation(goal, passed_only=True)
                if passed.likeliest_cost() * (1 - gap) <= optimistic.likeliest_cost() < math.inf:
                    return _keys(passed.likeliest())
            if not learn_anything_from(self.point, picks := optimistic.likeliest()):
                return _keys(picks)
        return set()

    def _place(self, candidates: set[Hashable]) -> None:
        """Keep the best fleet of these candidates, if it is better than the best so far."""
        point, goal = self.point, self.goal
        cutoff = goal.value(best) * (1 - BETTER) if (best := point.best_known(goal)) else None
        gap = ROUNDING_GAP if self.tolerances.acceptable_gap else PLACING_GAP
        solver = point.state.runtime.solver(gap, self._may_stop, PLACING_BRANCHES)
        while candidates and not self._is_late:
            # Where a limit binds, a band may have to be split into pools of any size.
            problem = point.problem(goal)
            if not Relaxation.of(problem).nears_a_limit:
                problem = point.problem(goal, passed_only=True)
            options = tuple(option for option in problem.options if option.key in candidates)
            fleet, _ = solve_fleet(replace(problem, options=options, max_objective=cutoff), solver)
            if not fleet or keep_if_it_passes(point, fleet):
                return

    def _on_one_type(self, name: str) -> Goal:
        others = {other: 0 for other in self.point.node_gpus if other != name}
        return Goal(self.point.usual_prices, others)

    @property
    def _may_stop(self) -> bool:
        return self.tolerances.may_stop(has_an_answer=bool(self.point.best_known(self.goal)))

    @property
    def _is_late(self) -> bool:
        return self.point.state.runtime.is_out_of_time and self._may_stop


def _keys(picks: list[Pick]) -> set[Hashable]:
    return {option.key for option, _ in picks}
