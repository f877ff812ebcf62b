"""A scenario with only some of its offers open, or with some at another price."""

from collections import Counter
from collections.abc import Collection, Iterable

from fleetplan.planning import OfferKey, open_offers
from fleetplan.questions.revisions import changed
from fleetplan.scenario import NodeType, Offer, Scenario
from fleetplan.scenario.horizon import period_index, period_names, quarter_name, steady_quarters
from fleetplan.scenario.offers import PRICE_KEYS, OfferChange

MONEY_KEYS = (*PRICE_KEYS, "upfront_per_node", "resale_per_node")


def rentals_of(scenario: Scenario) -> set[OfferKey]:
    return {key for key, offer in open_offers(scenario).items() if offer.kind == "rent"}


def offer_names(scenario: Scenario, taken: Iterable[str] = ()) -> dict[OfferKey, str]:
    """An offer goes by its own name, after its node type's only where that name is not unique."""
    keys = open_offers(scenario)
    uses = Counter([*taken, *(name for _, name in keys)])
    return {key: key[1] if uses[key[1]] == 1 else "/".join(key) for key in keys}


def arrives_in_time(scenario: Scenario, offer: Offer) -> bool:
    return offer.lead_quarters < len(period_names(scenario)) + steady_quarters(scenario)


def offering_only(scenario: Scenario, keys: Collection[OfferKey]) -> Scenario | None:
    """Nodes in hand stay, since they are paid for either way. None if no node is left to be had."""
    offers = open_offers(scenario)
    kept = {key for key in keys if arrives_in_time(scenario, offers[key])}
    if kept == set(offers):
        return scenario
    node_types = {
        node_type.name: _with_open_offers(node_type, kept, len(period_names(scenario)))
        for node_type in scenario.node_types
        if any(name == node_type.name for name, _ in kept)
        or any(held.count for held in node_type.holdings)
    }
    bands = tuple(
        band.model_copy(
            update={
                "measured": tuple(
                    measured for measured in band.measured if measured.node_type in node_types
                )
            }
        )
        for band in scenario.bands
    )
    if not node_types:
        return None
    first, *others = node_types.values()
    if steady_quarters(scenario):
        first = first.with_offers((*first.offers, _longest_closed(scenario)))
    return changed(scenario, node_types=(first, *others), bands=bands)


def bridging_only(scenario: Scenario, rentals: Collection[OfferKey], quarters: int) -> Scenario:
    """The scenario with these rentals on offer for the first `quarters` only."""

    def limited(offer: Offer) -> Offer:
        closes = max(quarters - offer.lead_quarters, 0)
        earlier = (
            change for change in offer.changes if period_index(scenario, change.period) < closes
        )
        # It is built unchecked, because a file may name a quarter only where the plan has dates.
        closing = OfferChange.model_construct(period=quarter_name(scenario, closes), max_nodes=0)
        return offer.model_copy(update={"changes": (*earlier, closing)})

    node_types = tuple(
        node_type.with_offers(
            limited(offer) if (node_type.name, offer.name) in rentals else offer
            for offer in node_type.all_offers
        )
        for node_type in scenario.node_types
    )
    return scenario.model_copy(update={"node_types": node_types})


def repriced(scenario: Scenario, keys: Collection[OfferKey], factor: float) -> Scenario:
    """The scenario with these offers' prices multiplied, however unusual that makes them."""
    node_types = tuple(_repriced_type(node_type, keys, factor) for node_type in scenario.node_types)
    return scenario.model_copy(update={"node_types": node_types})


def _with_open_offers(node_type: NodeType, keys: Collection[OfferKey], quarters: int) -> NodeType:
    """The offers that price its holdings stay too, with nothing more to be had on them."""
    held, every = {holding.offer for holding in node_type.holdings}, node_type.all_offers
    opened = [offer for offer in every if (node_type.name, offer.name) in keys]
    closed = [
        offer for offer in every if offer.name in held or (None in held and offer.kind == "buy")
    ]
    if not held and all(offer.lead_quarters >= quarters for offer in opened):
        closed = list(every)  # A scenario's type must have an offer that comes inside the forecast.
    offers = (
        offer if offer in opened else offer.closed() for offer in every if offer in opened + closed
    )
    return node_type.with_offers(offers)


def _longest_closed(scenario: Scenario) -> Offer:
    """The longest offer sets how far `after: steady` plans, and all options must go as far."""
    offers = [offer for node_type in scenario.node_types for offer in node_type.all_offers]
    longest = max(offers, key=lambda offer: offer.lead_quarters + offer.quarters_served)
    return longest.closed().model_copy(update={"name": f"{longest.name} (closed)"})


def _repriced_type(node_type: NodeType, keys: Collection[OfferKey], factor: float) -> NodeType:
    """Nodes in hand keep their old terms, on a closed copy of their offer."""
    moved = {name: f"{name} (held)" for type_name, name in keys if type_name == node_type.name}
    offers = [
        _repriced(offer, factor) if offer.name in moved else offer for offer in node_type.all_offers
    ]
    offers += (
        offer.closed().model_copy(update={"name": moved[offer.name]})
        for offer in node_type.offers
        if offer.name in moved
        and any(holding.offer == offer.name for holding in node_type.holdings)
    )
    holdings = tuple(
        holding.model_copy(update={"offer": moved[holding.offer]})
        if holding.offer in moved
        else holding
        for holding in node_type.holdings
    )
    return node_type.with_offers(offers).model_copy(update={"holdings": holdings})


def _repriced(offer: Offer, factor: float) -> Offer:
    def prices(terms: object) -> dict[str, object]:
        return {key: price * factor for key in MONEY_KEYS if (price := getattr(terms, key, None))}

    changes = tuple(change.model_copy(update=prices(change)) for change in offer.changes)
    return offer.model_copy(update=prices(offer) | {"changes": changes})
