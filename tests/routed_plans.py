"""A small plan, with its pools and nodes changed by hand, and the routers that it exports."""

from functools import cache

import yaml

import fleetplan
from fleetplan.loading import revise_scenario
from fleetplan.plans.fleet import Layout
from made_plans import changed
from real_router import routing, without_its_place
from small_fleets import small_scenario


@cache
def small_plan():
    return fleetplan.plan(small_scenario())


def plan_with(*overrides, policy="round-robin", nodes=(2, 2), zones=None):
    """Its one pool has so many replicas on each of its nodes."""
    plan = small_plan()
    [period] = plan.periods
    pool = changed(period.pools[0], routing_policy=policy, replicas=sum(nodes))
    placement = [
        Layout(node_type=pool.node_type, count=1, replicas={pool.name: held}, zone=zone)
        for held, zone in zip(nodes, zones or [0] * len(nodes), strict=True)
    ]
    period = changed(period, pools=[pool], placement=placement)
    return changed(plan, periods=[period], scenario=revise_scenario(plan.scenario, overrides))


def router_objects(plan):
    """Those in kubernetes.yaml, by kind."""
    objects = yaml.safe_load_all(fleetplan.export(plan).files["kubernetes.yaml"])
    return {
        manifest["kind"]: manifest
        for manifest in objects
        if manifest["metadata"]["name"].endswith("--router")
    }


def router_container(plan):
    return router_objects(plan)["Deployment"]["spec"]["template"]["spec"]["containers"][0]


def router_of(plan):
    """The real router, with the arguments of its pods, before a worker for each replica."""
    command = without_its_place(router_container(plan))
    return routing(command, plan.periods[0].pools[0].replicas)
