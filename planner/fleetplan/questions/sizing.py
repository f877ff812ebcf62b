"""`size`: a plan for each precision of a one-band scenario, side by side."""

from dataclasses import dataclass, replace

from fleetplan.catalog import Model
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.loading import revise_scenario
from fleetplan.planning import make_plan
from fleetplan.plans.plan import Plan
from fleetplan.questions.size_question import SizeQuestion
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Scenario

FLAG_OF_KEY = {
    "engine": "--engine",
    "precisions": "--precision",
    "gpu": "--gpu",
    "gpus": "--gpus-per-server",
    "fabric": "--fabric",
    "node_types": "--price-per-gpu-hour",
    "input_tokens": "--input-tokens",
    "output_tokens": "--output-tokens",
    "arrival_cv": "--arrival-cv",
    "bands": "--rps",
}


@dataclass(frozen=True)
class Sizing:
    question: SizeQuestion
    plan: Plan
    """Of the whole scenario, and so in its cheapest precision."""
    by_precision: dict[str, Plan]
    """Each precision's own cheapest fleet, replayed."""


def scenario_of(question: SizeQuestion, model: Model) -> Scenario:
    tokens, context = question.input_tokens + question.output_tokens, model.max_context_tokens
    if tokens > context:
        message = f"with the reply it makes {tokens:,} tokens, and the model takes {context:,}"
        fix = "shorten one of the two, or choose a model with a longer context"
        raise InputError(Problem(message, field="--input-tokens", fix=fix))
    document = Document({"model": model, **question.scenario_values(model)})
    try:
        return revise_scenario(document.validate(Scenario), ())
    except InputError as error:
        raise InputError(*map(_on_its_flag, error.problems)) from None


def _on_its_flag(problem: Problem) -> Problem:
    keys = reversed((problem.field or "").split("."))
    return replace(problem, field=next(filter(None, map(FLAG_OF_KEY.get, keys)), problem.field))


def size_fleets(question: SizeQuestion, scenario: Scenario, runtime: Runtime) -> Sizing:
    """A plan replays only its cheapest precision, so the others are planned again, alone."""
    plan = make_plan(scenario, runtime, side_questions=False)
    chosen = {alternative.name for alternative in plan.alternatives if alternative.chosen}
    by_precision = {}
    for precision in scenario.precisions:
        alone = scenario.model_copy(update={"precisions": (precision,)})
        by_precision[precision.name] = (
            plan if precision.name in chosen else make_plan(alone, runtime, side_questions=False)
        )
    return Sizing(question, plan, by_precision)
