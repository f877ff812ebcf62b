"""What a plan says of the choices that it passed over: other precisions, and all candidates."""

import math
from collections.abc import Iterator, Mapping

from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.curve import SIZES
from fleetplan.capacities.engine_arguments import SMALL_TOKEN_BUDGETS, TOKEN_BUDGETS
from fleetplan.capacities.groups import groups_of, restrictions_on
from fleetplan.capacities.screening import Screening
from fleetplan.planning.solution import Solution
from fleetplan.plans.candidates import CandidateList, Configuration
from fleetplan.plans.plan import Alternative
from fleetplan.scenario import periods
from fleetplan.search.diagnosis import unservable_bands
from fleetplan.search.orders import OrderResult
from fleetplan.search.tolerances import is_within
from fleetplan.search.variants import Variant


def alternatives_of(
    variants: list[Variant],
    results: Mapping[Variant, OrderResult],
    solution: Solution | None,
    screenings: list[Screening],
) -> Iterator[Alternative]:
    """One for each precision, whether or not it routes by length."""
    for variant in (variant for variant in variants if not variant.by_length):
        searched = [result for other, result in results.items() if other.name == variant.name]
        bound = max(min((result.lower_bound for result in searched), default=math.inf), 0)
        schedule = min(searched, key=lambda result: result.cost).schedule if searched else None
        is_chosen = False
        if solution and solution.variant.name == variant.name:
            schedule, is_chosen = solution.schedule, True
        if schedule:
            is_proved = is_within(0, schedule.expected_cost, bound)
            horizon = searched[0].horizon
            last_nodes = horizon.most_nodes_held(schedule, horizon.state.forecast_quarters[-1])
            yield Alternative(
                name=variant.name,
                status="ruled out" if variant.ruled_out else "optimal" if is_proved else "feasible",
                chosen=is_chosen,
                total=schedule.expected_cost,
                lower_bound=min(bound, schedule.expected_cost),
                last_nodes={name: n for name, n in last_nodes.items() if n},
                reason=variant.ruled_out,
            )
        elif math.isfinite(bound):
            reason = variant.ruled_out or "the time limit came before it was planned"
            yield Alternative(
                name=variant.name, status="unfinished", lower_bound=bound, reason=reason
            )
        else:
            reasons = "; ".join(unservable_bands(screenings, [variant])) if searched else None
            yield Alternative(
                name=variant.name,
                status="ruled out" if variant.ruled_out else "infeasible",
                reason=variant.ruled_out or reasons or "no fleet keeps within the limits",
            )


def candidate_list(candidates: Candidates, variants: list[Variant]) -> CandidateList:
    scenario, traffic = candidates.scenario, candidates.traffic
    groups = {
        tuple(stream.name for stream in group): None
        for by_length in sorted({variant.by_length for variant in variants})
        for period in periods(scenario)
        for group in groups_of(traffic.load(period, by_length), traffic.model_of)
    }
    restrictions = {
        restriction: None
        for period in periods(scenario)
        for restriction in restrictions_on(traffic.load(period), traffic.model_of)
    }
    fixed_budget = scenario.engine.max_num_batched_tokens
    return CandidateList(
        configurations=tuple(
            Configuration(
                node_type=config.node_type.name,
                precision=config.precision,
                **config.replica.parallelism._asdict(),
                model=config.replica.model.name,
            )
            for config in candidates.configs
        ),
        groups=tuple(groups),
        restrictions=tuple(restrictions),
        max_num_batched_tokens=(fixed_budget,)
        if fixed_budget
        else (*SMALL_TOKEN_BUDGETS, *TOKEN_BUDGETS),
        simulated_sizes=SIZES,
    )
