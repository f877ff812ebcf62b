"""Nodes from one order or holding, and what they cost in each quarter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from fleetplan.plans.money import CostParts, Payment
from fleetplan.scenario import Holding, NodeType, Offer, Scenario, period_index
from fleetplan.scenario.electricity import node_kw, price_per_kwh, pue
from fleetplan.scenario.holdings import quarters_served, terms_in
from fleetplan.scenario.offers import Price
from fleetplan.units import HOURS_PER_QUARTER, MONTHS_PER_QUARTER, QUARTERS_PER_YEAR


@dataclass(frozen=True)
class Lot:
    """Quarters are counted from the plan's first. Money moves at a quarter's start.

    The fields are for one node, at the list price. The methods are for an order of `count` nodes,
    which with a discount or a one-off cost is not `count` times an order of one.
    """

    scenario: Scenario
    node_type: NodeType
    offer: Offer | None
    ordered: int
    serves: range
    held: int | None = None  # the count, for a holding
    max_nodes: int | None = None
    rate: float = 0.0  # a quarter
    capital: float = 0.0  # paid once
    balance: float = 0.0  # of a holding that is on order
    resale: float = 0.0
    hours: float = HOURS_PER_QUARTER  # that the rate pays for
    level: int | None = None  # the only one that it is for, if it is paid by the hour
    level_before: int | None = None  # for the nodes that are started as that one gives way to it
    levels: int = 1  # in a day, if it is paid by the hour
    lead_s: float = 0.0  # that a start takes

    @property
    def order_key(self) -> tuple[int, str, str | None]:
        """The lots of an hourly offer in one quarter share this, and are one order."""
        return self.ordered, self.node_type.name, self.offer.name if self.offer else None

    @property
    def is_a_start(self) -> bool:
        """Whether it is the time in which hourly nodes start, which is paid and serves nobody."""
        return self.level_before is not None

    def serves_at(self, quarter: int, level: int) -> bool:
        return quarter in self.serves and self.level in (None, level) and not self.is_a_start

    @property
    def is_on_site(self) -> bool:
        return self.offer is None or self.offer.kind == "buy"

    @property
    def is_first_stage(self) -> bool:
        """Whether it is ordered before demand is known. Rent for the same quarter never is."""
        is_on_demand = self.offer and self.offer.kind == "rent" and not self.offer.lead_quarters
        return self.ordered == 0 and not is_on_demand

    @cached_property
    def site_kw(self) -> float:
        if not self.is_on_site:
            return 0.0
        return node_kw(self.scenario, self.node_type) * pue(self.scenario)

    def payment(self, count: int) -> Payment:
        """What an order of this many nodes pays. A count of 0 gives the one-off cost alone."""
        offer = None if self.held else self.offer  # A holding's figures are all in.
        off, tax_rate = (offer.discount_on(count), offer.tax_rate) if offer else (0.0, 0.0)
        one_off_cost = offer.one_off_cost if offer else 0.0
        list_price = count * (self.capital + self.rate * len(self.serves))
        capital = (count * self.capital * (1 - off) + one_off_cost) * (1 + tax_rate)
        on_delivery = capital * offer.share_on_delivery if offer else 0.0
        return Payment(
            list_price=list_price,
            discount=list_price * off,
            one_off_cost=one_off_cost,
            tax=(list_price * (1 - off) + one_off_cost) * tax_rate,
            on_ordering=capital - on_delivery,
            on_delivery=on_delivery + count * self.balance,
            each_quarter=count * self.rate * (1 - off) * (1 + tax_rate),
        )

    def amortised(self, quarter: int, count: int = 1) -> CostParts:
        """Straight-line depreciation, and interest on the capital that has been paid.

        Discounted over the whole life, these sum to the payments less the resale, both discounted.
        """
        paid = self.payment(count)
        if self.held or not self.ordered <= quarter < self.serves.stop:
            return self._parts(quarter, count, paid, 0.0)
        book_value, depreciation = paid.on_ordering, 0.0
        if quarter in self.serves:
            capital = paid.on_ordering + paid.on_delivery
            depreciation = (capital - self._resale(count)) / len(self.serves)
            book_value = capital - depreciation * (quarter + 1 - self.serves.start)
        interest = book_value * (1 - discount(self.scenario, 1))
        return self._parts(quarter, count, paid, interest + depreciation)

    def cash(self, quarter: int, count: int = 1) -> CostParts:
        paid = self.payment(count)
        flows = (
            (self.ordered, paid.on_ordering),
            (self.serves.start, paid.on_delivery),
            (self.serves.stop, -self._resale(count)),
        )
        return self._parts(quarter, count, paid, sum(amount for n, amount in flows if n == quarter))

    def committed_after(self, quarters: int, count: int = 1) -> float:
        """What is still owed to the supplier after this many quarters."""
        paid, later = self.payment(count), range(max(quarters, self.serves.start), self.serves.stop)
        balance = paid.on_delivery if self.serves.start >= quarters else 0.0
        return paid.each_quarter * len(later) + balance

    def _resale(self, count: int) -> float:
        """No node is sold for more than its discounted price."""
        if self.held or not self.offer:
            return count * self.resale
        return count * min(self.resale, self.capital * (1 - self.offer.discount_on(count)))

    def _parts(self, quarter: int, count: int, paid: Payment, for_capital: float) -> CostParts:
        running = count if quarter in self.serves else 0
        if not self.is_on_site:
            return CostParts(rent=for_capital + (paid.each_quarter if running else 0.0))
        upkeep = self.offer.upkeep_per_node_month if self.offer else 0.0
        colocation = self.scenario.site.price_per_kw_month * self.site_kw / pue(self.scenario)
        return CostParts(
            hardware=for_capital,
            power=running * self.site_kw * HOURS_PER_QUARTER * price_per_kwh(self.scenario),
            upkeep=running * upkeep * MONTHS_PER_QUARTER,
            colocation=running * colocation * MONTHS_PER_QUARTER,
        )


def discount(scenario: Scenario, quarter: int) -> float:
    """The factor that gives the present value of money that moves in this quarter."""
    return float((1 + scenario.finance.discount_rate) ** (-quarter / QUARTERS_PER_YEAR))


def present_value(scenario: Scenario, by_quarter: Iterable[float]) -> float:
    return sum(discount(scenario, number) * amount for number, amount in enumerate(by_quarter))


def lots_of(scenario: Scenario, quarters: int) -> Iterator[Lot]:
    """The holdings, and every order that would be ready inside the horizon."""
    for node_type in scenario.node_types:
        held = (_held_lot(scenario, node_type, holding) for holding in node_type.holdings)
        # One that has just retired is sold in the first quarter.
        yield from (
            lot for lot in held if lot.held and (lot.serves or (lot.resale and not lot.serves.stop))
        )
        for offer in node_type.all_offers:
            for ordered in range(quarters - offer.lead_quarters):
                yield ordered_lot(scenario, node_type, offer, ordered)


def ordered_lot(scenario: Scenario, node_type: NodeType, offer: Offer, ordered: int) -> Lot:
    terms, drift, max_nodes = terms_in(scenario, offer, ordered)
    capital = drift * (terms.purchase_price_per_node or offer.upfront_per_node)
    ready = ordered + offer.lead_quarters
    return Lot(
        scenario,
        node_type,
        offer,
        ordered,
        range(ready, ready + offer.quarters_served),
        max_nodes=max_nodes,
        rate=drift * _quarterly_rate(terms, node_type),
        capital=capital,
        resale=offer.resale_per_node,
    )


def _held_lot(scenario: Scenario, node_type: NodeType, holding: Holding) -> Lot:
    """What was paid before the plan begins is sunk."""
    offer, serves = node_type.offer_of(holding), quarters_served(scenario, node_type, holding)
    rate = _quarterly_rate(holding, node_type)
    if offer and not holding.stated_prices():
        net = (1 - offer.discount_on(holding.count)) * (1 + offer.tax_rate)
        rate = _quarterly_rate(offer, node_type) * net
    is_due = holding.first_period and period_index(scenario, holding.first_period) >= 0
    return Lot(
        scenario,
        node_type,
        offer,
        0,
        serves,
        held=holding.count,
        rate=rate,
        balance=node_type.balance_of(holding) if is_due else 0.0,
        resale=holding.resale_per_node,
    )


def _quarterly_rate(terms: Price, node_type: NodeType) -> float:
    hourly = (terms.price_per_gpu_hour or 0) * node_type.gpus + (terms.price_per_node_hour or 0)
    return hourly * HOURS_PER_QUARTER + (terms.price_per_node_month or 0) * MONTHS_PER_QUARTER
