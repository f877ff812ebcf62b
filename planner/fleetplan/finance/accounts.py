"""A schedule's money: orders, cost by quarter and by band, and when owning beats renting."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from fleetplan.finance.futures import usual_rps
from fleetplan.finance.hourly import hourly_use
from fleetplan.finance.lots import Lot, discount, lots_of
from fleetplan.finance.supply import Supply
from fleetplan.finance.volume import volume_of
from fleetplan.plans.money import BandCost, BreakEven, CostParts, Order, Payment, PeriodCost
from fleetplan.scenario import Offer, Period, Scenario
from fleetplan.scenario.horizon import quarter_name
from fleetplan.units import MILLION, THOUSAND

Taken = Sequence[tuple[Lot, int]]  # lots with their counts
Amounts = TypeVar("Amounts", CostParts, Payment)


def orders_of(taken: Taken) -> tuple[Order, ...]:
    by_order: dict[object, list[tuple[Lot, int]]] = defaultdict(list)
    for lot, count in sorted(taken, key=lambda pair: pair[0].ordered):
        if count and lot.offer and not lot.held:
            by_order[lot.order_key].append((lot, count))
    return tuple(map(_order, by_order.values()))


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
    scenario: Scenario,
    period: Period,
    amortised: float,
    held_capital: float,
    weights: dict[str, float],
) -> dict[str, BandCost]:
    """The quarter's whole cost, idle nodes included, in proportion to the weights."""
    costs, total_weight = {}, sum(weights.values())
    for band in scenario.bands:
        if band.name in weights and (rps := usual_rps(period, band.name)):
            cost, volume = (
                amortised * weights[band.name] / total_weight,
                volume_of(period, band, rps),
            )
            costs[band.name] = BandCost(
                cost=cost,
                rate="peak" if period.mean_rps[band.name] is None else "mean",
                requests=volume.requests,
                tokens=volume.tokens,
                per_thousand_requests=cost / volume.requests * THOUSAND,
                per_million_tokens=cost / volume.tokens * MILLION,
                held_capital=held_capital * weights[band.name] / total_weight,
            )
    return costs


def break_evens(supply: Supply, taken: Taken = ()) -> Iterator[BreakEven]:
    """Each offer's cost over its term as a share of the rent, at the first quarter's prices.

    It is for an order as large as the first that is taken on that offer, or else for the smallest.
    """
    lots = lots_of(supply.scenario, len(supply.quarters))
    first = [(lot, lot.offer) for lot in lots if lot.offer and not (lot.held or lot.ordered)]
    for lot, offer in first:
        for rate, rent_offer in _cheapest_rents(lot, offer, first, has_levels=supply.levels > 1):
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


def _cheapest_rents(
    lot: Lot, offer: Offer, on_offer: Sequence[tuple[Lot, Offer]], has_levels: bool
) -> list[tuple[float, str]]:
    """The rate and name of the node type's cheapest rental by the quarter, and by the hour.

    A rental for the quarter is itself a commitment only beside one by the hour.
    """
    quarterly, hourly = [], []
    for other, rental in on_offer:
        if other.node_type is lot.node_type and rental.kind == "rent" and other.rate:
            if rental.is_hourly and has_levels and not offer.is_hourly:
                hourly.append((other.rate, rental.name))
            elif offer.kind != "rent":
                quarterly.append((other.rate, rental.name))
    return [min(rents) for rents in (quarterly, hourly) if rents]


def _summed(kind: type[Amounts], parts: Iterable[Amounts]) -> Amounts:
    listed = list(parts)
    return kind(**{name: sum(getattr(part, name) for part in listed) for name in kind.model_fields})
