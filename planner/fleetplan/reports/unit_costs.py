"""What a million tokens cost, on the fleet and from a provider."""

from collections.abc import Iterator

from fleetplan.plans.plan import Plan
from fleetplan.plans.verdict import ProviderCost, UnitCosts
from fleetplan.plans.words import counted, money
from fleetplan.reports.formats import Point, Table, brief, unit_price
from fleetplan.reports.ledger import apportioned, discount_factor
from fleetplan.reports.mean_rates import bands_on_short_logs, guessed_mean_words
from fleetplan.reports.phrases import priced
from fleetplan.reports.sums import overall_unit_cost, unit_costs

NO_TRAFFIC = "Quarters with no traffic"


def unit_cost(plan: Plan) -> Iterator[Point]:
    if not (overall := overall_unit_cost(plan)):
        return
    price = (
        f"{plan.scenario.currency} {unit_price((plan.unit_costs or overall).per_million_tokens)}"
    )
    words = f"{price} a million tokens (pieces of words) in or out"
    if plan.unit_costs and _has_held_capital(plan):
        full = unit_price(plan.unit_costs.per_million_tokens_with_capital)
        words += f", or {full} with the capital of the nodes in hand"
    guess = guessed_mean_words(plan)
    words += f", assuming {guess}. Give mean_rps." if guess else "."
    if plan.unit_costs and (unpriced := sum(plan.unit_costs.unpriced_holdings.values())):
        nodes = counted(unpriced, "node")
        words += f" The capital of {nodes} in hand is left out, for want of a purchase price."
    yield Point("Unit cost", words)


def cheapest_provider(plan: Plan) -> Iterator[Point]:
    if plan.unit_costs and plan.unit_costs.providers:
        cheapest = min(plan.unit_costs.providers, key=lambda provider: provider.total)
        words = provider_words(plan, plan.unit_costs, cheapest)
        if any(band.simulates_cache or band.stated_hit_rate for band in plan.scenario.bands):
            words += " Cached prompt tokens are priced in full, which flatters the fleet."
        yield Point("Buying tokens", words)


def provider_words(plan: Plan, fleet: UnitCosts, provider: ProviderCost) -> str:
    if guessed_mean_words(plan) and provider.break_even_tokens_per_day is not None:
        return _break_even_words(plan, provider, provider.break_even_tokens_per_day)
    capital = " with the capital of the nodes in hand" if _has_held_capital(plan) else ""
    words = (
        f"From {provider.name} the same tokens cost {priced(plan, provider.total)} "
        f"({unit_price(provider.per_million_tokens)} a million), against the fleet's "
        f"{money(fleet.total_with_capital)}{capital}."
    )
    if provider.break_even_share is None or provider.break_even_tokens_per_day is None:
        return f"{words} The fleet never wins."
    volume = (
        f"{brief(provider.break_even_tokens_per_day)} tokens a day, "
        f"{provider.break_even_share:,.0%} of the forecast"
    )
    if provider.is_within_reach:
        return f"{words} The fleet wins above {volume}."
    return f"{words} The fleet would win only above {volume}, which is more than it can serve."


def _break_even_words(plan: Plan, provider: ProviderCost, tokens_per_day: float) -> str:
    """The provider's bill rests on a guessed volume, so it is left out."""
    price = f"{plan.scenario.currency} {unit_price(provider.per_million_tokens)} a million"
    words = (
        f"Only above {brief(tokens_per_day)} tokens a day does the fleet cost less than "
        f"{provider.name}, at {price}."
    )
    if not provider.is_within_reach:
        return f"{words} That is more than it can serve, whatever your mean_rps."
    return (
        f"{words} Your own volume is not known: the plan assumes "
        f"{guessed_mean_words(plan)}. To see which wins, give mean_rps, the day's mean rate."
    )


def unit_costs_table(plan: Plan) -> Table:
    """The bands' parts of the cost. Prices of tokens and requests are not discounted."""
    assert plan.cost
    by_band, has_capital = unit_costs(plan), _has_held_capital(plan)
    guesses = dict.fromkeys(bands_on_short_logs(plan.scenario), " (at its log's rate all day)")
    cells = [
        [
            band + (" (at peak all day)" if cost.at_peak else guesses.get(band, "")),
            unit_price(cost.per_thousand_requests),
            unit_price(cost.per_million_tokens),
            unit_price(cost.per_million_tokens_with_capital) if has_capital else "",
        ]
        for band, cost in by_band.items()
    ]
    values = [_discounted_cost(plan, band) for band in by_band]
    if round(idle := plan.cost.total - sum(values)):
        cells.append([NO_TRAFFIC, "", "", ""])
        values.append(idle)
    amounts = apportioned(values, round(plan.cost.total))
    rows = [[*row, money(amount)] for row, amount in zip(cells, amounts, strict=True)]
    prices = [">Per 1,000 requests", ">Per million tokens", ">The same, with capital in hand"]
    total = ["Total", "", "", "", money(plan.cost.total)] if len(rows) > 1 else None
    return Table(["Band", *prices, f">Cost ({plan.scenario.currency})"], rows, total)


def _discounted_cost(plan: Plan, band: str) -> float:
    served = (period for period in plan.periods if band in period.band_costs)
    return sum(period.band_costs[band].cost * discount_factor(period.cost) for period in served)


def _has_held_capital(plan: Plan) -> bool:
    costs = plan.unit_costs
    return costs is not None and costs.per_million_tokens_with_capital > costs.per_million_tokens
