"""The objects of `kubernetes.yaml`."""

from collections.abc import Iterable, Iterator

from fleetplan.deployment.kubernetes.disruption import least_available, most_unavailable
from fleetplan.deployment.kubernetes.engine_pods import EnginePod, runtime_class
from fleetplan.deployment.kubernetes.leader_worker_sets import (
    KIND,
    VERSION,
    leader_worker_spec,
    workers_budget,
)
from fleetplan.deployment.kubernetes.objects import (
    FLEET_LABEL,
    GROUP_LABEL,
    POOL_LABEL,
    PORT,
    Manifest,
    labelled,
    manifest,
    matching,
)
from fleetplan.deployment.kubernetes.replica_groups import groups_of
from fleetplan.deployment.kubernetes.router_pods import router_manifests
from fleetplan.deployment.kubernetes.volumes import CONFIG_FILE, config_name
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.schedule.jobs import budget_patches, route_patches
from fleetplan.plans.fleet import Pool


def engine_pods(rollout: Rollout) -> list[EnginePod]:
    """One for each Deployment or LeaderWorkerSet."""
    return [EnginePod(rollout, group) for group in groups_of(rollout)]


def manifests(rollout: Rollout) -> list[Manifest]:
    return of_the_fleet(rollout, _objects(rollout))


def of_the_fleet(rollout: Rollout, objects: Iterable[Manifest]) -> list[Manifest]:
    return [labelled(own, {FLEET_LABEL: rollout.fleet}) for own in objects]


def _objects(rollout: Rollout) -> Iterator[Manifest]:
    pods = engine_pods(rollout)
    if any(pod.group.pinned_gpus for pod in pods):
        yield manifest("node.k8s.io/v1", "RuntimeClass", runtime_class(rollout), handler="nvidia")
    for pool in rollout.period.pools:
        slug, own = rollout.pool_slugs[pool.name], [p for p in pods if p.group.pool is pool]
        if config := own[0].launch.config:
            yield manifest("v1", "ConfigMap", config_name(slug), data={CONFIG_FILE: config})
        yield from map(_replicas, own)
        yield _service(slug)
        yield _budget(rollout, pool, slug, any(pod.group.is_scheduled for pod in own))
        if pool.nodes_per_replica > 1:
            yield workers_budget(rollout, pool)
        yield from router_manifests(rollout, pool)
    yield from route_patches(rollout).permissions()
    yield from budget_patches(rollout).permissions()


def _replicas(pod: EnginePod) -> Manifest:
    group = pod.group
    # A count here would undo KEDA's, each time that the file is applied.
    count = {} if group.is_scheduled else {"replicas": group.replicas}
    if group.is_wide:
        own = manifest(VERSION, KIND, group.name, spec=count | leader_worker_spec(pod))
    else:
        own = manifest("apps/v1", "Deployment", group.name, spec=count | _deployment_spec(pod))
    return labelled(own, {POOL_LABEL: group.slug, GROUP_LABEL: group.name})


def _deployment_spec(pod: EnginePod) -> Manifest:
    return {
        "progressDeadlineSeconds": pod.replacement_s,
        # No GPU is free for a pod beyond those planned.
        "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
        "selector": matching(pod.group.selector),
        "template": pod.template(),
    }


def _service(slug: str) -> Manifest:
    """Headless: a cluster IP would spread connections at random, which the plan does not assume."""
    ports = [{"name": "http", "port": PORT}]
    spec = {"clusterIP": "None", "selector": {POOL_LABEL: slug}, "ports": ports}
    return manifest("v1", "Service", slug, spec=spec)


def _budget(rollout: Rollout, pool: Pool, slug: str, is_scheduled: bool) -> Manifest:
    """Counted down from the replicas that are asked for, a budget follows the schedule."""
    if is_scheduled:
        limit = {"maxUnavailable": most_unavailable(rollout, pool)}
    else:
        limit = {"minAvailable": least_available(rollout, pool)}
    spec = {
        **limit,
        # A pod that serves nobody must not hold up its node's drain.
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": matching({POOL_LABEL: slug}),
    }
    budget = manifest("policy/v1", "PodDisruptionBudget", slug, spec=spec)
    return labelled(budget, {POOL_LABEL: slug})
