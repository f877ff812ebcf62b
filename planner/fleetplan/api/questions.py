"""Comparing fleets, explaining one, and asking how much one carries."""

from collections.abc import Sequence
from pathlib import Path

from fleetplan.api.plans import DEFAULT_OPTIONS, fleets_to_run, of_first_quarter
from fleetplan.api.sources import Overrides, PathLike, as_overrides, as_scenario, scenario_and_plan
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import as_list, as_path
from fleetplan.inputs.options import read_options
from fleetplan.inputs.quantities import Amount
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import name_key
from fleetplan.planning import make_plan
from fleetplan.plans.plan import Plan
from fleetplan.plans.plan_file import period_number
from fleetplan.questions.capacity import (
    Capacity,
    budget_capacity,
    fleet_capacity,
    holdings_capacity,
)
from fleetplan.questions.cases import read_cases
from fleetplan.questions.choices import BY_PRECISION, BY_RISK, read_by
from fleetplan.questions.comparison import Comparison, compare_choices
from fleetplan.questions.explanation import Explanation, explain_plan
from fleetplan.questions.summaries import summary_of_plan
from fleetplan.questions.what_if import compare_cases, compare_risks
from fleetplan.questions.why_not import THE_PLAN, read_why_not
from fleetplan.runtime.resources import Options, make_runtime
from fleetplan.scenario import Scenario, periods


class _Budget(Section):
    budget: Amount | None = None


def compare(
    source: Scenario | Plan | PathLike,
    overrides: Overrides = None,
    *,
    by: str | Sequence[str] | None = None,
    cases: str | Sequence[str] = (),
    quick: bool = False,
    options: Options = DEFAULT_OPTIONS,
) -> Comparison:
    """The cheapest fleet for each `precision`, each `node-type`, each `offer`, or `KEY=A,B,C`.

    By `risk`, or with `cases` written as for `--if`, it is the scenario as it stands and then each
    case. `quick` leaves out the test of whether the options' own errors could reverse a lead.
    """
    texts = [str(text) for text in as_list(cases or None)]
    asked, scenario = _one_question(by, texts), as_scenario(source, overrides)
    with make_runtime(options) as runtime:
        if texts:
            return compare_cases(scenario, read_cases(scenario, texts), runtime, quick)
        if name_key(asked) in (BY_RISK, "risks"):
            return compare_risks(scenario, runtime)
        return compare_choices(scenario, read_by(scenario, asked), runtime, quick)


def _one_question(by: str | Sequence[str] | None, cases: Sequence[str]) -> str:
    asked = [str(text).strip() for text in as_list(by)]
    if asked[1:]:
        message = f"is given more than once ({', '.join(map(quote, asked))}), and takes one thing"
        fix = "run compare for each, or ask about several settings with --if 'KEY=VALUE; KEY=VALUE'"
        raise InputError(Problem(message, field="--by", fix=fix))
    if asked and cases:
        message = "cannot go with --if: --by weighs options, and --if asks about one plan"
        fix = "keep one; to compare options under a case, give its settings with --set"
        raise InputError(Problem(message, field="--by", fix=fix))
    return asked[0] if asked else BY_PRECISION


def write_comparison(comparison: Comparison, folder: PathLike) -> list[Path]:
    """Write `comparison.html` and `comparison.xlsx` into the folder, both or neither."""
    from fleetplan.reports.comparison.files import save_comparison

    return save_comparison(comparison, as_path(folder))


def explain(
    source: Plan | Scenario | PathLike,
    overrides: Overrides = None,
    *,
    period: str | None = None,
    why_not: str | Sequence[str] = (),
    quick: bool = False,
    options: Options = DEFAULT_OPTIONS,
) -> Explanation:
    """Why a plan has its fleet in one quarter, by default the first.

    A scenario, or a plan with overrides, is planned first. Each of `why_not` is a node type, an
    offer, a kind of offer, a precision or a TP to force. With those, or `quick`, growth and looser
    SLOs are left out. Where no fleet can do it, `planned.reasons` say why.
    """
    overrides = as_overrides(overrides)
    scenario, plan = scenario_and_plan(source, overrides)
    number = period_number((quarter.name for quarter in periods(scenario)), period)
    forced, notes = [read_why_not(scenario, str(text)) for text in as_list(why_not)], []
    with make_runtime(options) as runtime:
        if plan and overrides:
            notes.append("the settings have changed, so this is a new plan's fleet")
        if not plan or overrides:
            plan = make_plan(scenario, runtime)
        result = (
            explain_plan(plan, number, forced, runtime, quick) if plan.cost else _no_fleet(plan)
        )
    return result.model_copy(update={"notes": tuple(notes)})


def _no_fleet(plan: Plan) -> Explanation:
    return Explanation(
        name=plan.scenario.name,
        currency=plan.scenario.currency,
        period=periods(plan.scenario)[0].name,
        nodes={},
        gpus=0,
        planned=summary_of_plan(THE_PLAN, plan),
        gpu_steps=(),
        pools=(),
    )


def capacity(
    source: Scenario | Plan | PathLike,
    overrides: Overrides = None,
    *,
    fleet: PathLike | None = None,
    budget: float | str | None = None,
    period: str | None = None,
    options: Options = DEFAULT_OPTIONS,
) -> Capacity:
    """How many times its traffic a `fleet` file carries, or a `budget` for the whole horizon.

    With neither: a plan's own fleet, or a scenario's holdings.
    """
    amount = read_options(_Budget, "--budget", budget=budget).budget
    if fleet and amount is not None:
        raise InputError(Problem("cannot go with --fleet", field="--budget", fix="keep one"))
    scenario, plan = scenario_and_plan(source, overrides)
    number = period_number((quarter.name for quarter in periods(scenario)), period)
    with make_runtime(options) as runtime:
        if amount is None and (fleet or plan):
            by_level = of_first_quarter(fleets_to_run(scenario, plan, fleet, period))
            return fleet_capacity(scenario, by_level, runtime)
        if amount is None:
            result = holdings_capacity(scenario, number, runtime)
        else:
            result = budget_capacity(scenario, number, amount, runtime)
        if not runtime.is_out_of_time:
            return result
    note = "the search met its time limit, so more may be carried"
    return result.model_copy(update={"notes": (*result.notes, note)})
