"""Questions about one fleet: the scenario as it stands, and then each case. None is ranked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fleetplan.planning import Solved, variant_of
from fleetplan.plans.plan import Plan
from fleetplan.questions.case_results import CaseResult, order_moved, order_now, todays_order
from fleetplan.questions.cases import Case, what_runs
from fleetplan.questions.causes import cause_words, cost_changes
from fleetplan.questions.choices import BY_IF, BY_RISK
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.failure_replay import failure_of
from fleetplan.questions.option import Choice, Option
from fleetplan.questions.planner import Planner
from fleetplan.questions.ranking import Ranker, differ_in_what_runs, margin_for
from fleetplan.questions.revisions import in_variant
from fleetplan.questions.risk_cases import usual_cases
from fleetplan.questions.summaries import OptionSummary, summary_of
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Scenario

AS_IT_STANDS = "as it stands"


def compare_cases(
    scenario: Scenario, cases: Sequence[Case], runtime: Runtime, quick: bool
) -> Comparison:
    """Plan the cases in order. One that runs something else is also planned at one margin."""
    base = _BaseCase(scenario, Planner(runtime))
    options = [base.option_for(case) for case in cases]
    pairs = list(zip(cases, options, strict=True))
    rivals = [option for case, option in pairs if base.has_a_rival_in(case, option)]
    ranker = Ranker(margin_for([base.option, *rivals]) if rivals else None, True, quick)
    leads = [_in_order(ranker, base.option, rival) for rival in rivals]
    results = (
        base.summary(c, option, ranker.margin if option in rivals else None) for c, option in pairs
    )
    return base.comparison(BY_IF, list(results), ranker.margin).model_copy(
        update={
            "ranking": ranker.ranking(leads),
            "is_untested": any(ranker.skips_test(*pair) for pair in leads),
        }
    )


def compare_risks(scenario: Scenario, runtime: Runtime) -> Comparison:
    """The usual risks as cases, from the one that moves the first order most."""
    base = _BaseCase(scenario, Planner(runtime))
    cases, unasked = usual_cases(scenario, base.plan) if base.plan.cost else ([], [])
    results = sorted(map(base.risk, cases), key=_importance, reverse=True)
    return base.comparison(BY_RISK, results, None).model_copy(update={"unasked": tuple(unasked)})


@dataclass
class _BaseCase:
    """The scenario as it stands, which every case is set against."""

    scenario: Scenario
    planner: Planner

    @cached_property
    def plan(self) -> Plan:
        return self.planner.plan(self.scenario, AS_IT_STANDS)

    @cached_property
    def option(self) -> Option:
        return Option(
            Choice(AS_IT_STANDS, self._in_its_precisions(self.scenario)), self.planner, self.plan
        )

    def option_for(self, case: Case) -> Option:
        """The case in the plan's precisions, unless it bears on them or has no fleet in them."""
        if case.scenario == self.scenario:
            return Option(Choice(case.name, case.scenario), self.planner)
        kept = Option(Choice(case.name, self._in_its_precisions(case.scenario)), self.planner)
        return kept if kept.pools else Option(Choice(case.name, case.scenario), self.planner)

    def has_a_rival_in(self, case: Case, option: Option) -> bool:
        return (
            what_runs(case.scenario) != what_runs(self.scenario)
            and case.scenario.headroom.performance == self.scenario.headroom.performance
            and bool(option.pools and self.option.pools)
            and differ_in_what_runs(option, self.option)
        )

    def summary(self, case: Case, option: Option, margin: float | None = None) -> OptionSummary:
        plan = self._solved(option).plan
        result = CaseResult(
            text=case.text,
            source=case.source,
            order_now=order_now(plan),
            keeps_precision=len(plan.scenario.precisions) < len(case.scenario.precisions),
        )
        if plan.cost and self.plan.cost:
            changes = {
                "cost_change": round(plan.cost.total - self.plan.cost.total, 2),
                "cost_change_by_part": cost_changes(plan, self.plan),
                "cash_change": round(plan.cost.cash - self.plan.cost.cash, 2),
                "cause": cause_words(plan, self.plan),
                "order_moved": order_moved(plan, self.plan),
            }
            result = result.model_copy(update=changes)
        failure = failure_of(plan, self.plan.scenario.resilience, self.planner.begin(case.name))
        known = summary_of(option, self.option, margin, renting=None)
        return known.model_copy(update={"case": result, "failure": failure})

    def risk(self, case: Case) -> OptionSummary:
        option = self.option_for(case)
        known = self.summary(case, option)
        assert known.case
        runtime = self.planner.begin(f"{case.name}, after today's order")
        held = {"todays_order": todays_order(self._solved(option), self.plan, runtime)}
        return known.model_copy(update={"case": known.case.model_copy(update=held)})

    def comparison(
        self, by: str, cases: Sequence[OptionSummary], margin: float | None
    ) -> Comparison:
        result = CaseResult(text=None, order_now=order_now(self.plan))
        known = summary_of(self.option, self.option, margin, renting=None)
        return Comparison(
            name=self.scenario.name,
            currency=self.scenario.currency,
            by=by,
            baseline=AS_IT_STANDS,
            options=(known.model_copy(update={"case": result}), *cases),
        )

    def _solved(self, option: Option) -> Solved:
        assert option.choice.scenario
        return self.planner.solve(option.choice.scenario, option.name)

    def _in_its_precisions(self, scenario: Scenario) -> Scenario:
        if not self.plan.cost or len(scenario.precisions) < 2:
            return scenario
        names = [[band.name for band in side.bands] for side in (scenario, self.scenario)]
        if what_runs(scenario) != what_runs(self.scenario) or names[0] != names[1]:
            return scenario
        variant = variant_of(self.plan)
        return in_variant(scenario, variant) if variant.can_be_planned else scenario


def _in_order(ranker: Ranker, one: Option, other: Option) -> tuple[Option, Option]:
    cheaper, dearer = ranker.in_order([one, other])
    return cheaper, dearer


def _importance(option: OptionSummary) -> tuple[float, float]:
    """A case that cannot work comes first. Among equals, the larger change in cost does."""
    if not option.case or option.case.order_moved is None:
        return math.inf, 0
    return option.case.order_moved, abs(option.case.cost_change or 0)
