"""One option of a question: the choice that it makes, and its plans at any margin."""

from dataclasses import dataclass
from functools import cached_property

from fleetplan.planning import OfferKey, offers_in
from fleetplan.plans.by_level import pools_of
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import Plan
from fleetplan.questions.planner import Planner
from fleetplan.questions.revisions import with_margin
from fleetplan.scenario import Scenario


@dataclass(frozen=True)
class Choice:
    name: str
    scenario: Scenario | None
    """None where there is nothing to plan."""
    ruled_out: str | None = None
    """Why it may not be chosen, whatever it costs."""
    offers: frozenset[OfferKey] = frozenset()
    """Those that it is named for."""
    forced: Scenario | None = None
    """With rentals only until those offers arrive, for where the planner would pass them over."""
    is_reference: bool = False
    """It allows all that the others do, so it stands beside them and is not ranked."""


@dataclass(eq=False)
class Option:
    choice: Choice
    planner: Planner
    given: Plan | None = None
    """Its plan, where that has been made already."""

    @property
    def name(self) -> str:
        return self.choice.name

    @cached_property
    def planned(self) -> Plan | None:
        """The option's plan with the margins that the scenario asks for."""
        return self.given or self._with_its_offers(None)

    @property
    def pools(self) -> list[Pool]:
        return pools_of(self.planned.periods if self.planned else ())

    @property
    def instead(self) -> Plan | None:
        """What the planner would do, if it would rather not take the option's own offers."""
        plan = None if self.given else self._plan(self.choice.scenario, None)
        return plan if self._passes_over(plan) else None

    def at(self, margin: float) -> Plan | None:
        if self.planned and self.planned.scenario.headroom.performance == margin:
            return self.planned
        return self._with_its_offers(margin)

    def _with_its_offers(self, margin: float | None) -> Plan | None:
        plan = self._plan(self.choice.scenario, margin)
        if self._passes_over(plan):
            plan = self._plan(self.choice.forced, margin)
        return None if self._passes_over(plan) else plan

    def _passes_over(self, plan: Plan | None) -> bool:
        ordered = offers_in(plan.orders) if plan else set()
        return bool(ordered and self.choice.offers) and ordered.isdisjoint(self.choice.offers)

    def _plan(self, scenario: Scenario | None, margin: float | None) -> Plan | None:
        if scenario is None:
            return None
        if margin is None:
            return self.planner.plan(scenario, self.name)
        label = f"{self.name} at a margin of {margin:.0%}"
        return self.planner.plan(with_margin(scenario, margin), label)
