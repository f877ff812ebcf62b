"""The objects of `kubernetes.yaml`."""

from collections.abc import Iterable, Iterator

from fleetplan.deployment.arguments import PORT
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
    ONE_AT_A_TIME,
    POOL_LABEL,
    Manifest,
    disruption_budget,
    labelled,
    manifest,
    matching,
)
from fleetplan.deployment.kubernetes.replica_groups import replica_groups
from fleetplan.deployment.kubernetes.router_pods import router_manifests
from fleetplan.deployment.kubernetes.volumes import CONFIG_FILE, config_name
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.schedule.jobs import budget_patches, route_patches
from fleetplan.plans.fleet import Pool


def engine_pods(rollout: Rollout) -> list[EnginePod]:
    """The pod of each Deployment or LeaderWorkerSet."""
    return [EnginePod(rollout, group) for group in replica_groups(rollout)]


def manifests(rollout: Rollout) -> list[Manifest]:
    return with_fleet_label(rollout, _objects(rollout))


def with_fleet_label(rollout: Rollout, objects: Iterable[Manifest]) -> list[Manifest]:
    return [labelled(plain, {FLEET_LABEL: rollout.fleet}) for plain in objects]


def _objects(rollout: Rollout) -> Iterator[Manifest]:
    pods = engine_pods(rollout)
    if any(pod.group.pinned_gpus for pod in pods):
        yield manifest("node.k8s.io/v1", "RuntimeClass", runtime_class(rollout), handler="nvidia")
    for pool in rollout.period.pools:
        slug, of_pool = rollout.pool_slugs[pool.name], [p for p in pods if p.group.pool is pool]
        if config := of_pool[0].launch.config:
            yield manifest("v1", "ConfigMap", config_name(slug), data={CONFIG_FILE: config})
        yield from map(_replicas, of_pool)
        yield _service(slug)
        yield _budget(rollout, pool, slug, any(pod.group.is_scheduled for pod in of_pool))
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
        replicas = manifest(VERSION, KIND, group.name, spec=count | leader_worker_spec(pod))
    else:
        replicas = manifest("apps/v1", "Deployment", group.name, spec=count | _deployment_spec(pod))
    return labelled(replicas, {POOL_LABEL: group.slug, GROUP_LABEL: group.name})


def _deployment_spec(pod: EnginePod) -> Manifest:
    return {
        "progressDeadlineSeconds": pod.replacement_s,
        "strategy": {"rollingUpdate": ONE_AT_A_TIME},  # No GPU is free for an extra pod.
        "selector": matching(pod.group.selector),
        "template": pod.template(),
    }


def _service(slug: str) -> Manifest:
    """It is headless, since a cluster IP would spread connections at random."""
    ports = [{"name": "http", "port": PORT}]
    spec = {"clusterIP": "None", "selector": {POOL_LABEL: slug}, "ports": ports}
    return manifest("v1", "Service", slug, spec=spec)


def _budget(rollout: Rollout, pool: Pool, slug: str, is_scheduled: bool) -> Manifest:
    """A `maxUnavailable` counts down from the replicas asked for, so it follows the schedule."""
    if is_scheduled:
        limit = {"maxUnavailable": most_unavailable(rollout, pool)}
    else:
        limit = {"minAvailable": least_available(rollout, pool)}
    return labelled(disruption_budget(slug, {POOL_LABEL: slug}, limit), {POOL_LABEL: slug})
