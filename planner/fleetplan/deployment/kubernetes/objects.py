"""The names and labels that the exported Kubernetes objects share."""

from typing import Any

Manifest = dict[str, Any]

PORT = 8000
FLEET_LABEL = "fleetplan/fleet"  # on every object, so that pruning touches no other fleet's
POOL_LABEL, LAYOUT_LABEL = "fleetplan/pool", "fleetplan/layout"
GROUP_LABEL, ZONE_LABEL = "fleetplan/group", "fleetplan/zone"
BILLING_LABEL, HOURLY = "fleetplan/billing", "hourly"  # on the nodes that are given back
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
# With fewer domains than minDomains the emptiest counts as 0, so maxSkew is a cap on each node.
# A skew against the emptiest real node would stop all scheduling while one node is down.
MORE_NODES_THAN_ANY_CLUSTER = 1_000_000


def manifest(version: str, kind: str, name: str, **fields: Any) -> Manifest:
    metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "fleetplan"}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def labelled(own: Manifest, labels: dict[str, str]) -> Manifest:
    return own | {"metadata": own["metadata"] | {"labels": own["metadata"]["labels"] | labels}}


def matching(labels: dict[str, str]) -> Manifest:
    return {"matchLabels": dict(labels)}


def literal(argument: str) -> str:
    """Kubernetes expands $(NAME) in a container's arguments, and reads $$ as $."""
    return argument.replace("$", "$$")
