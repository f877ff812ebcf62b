"""The limits that bind, in words, each with its price."""

from collections.abc import Iterator

from fleetplan.finance.limits import RACK_HEIGHT, RACK_KW, YEARLY_BUDGET
from fleetplan.plans.plan import Plan
from fleetplan.plans.verdict import BindingLimit
from fleetplan.plans.words import listed
from fleetplan.reports.formats import Point, figure
from fleetplan.reports.phrases import minimised_words, priced
from fleetplan.scenario import Scenario, period_index
from fleetplan.scenario.horizon import fiscal_year_of

MOST_LIMITS_NAMED = 2  # on the first page
LIMIT_NAMES = {"kW": "power limit", "cash": "budget"}


def limit_that_binds(plan: Plan) -> Iterator[Point]:
    if not plan.verdict:
        return
    if not (limits := plan.verdict.binding_limits):
        if stated_limits(plan.scenario):
            yield Point("Limit that binds", "None: lifting your limits gave no cheaper plan.")
        return
    words = [binding_limit_words(plan, limit) for limit in limits[:MOST_LIMITS_NAMED]]
    if rest := limits[MOST_LIMITS_NAMED:]:
        words.append(f"The report's appendix has {len(rest)} more.")
    yield Point("Limit that binds" if len(limits) == 1 else "Limits that bind", " ".join(words))


def binding_limit_words(plan: Plan, limit: BindingLimit) -> str:
    words = (
        f"{_subject(plan, limit)} ({limit.key}) adds {priced(plan, limit.price)} to the cost"
        f"{minimised_words(plan)}: a cheaper plan needs {_need_words(plan, limit)}"
    )
    if plan.risk:
        words += " in one of those futures"
    if limit.together_with:
        return f"{words}, and more than {listed(limit.together_with)} would allow."
    return f"{words}."


def stated_limits(scenario: Scenario) -> list[str]:
    """The keys of the limits that are set. The `max_nodes` of all types and offers count as one."""
    site, finance, types = scenario.site, scenario.finance, scenario.node_types
    offers = [offer for node_type in types for offer in node_type.offers]
    counts = [node_type.max_nodes for node_type in types] + [offer.max_nodes for offer in offers]
    counts += [change.max_nodes for offer in offers for change in offer.changes]
    limits = {
        YEARLY_BUDGET: finance.budget_per_year,
        "finance.budget_per_quarter": finance.budget_per_quarter,
        "finance.budgets": finance.budgets or None,
        "site.max_kw": site.max_kw,
        "site.max_nodes": site.max_nodes,
        "site.racks": site.racks,
        RACK_KW: site.max_kw_per_rack,
        "max_nodes": next((most for most in counts if most is not None), None),
    }
    return [key for key, most in limits.items() if most is not None]


def _subject(plan: Plan, limit: BindingLimit) -> str:
    amount = _amount_words(plan, limit.unit, limit.stated)
    if limit.key in (RACK_KW, RACK_HEIGHT):
        return "The limit on one rack"
    if limit.key == YEARLY_BUDGET and limit.stated != plan.scenario.finance.budget_per_year:
        return f"The {amount} that is left of the budget"
    return f"The {LIMIT_NAMES.get(limit.unit, 'limit')} of {amount}"


def _need_words(plan: Plan, limit: BindingLimit) -> str:
    amount, when = _amount_words(plan, limit.unit, limit.needed), limit.period
    if limit.key in (RACK_KW, RACK_HEIGHT):
        return f"{amount} that no rack can take"
    if limit.key == YEARLY_BUDGET:
        when = fiscal_year_of(plan.scenario, period_index(plan.scenario, limit.period))
    return f"{amount} in {when}"


def _amount_words(plan: Plan, unit: str, amount: float) -> str:
    if unit == "cash":
        return priced(plan, amount)
    if unit == "kW":
        return f"{f'{amount:,.1f}'.removesuffix('.0')} kW on site"
    return f"{figure(amount)} {unit.removesuffix('s') if amount == 1 else unit}"
