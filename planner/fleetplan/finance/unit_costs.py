"""What a token costs: with the capital of the nodes in hand, and from a provider instead."""

from collections.abc import Sequence

from fleetplan.finance.futures import usual_rps
from fleetplan.finance.held_capital import unpriced_holdings
from fleetplan.finance.lots import present_value
from fleetplan.finance.volume import as_served, volume_of
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.verdict import ProviderCost, UnitCosts
from fleetplan.scenario import Band, Period, Scenario, periods
from fleetplan.scenario.providers import ApiPrice
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_QUARTER, MILLION

DAYS_PER_QUARTER = HOURS_PER_QUARTER / HOURS_PER_DAY


def unit_costs(scenario: Scenario, planned: Sequence[PlannedPeriod]) -> UnitCosts | None:
    """The cost of a token over the horizon. It is None where no quarter has any traffic."""
    if not (
        tokens := sum(cost.tokens for period in planned for cost in period.band_costs.values())
    ):
        return None
    cost = sum(period.cost.amortised_parts.total for period in planned)
    capital = [period.held_capital for period in planned]
    total = sum(period.cost.total for period in planned) + present_value(scenario, capital)
    pairs = zip(periods(scenario), planned, strict=True)
    served = [as_served(scenario, period, written.checks) for period, written in pairs]
    return UnitCosts(
        per_million_tokens=cost / tokens * MILLION,
        per_million_tokens_with_capital=(cost + sum(capital)) / tokens * MILLION,
        total_with_capital=total,
        unpriced_holdings=unpriced_holdings(scenario),
        providers=tuple(
            _provider(scenario, served, prices, tokens, total) for prices in scenario.api_prices
        ),
    )


def _provider(
    scenario: Scenario,
    served: Sequence[Period],
    prices: ApiPrice,
    tokens: float,
    fleet_total: float,
) -> ProviderCost:
    """The fleet costs the same at any volume, and the provider's bill is in proportion to it."""
    bands = scenario.bands
    bills = [sum(_bill(prices, p, b, usual_rps(p, b.name)) for b in bands) for p in served]
    at_peak = [sum(_bill(prices, p, b, p.peak_rps[b.name]) for b in bands) for p in served]
    total = present_value(scenario, bills)
    share = fleet_total / total if total else None
    return ProviderCost(
        name=prices.name,
        total=total,
        per_million_tokens=sum(bills) / tokens * MILLION,
        break_even_share=share,
        break_even_tokens_per_day=share and share * tokens / (DAYS_PER_QUARTER * len(served)),
        is_within_reach=fleet_total < present_value(scenario, at_peak),
    )


def _bill(prices: ApiPrice, period: Period, band: Band, rps: float) -> float:
    volume = volume_of(period, band, rps)
    for_input = volume.input_tokens * prices.price_per_million_input_tokens
    return (for_input + volume.output_tokens * prices.price_per_million_output_tokens) / MILLION
