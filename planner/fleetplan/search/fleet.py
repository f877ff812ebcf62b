"""The fleet loop: the best fleet for one demand point, by lazy evaluation.

Capacities begin as upper bounds. The solver picks the pools that look best, and only those are
simulated, which can only lower them. So once nothing looks better than a fleet that has passed,
nothing is.
"""

import math
from dataclasses import dataclass, replace

from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.goal import FleetResult, Goal
from fleetplan.search.greedy import Greedy, keep_if_it_passes, learn_anything_from
from fleetplan.search.state import loaded_pools
from fleetplan.search.tolerances import ANY_GAP, BETTER, Tolerances, is_within
from fleetplan.simulation.pass_rule import Stage
from fleetplan_solvers.branch_and_bound import refined_bound, relaxed_within
from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.fleet import Fleet, FleetProblem
from fleetplan_solvers.partitions import Floats
from fleetplan_solvers.presolve import Presolve


def find_fleet(point: DemandPoint, goal: Goal, tolerances: Tolerances) -> FleetResult:
    """The fleets that it meets are kept, and its bound becomes a cut of the demand point."""
    key = goal.key, tolerances.acceptable_gap, tolerances.ignores_deadline
    if (known := point.results.get(key)) and (not known.fleet or known.fleet in point.fleets):
        return known
    result = _FleetSearch(point, goal, tolerances).run()
    if result.fleet or math.isinf(result.lower_bound):
        point.results[key] = result
        point.searches_made += 1
    if not goal.budget:
        point.add_cut(goal, result.lower_bound)
    return result


def bound_without_verdicts(point: DemandPoint, goal: Goal, runs_pilots: bool) -> float:
    """The relaxation's, after any pilots of its likeliest pools. It becomes a cut."""
    if not point.load:
        return 0.0
    relaxation, state = point.relaxation(goal), point.state
    while runs_pilots and not state.runtime.is_out_of_time:
        if not state.table.estimate_anew(map(point.fully_loaded, relaxation.likeliest())):
            break
        relaxation = point.relaxation(goal)
    best = point.best_known(goal)
    point.add_cut(goal, min(relaxation.lower_bound(), goal.value(best) if best else math.inf))
    return point.bound_from_cuts(goal)


def confirmed_fleet(point: DemandPoint, goal: Goal, tolerances: Tolerances) -> Fleet | None:
    """The best whose pools pass the planner's rule in full. It is not replayed."""
    while fleet := find_fleet(point, goal, tolerances).fleet:
        if point.state.table.all_pass(loaded_pools(fleet, point.load), Stage.FULL):
            break
        point.state.drop_refuted_fleets()
    return fleet


def fleet_on(point: DemandPoint, nodes: Nodes) -> Fleet | None:
    """Any confirmed fleet that fits on these nodes."""
    tolerances = Tolerances.of(point.state.runtime).within(ANY_GAP)
    return confirmed_fleet(point, Goal(point.usual_prices, nodes), tolerances)


@dataclass(frozen=True)
class _FleetSearch:
    point: DemandPoint
    goal: Goal
    tolerances: Tolerances

    def run(self) -> FleetResult:
        """It goes from the cheapest step to the dearest, for as long as the gap is open."""
        bound = self.point.bound_from_cuts(self.goal)
        greedy = Greedy(self.point, self.goal, self.tolerances)
        if self._is_open(bound) and not self._best:
            greedy.find_first()
        if self.point.load and not self._is_closed(bound, gap=0):
            bound = max(bound, self.point.relaxation(self.goal).lower_bound())
        if self._is_open(bound) and self._best and not self.goal.budget:
            greedy.improve()
        if self._is_open(bound):
            bound = max(bound, self._evaluate_lazily(bound))
        best = self._best
        return FleetResult(best, min(bound, self.goal.value(best)) if best else bound)

    def _evaluate_lazily(self, bound: float) -> float:
        """Solve, simulate the pools picked, and solve again. It returns a lower bound."""
        presolve = Presolve()
        while self._is_open(bound):
            solver = self.point.state.runtime.solver(self._gap / 2, is_timed=self._may_stop)
            picks, fleet = presolve.find(self._better_fleets(), solver, self._is_thorough)
            if presolve.stopped:
                return self._tighten_bound()
            if not picks:
                return self._cutoff
            if (
                not self.point.state.table.estimate_anew(map(self.point.fully_loaded, picks))
                and fleet
            ):
                keep_if_it_passes(self.point, fleet)
        return self.point.relaxation(self.goal).lower_bound()

    def _tighten_bound(self) -> float:
        """Where a proof would be slow: branch on node counts, and simulate what holds it down."""
        while self._best and not self.point.state.runtime.is_out_of_time:
            problem = self.point.relaxation(self.goal).sizes.problem
            bound, most_nodes = refined_bound(problem, self._cutoff)
            if bound >= self._cutoff or not self._raise_bound(most_nodes):
                return bound
        return self.point.relaxation(self.goal).lower_bound()

    def _raise_bound(self, most_nodes: Floats) -> bool:
        """Simulate the likeliest pools within these nodes. False if none was left to simulate."""
        has_learnt = False
        while not self.point.state.runtime.is_out_of_time:
            sizes = self.point.relaxation(self.goal).sizes
            relaxed = relaxed_within(sizes, most_nodes)
            if has_learnt and relaxed.lower_bound() >= self._cutoff:
                break
            if not learn_anything_from(self.point, relaxed.likeliest()):
                break
            has_learnt = True
        return has_learnt

    def _better_fleets(self) -> FleetProblem:
        cutoff = self._cutoff if self._best else None
        return replace(self.point.problem(self.goal), max_objective=cutoff)

    def _is_open(self, bound: float) -> bool:
        is_late = self._may_stop and self.point.state.runtime.is_out_of_time
        return not is_late and not self._is_closed(bound, self._gap)

    def _is_closed(self, bound: float, gap: float) -> bool:
        best = self._best
        return is_within(gap, self.goal.value(best), bound) if best else math.isinf(bound)

    @property
    def _best(self) -> Fleet | None:
        return self.point.best_known(self.goal)

    @property
    def _gap(self) -> float:
        return self.tolerances.fleet_gap(self.point.is_large)

    @property
    def _cutoff(self) -> float:
        """The most that a fleet may be worth and still be worth finding."""
        if not (best := self._best):
            return math.inf
        value = self.goal.value(best)
        return value - max(self._gap, BETTER) * (value or 1)

    @property
    def _may_stop(self) -> bool:
        return self.tolerances.may_stop(has_an_answer=bool(self._best))

    @property
    def _is_thorough(self) -> bool:
        """Whether the whole program is solved where the presolve cannot cope."""
        return not (self._best and self.point.is_large) or self.tolerances.asked_gap is not None
