"""What `apply.sh` and the README's part on Kubernetes are filled in with."""

from collections.abc import Iterator
from typing import Any

from fleetplan.deployment.kubernetes.disruption import disruption_warnings, least_available
from fleetplan.deployment.kubernetes.engine_pods import CHECKPOINTS, EnginePod
from fleetplan.deployment.kubernetes.leader_worker_sets import cold_spare_warnings
from fleetplan.deployment.kubernetes.manifests import engine_pods
from fleetplan.deployment.kubernetes.vendors import vendor_of, vendors_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.detection import NODE_MARKED_S, cold_start_s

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


def cluster_context(rollout: Rollout) -> dict[str, Any]:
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
        "pruned_kinds": [own.rpartition("/")[2].lower() for own in PRUNED_TYPES],
        "cold_start_s": _cold_start_s(rollout),
    }


def cluster_warnings(rollout: Rollout) -> Iterator[str]:
    yield from disruption_warnings(rollout)
    yield from cold_spare_warnings(engine_pods(rollout))
    if (asked_s := rollout.scenario.resilience.reschedule_s) < NODE_MARKED_S:
        yield (
            f"Kubernetes takes up to {NODE_MARKED_S} s to move a lost node's replicas, and the "
            f"plan allows {asked_s:g}; shorten its --node-monitor-grace-period by the difference"
        )
    planned_s, real_s = rollout.period.cold_start_s, _cold_start_s(rollout)
    if planned_s and real_s and real_s > planned_s:
        yield f"a cold spare serves after {real_s:,.0f} s, where this plan says {planned_s:,.0f}"


def _needed(pods: list[EnginePod]) -> Iterator[str]:
    """What the user has to create first."""
    for pod in pods:
        yield from (f"persistentvolumeclaim/{claim.name}" for claim in pod.claims)
        if pod.checkpoint is None:
            yield f"configmap/{CHECKPOINTS}"


def _cold_start_s(rollout: Rollout) -> float | None:
    """A plan of 1.0.0 leaves out the time that Kubernetes takes."""
    periods, resilience = (level.period for level in rollout.levels), rollout.scenario.resilience
    starts_s = (cold_start_s(resilience, own.placement, own.pools) for own in periods)
    return max(filter(None, starts_s), default=None)
