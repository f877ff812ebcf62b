"""What route.sh and the bundle's README say of the routers and the gateway."""

from functools import partial
from typing import Any

from fleetplan.deployment.kubernetes.objects import PORT
from fleetplan.deployment.kubernetes.router_pods import CPUS
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import BAND_HEADER, GATEWAY
from fleetplan.deployment.routing.router import (
    VERSION,
    deployed_policy,
    router_arguments,
    router_name,
)
from fleetplan.deployment.routing.table import routing_table
from fleetplan.plans.detection import NODE_UNREADY_S
from fleetplan.plans.failures import routers_per_pool


def routing_context(rollout: Rollout) -> dict[str, Any]:
    return {
        "router_version": VERSION,
        "router_port": PORT,
        "router_name": partial(router_name, rollout),
        "router_arguments": partial(router_arguments, rollout),
        "deployed_policy": deployed_policy,
        "routers_per_pool": routers_per_pool(rollout.scenario.resilience),
        "router_cpus": CPUS,
        "node_unready_s": NODE_UNREADY_S,
        "gateway": GATEWAY,
        "band_header": BAND_HEADER,
        "routes": routing_table(rollout)["routes"],
    }
