"""The price at which a dearer offer or node type would cost what the leader does.

A plan's cost is linear in the prices of its orders, so one step finds where it meets the target.
At the new prices other orders may be cheaper still, so it is planned again until it stays there.
"""

from collections.abc import Collection
from dataclasses import replace

from fleetplan.finance.lots import ordered_lot, present_value
from fleetplan.inputs.section import Section
from fleetplan.planning import OfferKey, offers_in, open_offers
from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.plan import Plan
from fleetplan.questions.offers import repriced
from fleetplan.questions.option import Option
from fleetplan.questions.planner import expected_cost
from fleetplan.questions.ranking import Ranker
from fleetplan.scenario import Scenario
from fleetplan.scenario.horizon import steady_quarters

NEAR_ENOUGH = 0.002  # of the cost: prices are quoted to three digits
MOST_STEPS = 5
LEAST_STEP = 0.1  # times the last price, for where the same orders would be too dear even if free


class OfferPrice(Section):
    offer: str
    key: str
    """As the scenario names it, such as `price_per_gpu_hour`."""
    stated: float
    break_even: float | None
    """At one margin. Null where it is undecided, or where none was found."""


class BreakEvenPrice(Section):
    """Each factor is on the stated prices, and null where none was found that closes the gap."""

    option: str
    node_type: str
    against: str
    prices: tuple[OfferPrice, ...]
    """Those that move."""
    price_factor: float | None = None
    """At one margin."""
    price_factor_as_planned: float | None = None
    price_factor_range: tuple[float | None, float | None] | None = None
    """In place of both where the pair is undecided: from the errors that harm the option most, to
    those that help it most."""


def break_even_price(option: Option, leader: Option, ranker: Ranker) -> BreakEvenPrice | None:
    """The price at which the option matches the leader. None if it orders nothing with a price."""
    if not (option.planned and (keys := _offers_to_move(option, leader))):
        return None
    alike = as_planned = between = None
    if ranker.lead(leader, option).survives:
        alike = _price_factor(
            option, keys, ranker.at_one_margin(option), ranker.at_one_margin(leader)
        )
        as_planned = _price_factor(option, keys, option.planned, leader.planned)
    else:
        between = (
            _factor_on_its_orders(keys, ranker.worst(option), ranker.best(leader)),
            _factor_on_its_orders(keys, ranker.best(option), ranker.worst(leader)),
        )
    prices = (
        OfferPrice(offer=offer.name, key=key, stated=stated, break_even=alike and stated * alike)
        for name, offer in open_offers(option.planned.scenario).items()
        for key in offer.stated_prices()
        if name in keys and (stated := getattr(offer, key))
    )
    return BreakEvenPrice(
        option=option.name,
        node_type=min(keys)[0],
        against=leader.name,
        prices=tuple(prices),
        price_factor=alike,
        price_factor_as_planned=as_planned,
        price_factor_range=between,
    )


def _offers_to_move(option: Option, leader: Option) -> frozenset[OfferKey]:
    """A node type's rental stays as it is if it bridges the leader, unless the type only rents."""
    ordered, bridges = (
        offers_in(side.planned.orders) if side.planned else set() for side in (option, leader)
    )
    choices = option.choice.offers - bridges, option.choice.offers
    return next((keys for keys in choices if keys & ordered), frozenset())


def _price_factor(
    option: Option, keys: Collection[OfferKey], plan: Plan | None, target: Plan | None
) -> float | None:
    """The target keeps its orders, and pays the new price for any that are on the same offers."""
    if not (plan and plan.cost and target and target.cost):
        return None
    stated, factor = plan.scenario, 1.0
    targets_slope = _slope(target, target.scenario, keys)

    def excess() -> float:
        return expected_cost(plan) - expected_cost(target) - targets_slope * (factor - 1)

    if abs(excess()) < SAME_COST:
        return factor
    for _ in range(MOST_STEPS):
        if (slope := _slope(plan, stated, keys) - targets_slope) <= 0:
            return None
        factor = max(factor - excess() / slope, factor * LEAST_STEP)
        label = f"{option.name} at another price"
        plan = option.planner.plan(repriced(stated, keys, factor), label)
        if abs(excess()) <= NEAR_ENOUGH * expected_cost(target):
            return factor
    return None


def _factor_on_its_orders(
    keys: Collection[OfferKey], plan: Plan | None, target: Plan | None
) -> float | None:
    """One step, with no further plan: the ends of a range are given to two digits only."""
    if not (plan and plan.cost and target and target.cost):
        return None
    slope = _slope(plan, plan.scenario, keys) - _slope(target, target.scenario, keys)
    excess = expected_cost(plan) - expected_cost(target)
    return 1 - excess / slope if slope > max(excess, 0) else None


def _slope(plan: Plan, stated: Scenario, keys: Collection[OfferKey]) -> float:
    """What the plan would cost more if the stated prices doubled.

    Its orders are the base future's, and other futures are taken to move in proportion.
    """
    base = _discounted(stated, [period.cost.amortised_parts.total for period in plan.periods])
    doubled = repriced(stated, keys, 2)
    more = _cost_of_orders(plan, doubled) - _cost_of_orders(plan, stated)
    return more * expected_cost(plan) / base if base else 0.0


def _cost_of_orders(plan: Plan, scenario: Scenario) -> float:
    node_types, offers = (
        {node_type.name: node_type for node_type in scenario.node_types},
        open_offers(scenario),
    )
    names = [period.period for period in plan.periods]
    costs = [0.0] * len(names)
    for order in (order for order in plan.orders if order.period in names):
        node_type, offer = node_types[order.node_type], offers[order.node_type, order.offer]
        lot = ordered_lot(scenario, node_type, offer, names.index(order.period))
        if order.hourly:
            paid = order.hourly.node_hours / (order.count * lot.hours)
            lot = replace(lot, rate=lot.rate * paid)
        costs = [cost + lot.amortised(n, order.count).total for n, cost in enumerate(costs)]
    return _discounted(scenario, costs)


def _discounted(scenario: Scenario, by_quarter: list[float]) -> float:
    """Any steady quarters are taken to cost what the forecast's last does."""
    return present_value(scenario, by_quarter + by_quarter[-1:] * steady_quarters(scenario))
