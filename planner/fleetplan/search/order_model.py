"""Solving the order model: on the fleets that are known, or within the cuts for a bound."""

import math
from dataclasses import replace
from hashlib import sha256

from fleetplan.search.horizon import Horizon, Weights
from fleetplan.search.tolerances import (
    ANY_GAP,
    BETTER,
    LARGE_ORDER_GAP,
    LATE_ORDER_GAP,
    PROOF_BRANCHES,
    ROUGH_BOUND_BRANCHES,
    Tolerances,
)
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.orders import OrderProblem, Schedule, solve_orders


def schedule_known_fleets(
    horizon: Horizon, problem: OrderProblem, is_needed: bool
) -> Schedule | None:
    solver = _solver(horizon, PROOF_BRANCHES if horizon.is_slow_to_prove else None)
    return _solve(horizon, problem, solver, relaxed=False, is_needed=is_needed)[0]


def rough_bound(horizon: Horizon, weights: Weights) -> float:
    """A quick lower bound for these futures, from the cuts so far."""
    solver = horizon.state.runtime.solver(is_timed=False, most_branches=ROUGH_BOUND_BRANCHES)
    return solve_orders(horizon.order_problem(weights, {}), solver, relaxed=True)[1]


def propose(
    horizon: Horizon, problem: OrderProblem, tolerances: Tolerances, is_needed: bool
) -> tuple[Schedule | None, float]:
    """The cheapest orders that the cuts allow, and a lower bound on all orders."""
    is_rough = tolerances.acceptable_gap == ANY_GAP or (
        horizon.is_large and horizon.supply.is_plain_rent
    )
    solver = _solver(horizon, ROUGH_BOUND_BRANCHES if is_rough else PROOF_BRANCHES)
    solver = replace(solver, branches_early=not (is_rough or horizon.is_slow_to_prove))
    return _solve(horizon, problem, solver, relaxed=True, is_needed=is_needed)


def _solver(horizon: Horizon, branches: int | None) -> Solver:
    runtime = horizon.state.runtime
    is_inexact = horizon.is_large or (horizon.is_slow_to_prove and runtime.options.gap != 0)
    return runtime.solver(LARGE_ORDER_GAP if is_inexact else BETTER / 10, True, branches)


def _solve(
    horizon: Horizon, problem: OrderProblem, solver: Solver, relaxed: bool, is_needed: bool
) -> tuple[Schedule | None, float]:
    """Only what `is_needed` outlasts the deadline. A model that was solved before is looked up."""
    runtime, solved = horizon.state.runtime, horizon.state.solved_orders
    inputs = problem.as_read(relaxed), relaxed, solver.gap, solver.most_branches
    key = sha256(repr(inputs).encode()).digest()
    schedule, bound = solved.get(key) or solve_orders(problem, solver, relaxed)
    if not runtime.is_out_of_time:
        solved[key] = schedule, bound
    if not schedule and bound < math.inf and (is_needed or not (relaxed or runtime.is_out_of_time)):
        return solve_orders(problem, runtime.solver(LATE_ORDER_GAP, not is_needed), relaxed)
    return schedule, bound
