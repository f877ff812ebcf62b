"""The order loop: the cheapest orders for one variant, by logic-based Benders decomposition.

The order model proposes nodes that no cut yet rules out. Each demand point answers with a fleet on
those nodes or with a cut, until the best schedule of known fleets meets the bound.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.feasibility import Proposal, answer_cheaply
from fleetplan.search.fleet import bound_without_verdicts, find_fleet
from fleetplan.search.goal import Goal
from fleetplan.search.horizon import Horizon, Weights
from fleetplan.search.order_model import propose, rough_bound, schedule_known_fleets
from fleetplan.search.tolerances import (
    ANY_GAP,
    FIXED_CHARGES_GAP,
    MOST_CHEAP_ROUNDS,
    MOST_ROUNDS,
    RELAXED_ORDER_GAP,
    SLOW_PROOF_GAP,
    Tolerances,
    is_within,
)
from fleetplan_solvers.cuts import Nodes, separating_prices
from fleetplan_solvers.orders import OrderProblem, Schedule

MOST_PRICINGS = 3  # Further prices seldom rule out a proposal that these did not.


@dataclass(frozen=True)
class OrderResult:
    horizon: Horizon
    schedule: Schedule | None
    lower_bound: float
    """It is infinite only if no schedule exists."""

    @property
    def cost(self) -> float:
        return self.schedule.expected_cost if self.schedule else math.inf


def find_orders(horizon: Horizon, tolerances: Tolerances) -> OrderResult:
    """Each demand point is first solved alone, which gives the order model its first cuts."""
    for point, goal in horizon.usual_goals():
        if math.isinf(find_fleet(point, goal, tolerances).lower_bound):
            return OrderResult(horizon, None, math.inf)
        horizon.state.runtime.advance()
    # With nothing but rent the quarters do not bear on one another, so that was all.
    is_separable = horizon.supply.is_plain_rent and len(horizon.futures) == 1
    return benders(horizon, horizon.weights, tolerances, is_separable=is_separable)


def find_orders_if(
    horizon: Horizon,
    tolerances: Tolerances,
    fixed: Mapping[int, int] | None = None,
    loosen: Callable[[OrderProblem], OrderProblem] | None = None,
) -> OrderResult:
    """Search a horizon again, with the `fixed` lots decided or its limits loosened."""
    if loosen and horizon.is_large:
        # Rounds of cuts would take minutes, so each quarter only adds its best fleet with no limit.
        for point, goal in horizon.usual_goals(is_limited=False):
            find_fleet(point, goal, tolerances)
        tolerances = tolerances.within(ANY_GAP)
    return benders(horizon, horizon.weights, tolerances, fixed, loosen)


def surely_costs(horizon: Horizon, least: float) -> bool:
    """Whether bounds and pilots alone show that no orders cost less. No fleet is looked for."""
    for runs_pilots in (False, True):
        for point, goal in horizon.usual_goals():
            if math.isinf(bound_without_verdicts(point, goal, runs_pilots)):
                return True
        if rough_bound(horizon, horizon.weights) >= least:
            return True
    return False


def benders(
    horizon: Horizon,
    weights: Weights,
    tolerances: Tolerances,
    fixed: Mapping[int, int] | None = None,
    loosen: Callable[[OrderProblem], OrderProblem] | None = None,
    is_separable: bool = False,
) -> OrderResult:
    """The cheapest orders for these futures. `fixed` decides lots, and `loosen` lifts limits."""

    def problem_now() -> OrderProblem:
        problem = horizon.order_problem(weights, fixed or {})
        return loosen(problem) if loosen else problem

    if not horizon.is_slow_to_prove:
        return _rounds(horizon, weights, problem_now, tolerances, is_separable=is_separable)
    # Most fleets and cuts are found on a relaxation, which solves ten times as fast.
    gap = tolerances.order_gap(is_large=True)
    nearer = tolerances.within(gap if gap > FIXED_CHARGES_GAP else min(gap, RELAXED_ORDER_GAP))
    bound = _rounds(horizon, weights, lambda: problem_now().linearised(), nearer).lower_bound
    if math.isinf(bound):
        return OrderResult(horizon, None, bound)
    return _rounds(horizon, weights, problem_now, tolerances.within(gap), bound)


def _rounds(
    horizon: Horizon,
    weights: Weights,
    problem_now: Callable[[], OrderProblem],
    tolerances: Tolerances,
    known_bound: float = 0.0,
    is_separable: bool = False,
) -> OrderResult:
    best = OrderResult(horizon, None, known_bound)
    rounds = cheap_rounds = 0
    # Cheap answers take more rounds, which pays only where the order model is quick.
    most_cheap_rounds = 0 if horizon.is_large or horizon.is_slow_to_prove else MOST_CHEAP_ROUNDS
    while True:
        problem = problem_now()
        schedule = schedule_known_fleets(horizon, problem, tolerances.outlasts_deadline)
        best = min(replace(best, schedule=schedule), best, key=lambda result: result.cost)
        if best.schedule:  # From here on, there is an answer to stop with.
            tolerances = replace(tolerances, outlasts_deadline=False)
            if known_bound and _is_near_enough(best, tolerances, rounds):
                break
        is_needed = tolerances.outlasts_deadline or rounds == cheap_rounds == 0
        proposal, bound = propose(horizon, problem, tolerances, is_needed)
        best = replace(best, lower_bound=max(best.lower_bound, min(bound, best.cost)))
        if not proposal or _is_late(horizon, tolerances):
            break
        if best.schedule and (is_separable or _is_near_enough(best, tolerances, rounds)):
            break
        may_be_cheap = best.schedule and cheap_rounds < most_cheap_rounds
        if may_be_cheap and answer_cheaply(_asked(horizon, proposal, weights)):
            cheap_rounds += 1
            continue
        rounds += 1
        # Until there is a schedule, only an exact cut is sure to lead to one.
        exact = replace(tolerances.within(0), ignores_deadline=tolerances.outlasts_deadline)
        if not _answer(horizon, proposal, weights, tolerances if best.schedule else exact):
            break
    return best


def _is_near_enough(best: OrderResult, tolerances: Tolerances, rounds: int) -> bool:
    gap = tolerances.order_gap(best.horizon.is_large, rounds)
    return rounds >= MOST_ROUNDS or is_within(gap, best.cost, best.lower_bound)


def _is_late(horizon: Horizon, tolerances: Tolerances) -> bool:
    return horizon.state.runtime.is_out_of_time and not tolerances.outlasts_deadline


def _asked(horizon: Horizon, proposal: Schedule, weights: Weights) -> Proposal:
    """Each demand point with the nodes that are proposed for it, from the last snapshot back."""
    return [
        (horizon.shortfall(future, number).point(outcome.grades[number]), outcome.at_hand(number))
        for (future, _), outcome in zip(weights, proposal.outcomes, strict=True)
        for number in reversed(horizon.supply.snapshots)
    ]


def _answer(horizon: Horizon, proposal: Schedule, weights: Weights, tolerances: Tolerances) -> bool:
    """Put each snapshot's proposed nodes to its demand point. False if nothing new was asked."""
    searches, is_split = horizon.searches_made, False
    for (future, _), outcome in zip(weights, proposal.outcomes, strict=True):
        for number in reversed(horizon.supply.snapshots):
            if _is_late(horizon, tolerances):
                return True
            shortfall, grade = horizon.shortfall(future, number), outcome.grades[number]
            nodes = outcome.at_hand(number)
            point, usual = shortfall.point(grade), horizon.usual_goal(number)
            if not (point.is_large and _cut_by_price(point, usual, nodes, tolerances)):
                _fleet_or_cut(point, nodes, tolerances)
            for between in shortfall.split(grade):
                find_fleet(between, replace(usual, most={}), tolerances.within(ANY_GAP))
                is_split = True
    return is_split or horizon.searches_made > searches


def _fleet_or_cut(point: DemandPoint, nodes: Nodes, tolerances: Tolerances) -> None:
    """Find the fewest nodes of each type that do, given the proposed nodes of the others."""
    for name in sorted(nodes, key=lambda name: -nodes[name]):
        if point.known_fleet_on(nodes):
            return
        find_fleet(point, Goal.fewest_of(name, nodes), tolerances)


def _cut_by_price(point: DemandPoint, usual: Goal, nodes: Nodes, tolerances: Tolerances) -> bool:
    """Mixes of types are too many to rule out one by one. True if these nodes are ruled out."""
    solver = point.state.runtime.solver(is_timed=False)
    for _ in range(MOST_PRICINGS):
        if not (fleets := [point.nodes(fleet) for fleet in point.fleets if usual.allows(fleet)]):
            return False
        prices, share_below = separating_prices(nodes, fleets, usual.prices, solver)
        if share_below <= SLOW_PROOF_GAP:
            return False
        find_fleet(point, Goal(prices, usual.most), tolerances)
        if any(cut.rules_out(nodes) for cut in point.cuts):
            return True
    return False
