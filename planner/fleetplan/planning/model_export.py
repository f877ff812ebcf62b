"""One quarter of a plan as a mixed-integer program in a file."""

from typing import Literal

from fleetplan.capacities.candidates import Candidates
from fleetplan.plans.plan import Plan
from fleetplan.runtime.resources import Runtime
from fleetplan.search.fleet import confirmed_fleet
from fleetplan.search.goal import candidate_of
from fleetplan.search.horizon import Horizon
from fleetplan.search.state import SearchState
from fleetplan.search.tolerances import Tolerances
from fleetplan.search.variants import variant_of
from fleetplan_solvers.formulation import Formulation
from fleetplan_solvers.linear import model_text

COMMENT_MARKS = {"lp": "\\", "mps": "*"}


def fleet_model(plan: Plan, number: int, form: Literal["lp", "mps"], runtime: Runtime) -> str:
    """The program uses the plan's precision, each type's lowest price, and loads that passed."""
    horizon = Horizon(SearchState(Candidates(plan.scenario), runtime), variant_of(plan))
    heaviest = horizon.supply.snapshots_of(number)[0]
    point, goal = horizon.base_points[heaviest], horizon.usual_goal(heaviest)
    confirmed_fleet(point, goal, Tolerances.of(runtime))
    problem = point.problem(goal, passed_only=True)
    legend = [
        f"The fleet of {plan.periods[number].period}. The objective is its cost for the quarter.",
        *(["It is for the heaviest level of demand."] if horizon.supply.levels > 1 else []),
        *(f"t{n}: {kind.name}" for n, kind in enumerate(problem.node_kinds)),
        *(
            f"p{n}: {' + '.join(option.demands)} on {candidate_of(option).config}"
            for n, option in enumerate(problem.options)
        ),
    ]
    comments = "".join(f"{COMMENT_MARKS[form]} {line!a}\n" for line in legend)
    return comments + model_text(Formulation(problem).model, form)
