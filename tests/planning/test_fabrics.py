"""A replica of several nodes takes nodes that stand in one place."""

import pytest

import fleetplan
from day_cases import hourly
from fleetplan.plans.audit import audit
from small_fleets import small_scenario
from wide_fleets import BAND, PAIR, VALUES, wide_plan, wide_scenario


@pytest.mark.parametrize(("max_nodes", "rented"), [(None, 2), (1, 1)])
def test_nodes_beside_owned_ones_are_rented_for_whole_replicas(max_nodes, rented):
    """One node is lacking, and a replica takes two."""
    [period] = wide_plan().periods
    assert period.pools[0].nodes_per_replica == 2
    offer = {"name": "rent", "kind": "rent", "price_per_gpu_hour": 3, "max_nodes": max_nodes}
    supply = {"holdings": [{"count": period.nodes["pair"] - 1}], "offers": [offer]}
    plan = fleetplan.plan(wide_scenario(node_types=[PAIR | supply | {"price_per_gpu_hour": None}]))
    assert ([order.count for order in plan.orders], audit(plan)) == ([rented], [])
    assert any("share a fabric" in warning for warning in plan.warnings) == (rented == 1)
    assert bool(plan.candidates.restrictions) == (rented == 2)


def test_hourly_nodes_are_rented_for_whole_replicas():
    """A replica takes two nodes. Three are held, and the peak needs two replicas."""
    node = PAIR | {"holdings": [{"count": 3}], "offers": [hourly(6)], "price_per_gpu_hour": None}
    band = BAND | {"peak_rps": 12, "profile": [1] * 12 + [100] * 12}
    values = {"node_types": [node], "resilience": {"lose": "none"}}
    plan = fleetplan.plan(small_scenario(band, **VALUES | values))
    levels = plan.periods[0].levels
    found = [(level.pools[0].replicas, level.hourly_nodes.get("pair", 0)) for level in levels]
    assert (found, audit(plan)) == ([(2, 2), (1, 0)], [])
