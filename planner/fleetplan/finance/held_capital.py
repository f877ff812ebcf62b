"""The depreciation and interest on nodes in hand, which a plan's cost leaves out as sunk."""

from collections import Counter
from collections.abc import Iterator

from fleetplan.finance.lots import Lot, ordered_lot
from fleetplan.scenario import Holding, NodeType, Offer, Scenario, period_index
from fleetplan.scenario.holdings import quarters_served


def held_capital(scenario: Scenario, quarter: int) -> float:
    return sum(
        lot.amortised(quarter, holding.count).hardware
        for node_type, holding in _holdings(scenario)
        if (lot := _as_ordered(scenario, node_type, holding))
    )


def unpriced_holdings(scenario: Scenario) -> dict[str, int]:
    """By node type, the owned nodes that `held_capital` leaves out for want of a price."""
    unpriced = Counter[str]()
    for node_type, holding in _holdings(scenario):
        if not holding.offer and not _as_ordered(scenario, node_type, holding):
            unpriced[node_type.name] += holding.count
    return unpriced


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
    """The quarters of a holding's whole life, past ones too. With no dates it counts as new."""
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
