"""Side questions that a plan answers: how long the holdings last, and what its margin costs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fleetplan.planning.accounts import quarter_name
from fleetplan.planning.candidates import Candidates
from fleetplan.planning.capacities import Capacities
from fleetplan.planning.horizon import Horizon
from fleetplan.planning.plan import MarginCost, Runway
from fleetplan.planning.quarter import curve_of
from fleetplan.planning.reach import nodes_carry
from fleetplan.planning.search import Deployment
from fleetplan.planning.serving import PoolKind


def runway_of(horizon: Horizon) -> Runway | None:
    scenario, supply = horizon.scenario, horizon.supply
    if not any(lot.held for lot in supply.lots):
        return None
    for number, period in enumerate(horizon.periods[0]):
        if not nodes_carry(horizon, period, number, supply.held_nodes(number)):
            order_by = {
                f"{node_type.name}/{offer.name}": quarter_name(
                    scenario, number - offer.lead_quarters
                )
                for node_type in scenario.node_types
                for offer in node_type.all_offers
            }
            return Runway(runs_out=period.name, order_by=order_by)
    return Runway(runs_out=None, order_by={})


def margin_cost_of(
    horizon: Horizon, deployments: Sequence[Deployment], total: float
) -> MarginCost | None:
    """The same pools, sized again with no margin."""
    stakes: Counter[PoolKind] = Counter()
    for chosen, replayed in (pair for own in deployments for pair in own.pools):
        kind = curve_of(chosen).kind
        stakes.update({kind: replayed.pool.spec.gpus * kind.margin * (not kind.stated_rps)})
    if not any(stakes.values()):
        return None
    headroom = horizon.scenario.headroom.model_copy(update={"performance": 0.0})
    scenario = horizon.scenario.model_copy(update={"headroom": headroom, "futures": ()})
    pools = frozenset(kind.identity for kind in stakes)
    horizon.effort.begin("Pricing the margin", len(deployments))
    bare = Horizon(
        Candidates(scenario, horizon.candidates.traffic),
        Capacities(horizon.effort),
        horizon.supply,
        replace(horizon.variant, only_pools=pools),
    )
    kind = stakes.most_common(1)[0][0]
    inputs, outputs = max(stream.high_lengths for stream in kind.streams)
    return MarginCost(
        total=max(total - bare.solve(prove=False).cost, 0),
        benchmark=f"{kind.config}, at {inputs:,.0f} input and {outputs:,.0f} output tokens",
    )
