"""A replica of several nodes takes nodes that stand in one place."""

import pytest

import fleetplan
from fleetplan.plans.audit import audit
from wide_fleets import PAIR, wide_plan, wide_scenario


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
