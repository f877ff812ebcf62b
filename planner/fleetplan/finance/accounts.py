"""A schedule's money: orders, cost by quarter and by band, and when owning beats renting."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from fleetplan.finance.futures import usual_rps
from fleetplan.finance.hourly import hourly_use
from fleetplan.finance.lots import Lot, discount, lots_of
from fleetplan.finance.supply import Supply
from fleetplan.plans.money import BandCost, BreakEven, CostParts, Order, Payment, PeriodCost
from fleetplan.scenario import Period, Scenario
from fleetplan.scenario.horizon import quarter_name
from fleetplan.units import SECONDS_PER_QUARTER

Taken = Sequence[tuple[Lot, int]]  # lots with their counts
Amounts = TypeVar("Amounts", CostParts, Payment)


def orders_of(taken: Taken) -> tuple[Order, ...]:
    """The lots of an hourly offer in one quarter are one order."""
    alike: dict[object, list[tuple[Lot, int]]] = defaultdict(list)
    for lot, count in sorted(taken, key=lambda pair: pair[0].ordered):
        if count and lot.offer and not lot.held:
            alike[lot.ordered, lot.node_type.name, lot.offer.name].append((lot, count))
    return tuple(map(_order, alike.values()))


def _order(taken: Taken) -> Order:
    lot, count = max(taken, key=lambda pair: pair[1])
    paid = _summed(Payment, (part.payment(nodes) for part, nodes in taken))
    assert lot.offer
    return Order(
        period=quarter_name(lot.scenario, lot.ordered),
        ready=quarter_name(lot.scenario, lot.serves.start),
        node_type=lot.node_type.name,
        offer=lot.offer.name,
        count=count,
        kind=lot.offer.kind,
        last_period=quarter_name(lot.scenario, lot.serves[-1]),
        cash_per_node=_in_all(paid) / count,
        payment=paid,
        hourly=None if lot.level is None else hourly_use(taken),
    )


def _in_all(paid: Payment) -> float:
    return paid.list_price - paid.discount + paid.one_off_cost + paid.tax


def period_cost(scenario: Scenario, taken: Taken, number: int) -> PeriodCost:
    amortised = _summed(CostParts, (lot.amortised(number, n) for lot, n in taken if n))
    cash = _summed(CostParts, (lot.cash(number, n) for lot, n in taken if n))
    return PeriodCost(
        total=discount(scenario, number) * amortised.total,
        cash=cash.total,
        amortised_parts=amortised,
        cash_parts=cash,
    )


def committed_after(taken: Taken, quarters: int) -> float:
    return sum(lot.committed_after(quarters, count) for lot, count in taken if count)


def band_costs(
    scenario: Scenario, period: Period, amortised: float, weights: dict[str, float]
) -> dict[str, BandCost]:
    """The quarter's whole cost, idle nodes included, in proportion to the weights."""
    costs = {}
    for band in scenario.bands:
        if band.name in weights and (rps := usual_rps(period, band.name)):
            inputs, outputs = period.mean_lengths(band)
            cost = amortised * weights[band.name] / sum(weights.values())
            requests = rps * SECONDS_PER_QUARTER
            tokens = requests * (inputs + outputs * band.samples)
            costs[band.name] = BandCost(
                cost=cost,
                rate="peak" if period.mean_rps[band.name] is None else "mean",
                requests=requests,
                tokens=tokens,
                per_thousand_requests=cost / requests * 1e3,
                per_million_tokens=cost / tokens * 1e6,
            )
    return costs


def break_evens(supply: Supply, taken: Taken = ()) -> Iterator[BreakEven]:
    """At the first quarter's prices: an offer's level cost over its term, against the rent.

    It is for an order as large as the first that is taken on that offer, or else for the smallest.
    """
    lots = lots_of(supply.scenario, len(supply.quarters))
    first = [(lot, lot.offer) for lot in lots if lot.offer and not (lot.held or lot.ordered)]
    for lot, offer in first:
        rents = [
            (other.rate, terms.name, terms.is_hourly)
            for other, terms in first
            if other.node_type is lot.node_type and terms.kind == "rent" and other.rate
        ]
        # A rental for the quarter is a commitment only beside one by the hour.
        by_the_hour = [
            rent for rent in rents if rent[2] and supply.levels > 1 and not offer.is_hourly
        ]
        by_the_quarter = [
            rent for rent in rents if rent not in by_the_hour and offer.kind != "rent"
        ]
        for rate, rent_offer, _ in (min(group) for group in (by_the_quarter, by_the_hour) if group):
            factors = [discount(lot.scenario, n) for n in range(lot.serves.stop)]
            sizes = (count for other, count in taken if other.offer is offer and not other.held)
            nodes = next(filter(None, sizes), offer.min_order_nodes)
            cost = sum(f * lot.amortised(n, nodes).total for n, f in enumerate(factors)) / nodes
            yield BreakEven(
                node_type=lot.node_type.name,
                offer=offer.name,
                rent_offer=rent_offer,
                utilisation=cost / (rate * sum(factors[lot.serves.start :])),
            )


def _summed(kind: type[Amounts], parts: Iterable[Amounts]) -> Amounts:
    listed = list(parts)
    return kind(**{name: sum(getattr(part, name) for part in listed) for name in kind.model_fields})
