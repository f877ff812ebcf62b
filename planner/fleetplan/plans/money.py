"""A plan's orders, and what they cost."""

from typing import Literal

from fleetplan.inputs.section import Section


class Cost(Section):
    total: float
    """What is minimised: amortised and discounted over the horizon."""
    lower_bound: float
    """No fleet among the candidates costs less, unless it does worse in other futures."""
    gap: float
    cash: float
    """What leaves the bank inside the horizon."""
    committed_after_horizon: float
    """Reservation payments, and balances on deliveries, still due after it."""


class CostParts(Section):
    hardware: float = 0
    rent: float = 0
    """Rent and reservations."""
    power: float = 0
    upkeep: float = 0
    colocation: float = 0

    @property
    def total(self) -> float:
        return self.hardware + self.rent + self.power + self.upkeep + self.colocation


class PeriodCost(Section):
    total: float
    """Amortised and discounted: the periods' totals sum to the plan's."""
    cash: float
    amortised_parts: CostParts
    """Not discounted."""
    cash_parts: CostParts


class Payment(Section):
    """All that the supplier is paid for a whole order, by what it is for and by when it is due."""

    list_price: float
    """Of all its nodes, over their whole term."""
    discount: float
    """Taken off that."""
    one_off_cost: float
    tax: float
    on_ordering: float
    on_delivery: float
    """What a deposit leaves."""
    each_quarter: float
    """Of a rental or a reservation, while it serves."""


class HourlyUse(Section):
    """How nodes that are paid by the hour are used in one quarter."""

    nodes_by_level: tuple[int, ...]
    """In the order of the period's `levels`."""
    lead_s: float
    """How long before its level a node is asked for and paid: until it joins, and then until its
    engines have started."""
    node_hours: float
    """All that are paid for."""
    starting_node_hours: float
    """The part of them that is spent in getting ready."""


class Order(Section):
    period: str
    ready: str
    node_type: str
    offer: str
    count: int
    kind: Literal["rent", "reserve", "buy"]
    last_period: str
    """The last quarter that the nodes serve; it may lie beyond the horizon."""
    cash_per_node: float
    """All that is paid to the supplier for one node, over its whole term: after the discount,
    with tax, and with its part of the one-off cost."""
    payment: Payment | None = None
    """Null in a plan of 1.0.0."""
    hourly: HourlyUse | None = None
    """For a rental that follows the levels. `count` is then the most nodes at one time."""


class RackLoad(Section):
    """Racks that are filled alike."""

    count: int
    nodes: dict[str, int]
    """In each of them, by node type."""


class BandCost(Section):
    """A band's part of a quarter's amortised cost, by the GPUs that serve it."""

    cost: float
    rate: Literal["mean", "peak"]
    """A band with no `mean_rps` is counted at its peak, which flatters its unit costs."""
    requests: float
    tokens: float
    """Prompts and replies together."""
    per_thousand_requests: float
    per_million_tokens: float
    held_capital: float = 0
    """Its part of the depreciation and interest on nodes in hand, which the above leave out."""


class BreakEven(Section):
    node_type: str
    offer: str
    rent_offer: str
    utilisation: float
    """The share of the time that a node must be needed for the offer to beat renting."""


class MarginCost(Section):
    """What the model's uncertainty costs."""

    total: float
    """The plan's cost, less that of its kinds of pool with no margin, in the base future."""
    last_nodes: float
    """The nodes that the plan without it does not need in the last quarter."""
    benchmark: str
    """The measurement that would shrink it most."""


class Steady(Section):
    """With `forecast.after: steady`, what is minimised runs on past the forecast.

    So do the figures of `risk`, and the totals of the `alternatives`.
    """

    last_period: str
    total: float
    """Amortised and discounted; with futures, expected."""
    lower_bound: float
    costs_until_delivery: tuple[PeriodCost, ...] = ()
    """Of the quarters after the forecast, until the last of the plan's orders is ready."""
