"""A replica of several nodes on Kubernetes: a leader's pod that serves, and a worker's on the rest.

Only leaders carry the pool's label, so its Service, routers and alerts see one pod a replica.
"""

from dataclasses import dataclass

from fleetplan.deployment.arguments import PORT
from fleetplan.deployment.kubernetes.disruption import most_unavailable
from fleetplan.deployment.kubernetes.engine_pods import (
    PROBE_PERIOD_S,
    PROBE_TIMEOUT_S,
    ROUTERS_NOTICE_S,
    EnginePod,
)
from fleetplan.deployment.kubernetes.objects import (
    ONE_AT_A_TIME,
    POOL_LABEL,
    SCRAPING,
    Manifest,
    disruption_budget,
    labelled,
    probe,
)
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.fleet import Pool

VERSION = "leaderworkerset.x-k8s.io/v1"
KIND = "LeaderWorkerSet"
WORKER_LABEL = "fleetplan/worker-of"
RDMA = "rdma/ib"  # Each cluster's device plugin chooses a name, and README.md asks for this one.
# The controller sets these in every container.
LEADER_ADDRESS = "LWS_LEADER_ADDRESS"
WORKER_INDEX = "LWS_WORKER_INDEX"


def leader_worker_spec(pod: EnginePod) -> Manifest:
    """A LeaderWorkerSet's spec, without its number of replicas."""
    return {
        "startupPolicy": "LeaderCreated",  # A leader is not ready until its workers have joined.
        "rolloutStrategy": {"type": "RollingUpdate", "rollingUpdateConfiguration": ONE_AT_A_TIME},
        "leaderWorkerTemplate": {
            "size": pod.group.pool.nodes_per_replica,
            "restartPolicy": "RecreateGroupOnPodRestart",
            "leaderTemplate": _Member(pod.rollout, pod.group).template(),
            "workerTemplate": _Worker(pod.rollout, pod.group).template(),
        },
    }


def workers_budget(rollout: Rollout, pool: Pool) -> Manifest:
    """A drain that takes a worker takes its replica, so it may take no more than the leaders'."""
    slug = rollout.pool_slugs[pool.name]
    limit = {"maxUnavailable": most_unavailable(rollout, pool)}
    budget = disruption_budget(f"{slug}--workers", {WORKER_LABEL: slug}, limit)
    return labelled(budget, {POOL_LABEL: slug})


@dataclass(frozen=True)
class _Member(EnginePod):
    """What a leader's pod and a worker's have in common."""

    def _arguments(self) -> list[str]:
        assert self.launch.joining
        place = self.launch.joining.words(f"$({LEADER_ADDRESS})", f"$({WORKER_INDEX})")
        return [*super()._arguments(), *place]

    def _container(self) -> Manifest:
        container = super()._container()
        if self.rollout.node_type(self.group.pool).fabric != "tcp":
            container["resources"]["limits"][RDMA] = 1
            container["securityContext"] = {"capabilities": {"add": ["IPC_LOCK"]}}
        return container


@dataclass(frozen=True)
class _Worker(_Member):
    def _metadata(self) -> Manifest:
        metadata = super()._metadata()
        metadata["labels"][WORKER_LABEL] = metadata["labels"].pop(POOL_LABEL)
        notes = {k: v for k, v in metadata["annotations"].items() if not k.startswith(SCRAPING)}
        return metadata | {"annotations": notes}

    def _arguments(self) -> list[str]:
        assert self.launch.joining
        return [*super()._arguments(), *self.launch.joining.worker_flags]

    def _container(self) -> Manifest:
        """It serves nothing itself, and has to outlast the requests that its leader finishes."""
        container, wait_s = super()._container(), ROUTERS_NOTICE_S + self.launch.shutdown_s
        for key in ("ports", "startupProbe", "livenessProbe"):
            del container[key]
        return container | {
            "lifecycle": {"preStop": {"sleep": {"seconds": wait_s}}},
            "readinessProbe": self._leader_probe(),
        }

    def _leader_probe(self) -> Manifest:
        """It is ready when its leader is, so that its budget counts a replica that still loads."""
        place = f":{PORT}{self.launch.health_path}"
        url = f"'http://' + os.environ['{LEADER_ADDRESS}'] + '{place}'"
        script = f"import os, urllib.request; urllib.request.urlopen({url})"
        check = {"exec": {"command": ["python3", "-c", script]}}
        return probe(check, PROBE_PERIOD_S, PROBE_TIMEOUT_S, failures=1)
