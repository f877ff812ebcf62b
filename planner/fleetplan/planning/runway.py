"""How long the nodes in hand last."""

from fleetplan.plans.plan import Runway
from fleetplan.scenario.horizon import quarter_name
from fleetplan.search.fleet import fleet_on
from fleetplan.search.horizon import Horizon


def runway_of(horizon: Horizon) -> Runway | None:
    scenario, supply = horizon.state.scenario, horizon.supply
    if not any(lot.held for lot in supply.lots):
        return None
    points = horizon.base_points
    for number in horizon.state.forecast_quarters:
        nodes = supply.held_nodes(number)
        if not all(fleet_on(points[snapshot], nodes) for snapshot in supply.snapshots_of(number)):
            order_by = {
                f"{node_type.name}/{offer.name}": quarter_name(
                    scenario, number - offer.lead_quarters
                )
                for node_type in scenario.node_types
                for offer in node_type.all_offers
            }
            return Runway(runs_out=horizon.periods[0][number].name, order_by=order_by)
    return Runway(runs_out=None, order_by={})
