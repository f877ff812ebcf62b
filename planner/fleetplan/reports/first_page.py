"""The page that is signed. The report, the terminal, the summary and the workbook all show it."""

from collections.abc import Iterator
from dataclasses import dataclass

from fleetplan.plans.plan import Plan
from fleetplan.plans.words import listed
from fleetplan.reports import (
    alternatives,
    day_words,
    end_date,
    limits,
    orders,
    phrases,
    remarks,
    unit_costs,
)
from fleetplan.reports.actuals import actuals_sentence
from fleetplan.reports.assumptions import value_of
from fleetplan.reports.formats import Point, Table
from fleetplan.reports.risks import risks_of
from fleetplan.reports.totals import Total, brief_table, totals
from fleetplan.reports.users import users_point
from fleetplan.scenario.assumed import Assumed, assumed_defaults, assumed_price
from fleetplan.scenario.horizon import first_quarter


@dataclass(frozen=True)
class FirstPage:
    headline: str
    service: str
    """What the fleet does, and whether it is the cheapest."""
    orders: list[str]
    later: str | None
    totals: tuple[Total, Total]
    years: Table
    findings: list[Point]
    risk: Point
    """The main one."""
    other_risks: list[Point]


def first_page(plan: Plan) -> FirstPage:
    """The page of a plan that has a fleet. Each part has a bounded length, whatever the plan."""
    findings = (
        _users,
        day_words.the_day,
        day_words.work_that_waits,
        alternatives.best_alternative,
        alternatives.deciding_benchmark,
        alternatives.renting_alone,
        limits.limit_that_binds,
        end_date.past_the_horizon,
        alternatives.one_node_type,
        unit_costs.unit_cost,
        unit_costs.cheapest_provider,
        _last_forecast,
        _assumed,
    )
    risk, *other_risks = risks_of(plan)
    return FirstPage(
        headline=_headline(plan),
        service=" ".join(filter(None, _service(plan))),
        orders=orders.first_orders(plan),
        later=orders.later_words(plan),
        totals=totals(plan),
        years=brief_table(plan),
        findings=[point for finding in findings for point in finding(plan)],
        risk=risk,
        other_risks=other_risks,
    )


def _headline(plan: Plan) -> str:
    if price := assumed_price(plan.scenario):
        return f"{orders.headline(plan)}, at an assumed price of USD {price.value:.2f} a GPU-hour."
    return f"{orders.headline(plan)}."


def _service(plan: Plan) -> Iterator[str]:
    yield phrases.NODE
    if not first_quarter(plan.scenario):
        yield "Q1 is the first three months."
    yield from (remarks.choice_words(plan), phrases.assurance(plan))
    if plan.risk:
        yield f"The plan weighs {len(plan.risk.futures)} futures, or ways demand may go."
    if plan.steady:
        yield f"After {plan.periods[-1].period}, demand is taken to stay level."
    yield from (phrases.optimality(plan), alternatives.undecided_words(plan))


def _users(plan: Plan) -> Iterator[Point]:
    return users_point(plan.scenario, phrases.all_checks(plan))


def _last_forecast(plan: Plan) -> Iterator[Point]:
    if words := actuals_sentence(plan.scenario):
        yield Point("Last forecast", words)


def _assumed(plan: Plan) -> Iterator[Point]:
    words = []
    if defaults := listed([_default_words(default) for default in assumed_defaults(plan.scenario)]):
        words.append(f"The scenario leaves out {defaults}.")
    if fixed := _fixed_lengths_words(plan):
        words.append(f"All {fixed} have exactly the stated length.")
    if words:
        yield Point("Assumed", " ".join(words))


def _default_words(assumed: Assumed) -> str:
    key = assumed.key.rpartition(".")[2]
    meaning = "the number formats to try: " if key == "precisions" else ""
    return f"{key} ({meaning}{value_of(assumed)})"


def _fixed_lengths_words(plan: Plan) -> str:
    bands = plan.scenario.bands
    prompts = [band.name for band in bands if band.input_tokens and band.input_tokens.cv == 0]
    replies = [band.name for band in bands if band.output_tokens and band.output_tokens.cv == 0]
    fixed = {"prompts": prompts, "replies": replies}
    if prompts == replies:
        fixed = {"prompts and replies": prompts}
    return " and all ".join(
        noun + phrases.in_bands_words(plan, names) for noun, names in fixed.items() if names
    )
