"""Node types, the offers they can be had on, and the nodes already in hand."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from fleetplan.catalog import Link
from fleetplan.catalog.gpu import Fabric
from fleetplan.errors import suggest
from fleetplan.inputs.quantities import Amount, Count, Keyword, Name, PositiveCount, Quarter
from fleetplan.inputs.section import Section
from fleetplan.scenario.limits import MOST_HOLDINGS, MOST_OFFERS
from fleetplan.scenario.offers import KEYS_OF_KIND, PRICE_KEYS, RATE_KEYS, Offer, Price
from fleetplan.scenario.site import RackUnits

MOST_GPUS_PER_NODE = 16  # the largest HGX board made; layouts of larger nodes are too many to list
MOST_HOST_CACHE_GIB = 65_536  # beyond any GPU server, so that a figure in bytes is refused
HELD_MONEY_KEYS = (*PRICE_KEYS, "upfront_per_node", "resale_per_node")


class Holding(Price):
    """A price here is what these nodes really cost, all in, and stands in for their offer's."""

    count: Count
    """Nodes in hand, or on order."""
    offer: Name | None = None
    """The offer they came on: a running reservation pays its rate, and a purchase its upkeep.
    Left out, the nodes are owned and cost only their electricity."""
    first_period: Quarter | None = None
    """The first quarter they serve, which may be past. Their price counts as spent, also while
    they are on order."""
    last_period: Quarter | None = None
    """The last quarter they serve. Left out, their offer's life or term runs from `first_period`,
    or else from the plan's first quarter. A reservation needs one of the two."""
    ordered: Quarter | None = None
    """The quarter in which they were ordered. `roll` fills it in, so that no order counts twice."""
    upfront_per_node: Amount = 0
    """What was paid on ordering a reservation. It is sunk, as a purchase price is."""
    balance_per_node: Amount | None = None
    """Still to pay in `first_period`, unless that is past. It is cash, and no cost. Left out, it
    follows from their offer's `deposit`."""
    resale_per_node: Amount = 0
    """Cash back in the quarter after their last."""


class NodeType(Section):
    name: Name
    """Names the node type in plans."""
    gpu: Name
    """A GPU from `fleetplan catalog`, or one of your own under `gpus`."""
    gpus: Annotated[PositiveCount, Field(le=MOST_GPUS_PER_NODE)]
    """GPUs in one node."""
    link: Annotated[Link, Keyword] | None = None
    """How its GPUs are joined. The default follows the GPU."""
    fabric: Annotated[Fabric, Keyword] | None = None
    """The network between nodes, over which a replica may take several whole ones. Left out, a
    replica stays in one node."""
    price_per_gpu_hour: Amount | None = None
    """Short for one rent offer at this rate."""
    price_per_node_hour: Amount | None = None
    """Short for one rent offer at this rate."""
    price_per_node_month: Amount | None = None
    """Short for one rent offer at this rate."""
    power_kw: Amount | None = None
    """What one node draws, before PUE. Left out, 1.82 times its GPUs' rating is assumed."""
    rack_units: RackUnits | None = None
    """One node's height, for `site.racks`. Left out, a DGX's is assumed: one unit for each GPU, or
    1.25 for a B200 or B300."""
    host_cache_gib: Annotated[Amount, Field(le=MOST_HOST_CACHE_GIB)] = 0
    """The node's host memory for offloaded KV, which its GPUs share evenly. It is a second tier
    of the prefix cache, for bands with `prefix_hit_rate: auto`."""
    max_nodes: Count | None = None
    """The most nodes of this type in any quarter, holdings included."""
    holdings: Annotated[tuple[Holding, ...], Field(max_length=MOST_HOLDINGS)] = ()
    """Nodes in hand. A type with holdings needs no offer."""
    offers: Annotated[tuple[Offer, ...], Field(max_length=MOST_OFFERS)] = ()
    """Ways to get more."""

    @property
    def all_offers(self) -> tuple[Offer, ...]:
        rates = {key: getattr(self, key) for key in RATE_KEYS if getattr(self, key) is not None}
        return (Offer(name="rent", kind="rent", **rates), *self.offers) if rates else self.offers

    @property
    def has_hourly_offers(self) -> bool:
        return any(offer.is_hourly for offer in self.offers)

    def with_offers(self, offers: Iterable[Offer]) -> Self:
        """A copy with these offers in place of all that it had, a bare price included."""
        return self.model_copy(update=dict.fromkeys(RATE_KEYS) | {"offers": tuple(offers)})

    def offer_of(self, holding: Holding) -> Offer | None:
        return next((offer for offer in self.all_offers if offer.name == holding.offer), None)

    def balance_of(self, holding: Holding) -> float:
        """What one of its nodes has left to pay on delivery."""
        if holding.balance_per_node is not None:
            return holding.balance_per_node
        if not (holding.first_period and holding.count and (offer := self.offer_of(holding))):
            return 0.0
        price = (offer.purchase_price_per_node or 0) * (1 - offer.discount_on(holding.count))
        quoted = (price + offer.one_off_cost / holding.count) * (1 + offer.tax_rate)
        return offer.share_on_delivery * (holding.purchase_price_per_node or quoted)

    @model_validator(mode="after")
    def _can_be_had(self) -> Self:
        if sum(getattr(self, key) is not None for key in RATE_KEYS) > 1:
            raise ValueError(f"give one rent price, of {', '.join(RATE_KEYS)}")
        offers = {offer.name: offer for offer in self.all_offers}
        if len(offers) < len(self.all_offers):
            raise ValueError("two offers have the same name (a bare price is the offer 'rent')")
        if not offers and not self.holdings:
            raise ValueError("it has no price: add price_per_gpu_hour, offers or holdings")
        for holding in self.holdings:
            _check_holding(holding, offers)
            _check_held_money(holding, self.offer_of(holding))
        held = sum(holding.count for holding in self.holdings if not holding.first_period)
        if self.max_nodes is not None and held > self.max_nodes:
            raise ValueError(f"max_nodes includes holdings, and {held} nodes are held")
        return self


def _check_holding(holding: Holding, offers: dict[str, Offer]) -> None:
    if holding.offer is None:
        return
    if holding.offer not in offers:
        fix = suggest(holding.offer, offers) if offers else "list it under offers"
        raise ValueError(f"a holding names the unknown offer {holding.offer!r}; {fix}")
    if offers[holding.offer].kind == "rent" and not (holding.first_period and holding.last_period):
        raise ValueError("rented nodes are not holdings: the plan rents anew each quarter")
    is_dated = holding.first_period or holding.last_period
    if offers[holding.offer].kind == "reserve" and not is_dated:
        raise ValueError(f"the reservation {holding.offer!r} needs its first_period or last_period")


def _check_held_money(holding: Holding, offer: Offer | None) -> None:
    kind = offer.kind if offer else "buy"
    stated = [key for key in HELD_MONEY_KEYS if getattr(holding, key)]
    if stray := [key for key in stated if key not in KEYS_OF_KIND[kind]]:
        held = f"on a {kind} offer" if offer else "with no offer is owned, and"
        raise ValueError(f"a holding {held} has no {' or '.join(stray)}")
    if len(prices := holding.stated_prices()) > 1:
        raise ValueError(f"give a holding one price, of {', '.join(prices)}")
    if holding.balance_per_node and not holding.first_period:
        raise ValueError("a holding's balance_per_node is due in its first_period: add that")
    if holding.resale_per_node and not (offer or holding.last_period):
        raise ValueError("a holding's resale_per_node comes after its last_period: add that")
