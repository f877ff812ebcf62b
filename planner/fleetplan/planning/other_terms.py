"""Planning a scenario on the fleets of an earlier search, where only its terms differ."""

from collections.abc import Iterable
from typing import Any

from fleetplan.planning.planner import Solved, solve
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Scenario
from fleetplan.scenario.horizon import period_names
from fleetplan.scenario.offers import RATE_KEYS

# No fleet depends on these. They price nodes, limit them, or choose among precisions.
TERMS: dict[str, Any] = {
    **dict.fromkeys(("name", "currency", "finance", "site", "api_prices", "assumed"), True),
    **dict.fromkeys(("precisions", "mix_precisions"), True),
    "bands": {"__all__": {"precisions", "min_quality"}},
    "node_types": {
        "__all__": {*RATE_KEYS, "offers", "holdings", "max_nodes", "power_kw", "rack_units"}
    },
}


def solve_after(earlier: Iterable[Solved], scenario: Scenario, runtime: Runtime) -> Solved:
    """No verdict is made. The earlier searches must have been made with the same runtime."""
    states = (solved.solution.horizon.state for solved in earlier if solved.solution)
    known = next((state for state in states if _is_same_job(scenario, state.scenario)), None)
    return solve(scenario, runtime, side_questions=False, known=known)


def _is_same_job(scenario: Scenario, searched: Scenario) -> bool:
    return (
        all(precision in searched.precisions for precision in scenario.precisions)
        and period_names(scenario) == period_names(searched)
        and scenario.model_dump(exclude=TERMS) == searched.model_dump(exclude=TERMS)
    )
