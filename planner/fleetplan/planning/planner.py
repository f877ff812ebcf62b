"""From a scenario to a plan: search, ask the side questions, write, and audit."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.screening import rejections_of, screen_configs
from fleetplan.planning.alternatives import alternatives_of, candidate_list
from fleetplan.planning.margins import has_a_margin, margin_cost, margin_shares
from fleetplan.planning.plan_writer import (
    with_achievable_detection,
    with_gpu_steps,
    with_solution,
    with_time_limit,
)
from fleetplan.planning.repair import solve_and_repair
from fleetplan.planning.runway import runway_of
from fleetplan.planning.solution import Solution
from fleetplan.planning.variations import Planned, at_margin, cheapest
from fleetplan.planning.verdict import verdict_on
from fleetplan.plans.audit import audit
from fleetplan.plans.fleet_reader import running_pools
from fleetplan.plans.plan import Plan
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Scenario, periods, scenario_notes
from fleetplan.scenario.assumed import assumed_defaults, assumed_figures, default_notes
from fleetplan.scenario.policy import MOST_LOST_AT_ONCE
from fleetplan.search.diagnosis import why_no_fleet
from fleetplan.search.precisions import PrecisionSearch
from fleetplan.search.state import SearchState
from fleetplan.search.tolerances import LARGE_VARIATION_GAP


class Solved(NamedTuple):
    plan: Plan
    solution: Solution | None


def make_plan(scenario: Scenario, runtime: Runtime, side_questions: bool = True) -> Plan:
    return solve(scenario, runtime, side_questions).plan


def solve(
    scenario: Scenario, runtime: Runtime, side_questions: bool, known: SearchState | None = None
) -> Solved:
    """With a target for uncovered hours, `resilience.count` is raised until the plan meets it.

    The search goes on from `known`, which is that of the same job on other terms.
    """
    solved = _plan_once(scenario, runtime, side_questions, known)
    plan, resilience = solved.plan, scenario.resilience
    if plan.cost and (faults := audit(plan)):
        raise RuntimeError(f"the plan fails its audit: {'; '.join(faults)}")
    hours = max((period.uncovered_hours_per_year for period in plan.periods), default=0)
    target = resilience.max_uncovered_hours_per_year or math.inf
    if hours <= target or resilience.count == MOST_LOST_AT_ONCE:
        return solved
    stricter = resilience.model_copy(update={"count": resilience.count + 1})
    return solve(scenario.model_copy(update={"resilience": stricter}), runtime, side_questions)


def _plan_once(
    scenario: Scenario, runtime: Runtime, side_questions: bool, known: SearchState | None
) -> Solved:
    candidates = Candidates(scenario)
    runtime.begin("Checking what fits", 1)
    screenings = screen_configs(candidates, periods(scenario), runtime)
    state = known.unrevised().on_terms_of(scenario) if known else SearchState(candidates, runtime)
    search, solution = solve_and_repair(state, running_pools(scenario))
    plan = Plan(
        status="infeasible",
        alternatives=tuple(alternatives_of(search.variants, search.results, solution, screenings)),
        rejected=rejections_of(screenings),
        candidates=candidate_list(candidates, search.variants),
        assumed=(*assumed_defaults(scenario), *assumed_figures(scenario)),
        warnings=(*scenario_notes(scenario), *default_notes(scenario)),
        scenario=scenario,
    )
    if solution is None:
        reasons = tuple(why_no_fleet(search, screenings))
        return Solved(plan.model_copy(update={"reasons": reasons}), None)
    plan = with_achievable_detection(with_solution(plan, solution, screenings))
    return Solved(_finished(plan, solution, search, side_questions), solution)


def _finished(
    plan: Plan, solution: Solution, search: PrecisionSearch, side_questions: bool
) -> Plan:
    runtime = search.state.runtime
    if runtime.is_out_of_time:
        return with_time_limit(plan, search.met_the_deadline, side_questions)
    if not side_questions:
        return plan
    plan = with_gpu_steps(plan, solution, margin_shares(solution.deployments, runtime))
    for key, answer in _side_answers(solution, search):
        if runtime.is_out_of_time:  # A search that was cut short would pass for one that failed.
            return with_time_limit(plan, was_cut_short=False, had_side_questions=True)
        plan = plan.model_copy(update={key: answer})
    return plan


def _side_answers(solution: Solution, search: PrecisionSearch) -> Iterator[tuple[str, object]]:
    """The runway, the verdict and the margin's cost, with their keys, the most needed first."""
    chosen = Planned(solution.horizon, solution.schedule, search.lower_bound)
    yield "runway", runway_of(search.results[solution.variant].horizon)
    yield "verdict", verdict_on(chosen)
    if has_a_margin(solution.deployments):
        search.state.runtime.begin("Planning without the margin", len(solution.deployments))
        gap = LARGE_VARIATION_GAP if chosen.horizon.is_large else 0
        bare = cheapest(at_margin(chosen, 0.0), gap=gap)
        yield "margin_cost", margin_cost(chosen, bare, solution.deployments)
