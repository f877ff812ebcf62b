"""Fleets side by side, each optimised on its own."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Literal

from fleetplan.inputs.section import Section
from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.questions.break_even import BreakEvenPrice, break_even_price
from fleetplan.questions.choices import BY_IF, BY_RISK, Question
from fleetplan.questions.failure_replay import failure_of
from fleetplan.questions.option import Option
from fleetplan.questions.planner import Planner, expected_cost
from fleetplan.questions.ranking import Ranker, Ranking, margin_for
from fleetplan.questions.summaries import OptionSummary, summary_of
from fleetplan.questions.supply_choices import renting_alone
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Resilience, Scenario


class Comparison(Section):
    format: Literal["fleetplan.comparison/1"] = "fleetplan.comparison/1"
    name: str
    currency: str
    by: str
    baseline: str | None
    """What savings are against: 16 bits, the cheapest rental, or the first that works."""
    order: tuple[str, ...] = ()
    """The options that may be chosen, from the cheapest at one margin. The best mix is apart."""
    cheapest: str | None = None
    """As planned. Null where none works, and for cases, which are not ranked."""
    options: tuple[OptionSummary, ...]
    ranking: Ranking | None = None
    """Null where the options' own errors were not tested, and no lead is in doubt without that."""
    is_untested: bool = False
    """Whether `quick` left out a test that could have shown first place to be undecided."""
    break_even: tuple[BreakEvenPrice, ...] = ()
    unasked: tuple[str, ...] = ()
    """The cases of `--by risk` that this scenario does not allow to be asked, each with why."""

    @property
    def is_of_cases(self) -> bool:
        return self.by in (BY_IF, BY_RISK)


def compare_choices(
    scenario: Scenario, question: Question, runtime: Runtime, quick: bool
) -> Comparison:
    planner = Planner(runtime)
    options = [Option(choice, planner) for choice in question.choices]
    for choice in question.choices:
        if choice.is_reference and choice.scenario:  # Planned first, it is the scenario's own plan.
            planner.plan(choice.scenario, choice.name)
    working = [
        option for option in options if not option.choice.ruled_out and _cost(option) < math.inf
    ]
    baseline = _baseline(working, question.baselines)
    ranker = Ranker(margin_for(options), question.has_rivals, quick)
    order = ranker.in_order(options)
    renting = renting_alone(scenario) if any(option.choice.offers for option in options) else None
    summaries = (summary_of(option, baseline, ranker.margin, renting) for option in options)
    covered = _cover_to_test(scenario, baseline)
    return Comparison(
        name=scenario.name,
        currency=scenario.currency,
        by=question.by,
        baseline=baseline.name if baseline else None,
        order=tuple(option.name for option in order),
        cheapest=min(working, key=_cost).name if working else None,
        options=tuple(_with_failure(summary, covered, planner) for summary in summaries),
        ranking=ranker.ranking(list(combinations(order, 2))),
        is_untested=any(ranker.skips_test(order[0], other) for other in order[1:]),
        break_even=tuple(_break_evens(order, ranker)),
    )


def _cover_to_test(scenario: Scenario, baseline: Option | None) -> Resilience:
    """The scenario's own; or, where that covers nothing, the baseline's."""
    if scenario.resilience.lose == "none" and baseline and baseline.planned:
        return baseline.planned.scenario.resilience
    return scenario.resilience


def _with_failure(option: OptionSummary, covered: Resilience, planner: Planner) -> OptionSummary:
    failure = failure_of(option.plan, covered, planner.begin(option.name))
    return option.model_copy(update={"failure": failure})


def _cost(option: Option) -> float:
    return round(expected_cost(option.planned), 0)


def _baseline(working: Sequence[Option], preferred: Collection[str]) -> Option | None:
    first = working[0] if working else None
    return min((option for option in working if option.name in preferred), key=_cost, default=first)


def _break_evens(order: Sequence[Option], ranker: Ranker) -> Iterator[BreakEvenPrice]:
    for option in order[1:]:
        behind = expected_cost(ranker.at_one_margin(option)) - expected_cost(
            ranker.at_one_margin(order[0])
        )
        if behind >= SAME_COST and (found := break_even_price(option, order[0], ranker)):
            yield found
