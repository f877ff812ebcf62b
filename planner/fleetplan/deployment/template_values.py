"""What the bundle's templates are filled in with."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fleetplan.deployment.arguments import PORT
from fleetplan.deployment.kubernetes.cautions import kubernetes_cold_start_s
from fleetplan.deployment.kubernetes.disruption import least_available
from fleetplan.deployment.kubernetes.engine_pods import CHECKPOINTS, EnginePod
from fleetplan.deployment.kubernetes.manifests import engine_pods
from fleetplan.deployment.kubernetes.router_pods import CPUS
from fleetplan.deployment.kubernetes.vendors import vendor_of, vendors_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import (
    BAND_HEADER,
    GATEWAY,
    changing_routes,
    splits_any_sessions,
)
from fleetplan.deployment.routing.router import (
    VERSION,
    deployed_policy,
    router_arguments,
    router_name,
)
from fleetplan.deployment.routing.table import queues, routing_table
from fleetplan.deployment.schedule.cautions import hourly_node_hours
from fleetplan.deployment.schedule.clock import LAST_YEAR
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.plans.detection import NODE_UNREADY_S
from fleetplan.plans.failures import routers_per_pool
from fleetplan.scenario.clock import hours_text
from fleetplan.units import SECONDS_PER_MINUTE

# An earlier bundle may have had a kind that this one lacks, so each kind is always named.
PRUNED_TYPES = (
    "apps/v1/Deployment",
    "core/v1/ConfigMap",
    "core/v1/Service",
    "core/v1/ServiceAccount",
    "policy/v1/PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1/Role",
    "rbac.authorization.k8s.io/v1/RoleBinding",
)


def template_values(timetable: Timetable) -> dict[str, Any]:
    rollout = timetable.rollout
    return _of_the_cluster(rollout) | _of_the_routes(rollout) | _of_the_schedule(timetable)


def _of_the_cluster(rollout: Rollout) -> dict[str, Any]:
    pods, spares = engine_pods(rollout), rollout.scenario.resilience.count
    nodes = {label: layout.count for label, layout in rollout.layouts.items()}
    return {
        "engine_pods": pods,
        "wide_pools": [pool for pool in rollout.period.pools if pool.nodes_per_replica > 1],
        # An earlier bundle may have had such pools, though this one has none.
        "may_span": any(node_type.fabric for node_type in rollout.scenario.node_types),
        "vendors": vendors_of(rollout),
        "vendor_of": vendor_of,
        "node_counts": nodes | dict.fromkeys(rollout.spare_labels.values(), spares),
        "least_available": least_available,
        "claims": list(dict.fromkeys(claim for pod in pods for claim in pod.claims)),
        "needed_objects": list(dict.fromkeys(_needed(pods))),
        "checkpoints": CHECKPOINTS,
        "pruned_types": PRUNED_TYPES,
        "pruned_kinds": [kind.rpartition("/")[2].lower() for kind in PRUNED_TYPES],
        "cold_start_s": kubernetes_cold_start_s(rollout),
    }


def _needed(pods: list[EnginePod]) -> Iterator[str]:
    """The objects that the user has to create first."""
    for pod in pods:
        yield from (f"persistentvolumeclaim/{claim.name}" for claim in pod.claims)
        if pod.checkpoint is None:
            yield f"configmap/{CHECKPOINTS}"


def _of_the_schedule(timetable: Timetable) -> dict[str, Any]:
    rollout = timetable.rollout
    leads_s = [round(timetable.lead_s(label)) for label in rollout.hourly_labels]
    return {
        "timetable": timetable,
        "routes_change": bool(changing_routes(rollout)),
        "hours_text": hours_text,
        "queues": queues(rollout),
        "lead_s": max(leads_s, default=0),
        "lead_minutes": max(leads_s, default=0) / SECONDS_PER_MINUTE,
        "held_node_hours": hourly_node_hours(timetable),
        "paid_node_hours": sum(
            len(level.hours) * sum(level.hourly_nodes.values()) for level in rollout.period.levels
        ),
        "last_clock_year": LAST_YEAR,
    }


def _of_the_routes(rollout: Rollout) -> dict[str, Any]:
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
        "splits_sessions": splits_any_sessions(rollout),
        "routes": routing_table(rollout)["routes"],
    }
