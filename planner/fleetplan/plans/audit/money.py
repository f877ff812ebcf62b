"""The audit of the money: every cost and limit, worked out again from the orders."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from fleetplan.inputs.quarters import add_quarters
from fleetplan.plans.audit.books import TOLERANCE, Books, limit_faults
from fleetplan.plans.audit.levels import hourly_faults, weekly_node_hours
from fleetplan.plans.money import CostParts, Order
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.scenario import Holding, NodeType, Offer, Scenario, first_quarter, period_index
from fleetplan.scenario.profiles import WEEK
from fleetplan.units import HOURS_PER_QUARTER, MONTHS_PER_QUARTER, QUARTERS_PER_YEAR

CENT = 0.01

Figure = tuple[str, float, float]  # a name, what the plan states, and what the books come to


def audit_money(plan: Plan) -> Iterator[str]:
    if plan.cost is None:
        return
    books, count = Books(plan.scenario), len(plan.periods)
    _enter_holdings(books, plan)
    yield from _enter_orders(books, plan)
    for n, period in enumerate(plan.periods):
        for level, fleet in enumerate(period.by_level):
            if (nodes := books.nodes[n] + books.hourly_nodes[n, level]) != Counter(fleet.nodes):
                yield f"{period.period}: the orders give {dict(nodes)}, not {fleet.nodes}"
        for level, stated in enumerate(period.levels):
            if +books.hourly_nodes[n, level] != Counter(stated.hourly_nodes):
                yield f"{period.period}: the orders do not give {stated.hourly_nodes} by the hour"
        yield from (
            f"{period.period}: {fault}" for fault in _differences(_figures(books, n, period))
        )
    yield from limit_faults(books, plan.periods)
    total = sum(sum(books.charges[n].values()) * books.factor**n for n in range(count))
    committed = sum(owed for n, owed in books.owed.items() if n >= count)
    futures = plan.risk.futures if plan.risk and not _is_steady(plan.scenario) else ()
    yield from _differences(
        [
            ("cost.total", plan.cost.total, total),
            ("cost.cash", plan.cost.cash, sum(sum(books.cash[n].values()) for n in range(count))),
            ("cost.committed_after_horizon", plan.cost.committed_after_horizon, committed),
            *(("the base future's cost", base.planned.cost, total) for base in futures[:1]),
        ]
    )
    if plan.cost.lower_bound > total * (1 + TOLERANCE):
        yield "the lower bound is above the cost"
    above_bound = plan.cost.total - plan.cost.lower_bound
    if not math.isclose(plan.cost.gap * plan.cost.total, above_bound, abs_tol=CENT):
        yield "cost.gap is not the share of the cost above the lower bound"
    if plan.status == "optimal" and plan.cost.gap:
        yield "the plan is called optimal, and has a gap"


def _figures(books: Books, quarter: int, period: PlannedPeriod) -> Iterator[Figure]:
    charges, cash, cost = books.charges[quarter], books.cash[quarter], period.cost
    yield "cost.total", cost.total, sum(charges.values()) * books.factor**quarter
    yield "cost.cash", cost.cash, sum(cash.values())
    yield "site_kw", period.site_kw, books.kw[quarter]
    for part in CostParts.model_fields:
        yield f"amortised_parts.{part}", getattr(cost.amortised_parts, part), charges[part]
        yield f"cash_parts.{part}", getattr(cost.cash_parts, part), cash[part]


def _differences(figures: Iterable[Figure]) -> Iterator[str]:
    for name, stated, found in figures:
        if not math.isclose(stated, found, rel_tol=TOLERANCE, abs_tol=CENT):
            yield f"{name} is {stated:,.2f}, and the orders come to {found:,.2f}"


def _is_steady(scenario: Scenario) -> bool:
    """Orders and futures are then weighed over more quarters than the plan shows."""
    return scenario.forecast is not None and scenario.forecast.after == "steady"


def _enter_holdings(books: Books, plan: Plan) -> None:
    scenario = plan.scenario
    for node in scenario.node_types:
        for holding in node.holdings:
            offer = next((offer for offer in node.all_offers if offer.name == holding.offer), None)
            first = period_index(scenario, holding.first_period) if holding.first_period else 0
            life = offer and (offer.life_quarters or offer.term_quarters)
            last = first + life - 1 if life and not plan.is_of_first_release else len(plan.periods)
            if holding.last_period:
                last = period_index(scenario, holding.last_period)
            quarters, count = range(first, last + 1), holding.count
            books.run(node, offer, count, quarters, _held_fee(holding, offer, node))
            part = "rent" if offer and offer.kind != "buy" else "hardware"
            resale = count * holding.resale_per_node
            books.settle(part, count * node.balance_of(holding), resale, quarters)


def _held_fee(holding: Holding, offer: Offer | None, node: NodeType) -> float:
    if offer is None or holding.stated_prices():
        return _fee(holding.model_dump(), node)
    return _fee(offer.model_dump(), node) * _kept(offer, holding.count) * (1 + offer.tax_rate)


def _enter_orders(books: Books, plan: Plan) -> Iterator[str]:
    scenario, names = plan.scenario, [period.period for period in plan.periods]
    offers = {
        (n.name, offer.name): (n, offer) for n in scenario.node_types for offer in n.all_offers
    }
    sizes: Counter[str] = Counter()
    for order in plan.orders:
        label = f"the order of {order.node_type}/{order.offer} in {order.period}"
        if (order.node_type, order.offer) not in offers or order.period not in names:
            yield f"{label} is not on offer"
            continue
        (node, offer), ordered = offers[order.node_type, order.offer], names.index(order.period)
        ready = ordered + offer.lead_quarters
        quarters = range(ready, ready + (offer.life_quarters or offer.term_quarters or 1))
        most = _terms(scenario, offer, ordered)[0]["max_nodes"]
        sizes[label] += order.count
        if order.count < offer.min_order_nodes or (most is not None and sizes[label] > most):
            yield f"{label} is outside the offer's sizes"
        is_too_late = ready >= len(names) and not _is_steady(scenario)
        if is_too_late or order.ready != _name(scenario, ready):
            yield f"{label} cannot be ready in {order.ready}"
        if (order.kind, order.last_period) != (offer.kind, last := _name(scenario, quarters[-1])):
            yield f"{label} is to {offer.kind} until {last}"
        if order.hourly:
            period = plan.periods[ordered]
            yield from (
                f"{label} {fault}" for fault in hourly_faults(scenario, order, offer, period)
            )
            figures = _enter_hourly(books, order, node, offer, period, ordered)
        else:
            figures = _enter_order(books, order, node, offer, quarters)
        yield from (f"{label}: {fault}" for fault in _differences(figures))


def _enter_order(
    books: Books, order: Order, node: NodeType, offer: Offer, quarters: range
) -> list[Figure]:
    """Enter it in the books, and return what it states beside what that should be."""
    ordered, count = quarters.start - offer.lead_quarters, order.count
    terms, years = _terms(books.scenario, offer, ordered)
    drift, kept = (1 + offer.price_change_per_year) ** years, _kept(offer, count)
    price = drift * ((terms["purchase_price_per_node"] or 0) + offer.upfront_per_node)
    list_fee, with_tax = drift * _fee(terms, node), 1 + offer.tax_rate
    fee, paid = list_fee * kept * with_tax, (count * price * kept + offer.one_off_cost) * with_tax
    deposit = paid * offer.deposit if offer.deposit is not None and offer.lead_quarters else paid
    resale = count * min(offer.resale_per_node, price * kept)
    books.run(node, offer, count, quarters, fee)
    part = "hardware" if offer.kind == "buy" else "rent"
    books.invest(part, deposit, paid - deposit, resale, ordered, quarters)
    in_all = paid + count * fee * len(quarters)
    list_price = count * (price + list_fee * len(quarters))
    payment = {
        "list_price": list_price,
        "discount": list_price * (1 - kept),
        "one_off_cost": offer.one_off_cost,
        "tax": in_all - in_all / with_tax,
        "on_ordering": deposit,
        "on_delivery": paid - deposit,
        "each_quarter": count * fee,
    }
    stated = [(f"payment.{key}", amount, payment[key]) for key, amount in order.payment or ()]
    return [("cash_per_node", order.cash_per_node, in_all / (count or 1)), *stated]


def _enter_hourly(
    books: Books, order: Order, node: NodeType, offer: Offer, period: PlannedPeriod, quarter: int
) -> list[Figure]:
    """The bill is worked out by walking through the week."""
    assert order.hourly
    terms, years = _terms(books.scenario, offer, quarter)
    price = (1 + offer.price_change_per_year) ** years * _fee(terms, node) / HOURS_PER_QUARTER
    serving, starting = (
        hours * HOURS_PER_QUARTER / len(WEEK) for hours in weekly_node_hours(order.hourly, period)
    )
    bill = price * (serving + starting)
    books.hire(node, order.hourly.nodes_by_level, quarter, bill)
    return [
        ("hourly.node_hours", order.hourly.node_hours, serving + starting),
        ("hourly.starting_node_hours", order.hourly.starting_node_hours, starting),
        ("cash_per_node", order.cash_per_node, bill / (order.count or 1)),
        ("payment.each_quarter", order.payment.each_quarter if order.payment else 0, bill),
    ]


def _name(scenario: Scenario, quarter: int) -> str:
    first = first_quarter(scenario)
    return add_quarters(first, quarter) if first else f"Q{quarter + 1}"


def _kept(offer: Offer, count: int) -> float:
    """The share of the list price that the discount leaves."""
    return min([1.0, *(1 - tier.share for tier in offer.discounts if count >= tier.from_nodes)])


def _terms(scenario: Scenario, offer: Offer, ordered: int) -> tuple[dict[str, float | None], float]:
    """The offer's terms in that quarter, and the years since their price was stated."""
    terms, priced_in = offer.model_dump(), 0
    changes = [(period_index(scenario, c.period), n) for n, c in enumerate(offer.changes)]
    for since, number in sorted(change for change in changes if change[0] <= ordered):
        new = offer.changes[number].model_dump(exclude={"period"}, exclude_none=True)
        if any("price" in key for key in new):
            terms, priced_in = terms | {key: None for key in terms if "price_per" in key}, since
        terms |= new
    return terms, (ordered - priced_in) / QUARTERS_PER_YEAR


def _fee(terms: dict[str, float | None], node: NodeType) -> float:
    per_quarter = {
        "price_per_gpu_hour": node.gpus * HOURS_PER_QUARTER,
        "price_per_node_hour": HOURS_PER_QUARTER,
        "price_per_node_month": MONTHS_PER_QUARTER,
    }
    return sum((terms[key] or 0) * units for key, units in per_quarter.items())
