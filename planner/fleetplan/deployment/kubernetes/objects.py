"""The labels and parts that the exported Kubernetes objects share."""

from collections.abc import Iterator
from typing import Any

Manifest = dict[str, Any]

FLEET_LABEL = "fleetplan/fleet"  # on every object, so that pruning touches no other fleet's
POOL_LABEL = "fleetplan/pool"
LAYOUT_LABEL = "fleetplan/layout"
GROUP_LABEL = "fleetplan/group"
ZONE_LABEL = "fleetplan/zone"
BILLING_LABEL = "fleetplan/billing"
HOURLY = "hourly"  # its value on the nodes that are given back
SCRAPING = "prometheus.io/"  # the prefix of the annotations that Prometheus' usual job reads
ONE_AT_A_TIME = {"maxSurge": 0, "maxUnavailable": 1}
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
# With fewer domains than minDomains the emptiest counts as 0, so maxSkew is a cap on each node.
# A skew against the emptiest real node would stop all scheduling while one node is down.
MORE_NODES_THAN_ANY_CLUSTER = 1_000_000
RBAC = "rbac.authorization.k8s.io"


def manifest(version: str, kind: str, name: str, **fields: Any) -> Manifest:
    metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "fleetplan"}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def labelled(plain: Manifest, labels: dict[str, str]) -> Manifest:
    metadata = plain["metadata"]
    return plain | {"metadata": metadata | {"labels": metadata["labels"] | labels}}


def disruption_budget(name: str, labels: dict[str, str], limit: dict[str, int]) -> Manifest:
    # A pod that serves nobody must not hold up its node's drain.
    spec = {**limit, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": matching(labels)}
    return manifest("policy/v1", "PodDisruptionBudget", name, spec=spec)


def probe(check: Manifest, period_s: int, timeout_s: int, failures: int) -> Manifest:
    times = {"periodSeconds": period_s, "timeoutSeconds": timeout_s}
    return check | times | {"failureThreshold": failures}


def http_get(path: str) -> Manifest:
    return {"httpGet": {"path": path, "port": "http"}}


def scraped_at(port: int) -> dict[str, str]:
    return {f"{SCRAPING}scrape": "true", f"{SCRAPING}port": str(port)}


def matching(labels: dict[str, str]) -> Manifest:
    return {"matchLabels": dict(labels)}


def literal(argument: str) -> str:
    """Kubernetes expands $(NAME) in a container's arguments, and reads $$ as $."""
    return argument.replace("$", "$$")


def permissions(name: str, rule: Manifest) -> Iterator[Manifest]:
    """A service account that may do what one rule allows."""
    yield manifest("v1", "ServiceAccount", name)
    yield manifest(f"{RBAC}/v1", "Role", name, rules=[rule])
    role = {"apiGroup": RBAC, "kind": "Role", "name": name}
    account = {"kind": "ServiceAccount", "name": name}
    yield manifest(f"{RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[account])
