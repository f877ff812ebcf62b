"""Whether the nodes on offer agree with the horizon and the futures."""

from collections.abc import Iterator
from math import fsum

from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.futures import BASE, Future
from fleetplan.scenario.horizon import first_quarter, period_index, period_names, periods
from fleetplan.scenario.nodes import NodeType
from fleetplan.scenario.schema import Scenario

PROBABILITY_ROUNDING = 0.0011  # thirds may be written 33.3%


def nodes_arrive_in_time(scenario: Scenario) -> Iterator[Finding]:
    quarters = len(period_names(scenario))
    for index, node_type in enumerate(scenario.node_types):
        leads = [offer.lead_quarters for offer in node_type.all_offers]
        if leads and min(leads) >= quarters and not any(h.count for h in node_type.holdings):
            soonest = leads.index(min(leads))
            key = "lead_weeks" if node_type.offers[soonest].lead_weeks else "lead_quarters"
            yield (
                ("node_types", index, "offers", soonest, key),
                f"a lead time of {_quarters(min(leads))} is beyond the horizon of "
                f"{_quarters(quarters)}, and the node type has no earlier offer and no holdings",
                "raise forecast.quarters, or add an offer or holdings that come sooner",
            )


def _quarters(count: int) -> str:
    return "1 quarter" if count == 1 else f"{count} quarters"


def dates_are_in_order(scenario: Scenario) -> Iterator[Finding]:
    for index, node_type in enumerate(scenario.node_types):
        for number, holding in enumerate(node_type.holdings):
            first, last = holding.first_period, holding.last_period
            if first and last and period_index(scenario, first) > period_index(scenario, last):
                keys = "node_types", index, "holdings", number, "first_period"
                yield keys, f"{first} is after the last_period, {last}", "swap the two"
    budgeted = [period_index(scenario, budget.period) for budget in scenario.finance.budgets]
    for number, budget in enumerate(scenario.finance.budgets):
        if budgeted[number] in budgeted[:number]:
            yield ("finance", "budgets", number), f"{budget.period} has two budgets", "keep one"


def futures_are_whole(scenario: Scenario) -> Iterator[Finding]:
    if not scenario.futures:
        return
    if abs((total := fsum(f.probability for f in scenario.futures)) - 1) > PROBABILITY_ROUNDING:
        yield ("futures",), f"the probabilities sum to {total:.4g}, not to 1", "make them sum to 1"
    if not any(future.is_base for future in scenario.futures):
        fix = f"add the forecast as written: {{name: {BASE}, probability: ...}}"
        yield ("futures",), f"none is named {BASE}", fix
    for index, future in enumerate(scenario.futures):
        if future.is_base and future.scales_the_base:
            message = "is the forecast as written, so it has no factor or extra growth"
            yield ("futures", index), message, "change the forecast instead"
        if future.is_base and not future.probability:
            message = "is 0, and the plan's own orders are those of the base"
            yield ("futures", index, "probability"), message, "make the forecast a likely one"


def shortfall_has_a_price(scenario: Scenario) -> Iterator[Finding]:
    """Without one, ordering too little would cost nothing, and would always win."""
    above = [f.name for f in scenario.futures if _exceeds_base(scenario, f)]
    if above and not scenario.finance.shortfall_price and (cause := _why_scarce(scenario)):
        yield (
            ("finance", "shortfall_price"),
            f"is missing, and the future {above[0]} can fall short: its demand is above the "
            f"base's, and {cause}",
            "add what a thousand unserved requests cost you, or ordering too little would win",
        )


def _exceeds_base(scenario: Scenario, future: Future) -> bool:
    pairs = zip(periods(scenario, future), periods(scenario), strict=True)
    return any(
        period.share_within(base, band) < 1 for period, base in pairs for band in period.peak_rps
    )


def _why_scarce(scenario: Scenario) -> str | None:
    for node_type in scenario.node_types:
        if not _is_on_tap(node_type):
            return f"{node_type.name} cannot be rented at once without limit"
    if scenario.finance.has_budget:
        return "the budget limits what can be rented"
    return None


def _is_on_tap(node_type: NodeType) -> bool:
    return node_type.max_nodes is None and any(
        offer.kind == "rent"
        and not offer.lead_quarters
        and offer.max_nodes is None
        and all(change.max_nodes is None for change in offer.changes)
        for offer in node_type.all_offers
    )


def dates_have_a_start(scenario: Scenario) -> Iterator[Finding]:
    if first_quarter(scenario):
        return
    message, fix = "names a quarter, but the plan has no dates", "add forecast: {start: 2027Q1}"
    if scenario.finance.budgets:
        yield ("finance", "budgets"), message, fix
    if scenario.forecast and scenario.forecast.lengths_as_of:
        yield ("forecast", "lengths_as_of"), message, fix
    for index, node_type in enumerate(scenario.node_types):
        if any(
            holding.first_period or holding.last_period or holding.ordered
            for holding in node_type.holdings
        ):
            yield ("node_types", index, "holdings"), message, fix
        if any(offer.changes for offer in node_type.offers):
            yield ("node_types", index, "offers"), message, fix


def holdings_are_not_ahead(scenario: Scenario) -> Iterator[Finding]:
    """The plan would order again, in quarters that are past, what the holdings already have."""
    first, as_of = first_quarter(scenario), scenario.holdings_as_of
    if first and as_of and period_index(scenario, as_of) > 0:
        message = f"{as_of} is after the plan's first quarter, {first}"
        yield ("holdings_as_of",), message, f"set forecast.start to {as_of}"
