"""An offer as it stands in a later quarter, and what nodes that were ordered on it cost."""

from typing import Any

from fleetplan.scenario import Offer, Scenario, period_index
from fleetplan.scenario.holdings import terms_in
from fleetplan.scenario.offers import PRICE_KEYS

DIGITS = 9  # significant ones: a cent in a million, and still a figure that can be read


def rounded(figure: float) -> float:
    return float(f"{figure:.{DIGITS}g}")


def offer_in(scenario: Scenario, offer: Offer, quarter: int) -> Offer:
    """The offer with that quarter's price and supply, and only the changes that are to come."""
    terms, drift, max_nodes = terms_in(scenario, offer, quarter)
    to_come = (c for c in offer.changes if period_index(scenario, c.period) > quarter)
    prices = {key: rounded(drift * getattr(terms, key)) for key in terms.stated_prices()}
    return offer.model_copy(
        update={
            **dict.fromkeys(PRICE_KEYS),
            **prices,
            "upfront_per_node": rounded(drift * offer.upfront_per_node),
            "resale_per_node": min(offer.resale_per_node, *prices.values()),
            "max_nodes": max_nodes,
            "changes": tuple(to_come),
        }
    )


def price_paid(offer: Offer, count: int) -> dict[str, float]:
    """One node's price or rate in an order of this many, all in, under the offer's own key."""
    (key,) = offer.stated_prices()
    if offer.kind == "buy":
        return {key: _capital(offer, count)}
    return {
        key: rounded(getattr(offer, key) * (1 - offer.discount_on(count)) * (1 + offer.tax_rate))
    }


def money_of_order(offer: Offer, count: int) -> dict[str, Any]:
    """The keys of a holding that keep the terms on which it was ordered."""
    capital = _capital(offer, count)
    balance = rounded(capital * offer.share_on_delivery)
    discounted = (offer.purchase_price_per_node or 0) * (1 - offer.discount_on(count))
    return price_paid(offer, count) | {
        "upfront_per_node": capital if offer.kind == "reserve" else 0,
        "balance_per_node": balance if offer.kind == "buy" else None,
        "resale_per_node": rounded(min(offer.resale_per_node, discounted)),
    }


def _capital(offer: Offer, count: int) -> float:
    """What one node costs once, as against each quarter."""
    listed = offer.purchase_price_per_node or offer.upfront_per_node
    net = listed * (1 - offer.discount_on(count)) + offer.one_off_cost / count
    return rounded(net * (1 + offer.tax_rate))
