"""Manifests for a pool's routers, which outlive the failures that the pool does."""

from collections.abc import Iterator

from fleetplan.deployment.engines.checkpoints import flags
from fleetplan.deployment.kubernetes.affinity import (
    MOST_WEIGHT,
    PREFERRED,
    off_hourly_nodes,
    tolerations,
)
from fleetplan.deployment.kubernetes.objects import (
    HOSTNAME,
    LAYOUT_LABEL,
    MORE_NODES_THAN_ANY_CLUSTER,
    POOL_LABEL,
    PORT,
    ZONE,
    Manifest,
    manifest,
    matching,
)
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.router import (
    VERSION,
    request_timeout_s,
    router_arguments,
    router_name,
)
from fleetplan.plans.failures import routers_per_pool
from fleetplan.plans.fleet import Pool
from fleetplan.scenario import Resilience

IMAGE = f"vllm/vllm-router:v{VERSION}"
ROUTER_LABEL = "fleetplan/router"
RBAC = "rbac.authorization.k8s.io"
METRICS_PORT = 29000  # This is the router's default.
CPUS, MEMORY_MIB = 2, 1024  # Assumed.
HISTORY_MIB = 64  # The router trims the prompts that it remembers for a replica to half of this.
LEAVING_S = 5  # Assumed: until a Service's proxies have stopped sending to a pod that leaves.
JOINING_S = 30  # A replica that is Ready but silent holds up discovery for this long.


def router_manifests(rollout: Rollout, pool: Pool) -> Iterator[Manifest]:
    name, labels = router_name(rollout, pool), {ROUTER_LABEL: rollout.pool_slugs[pool.name]}
    # Discovery watches the pods of its own namespace.
    watching = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}
    yield from permissions(name, watching)
    scraped = {"prometheus.io/scrape": "true", "prometheus.io/port": str(METRICS_PORT)}
    metadata = {"labels": dict(labels), "annotations": scraped}
    deployment = {
        "replicas": routers_per_pool(rollout.scenario.resilience),
        # The cluster may have no further node or zone for an extra router.
        "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
        "selector": matching(labels),
        "template": {"metadata": metadata, "spec": _pod(rollout, pool, labels)},
    }
    yield manifest("apps/v1", "Deployment", name, spec=deployment)
    service = {"selector": dict(labels), "ports": [{"name": "http", "port": PORT}]}
    yield manifest("v1", "Service", name, spec=service)
    budget = {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": matching(labels),
    }
    yield manifest("policy/v1", "PodDisruptionBudget", name, spec=budget)


def permissions(name: str, rule: Manifest) -> Iterator[Manifest]:
    yield manifest("v1", "ServiceAccount", name)
    yield manifest(f"{RBAC}/v1", "Role", name, rules=[rule])
    role = {"apiGroup": RBAC, "kind": "Role", "name": name}
    account = {"kind": "ServiceAccount", "name": name}
    yield manifest(f"{RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[account])


def _pod(rollout: Rollout, pool: Pool, labels: dict[str, str]) -> Manifest:
    # A Service is slower to drop a lost router than a router is to drop a lost replica.
    apart = {"matchExpressions": [{"key": LAYOUT_LABEL, "operator": "DoesNotExist"}]}
    preferred = [{"weight": MOST_WEIGHT, "preference": apart}]
    return {
        "serviceAccountName": router_name(rollout, pool),
        "affinity": {"nodeAffinity": {PREFERRED: preferred} | off_hourly_nodes(rollout)},
        "topologySpreadConstraints": [_spread(rollout.scenario.resilience, labels)],
        "tolerations": tolerations(rollout, stay_s=0),
        # It exits as soon as its last reply has ended.
        "terminationGracePeriodSeconds": LEAVING_S + request_timeout_s(rollout, pool),
        "enableServiceLinks": False,
        "containers": [_container(rollout, pool)],
    }


def _spread(resilience: Resilience, labels: dict[str, str]) -> Manifest:
    """A plan that covers no node may have only one, which then takes both routers."""
    key = ZONE if resilience.lose == "zone" else HOSTNAME
    spread = {"topologyKey": key, "maxSkew": 1, "labelSelector": matching(labels)}
    if resilience.lose in ("node", "zone"):
        one_each = {"minDomains": MORE_NODES_THAN_ANY_CLUSTER}
        return spread | one_each | {"whenUnsatisfiable": "DoNotSchedule"}
    return spread | {"whenUnsatisfiable": "ScheduleAnyway"}


def _container(rollout: Rollout, pool: Pool) -> Manifest:
    place: dict[str, object] = {
        "host": "0.0.0.0",
        "port": PORT,
        "prometheus_host": "0.0.0.0",
        "prometheus_port": METRICS_PORT,
        "selector": f"{POOL_LABEL}={rollout.pool_slugs[pool.name]}",
        "service_discovery_namespace": "$(NAMESPACE)",
        "service_discovery_port": PORT,
        "worker_startup_timeout_secs": JOINING_S,
    }
    namespace = {"fieldRef": {"fieldPath": "metadata.namespace"}}
    memory = f"{MEMORY_MIB + HISTORY_MIB * pool.replicas}Mi"
    return {
        "name": "router",
        "image": IMAGE,
        "command": ["vllm-router"],
        "args": ["--service-discovery", *flags(place), *router_arguments(rollout, pool)],
        "env": [{"name": "NAMESPACE", "valueFrom": namespace}],
        "ports": [
            {"name": "http", "containerPort": PORT},
            {"name": "metrics", "containerPort": METRICS_PORT},
        ],
        "resources": {"requests": {"cpu": CPUS, "memory": memory}},
        # Its /health fails while any one replica is down, which would take every router out.
        "readinessProbe": _probe("/readiness", failures=3),
        "livenessProbe": _probe("/liveness", failures=12),
        "lifecycle": {"preStop": {"sleep": {"seconds": LEAVING_S}}},
    }


def _probe(path: str, failures: int) -> Manifest:
    request = {"path": path, "port": "http"}
    return {
        "httpGet": request,
        "periodSeconds": 2,
        "timeoutSeconds": 2,
        "failureThreshold": failures,
    }
