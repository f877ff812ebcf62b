"""What a buyer weighs a plan against: the same job with one thing changed, and other suppliers."""

from fleetplan.inputs.section import Section
from fleetplan.plans.money import Order


class Variation(Section):
    """The cheapest orders with one thing changed, in the plan's precisions.

    Their fleets are simulated, but not replayed. docs/verdict.md says how far.
    """

    total: float
    """As the plan's `cost.total`: amortised and discounted, in the base future."""
    cash: float
    """As the plan's `cost.cash`."""
    extra_cost: float
    """Over the plan's, in what is minimised: see `Plan.minimised_cost`."""
    gap: float
    """Other orders may cost less by this share."""
    orders: tuple[Order, ...]


class LikeForLike(Section):
    """The plan and a rival on other hardware, each planned on its own pools at one margin."""

    margin: float
    total: float
    """In what is minimised, as is the rival's."""
    rival_total: float
    is_decided: bool
    """False where the rival is cheaper at that margin, or their own errors could make it so."""
    benchmark: str | None = None
    """The measurement that would decide it."""


class Rival(Section):
    """The best that can be had without the offer to which the plan commits most."""

    node_type: str
    offer: str
    """That which it does without."""
    variation: Variation | None
    """Null where no other orders were found within the scenario's limits and lead times."""
    like_for_like: LikeForLike | None = None
    """Null where both order the same hardware, or neither has a margin of its own."""


class Renting(Section):
    """Nothing more is bought or reserved. Nodes in hand stay."""

    variation: Variation | None
    """Null where no rentals were found within the scenario's limits and lead times."""
    payback_period: str | None = None
    """From this quarter on, the purchases have taken no more cash than renting. It may lie beyond
    the horizon. Null if the plan buys nothing, or if its nodes retire first."""


class BindingLimit(Section):
    """A limit without which the plan would be cheaper."""

    key: str
    """As the scenario names it, such as `site.max_kw`."""
    unit: str
    """`kW`, `nodes`, `racks` or `cash`."""
    period: str
    """The quarter in which the cheaper orders exceed it most."""
    stated: float
    needed: float
    """By those orders, in that quarter."""
    price: float
    """What they save, in what is minimised."""
    together_with: tuple[str, ...] = ()
    """The other limits that those orders exceed, where lifting no one of them saves anything."""


class OneNodeType(Section):
    """The plan on one node type. It is given where the other types save under 3%."""

    node_type: str
    settings: tuple[str, ...]
    """With `--set` before each, these give that plan."""
    variation: Variation


class PastTheHorizon(Section):
    """The other commitments that would be made if demand stayed at its last level."""

    quarters: int
    """Of that longer horizon, which ends when every commitment has."""
    orders: tuple[Order, ...]
    """The purchases and reservations inside the forecast, with `forecast.after: steady`."""
    saving: float
    """Over the longer horizon, against keeping to the plan's offers and first orders."""


class Verdict(Section):
    rival: Rival | None = None
    """Null where there is one offer only, or the plan neither buys nor reserves."""
    renting: Renting | None = None
    """Null where the plan only rents, or nothing is for rent."""
    binding_limits: tuple[BindingLimit, ...] = ()
    """The dearest first."""
    one_node_type: OneNodeType | None = None
    past_the_horizon: PastTheHorizon | None = None


class ProviderCost(Section):
    """The forecast's tokens, bought from a provider in `api_prices`."""

    name: str
    total: float
    """Discounted, to set beside `UnitCosts.total_with_capital`."""
    per_million_tokens: float
    break_even_share: float | None
    """Above this share of the forecast's volume, the planned fleet costs less. Null if the
    provider is free."""
    break_even_tokens_per_day: float | None
    """The same volume, as a mean over the horizon."""
    is_within_reach: bool
    """Whether the fleet could serve that volume, if it ran at the forecast's peak all day."""


class UnitCosts(Section):
    """What a token costs over the horizon, in the base future. Prompts and replies both count."""

    per_million_tokens: float
    """Not discounted. What was paid for the nodes in hand is left out."""
    per_million_tokens_with_capital: float
    """With their depreciation and interest."""
    total_with_capital: float
    """The plan's `cost.total`, with the same."""
    unpriced_holdings: dict[str, int] = {}  # noqa: RUF012
    """By node type, the owned nodes whose capital is left out, since no offer prices them."""
    providers: tuple[ProviderCost, ...] = ()
