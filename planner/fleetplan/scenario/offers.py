"""The terms on which nodes can be rented, reserved or bought."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from fleetplan.inputs.durations import Minutes
from fleetplan.inputs.quantities import (
    Amount,
    Count,
    Growth,
    Keyword,
    Name,
    OneOrMore,
    PositiveCount,
    Quarter,
    Share,
)
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.scenario.limits import LONGEST_TERM_QUARTERS, MOST_ORDER_NODES
from fleetplan.units import QUARTERS_PER_YEAR, WEEKS_PER_QUARTER

MOST_DISCOUNTS = 10  # Each adds two unknowns to every quarter of the order model.
LARGEST_DISCOUNTED_ORDER = 10_000  # Beyond it, a solver's rounding could grant a discount.
# Nodes joined a cluster on AWS in 4 to 6 minutes, and 64 at once in up to 10 (axlearn's issue 362).
USUAL_READY_MINUTES = 10
LONGEST_READY_MINUTES = 180  # Nodes that take longer cannot follow the hours of a day.

Term = Annotated[PositiveCount, Field(le=LONGEST_TERM_QUARTERS)]
Years = Annotated[Amount, Field(ge=0.25, le=LONGEST_TERM_QUARTERS // QUARTERS_PER_YEAR)]
Weeks = Annotated[Amount, Field(le=LONGEST_TERM_QUARTERS * WEEKS_PER_QUARTER)]
RATE_KEYS = ("price_per_gpu_hour", "price_per_node_hour", "price_per_node_month")
PRICE_KEYS = (*RATE_KEYS, "purchase_price_per_node")
ORDER_KEYS = ("discounts", "one_off_cost", "tax_rate")
KEYS_OF_KIND = {
    "rent": RATE_KEYS,
    "reserve": (*RATE_KEYS, *ORDER_KEYS, "term_quarters", "upfront_per_node"),
    "buy": (
        *("purchase_price_per_node", *ORDER_KEYS, "deposit", "life_years", "life_quarters"),
        *("resale_per_node", "upkeep_per_node_month"),
    ),
}
FIX_OF_STRAY_KEY = {
    **dict.fromkeys(ORDER_KEYS, "give the rate that you would pay, with all of that in it"),
    "deposit": "remove it; what a reservation takes on ordering is its upfront_per_node",
}
DURATION_KEYS_OF_KIND = {"reserve": ("term_quarters",), "buy": ("life_quarters", "life_years")}
QUARTERS_KEY_OF = {"life_years": "life_quarters", "lead_weeks": "lead_quarters"}


class Price(Section):
    price_per_gpu_hour: Amount | None = None
    """Rent or reservation rate for one GPU."""
    price_per_node_hour: Amount | None = None
    """Rent or reservation rate for the whole node."""
    price_per_node_month: Amount | None = None
    """Rent or reservation rate for the whole node, by the month."""
    purchase_price_per_node: Amount | None = None
    """What a bought node costs."""

    def stated_prices(self) -> list[str]:
        return [key for key in PRICE_KEYS if getattr(self, key) is not None]


class OfferChange(Price):
    period: Quarter
    """The first quarter whose orders get these terms."""
    max_nodes: Count | None = None
    """The supply limit from then on."""


class Discount(Section):
    from_nodes: Annotated[PositiveCount, Field(le=LARGEST_DISCOUNTED_ORDER)]
    """The smallest order that gets it."""
    share: Annotated[Share, Field(lt=1)]
    """Off the price of every node of such an order."""


class Offer(Price):
    name: Name
    """Names the offer in orders."""
    kind: Annotated[Literal["rent", "reserve", "buy"], Keyword]
    """Rent by the quarter, reserve for a term that is paid in full, or buy."""
    billing: Annotated[Literal["quarterly", "hourly"], Keyword] = "quarterly"
    """Of a rental. `hourly` nodes are taken and given back as the bands' profiles rise and fall."""
    ready_minutes: Annotated[Minutes, Field(le=LONGEST_READY_MINUTES)] | None = None
    """From asking for an hourly node until it joins the cluster. It is paid from then, and while
    its engines start. Left out, 10 is assumed."""
    term_quarters: Term | None = None
    """How long a reservation runs."""
    upfront_per_node: Amount = 0
    """Paid when a reservation is ordered."""
    life_years: Years | None = None
    """Another way to write `life_quarters`. It is rounded down to quarters."""
    life_quarters: Term | None = Field(default=None, validate_default=True)
    """How long a bought node serves."""
    resale_per_node: Amount = 0
    """What a bought node fetches at the end of its life."""
    upkeep_per_node_month: Amount = 0
    """Support, space and staff for a bought node."""
    lead_weeks: Weeks | None = None
    """Another way to write `lead_quarters`. It is rounded up to quarters of 13 weeks."""
    lead_quarters: Annotated[Count, Field(le=LONGEST_TERM_QUARTERS)] = Field(
        default=0, validate_default=True
    )
    """Quarters from order to service."""
    discounts: Annotated[tuple[Discount, ...], Field(max_length=MOST_DISCOUNTS), OneOrMore] = ()
    """By the size of a purchase or a reservation. An order gets the best one that it reaches."""
    one_off_cost: Amount = 0
    """For each purchase or reservation, whatever its size: network, installation."""
    tax_rate: Annotated[Share, Field(lt=1)] = 0
    """On the discounted price and the one-off cost. Leave out tax that you get back."""
    deposit: Share | None = None
    """The share of a purchase that is paid on ordering, and the rest on delivery. Left out, all
    is paid on ordering."""
    min_order_nodes: Annotated[PositiveCount, Field(le=MOST_ORDER_NODES)] = 1
    """The smallest order that the supplier takes."""
    max_nodes: Count | None = None
    """The most that can be ordered, or rented, in one quarter; of hourly nodes, at one time."""
    price_change_per_year: Growth = 0
    """Drift of the price from the quarter it was stated for. An order keeps its price."""
    changes: tuple[OfferChange, ...] = ()
    """New prices or supply limits from given quarters on."""

    @property
    def quarters_served(self) -> int:
        return self.term_quarters or self.life_quarters or 1

    @property
    def is_hourly(self) -> bool:
        return self.billing == "hourly"

    @property
    def share_on_delivery(self) -> float:
        """The share of a purchase that is paid on delivery. With no lead time, it is none."""
        return 1 - self.deposit if self.deposit is not None and self.lead_quarters else 0.0

    def closed(self) -> Self:
        """A copy that takes no more orders. It still prices the holdings that came on it."""
        return self.model_copy(update={"max_nodes": 0, "changes": ()})

    def discount_on(self, nodes: int) -> float:
        return max(
            (discount.share for discount in self.discounts if discount.from_nodes <= nodes),
            default=0.0,
        )

    @field_validator("life_quarters")
    @classmethod
    def _life_from_years(cls, quarters: int | None, info: ValidationInfo) -> int | None:
        if (years := info.data.get("life_years")) is None:
            return quarters
        if quarters:
            raise BadValueError("says again what life_years says", "keep one of the two")
        return int(years * QUARTERS_PER_YEAR)

    @field_validator("lead_quarters")
    @classmethod
    def _lead_from_weeks(cls, quarters: int, info: ValidationInfo) -> int:
        if (weeks := info.data.get("lead_weeks")) is None:
            return quarters
        if quarters:
            raise BadValueError("says again what lead_weeks says", "keep one of the two")
        return math.ceil(float(weeks) / WEEKS_PER_QUARTER)

    @model_serializer(mode="wrap")
    def _as_written(self, write: SerializerFunctionWrapHandler) -> Any:
        """Leaves out the quarters that follow from years or weeks, so that it reads back."""
        derived = [
            quarters_key
            for key, quarters_key in QUARTERS_KEY_OF.items()
            if getattr(self, key) is not None
        ]
        return {key: value for key, value in write(self).items() if key not in derived}

    @field_validator("discounts")
    @classmethod
    def _discounts_rise(cls, discounts: tuple[Discount, ...]) -> tuple[Discount, ...]:
        for small, large in pairwise(sorted(discounts, key=lambda discount: discount.from_nodes)):
            if small.from_nodes == large.from_nodes:
                raise BadValueError(f"has two from {large.from_nodes} nodes", "keep one")
            if large.share < small.share:
                message = f"gives less from {large.from_nodes} nodes than from {small.from_nodes}"
                raise BadValueError(message, "discounts do not add up: give each one's whole share")
        return discounts

    @model_validator(mode="after")
    def _hourly_terms_fit(self) -> Self:
        if self.is_hourly and self.kind != "rent":
            message = f"a {self.kind} offer is paid for its whole term, and not by the hour"
            raise BadValueError(message, "remove it, or write kind: rent", ("billing",))
        if self.ready_minutes is not None and not self.is_hourly:
            raise BadValueError("is for hourly nodes", "add billing: hourly", ("ready_minutes",))
        if self.is_hourly and self.lead_quarters:
            message = "hourly nodes have no lead time in quarters or weeks"
            raise BadValueError(message, "give ready_minutes in its place", ("billing",))
        if self.is_hourly and self.price_per_node_month is not None:
            message = "is by the month, and billing is by the hour"
            raise BadValueError(message, "give price_per_node_hour", ("price_per_node_month",))
        return self

    @model_validator(mode="after")
    def _terms_fit_the_kind(self) -> Self:
        kind_keys = KEYS_OF_KIND[self.kind]
        foreign = {key for keys in KEYS_OF_KIND.values() for key in keys} - set(kind_keys)
        all_terms: list[Price] = [self, *self.changes]
        for terms in all_terms:
            written = foreign & terms.model_fields_set
            if stray := sorted(key for key in written if getattr(terms, key)):
                message = f"a {self.kind} offer has no {' or '.join(stray)}"
                raise BadValueError(message, FIX_OF_STRAY_KEY.get(stray[0]))
            prices = [key for key in terms.stated_prices() if key in kind_keys]
            if prices != terms.stated_prices() or len(prices) > 1 or (terms is self and not prices):
                choices = " or ".join(key for key in kind_keys if key in PRICE_KEYS)
                raise ValueError(f"a {self.kind} offer needs one price: {choices}")
        if (keys := DURATION_KEYS_OF_KIND.get(self.kind)) and getattr(self, keys[0]) is None:
            raise ValueError(f"a {self.kind} offer needs {' or '.join(keys)}")
        if self.resale_per_node > (self.purchase_price_per_node or 0):
            raise ValueError("resale_per_node is more than purchase_price_per_node")
        return self
