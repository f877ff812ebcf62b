"""The best that can be had without the plan's main offer, and whether the plan's lead is sure."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.planning.margins import benchmark_for
from fleetplan.planning.pool_specs import PoolNames, write_pools
from fleetplan.planning.variations import (
    OfferKey,
    Planned,
    at_margin,
    cheapest,
    open_offers,
    without_offers,
)
from fleetplan.plans.like_for_like import (
    deciding_benchmark,
    lead_survives,
    most_favourable_margin,
    one_margin,
    own_margin,
)
from fleetplan.plans.verdict import LikeForLike, Rival
from fleetplan.replay.pool import run_pool

# Long runs move a cost by a percent or two, so a rival dearer than this needs none.
NEAR_RIVAL = 1.1


class _PoolMargin(NamedTuple):
    margin: float
    shared_margin: float
    benchmark: str | None


def rival_of(plan: Planned) -> Rival | None:
    """A plan that only rents commits to nothing, and is given none."""
    spent = Counter[OfferKey]()
    for order in (order for order in plan.orders if order.kind != "rent"):
        spent.update({(order.node_type, order.offer): order.count * order.cash_per_node})
    if not spent or len(open_offers(plan.horizon.state.scenario)) < 2:
        return None
    node_type, offer = main = spent.most_common(1)[0][0]
    rival = cheapest(without_offers(plan.horizon, [main]), NEAR_RIVAL * plan.minimised_cost)
    if not rival:
        return Rival(node_type=node_type, offer=offer, variation=None)
    is_alike = _hardware(plan) == _hardware(rival)
    return Rival(
        node_type=node_type,
        offer=offer,
        variation=rival.against(plan),
        like_for_like=None if is_alike else _like_for_like(plan, rival),
    )


def _hardware(planned: Planned) -> set[tuple[str, str]]:
    """The GPU and the link of each node type that it orders."""
    ordered = {order.node_type for order in planned.orders}
    scenario = planned.horizon.state.scenario
    return {
        (node.gpu, scenario.link_of(node)) for node in scenario.node_types if node.name in ordered
    }


def _like_for_like(plan: Planned, rival: Planned) -> LikeForLike | None:
    plans_pools, rivals_pools = list(_margins(plan)), list(_margins(rival))
    if not any(map(own_margin, plans_pools + rivals_pools)):
        return None
    margin = one_margin(plans_pools + rivals_pools)
    total, rival_total = _cost_at(plan, margin), _cost_at(rival, margin)
    most = max(total, plan.minimised_cost)
    favourable = most_favourable_margin(rivals_pools, margin)
    is_decided = lead_survives(most, min(rival_total, rival.minimised_cost)) and (
        favourable == margin or lead_survives(most, _cost_at(rival, favourable))
    )
    benchmarks = dict.fromkeys(filter(None, map(deciding_benchmark, (rivals_pools, plans_pools))))
    return LikeForLike(
        margin=margin,
        total=total,
        rival_total=rival_total,
        is_decided=is_decided,
        benchmark=None if is_decided else "; and ".join(benchmarks),
    )


def _cost_at(planned: Planned, margin: float) -> float:
    """A wider margin than its own may leave a plan at its limits no orders. It then stands."""
    return (cheapest(at_margin(planned, margin), confirms_under=0) or planned).minimised_cost


def _margins(planned: Planned) -> Iterator[_PoolMargin]:
    state = planned.horizon.state
    for fleet in planned.fleets[: len(state.forecast_quarters) * planned.horizon.supply.levels]:
        specs = write_pools(fleet, map(state.table.setup, fleet.pools), PoolNames())
        for loaded, spec in zip(fleet.pools, specs, strict=True):
            pool = run_pool(state.candidates, fleet.period, spec, state.runtime)
            if pool and not loaded.candidate.stated_rps:
                margin = pool.simulated(loaded.alive).margin
                yield _PoolMargin(margin.slowdown, margin.shared, benchmark_for(pool, loaded.alive))
