"""What a token costs: with the capital of the nodes in hand, and from a provider instead."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fleetplan.finance.futures import usual_rps
from fleetplan.finance.lots import Lot, discount, ordered_lot
from fleetplan.finance.volume import as_served
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.verdict import ProviderCost, UnitCosts
from fleetplan.scenario import Holding, NodeType, Offer, Period, Scenario, period_index, periods
from fleetplan.scenario.holdings import quarters_served
from fleetplan.scenario.providers import ApiPrice
from fleetplan.units import HOURS_PER_QUARTER, MILLION, SECONDS_PER_QUARTER

DAYS_PER_QUARTER = HOURS_PER_QUARTER / 24


class _Tokens(NamedTuple):
    input: float
    output: float


def held_capital(scenario: Scenario, quarter: int) -> float:
    """The depreciation and interest of what was paid for the nodes in hand."""
    lots = ((_as_ordered(scenario, *held), held[1].count) for held in _holdings(scenario))
    return sum(lot.amortised(quarter, count).hardware for lot, count in lots if lot)


def unit_costs(scenario: Scenario, planned: Sequence[PlannedPeriod]) -> UnitCosts | None:
    """None where no quarter has any traffic."""
    pairs = zip(periods(scenario), planned, strict=True)
    served = [as_served(scenario, period, written.checks) for period, written in pairs]
    if not (tokens := sum(map(sum, _tokens(scenario, served, usual_rps)))):
        return None
    cost = sum(period.cost.amortised_parts.total for period in planned)
    capital = [held_capital(scenario, number) for number in range(len(planned))]
    total = sum(period.cost.total for period in planned) + _discounted(scenario, capital)
    unpriced = Counter[str]()
    for node_type, holding in _holdings(scenario):
        if not holding.offer and not _as_ordered(scenario, node_type, holding):
            unpriced[node_type.name] += holding.count
    return UnitCosts(
        per_million_tokens=cost / tokens * MILLION,
        per_million_tokens_with_capital=(cost + sum(capital)) / tokens * MILLION,
        total_with_capital=total,
        unpriced_holdings=unpriced,
        providers=tuple(
            _provider(scenario, served, prices, total) for prices in scenario.api_prices
        ),
    )


def _provider(
    scenario: Scenario, served: Sequence[Period], prices: ApiPrice, fleet_total: float
) -> ProviderCost:
    """The fleet costs the same at any volume, and the provider's bill is in proportion to it."""
    tokens = _tokens(scenario, served, usual_rps)
    bills, volume = [_bill(prices, quarter) for quarter in tokens], sum(map(sum, tokens))
    at_peak = _tokens(scenario, served, lambda period, band: period.peak_rps[band])
    total = _discounted(scenario, bills)
    share = fleet_total / total if total else None
    return ProviderCost(
        name=prices.name,
        total=total,
        per_million_tokens=sum(bills) / volume * MILLION,
        break_even_share=share,
        break_even_tokens_per_day=share and share * volume / (DAYS_PER_QUARTER * len(tokens)),
        is_within_reach=fleet_total < _discounted(scenario, [_bill(prices, t) for t in at_peak]),
    )


def _bill(prices: ApiPrice, tokens: _Tokens) -> float:
    for_input = tokens.input * prices.price_per_million_input_tokens
    return (for_input + tokens.output * prices.price_per_million_output_tokens) / MILLION


def _tokens(
    scenario: Scenario, served: Sequence[Period], rps_of: Callable[[Period, str], float]
) -> list[_Tokens]:
    """By quarter, over all bands."""
    by_quarter = []
    for period in served:
        inputs = outputs = 0.0
        for band in scenario.bands:
            requests = rps_of(period, band.name) * SECONDS_PER_QUARTER
            prompt, reply = period.mean_lengths(band)
            inputs += requests * prompt
            outputs += requests * reply * band.samples
        by_quarter.append(_Tokens(inputs, outputs))
    return by_quarter


def _discounted(scenario: Scenario, by_quarter: Sequence[float]) -> float:
    return sum(discount(scenario, number) * amount for number, amount in enumerate(by_quarter))


def _holdings(scenario: Scenario) -> Iterator[tuple[NodeType, Holding]]:
    for node_type in scenario.node_types:
        for holding in node_type.holdings:
            if holding.count and quarters_served(scenario, node_type, holding):
                yield node_type, holding


def _as_ordered(scenario: Scenario, node_type: NodeType, holding: Holding) -> Lot | None:
    """The holding as a purchase at its all-in price. None if its price or its life is unknown.

    One with no offer is taken to have been bought on its node type's cheapest.
    """
    purchases = (offer for offer in node_type.offers if offer.kind == "buy")
    cheapest = min(purchases, key=lambda offer: offer.purchase_price_per_node or 0, default=None)
    offer = node_type.offer_of(holding) or cheapest
    price = holding.purchase_price_per_node
    if price is None and holding.upfront_per_node:
        price = holding.upfront_per_node
    if price is None and offer:
        paid = ordered_lot(scenario, node_type, offer, 0).payment(holding.count)
        price = (paid.on_ordering + paid.on_delivery) / holding.count
    if price is None or not (life := _life(scenario, holding, offer)):
        return None
    resale = holding.resale_per_node or (min(offer.resale_per_node, price) if offer else 0)
    ordered = period_index(scenario, holding.ordered) if holding.ordered else life.start
    balance = node_type.balance_of(holding)
    return Lot(
        scenario,
        node_type,
        None,
        ordered,
        life,
        capital=price - balance,
        balance=balance,
        resale=resale,
    )


def _life(scenario: Scenario, holding: Holding, offer: Offer | None) -> range | None:
    """From its first quarter, which may be past. With no dates it is taken to be new."""
    first, last = (
        period_index(scenario, quarter) if quarter else None
        for quarter in (holding.first_period, holding.last_period)
    )
    if first is not None and last is not None:
        return range(first, last + 1)
    if not offer:
        return None
    if last is not None:
        return range(min(last + 1 - offer.quarters_served, 0), last + 1)
    return range(first or 0, (first or 0) + offer.quarters_served)
