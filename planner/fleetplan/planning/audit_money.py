"""The audit's own books: every cost and limit, worked out again from the orders."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from fleetplan.planning.plan import Plan
from fleetplan.scenario import NodeType, Offer, Scenario, period_index

HOURS, MONTHS = 2190, 3  # in a quarter
TOLERANCE = 1e-6


class Books:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.factor = (1 + scenario.finance.discount_rate) ** -0.25  # a quarter's discount
        self.charges: dict[int, float] = defaultdict(float)
        self.cash: dict[int, float] = defaultdict(float)
        self.fees: dict[int, float] = defaultdict(float)
        self.kw: dict[int, float] = defaultdict(float)
        self.on_site: Counter[int] = Counter()
        self.nodes: dict[int, Counter[str]] = defaultdict(Counter)

    def run(
        self, node: NodeType, offer: Offer | None, count: int, quarters: range, fee: float
    ) -> None:
        site = self.scenario.site
        is_owned = offer is None or offer.kind == "buy"
        kw = (node.power_kw or 0) * site.pue if is_owned else 0
        upkeep = offer.upkeep_per_node_month * MONTHS if offer else 0
        for quarter in quarters:
            cost = count * (fee + upkeep + kw * HOURS * site.price_per_kwh)
            self.charges[quarter] += cost
            self.cash[quarter] += cost
            self.fees[quarter] += count * fee
            self.kw[quarter] += count * kw
            self.on_site[quarter] += count * is_owned
            self.nodes[quarter][node.name] += count

    def invest(self, paid: float, resale: float, ordered: int, quarters: range) -> None:
        """A quarter is charged the value it starts with, less the worth of what it hands on."""
        self.cash[ordered] += paid
        self.cash[quarters.stop] -= resale
        value = paid
        for quarter in range(ordered, quarters.stop):
            left = value - ((paid - resale) / len(quarters) if quarter in quarters else 0)
            self.charges[quarter] += value - self.factor * left
            value = left


def audit_money(plan: Plan) -> Iterator[str]:
    if plan.cost is None:
        return
    books, count = Books(plan.scenario), len(plan.periods)
    _enter_holdings(books, count)
    yield from _enter_orders(books, plan)
    total = sum(books.charges[n] * books.factor**n for n in range(count))
    figures = [
        ("cost.total", plan.cost.total, total),
        ("cost.cash", plan.cost.cash, sum(books.cash[n] for n in range(count))),
        (
            "cost.committed_after_horizon",
            plan.cost.committed_after_horizon,
            sum(fee for n, fee in books.fees.items() if n >= count),
        ),
    ]
    for n, period in enumerate(plan.periods):
        figures.append(
            (f"{period.period} cost", period.cost.total, books.charges[n] * books.factor**n)
        )
        figures.append((f"{period.period} cash", period.cost.cash, books.cash[n]))
        if books.nodes[n] != Counter(period.nodes):
            yield f"{period.period}: the orders give {dict(books.nodes[n])}, not {period.nodes}"
        yield from (f"{period.period}: {key} is exceeded" for key in _limits_exceeded(books, n))
    for name, stated, found in figures:
        if not math.isclose(stated, found, rel_tol=TOLERANCE, abs_tol=0.01):
            yield f"{name} is {stated:,.2f}, and the orders come to {found:,.2f}"
    if plan.cost.lower_bound > plan.cost.total * (1 + TOLERANCE):
        yield "the lower bound is above the cost"


def _enter_holdings(books: Books, quarters: int) -> None:
    for node in books.scenario.node_types:
        for holding in node.holdings:
            offer = next((offer for offer in node.offers if offer.name == holding.offer), None)
            last = (
                period_index(books.scenario, holding.last_period)
                if holding.last_period
                else quarters
            )
            fee = _fee(offer.model_dump(), node) if offer else 0
            books.run(node, offer, holding.count, range(last + 1), fee)


def _enter_orders(books: Books, plan: Plan) -> Iterator[str]:
    names = [period.period for period in plan.periods]
    offers = {(n.name, o.name): (n, o) for n in plan.scenario.node_types for o in n.all_offers}
    for order in plan.orders:
        label = f"the order of {order.node_type}/{order.offer} in {order.period}"
        if (order.node_type, order.offer) not in offers or order.period not in names:
            yield f"{label} is not on offer"
            continue
        (node, offer), ordered = offers[order.node_type, order.offer], names.index(order.period)
        terms, years = _terms(plan.scenario, offer, ordered)
        drift, ready = (1 + offer.price_change_per_year) ** years, ordered + offer.lead_quarters
        quarters = range(ready, ready + (offer.life_quarters or offer.term_quarters or 1))
        paid = drift * ((terms["purchase_price_per_node"] or 0) + offer.upfront_per_node)
        books.run(node, offer, order.count, quarters, drift * _fee(terms, node))
        resale = min(offer.resale_per_node, paid)
        books.invest(order.count * paid, order.count * resale, ordered, quarters)
        most = math.inf if terms["max_nodes"] is None else terms["max_nodes"]
        if not offer.min_order_nodes <= order.count <= most:
            yield f"{label} is outside the offer's sizes"
        if names[ready : ready + 1] != [order.ready]:
            yield f"{label} cannot be ready in {order.ready}"


def _terms(scenario: Scenario, offer: Offer, ordered: int) -> tuple[dict[str, float | None], float]:
    """Those in force, and the years since their price was stated."""
    terms, priced_in = offer.model_dump(), 0
    changes = {period_index(scenario, change.period): change for change in offer.changes}
    for since in sorted(since for since in changes if since <= ordered):
        new = changes[since].model_dump(exclude={"period"}, exclude_none=True)
        if any("price" in key for key in new):
            terms, priced_in = terms | {key: None for key in terms if "price_per" in key}, since
        terms |= new
    return terms, (ordered - priced_in) / 4


def _fee(terms: dict[str, float | None], node: NodeType) -> float:
    per_quarter = {
        "price_per_gpu_hour": node.gpus * HOURS,
        "price_per_node_hour": HOURS,
        "price_per_node_month": MONTHS,
    }
    return sum((terms[key] or 0) * units for key, units in per_quarter.items())


def _limits_exceeded(books: Books, quarter: int) -> Iterator[str]:
    scenario = books.scenario
    budgets = {period_index(scenario, b.period): b.cash for b in scenario.finance.budgets}
    limits = [
        ("site.max_kw", books.kw[quarter], scenario.site.max_kw),
        ("site.max_nodes", books.on_site[quarter], scenario.site.max_nodes),
        (
            "the budget",
            books.cash[quarter],
            budgets.get(quarter, scenario.finance.budget_per_quarter),
        ),
        *(
            (f"{t.name}'s max_nodes", books.nodes[quarter][t.name], t.max_nodes)
            for t in scenario.node_types
        ),
    ]
    for key, used, most in limits:
        if most is not None and used > most * (1 + TOLERANCE) + TOLERANCE:
            yield key
