"""Writing a solution into a plan. Nothing here searches or simulates."""

from dataclasses import replace

from fleetplan.capacities.screening import Screening, refusal_warnings
from fleetplan.finance.accounts import break_evens, committed_after, orders_of
from fleetplan.finance.unit_costs import unit_costs
from fleetplan.planning.margins import MarginShares, gpu_steps
from fleetplan.planning.periods import planned_period
from fleetplan.planning.solution import Solution, fullest
from fleetplan.planning.variations import Planned
from fleetplan.plans.cautions import cautions, fabric_cautions
from fleetplan.plans.detection import detection_problems
from fleetplan.plans.handovers import handover_cautions
from fleetplan.plans.money import Cost, Steady
from fleetplan.plans.plan import Plan
from fleetplan.plans.streaming import slow_streaming_notes
from fleetplan.search.tolerances import is_within


def with_solution(plan: Plan, solution: Solution, screenings: list[Screening]) -> Plan:
    supply, taken = solution.horizon.supply, solution.horizon.taken(solution.schedule)
    planned = [
        planned_period(supply, taken, number, solution.horizon.periods[0][number], by_level)
        for number, by_level in enumerate(solution.by_quarter)
    ]
    total = sum(period.cost.total for period in planned)
    bound = _bound_inside_the_forecast(solution, total)
    is_proved = is_within(0, total, bound)
    lower_bound = total if is_proved else max(bound, 0.0)
    cost = Cost(
        total=total,
        lower_bound=lower_bound,
        gap=(total - lower_bound) / (total or 1),
        cash=sum(period.cost.cash for period in planned),
        committed_after_horizon=committed_after(taken, len(planned)),
    )
    by_level = [level for period in planned for level in period.by_level]
    warnings = *plan.warnings, *cautions(plan.scenario, by_level), *refusal_warnings(screenings)
    warnings += (
        *slow_streaming_notes(plan.scenario, planned),
        *handover_cautions(plan.scenario, planned),
        *fabric_cautions(plan.scenario, planned, orders_of(taken)),
    )
    restrictions = *plan.candidates.restrictions, *solution.restrictions
    return plan.model_copy(
        update={
            "status": "optimal" if is_proved else "feasible",
            "cost": cost,
            "periods": tuple(planned),
            "orders": orders_of(taken),
            "break_even": tuple(break_evens(supply, taken)),
            "risk": solution.risk,
            "unit_costs": unit_costs(plan.scenario, planned),
            "steady": _steady(solution),
            "warnings": warnings,
            "candidates": plan.candidates.model_copy(update={"restrictions": restrictions}),
        }
    )


def _bound_inside_the_forecast(solution: Solution, total: float) -> float:
    """No orders that do as well in the steady quarters cost less before them."""
    risk, bound = solution.risk, solution.lower_bound
    if not solution.horizon.steady_quarters:
        return bound
    whole = risk.futures[0].planned.cost if risk else solution.schedule.expected_cost
    return total if is_within(0, whole, bound) else total - (whole - bound)


def _steady(solution: Solution) -> Steady | None:
    horizon, risk = solution.horizon, solution.risk
    if not horizon.steady_quarters:
        return None
    total = risk.expected_cost if risk else solution.schedule.expected_cost
    bound = risk.lower_bound if risk else min(max(solution.lower_bound, 0), total)
    planned = Planned(horizon, solution.schedule, bound)
    return Steady(
        last_period=horizon.periods[0][-1].name,
        total=total,
        lower_bound=bound,
        costs_until_delivery=tuple(planned.steady_costs(planned.last_delivery)),
    )


def with_achievable_detection(plan: Plan) -> Plan:
    """The default gives way where the routers need longer. A time that the user stated does not."""
    resilience, placements = plan.scenario.resilience, [level.placement for level in plan.by_level]
    is_stated = "detection_s" in resilience.model_fields_set
    if is_stated or not any(detection_problems(resilience, placements)):
        return plan
    relaxed = resilience.model_copy(update={"detection_s": "auto"})
    scenario = plan.scenario.model_copy(update={"resilience": relaxed})
    return plan.model_copy(update={"scenario": scenario})


def with_gpu_steps(plan: Plan, solution: Solution, shares: MarginShares) -> Plan:
    """The steps are those of the level with the most nodes, from the whole quarter's mean load."""
    periods, quarters = [], solution.horizon.periods[0]
    for period, by_level, quarter in zip(plan.periods, solution.by_quarter, quarters, strict=False):
        fleet = fullest(by_level)
        fleet = replace(fleet, period=replace(fleet.period, mean_rps=quarter.mean_rps))
        steps = gpu_steps(fleet, shares, period.gpus_used + period.gpus_free)
        periods.append(period.model_copy(update={"gpu_steps": steps}))
    return plan.model_copy(update={"periods": tuple(periods)})


def with_time_limit(plan: Plan, was_cut_short: bool, had_side_questions: bool) -> Plan:
    warnings = list(plan.warnings)
    if was_cut_short and plan.status != "optimal":
        warnings.append("the search stopped at its time limit, so a cheaper fleet may exist")
    if had_side_questions:
        left_out = "" if plan.verdict else "the comparison with other offers, "
        warnings.append(
            f"the time limit left out {left_out}the cost of the margin, and some of the room in "
            "the pools; raise --time-limit for them"
        )
    return plan.model_copy(update={"warnings": tuple(warnings)})
