"""What the plan in `current_fleet` ordered before a scenario starts is in that scenario's hands."""

from collections import Counter
from collections.abc import Callable, Hashable

from fleetplan.loading.rolling.earlier_plan import EarlierPlan, earlier_plans
from fleetplan.loading.rolling.holdings import (
    holdings_kept,
    order_words,
    orders_placed,
    still_counting,
)
from fleetplan.scenario import Holding, NodeType, Scenario, first_quarter, period_index
from fleetplan.scenario.holdings import quarters_served
from fleetplan.scenario.horizon import quarter_name


def with_placed_orders(scenario: Scenario) -> Scenario:
    """The result states `holdings_as_of`, so that loading it again adds nothing."""
    first, since = first_quarter(scenario), scenario.holdings_as_of
    if not (first and scenario.forecast) or (since and period_index(scenario, since) >= 0):
        return scenario
    if not (plan := next(earlier_plans(scenario), None)):
        return scenario
    node_types, notes = {node.name: node for node in scenario.node_types}, list[str]()
    for old in plan.scenario.node_types:
        held = [*holdings_kept(plan, old, first), *orders_placed(plan, old, first)]
        placed = [holding for holding in held if _may_be_missing(scenario, holding)]
        new = node_types.get(old.name)
        if new and (new.gpu, new.gpus) == (old.gpu, old.gpus):
            before = [holding for holding in held if holding not in placed]
            missing, written = _matched(scenario, old, new, placed, before)
            node_types[old.name], said = _holding_too(old, new, missing, first)
            notes += [*said, *_taken_as_written(old, written)]
        elif placed:
            notes.append(_left_out(old, placed, "node type"))
    finance, spent = scenario.finance, plan.spent_before(first)
    if finance.budget_per_year is not None and (since or finance.spent_this_year is None):
        finance = finance.model_copy(update={"spent_this_year": spent})
        notes += _spending_notes(plan, first)
    if not notes and finance == scenario.finance:
        return scenario
    forecast = scenario.forecast.model_copy(update={"notes": (*scenario.forecast.notes, *notes)})
    update = {"node_types": tuple(node_types.values()), "forecast": forecast, "finance": finance}
    return scenario.model_copy(update=update | {"holdings_as_of": first})


def _may_be_missing(scenario: Scenario, holding: Holding) -> bool:
    """Whether it was ordered before the first quarter, and since the holdings were complete."""
    if not holding.ordered or (ordered := period_index(scenario, holding.ordered)) >= 0:
        return False
    return not scenario.holdings_as_of or ordered >= period_index(scenario, scenario.holdings_as_of)


def _matched(
    scenario: Scenario, old: NodeType, new: NodeType, placed: list[Holding], before: list[Holding]
) -> tuple[list[Holding], list[tuple[Holding, int]]]:
    """The orders that no holding stands for, and the others with the nodes written for each.

    `before` are the earlier plan's other holdings. Any node written beyond those stands for an
    order: one of its kind and end, or else of its kind. The count written is believed, since
    orders change on their way to the supplier.
    """

    def kind(node_type: NodeType, holding: Holding) -> Hashable:
        offer = node_type.offer_of(holding)
        return offer.kind if offer else "buy"

    def kind_and_end(node_type: NodeType, holding: Holding) -> Hashable:
        return kind(node_type, holding), quarters_served(scenario, node_type, holding).stop

    def counted(
        key: Callable[..., Hashable], of: NodeType, held: list[Holding]
    ) -> Counter[Hashable]:
        return sum((Counter({key(of, holding): holding.count}) for holding in held), Counter())

    written = still_counting(scenario, new, new.holdings, quarter_name(scenario, 0))
    dated = [holding for holding in written if holding.first_period or holding.last_period]
    missing, found = list(placed), list[tuple[Holding, int]]()
    for key, held in ((kind_and_end, dated), (kind, written)):
        taken = [order.model_copy(update={"count": nodes}) for order, nodes in found]
        extra = counted(key, new, held) - counted(key, old, [*before, *taken])
        for order in list(missing):
            if (nodes := extra[key(old, order)]) > 0:
                extra[key(old, order)] -= order.count
                found.append((order, min(order.count, nodes)))
                missing.remove(order)
    return missing, found


def _holding_too(
    old: NodeType, new: NodeType, orders: list[Holding], first: str
) -> tuple[NodeType, list[str]]:
    """An offer that is no longer listed comes with its orders, closed to new ones."""
    kinds = {offer.name: offer.kind for offer in new.all_offers}
    offers = [o for o in old.offers if any(order.offer == o.name for order in orders)]
    clashing = {offer.name for offer in offers if kinds.get(offer.name, offer.kind) != offer.kind}
    closed = [offer.closed() for offer in offers if offer.name not in kinds]
    added = [order for order in orders if order.offer not in clashing]
    notes = []
    if added:
        notes.append(
            f"These orders of current_fleet's plan are assumed to have been placed, and count as "
            f"holdings: {_listed(old, added)}. If they were not, write what is held under "
            f"holdings, and set holdings_as_of: {first}"
        )
    if lost := [order for order in orders if order.offer in clashing]:
        notes.append(_left_out(old, lost, "offer"))
    update = {"holdings": (*new.holdings, *added), "offers": (*new.offers, *closed)}
    return new.model_copy(update=update), notes


def _taken_as_written(old: NodeType, written: list[tuple[Holding, int]]) -> list[str]:
    orders = "; ".join(
        order_words(old, order) + (f", of which they have {nodes:,}" if nodes < order.count else "")
        for order, nodes in written
    )
    lead = "The holdings are taken to stand for these orders of current_fleet's plan already"
    return [f"{lead}, so they are not added: {orders}"] if written else []


def _left_out(old: NodeType, orders: list[Holding], lacking: str) -> str:
    lead = "These orders of current_fleet's plan are left out, since the scenario lacks their"
    return f"{lead} {lacking}: {_listed(old, orders)}"


def _spending_notes(plan: EarlierPlan, first: str) -> list[str]:
    spent = plan.spent_before(first)
    lead = f"finance.spent_this_year is assumed to be {spent:,.0f}"
    return (
        [f"{lead}: this fiscal year's cash before {first} in current_fleet's plan"] if spent else []
    )


def _listed(node_type: NodeType, orders: list[Holding]) -> str:
    return "; ".join(order_words(node_type, order) for order in orders)
