"""What a case changes, against the scenario as it stands."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from fleetplan.inputs.section import Section
from fleetplan.planning import OfferKey, Solved, cheapest_after, open_offers
from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.questions.offers import arrives_in_time
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import period_index


class TodaysOrder(Section):
    """The case planned again, with the first quarter's orders of the scenario as it stands."""

    outcome: Literal["serves", "cannot serve", "arrives too late", "out of time"]
    extra_cost: float | None = None
    """Over the case's best orders, in what is minimised."""
    rented_on_top: tuple[Order, ...] = ()
    """Rentals of the first quarter that must be larger, each with how many nodes more."""


class CaseResult(Section):
    """Every figure of change is null where either plan has no fleet."""

    text: str | None
    """What `--if` takes to ask it. Null for the scenario as it stands."""
    source: str | None = None
    """Under `--by risk`: where the size of the change comes from."""
    order_now: tuple[Order, ...] = ()
    """The orders of the first quarter."""
    keeps_precision: bool = False
    """Whether it was held to the precisions that the scenario as it stands chose."""
    cost_change: float | None = None
    """In `cost.total`."""
    cost_change_by_part: dict[str, float] = {}  # noqa: RUF012
    cash_change: float | None = None
    cause: str | None = None
    order_moved: float | None = None
    """The worth of the nodes that it adds to the first quarter's orders, or takes from them."""
    todays_order: TodaysOrder | None = None
    """Under `--by risk`."""


def order_now(plan: Plan) -> tuple[Order, ...]:
    return _first(plan, plan.orders)


def order_moved(plan: Plan, base: Plan) -> float:
    """The worth of the change in the first orders. It is at today's prices, where known."""
    now, before = order_now(plan), order_now(base)
    prices = {(order.node_type, order.offer): order.cash_per_node for order in (*now, *before)}
    counts, earlier = _counts(now), _counts(before)
    return round(sum(abs(counts[key] - earlier[key]) * price for key, price in prices.items()), 2)


def todays_order(case: Solved, base: Plan, runtime: Runtime) -> TodaysOrder:
    """Hourly nodes commit to nothing, so they are chosen anew."""
    plan, todays = case.plan, _counts(order_now(base))
    placed = _counts(order for order in order_now(base) if not order.hourly)
    if not case.solution:
        return TodaysOrder(outcome="cannot serve")
    offers = open_offers(plan.scenario)
    if not all(arrives_in_time(plan.scenario, offers[key]) for key in placed):
        return TodaysOrder(outcome="arrives too late")
    if _counts(order_now(plan)) == todays:
        return TodaysOrder(outcome="serves", extra_cost=0)
    if not (after := cheapest_after(case.solution, placed)):
        return TodaysOrder(outcome="out of time" if runtime.is_out_of_time else "cannot serve")
    on_top = (
        order.model_copy(update={"count": more, "payment": None})
        for order in _first(plan, after.orders)
        if (more := order.count - todays[order.node_type, order.offer]) > 0
    )
    extra_cost = round(max(after.minimised_cost - case.solution.schedule.expected_cost, 0), 2)
    return TodaysOrder(outcome="serves", extra_cost=extra_cost, rented_on_top=tuple(on_top))


def _first(plan: Plan, orders: Iterable[Order]) -> tuple[Order, ...]:
    return tuple(order for order in orders if not period_index(plan.scenario, order.period))


def _counts(orders: Iterable[Order]) -> Counter[OfferKey]:
    return Counter({(order.node_type, order.offer): order.count for order in orders})
