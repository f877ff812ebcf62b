"""A plan's orders in words: the headline, what to order now, and what follows."""

from collections import Counter
from collections.abc import Sequence

from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted, from_to, listed, money
from fleetplan.reports import phrases
from fleetplan.reports.formats import sentence, whole
from fleetplan.reports.ledger import apportioned
from fleetplan.reports.sums import order_value, orders_in
from fleetplan.scenario import period_index

MOST_OFFERS_NAMED = 2  # in one sentence; more are only counted
MOST_ORDERS_LISTED = 5  # so that the first page stays one sheet
KINDS = ("buy", "reserve", "rent")


def headline(plan: Plan) -> str:
    """What is bought or reserved now, since a rental can be given up."""
    first = plan.periods[0].period
    now, commitments = orders_in(plan, plan.periods[0]), commitments_of(plan.orders)
    if committed := commitments_of(now):
        value = phrases.priced(plan, order_value(committed))
        return f"{sentence(offers_words(committed))} now, for {value}"
    if now:
        during = "in" if any(order.hourly for order in now) else "for"
        rented = f"{sentence(offers_words(now))} {during} {now[0].ready}"
        if commitments:
            return f"{rented}, and {commitments[0].kind} nothing until {commitments[0].period}"
        return f"{rented}, for {phrases.priced(plan, order_value(now))}"
    if plan.orders:
        return f"Order nothing in {first}: the first order falls in {plan.orders[0].period}"
    return "Order nothing, now or later"


def commitments_of(orders: Sequence[Order]) -> list[Order]:
    return [order for order in orders if order.kind != "rent"]


def offers_words(orders: Sequence[Order]) -> str:
    """As in "buy 5 hgx nodes from quote-a". Orders from one offer are added together."""
    hourly = [order for order in orders if order.hourly]
    return listed(
        [*_held_words([order for order in orders if not order.hourly]), *_hourly_words(hourly)]
    )


def _hourly_words(orders: Sequence[Order]) -> list[str]:
    return [f"rent {_hourly_nodes_words(orders)}"] if orders else []


def _hourly_nodes_words(orders: Sequence[Order]) -> str:
    """The most at any one time, in any of their quarters."""
    by_level = Counter[tuple[str, int]]()
    for order in orders:
        for level, count in enumerate(order.hourly.nodes_by_level if order.hourly else ()):
            by_level[order.ready, level] += count
    return f"up to {_some_nodes_words(orders, max(by_level.values()))} by the hour"


def _held_words(orders: Sequence[Order]) -> list[str]:
    counts = Counter[tuple[str, str, str]]()
    for order in sorted(orders, key=lambda order: KINDS.index(order.kind)):
        counts[order.kind, order.node_type, order.offer] += order.count
    if len(counts) <= MOST_OFFERS_NAMED:
        return [_offer_words(*key, count) for key, count in counts.items()]
    by_kind = {kind: sum(order.count for order in orders if order.kind == kind) for kind in KINDS}
    return [f"{kind} {counted(count, 'node')}" for kind, count in by_kind.items() if count]


def schedule_words(plan: Plan, orders: Sequence[Order]) -> str:
    """Orders of many quarters, with when they fall."""
    by_offer: dict[tuple[str, str], list[Order]] = {}
    for order in commitments_of(orders):
        by_offer.setdefault((order.node_type, order.offer), []).append(order)
    groups = list(by_offer.values())
    if len(groups) > MOST_OFFERS_NAMED:
        groups = [[order for order in orders if order.kind == kind] for kind in ("buy", "reserve")]
    words = [_commitments_words(plan, group) for group in groups if group]
    if rentals := [order for order in orders if order.kind == "rent" and not order.hourly]:
        words.append(_rentals_words(plan, rentals))
    if hourly := [order for order in orders if order.hourly]:
        words.append(
            f"rent {_hourly_nodes_words(hourly)} in {from_to(order.ready for order in hourly)}"
        )
    return listed(words) or "order nothing"


def _commitments_words(plan: Plan, orders: Sequence[Order]) -> str:
    """Purchases, or reservations, in words. A reservation that is renewed adds no node."""
    kind, total = orders[0].kind, sum(order.count for order in orders)
    span, most = from_to(order.period for order in orders), max(_serving(plan, orders).values())
    if kind == "buy" or most == total:
        return f"{kind} {_some_nodes_words(orders, total)} in {span}"
    verb = "reserve" if most == 1 else "reserve up to"
    return f"{verb} {_some_nodes_words(orders, most)} at a time in {span}"


def _rentals_words(plan: Plan, rentals: Sequence[Order]) -> str:
    """A rental is placed again each quarter, so the most of any quarter is given."""
    counts, span = _serving(plan, rentals), from_to(order.ready for order in rentals)
    verb = "rent" if len(set(counts.values())) == 1 else "rent up to"
    if len(counts) <= max(counts) - min(counts):
        span = f"{len(counts)} of the quarters from {span}"
    return f"{verb} {_some_nodes_words(rentals, max(counts.values()))} for {span}"


def _serving(plan: Plan, orders: Sequence[Order]) -> Counter[int]:
    """Their nodes, by the number of each quarter in which any serve."""
    counts = Counter[int]()
    for order in orders:
        first, last = (period_index(plan.scenario, q) for q in (order.ready, order.last_period))
        counts.update(dict.fromkeys(range(first, last + 1), order.count))
    return counts


def _some_nodes_words(orders: Sequence[Order], count: int) -> str:
    offers = {(order.kind, order.node_type, order.offer) for order in orders}
    return _nodes_words(*offers.pop(), count) if len(offers) == 1 else counted(count, "node")


def first_orders(plan: Plan) -> list[str]:
    """What signing the plan sets in motion, commitments first and then by value."""
    now = orders_in(plan, plan.periods[0])
    now.sort(key=lambda order: (order.kind == "rent", -order_value([order])))
    if len(now) <= MOST_ORDERS_LISTED:
        return [_order_words(plan, order) for order in now]
    named, rest = now[: MOST_ORDERS_LISTED - 1], now[MOST_ORDERS_LISTED - 1 :]
    return [
        *(_order_words(plan, order) for order in named),
        f"In {len(rest)} more orders, which the report's appendix lists, {offers_words(rest)}: "
        f"{phrases.priced(plan, order_value(rest))}.",
    ]


def later_words(plan: Plan) -> str | None:
    later = [order for order in plan.orders if order.period != plan.periods[0].period]
    return f"If the forecast holds, {schedule_words(plan, later)}." if later else None


def quote_words(order: Order) -> str:
    """The lines of its quote, where there is more to it than the list price."""
    paid = order.payment
    if not paid or not (paid.discount or paid.one_off_cost or paid.tax):
        return ""
    amounts = [paid.list_price, -paid.discount, paid.one_off_cost, paid.tax]
    lines = "list price {}", "less a discount of {}", "plus one-off costs of {}", "plus tax of {}"
    shown = zip(lines, apportioned(amounts, round(order_value([order]))), strict=True)
    return f" ({', '.join(line.format(money(abs(amount))) for line, amount in shown if amount)})"


def due_words(order: Order) -> str:
    if not (paid := order.payment) or order.kind == "rent":
        return ""
    if paid.each_quarter:
        upfront = f"{money(paid.on_ordering)} due on ordering and " if paid.on_ordering else ""
        return f", with {upfront}{money(paid.each_quarter)} due each quarter"
    if not paid.on_delivery:
        return ", all due on ordering"
    now, later = apportioned([paid.on_ordering, paid.on_delivery], round(order_value([order])))
    return f", with {money(now)} due on ordering and {money(later)} on delivery"


def _order_words(plan: Plan, order: Order) -> str:
    node_type = next(
        node_type for node_type in plan.scenario.node_types if node_type.name == order.node_type
    )
    hours = f"{whole(order.hourly.node_hours)} node-hours in " if order.hourly else ""
    return (
        f"{sentence(offers_words([order]))} ({phrases.gpu_words(node_type)} each), for "
        f"{hours}{service_words(order)}: {phrases.priced(plan, order_value([order]))}"
        f"{quote_words(order)}{due_words(order)}."
    )


def _offer_words(kind: str, node_type: str, offer: str, count: int) -> str:
    return f"{kind} {_nodes_words(kind, node_type, offer, count)}"


def _nodes_words(kind: str, node_type: str, offer: str, count: int) -> str:
    """An offer with no name of its own goes by its kind."""
    nodes = counted(count, f"{node_type} node")
    return nodes if offer == kind else f"{nodes} from the {offer} offer"


def service_words(order: Order) -> str:
    return from_to((order.ready, order.last_period))
