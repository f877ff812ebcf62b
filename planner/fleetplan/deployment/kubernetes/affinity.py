"""The rules that hold a pod to the nodes that the plan chose, on which its failure cover rests."""

from collections.abc import Iterator

from fleetplan.catalog import Gpu
from fleetplan.deployment.kubernetes.objects import (
    BILLING_LABEL,
    FLEET_LABEL,
    HOSTNAME,
    HOURLY,
    LAYOUT_LABEL,
    MORE_NODES_THAN_ANY_CLUSTER,
    ZONE,
    ZONE_LABEL,
    Manifest,
    matching,
)
from fleetplan.deployment.kubernetes.replica_groups import ReplicaGroup
from fleetplan.deployment.kubernetes.vendors import vendor_of, vendors_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.detection import NODE_MARKED_S

ARCH_LABEL = "kubernetes.io/arch"
LOST_NODE_TAINTS = "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MOST_WEIGHT = 100  # of a preference, in Kubernetes


def placement_rules(rollout: Rollout, group: ReplicaGroup) -> Manifest:
    """The fields of a pod's spec that keep it on its nodes, and cap its number on each."""
    cap = {
        "topologyKey": HOSTNAME,
        "maxSkew": group.on_each_node,
        "minDomains": MORE_NODES_THAN_ANY_CLUSTER,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": matching(group.selector),
    }
    affinity = {"nodeAffinity": _node_affinity(rollout, group)}
    if apart := list(_kept_apart(rollout, group)):
        affinity["podAntiAffinity"] = {REQUIRED: apart}
    if rollout.spare_labels and rollout.scenario.resilience.count > 1:
        # One lost node's pods gather on one spare, which leaves the others for other layouts.
        together = {"topologyKey": HOSTNAME, "labelSelector": matching({LAYOUT_LABEL: group.label})}
        affinity["podAffinity"] = {
            PREFERRED: [{"weight": MOST_WEIGHT, "podAffinityTerm": together}]
        }
    stay_s = int(max(rollout.scenario.resilience.reschedule_s - NODE_MARKED_S, 0))
    return {
        "affinity": affinity,
        "topologySpreadConstraints": [cap],
        "tolerations": tolerations(rollout, stay_s),
    }


def _node_affinity(rollout: Rollout, group: ReplicaGroup) -> Manifest:
    # The pods that wait for an hourly node would take a spare in its place.
    spare = None if group.node_group.is_hourly else rollout.spare_labels.get(group.layout.node_type)
    needs = [_is(LAYOUT_LABEL, "In", *filter(None, [group.label, spare]))]
    if group.node_group.is_hourly:
        needs.append(_is(BILLING_LABEL, "In", HOURLY))
    if rollout.scenario.resilience.zones > 1:
        needs.append(_is(ZONE, "Exists"))
    gpus = _card_terms(rollout.gpu(group.pool))
    affinity: Manifest = {
        REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [*needs, *gpu]} for gpu in gpus]}
    }
    if spare:
        home = {"matchExpressions": [_is(LAYOUT_LABEL, "In", group.label)]}
        affinity[PREFERRED] = [{"weight": MOST_WEIGHT, "preference": home}]
    return affinity


def _card_terms(gpu: Gpu) -> list[list[Manifest]]:
    """The terms for a node's GPU, of which it must meet one.

    A node without its maker's labeller does not say which GPU it has, and is let through.
    """
    arch = [_is(ARCH_LABEL, "In", gpu.cpu_arch)] if gpu.cpu_arch != "amd64" and not gpu.like else []
    if not gpu.products:
        return [arch]
    label = vendor_of(gpu).product_label
    return [[*arch, _is(label, "In", *gpu.products)], [*arch, _is(label, "DoesNotExist")]]


def _kept_apart(rollout: Rollout, group: ReplicaGroup) -> Iterator[Manifest]:
    if rollout.spare_labels or group.pinned_gpus:
        # A spare takes one layout whole, and no other layout's pod may sit on a pinned GPU.
        yield _no_other(LAYOUT_LABEL, group.label, HOSTNAME, rollout)
    if group.pinned_gpus:
        # Unlike the cap, this counts a pod that is still shutting down on the same GPUs.
        yield {"topologyKey": HOSTNAME, "labelSelector": matching(group.selector)}
    if rollout.scenario.resilience.zones > 1:
        # The plan's zones have no names. What its cover needs is that no two share a real one.
        yield _no_other(ZONE_LABEL, zone_number(group), ZONE, rollout)


def off_hourly_nodes(rollout: Rollout) -> Manifest:
    """A node affinity for pods other than replicas, which would keep an hourly node in use."""
    term = {"matchExpressions": [_is(BILLING_LABEL, "NotIn", HOURLY)]}
    return {REQUIRED: {"nodeSelectorTerms": [term]}} if rollout.hourly_labels else {}


def zone_number(group: ReplicaGroup) -> str:
    return str(group.layout.zone + 1)


def _no_other(label: str, value: str, topology: str, rollout: Rollout) -> Manifest:
    others = [
        _is(FLEET_LABEL, "In", rollout.fleet),
        _is(label, "Exists"),
        _is(label, "NotIn", value),
    ]
    return {"topologyKey": topology, "labelSelector": {"matchExpressions": others}}


def tolerations(rollout: Rollout, stay_s: int) -> list[Manifest]:
    """Let a pod stand on a GPU node, and stay on a lost one for `stay_s` in place of 300 s."""
    lost = (
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": stay_s}
        for key in LOST_NODE_TAINTS
    )
    keys = (vendor.resource for vendor in vendors_of(rollout))
    return [*({"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in keys), *lost]


def _is(key: str, operator: str, *values: str) -> Manifest:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
