"""What a plan is weighed against: its rival, renting, its limits, and a longer horizon."""

from collections.abc import Iterator
from dataclasses import replace

from fleetplan.finance.lots import Lot
from fleetplan.finance.payback import payback_period
from fleetplan.planning.binding_limits import binding_limits
from fleetplan.planning.rivals import rival_of
from fleetplan.planning.variations import (
    OfferKey,
    Planned,
    cheapest,
    cheapest_if,
    offers_in,
    open_offers,
    without_offers,
)
from fleetplan.plans.verdict import OneNodeType, PastTheHorizon, Renting, Verdict
from fleetplan.scenario import Forecast
from fleetplan.search.orders import surely_costs
from fleetplan.search.tolerances import is_within

# A second node type means more spares, images and benchmarks, which the plan does not price.
LEAST_SAVING_OF_A_SECOND_TYPE = 0.03
# Orders for several more years are slow to prove, and only tell whether the horizon's end matters.
LONG_HORIZON_GAP = 0.02


def verdict_on(plan: Planned) -> Verdict:
    plan.horizon.state.runtime.begin("Weighing the plan against others", 1)
    return Verdict(
        rival=rival_of(plan),
        renting=_renting(plan),
        binding_limits=binding_limits(plan),
        one_node_type=min(_on_one_type(plan), key=lambda o: o.variation.extra_cost, default=None),
        past_the_horizon=_past_the_horizon(plan),
    )


def _renting(plan: Planned) -> Renting | None:
    scenario = plan.horizon.state.scenario
    offers = open_offers(scenario)
    commitments = [key for key, offer in offers.items() if offer.kind != "rent"]
    if all(order.kind == "rent" for order in plan.orders) or len(commitments) == len(offers):
        return None
    if not (renting := cheapest(without_offers(plan.horizon, commitments))):
        return Renting(variation=None)
    return Renting(variation=renting.against(plan), payback_period=_payback(plan, renting))


def _payback(plan: Planned, renting: Planned) -> str | None:
    """What reservations save is not the purchases' doing, so they stand on both sides."""
    kinds, horizon = {order.kind for order in plan.orders}, plan.horizon
    if "buy" not in kinds:
        return None
    unbought: Planned | None = renting
    if "reserve" in kinds:
        counted = enumerate(zip(horizon.supply.lots, plan.schedule.outcomes[0].counts, strict=True))
        fixed = {
            number: 0 if lot.is_on_site else count
            for number, (lot, count) in counted
            if lot.offer and lot.offer.kind != "rent" and not lot.held
        }
        unbought = cheapest_if(horizon, fixed, lambda problem: replace(problem, limits={}))
    if not unbought:
        return None
    costs, rents = (side.costs + side.steady_costs(plan.last_delivery) for side in (plan, unbought))
    return payback_period(horizon.state.scenario, plan.orders, costs, rents)


def _on_one_type(plan: Planned) -> Iterator[OneNodeType]:
    """A type that is in hand cannot be done without, so it counts as the one."""
    scenario = plan.horizon.state.scenario
    used = list(dict.fromkeys(lot.node_type.name for lot, _ in plan.taken))
    held = {lot.node_type.name for lot, _ in plan.taken if lot.held}
    for name in (name for name in used if len(used) > 1 and held <= {name}):
        closed = [key for key in open_offers(scenario) if key[0] != name]
        most = plan.minimised_cost / (1 - LEAST_SAVING_OF_A_SECOND_TYPE)
        horizon = without_offers(plan.horizon, closed)
        alone = None if surely_costs(horizon, most) else cheapest(horizon, confirms_under=most)
        if alone and alone.minimised_cost < most:
            others = dict.fromkeys(node_type for node_type, _ in closed)
            settings = tuple(f"node_types.{other}.max_nodes=0" for other in others)
            yield OneNodeType(node_type=name, settings=settings, variation=alone.against(plan))


def _past_the_horizon(plan: Planned) -> PastTheHorizon | None:
    """With demand steady afterwards: the best orders, against going on as the plan begins."""
    scenario = plan.horizon.state.scenario
    forecast, offers = scenario.forecast or Forecast(), open_offers(scenario)
    commitments = {key for key, offer in offers.items() if offer.kind != "rent"}
    if forecast.after == "steady" or len(offers) < 2 or not commitments:
        return None
    steady = forecast.model_copy(update={"after": "steady"})
    horizon = plan.horizon.on_terms_of(scenario.model_copy(update={"forecast": steady}))
    if not (free := cheapest(horizon, gap=LONG_HORIZON_GAP)):
        return None
    first = _first_commitments(plan)
    passed_over = (commitments & offers_in(free.orders)) - offers_in(plan.orders)
    if _first_commitments(free) == first and not passed_over:
        return None
    horizon = without_offers(horizon, passed_over)
    fixed = {
        number: first.get((lot.node_type.name, lot.offer.name), 0)
        for number, lot in enumerate(horizon.supply.lots)
        if lot.offer and _is_a_first_commitment(lot)
    }
    held = cheapest_if(horizon, fixed, gap=LONG_HORIZON_GAP)
    if not held or is_within(
        min(held.gap, LONG_HORIZON_GAP), held.minimised_cost, free.minimised_cost
    ):
        return None
    return PastTheHorizon(
        quarters=len(horizon.supply.quarters),
        orders=tuple(order for order in free.orders if order.kind != "rent"),
        saving=held.minimised_cost - free.minimised_cost,
    )


def _first_commitments(planned: Planned) -> dict[OfferKey, int]:
    return {
        (lot.node_type.name, lot.offer.name): count
        for lot, count in planned.taken
        if lot.offer and _is_a_first_commitment(lot)
    }


def _is_a_first_commitment(lot: Lot) -> bool:
    return bool(lot.offer and lot.offer.kind != "rent") and not lot.held and not lot.ordered
