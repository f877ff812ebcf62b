"""Manifests for a pool's routers, which outlive the failures that the pool does."""

from collections.abc import Iterator

from fleetplan.deployment.arguments import PORT, flags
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
    ONE_AT_A_TIME,
    POOL_LABEL,
    ZONE,
    Manifest,
    disruption_budget,
    http_get,
    manifest,
    matching,
    permissions,
    probe,
    scraped_at,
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
METRICS_PORT = 29000  # This is the router's default.
CPUS = 2  # Assumed.
MEMORY_MIB = 1024  # Assumed.
PROBE_PERIOD_S = 2
FAILURES_UNTIL_UNREADY = 3
FAILURES_UNTIL_RESTART = 12
HISTORY_MIB = 64  # The router trims the prompts that it remembers for a replica to half of this.
LEAVING_S = 5  # Assumed: until a Service's proxies have stopped sending to a pod that leaves.
JOINING_S = 30  # A replica that is Ready but silent holds up discovery for this long.


def router_manifests(rollout: Rollout, pool: Pool) -> Iterator[Manifest]:
    name, labels = router_name(rollout, pool), {ROUTER_LABEL: rollout.pool_slugs[pool.name]}
    # Discovery watches the pods of its own namespace.
    watching = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}
    yield from permissions(name, watching)
    metadata = {"labels": labels, "annotations": scraped_at(METRICS_PORT)}
    deployment = {
        "replicas": routers_per_pool(rollout.scenario.resilience),
        # The cluster may have no further node or zone for an extra router.
        "strategy": {"rollingUpdate": ONE_AT_A_TIME},
        "selector": matching(labels),
        "template": {"metadata": metadata, "spec": _pod(rollout, pool, labels)},
    }
    yield manifest("apps/v1", "Deployment", name, spec=deployment)
    service = {"selector": dict(labels), "ports": [{"name": "http", "port": PORT}]}
    yield manifest("v1", "Service", name, spec=service)
    yield disruption_budget(name, labels, {"maxUnavailable": 1})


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
    """Keep routers apart. A plan that covers no node may have only one, which then takes both."""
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
        "readinessProbe": _probe("/readiness", FAILURES_UNTIL_UNREADY),
        "livenessProbe": _probe("/liveness", FAILURES_UNTIL_RESTART),
        "lifecycle": {"preStop": {"sleep": {"seconds": LEAVING_S}}},
    }


def _probe(path: str, failures: int) -> Manifest:
    return probe(http_get(path), PROBE_PERIOD_S, PROBE_PERIOD_S, failures)
