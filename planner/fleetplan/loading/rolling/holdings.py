"""The nodes that an earlier plan leaves in hand, or on order, in a later quarter."""

from collections.abc import Iterable, Iterator

from fleetplan.loading.rolling.earlier_plan import EarlierPlan
from fleetplan.loading.rolling.prices import money_of_order, offer_in, price_paid
from fleetplan.scenario import Holding, NodeType, Scenario, period_index
from fleetplan.scenario.holdings import quarters_served
from fleetplan.scenario.horizon import quarter_name

VERBS = {"buy": "bought", "reserve": "reserved", "rent": "rented"}


def holdings_kept(plan: EarlierPlan, node_type: NodeType, quarter: str) -> list[Holding]:
    """The plan's holdings that still count, each with the end and price that the plan gave it."""
    pinned = (
        _pinned(plan.scenario, node_type, holding)
        for holding in node_type.holdings
        if holding.count
    )
    return still_counting(plan.scenario, node_type, pinned, quarter)


def orders_placed(plan: EarlierPlan, node_type: NodeType, quarter: str) -> list[Holding]:
    """The plan's orders before the quarter, as holdings."""
    scenario, offers, placed = plan.scenario, {o.name: o for o in node_type.all_offers}, []
    for order in (order for order in plan.orders if order.node_type == node_type.name):
        ordered = period_index(scenario, order.period)
        if ordered < period_index(scenario, quarter) and order.offer in offers and order.count > 0:
            terms = offer_in(scenario, offers[order.offer], ordered)
            dates = {"first_period": order.ready, "last_period": order.last_period}
            money = money_of_order(terms, order.count)
            placed.append(
                Holding(
                    count=order.count, offer=order.offer, ordered=order.period, **dates, **money
                )
            )
    return still_counting(scenario, node_type, placed, quarter)


def retired(scenario: Scenario, node_type: NodeType, quarter: str) -> Iterator[str]:
    """A sentence for each holding that ends between the plan's first quarter and this one."""
    for holding in (held for held in node_type.holdings if held.offer or held.last_period):
        stop = quarters_served(scenario, node_type, holding).stop
        if holding.count and 0 < stop <= period_index(scenario, quarter):
            offer = f" on {holding.offer}" if holding.offer else ""
            held = f"{holding.count:,} {node_type.name}{offer}"
            yield f"The holding of {held} ended in {quarter_name(scenario, stop - 1)}"


def order_words(node_type: NodeType, holding: Holding) -> str:
    offer = node_type.offer_of(holding)
    verb = VERBS[offer.kind if offer else "buy"]
    nodes = f"{holding.count:,} {node_type.name} {verb} in {holding.ordered} on {holding.offer}"
    return f"{nodes}, serving {holding.first_period} to {holding.last_period}"


def _pinned(scenario: Scenario, node_type: NodeType, holding: Holding) -> Holding:
    """Its end was counted from the plan's first quarter, and its price was its offer's."""
    if not (offer := node_type.offer_of(holding)):
        return holding
    update: dict[str, object] = {}
    if not (holding.first_period or holding.last_period):
        update["last_period"] = quarter_name(scenario, offer.quarters_served - 1)
    may_move = offer.kind != "buy" or offer.price_change_per_year or offer.changes
    if may_move and not holding.stated_prices():
        update |= price_paid(offer, holding.count)
    return holding.model_copy(update=update)


def still_counting(
    scenario: Scenario, node_type: NodeType, holdings: Iterable[Holding], quarter: str
) -> list[Holding]:
    """One that has just ended counts if it is sold in this quarter. A past balance is paid."""
    now, kept = period_index(scenario, quarter), []
    for holding in holdings:
        served = quarters_served(scenario, node_type, holding)
        has_no_end = not (holding.offer or holding.last_period)
        if has_no_end or served.stop > now or (served.stop == now and holding.resale_per_node):
            is_paid = served.start < now
            kept.append(holding.model_copy(update={"balance_per_node": None} if is_paid else {}))
    return kept
