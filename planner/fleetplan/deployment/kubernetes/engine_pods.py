"""The pod of one replica: what it runs, what it needs, and how it starts and stops."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

from fleetplan.deployment.arguments import PORT
from fleetplan.deployment.engines.checkpoints import checkpoint_of
from fleetplan.deployment.engines.launch import Launch, launch_of
from fleetplan.deployment.kubernetes.affinity import placement_rules, zone_number
from fleetplan.deployment.kubernetes.objects import (
    FLEET_LABEL,
    SCRAPING,
    ZONE_LABEL,
    Manifest,
    http_get,
    literal,
    probe,
    scraped_at,
)
from fleetplan.deployment.kubernetes.replica_groups import ReplicaGroup, gpus_per_node
from fleetplan.deployment.kubernetes.vendors import vendor_of
from fleetplan.deployment.kubernetes.volumes import (
    CONFIG_FILE,
    CONFIG_FOLDER,
    DOWNLOADS,
    RELATIVE_CHECKPOINTS,
    Claim,
    claim_of,
    mounts,
    shared_memory_gib,
)
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.failures import loading_s

CHECKPOINTS = "fleetplan-checkpoints"  # the ConfigMap of those that the scenario does not name
PROBE_PERIOD_S = 10
PROBE_TIMEOUT_S = 5
FAILURES_UNTIL_RESTART = 6
FIRST_START_S = 1800  # a first deployment of a 70B model, with its download
IMAGE_PULL_S = 900  # an image of 20 GB, at a slow 25 MB/s
ROUTERS_NOTICE_S = 5  # vllm-router drops a pod within 0.5 s of its deletion
EXIT_S = 15  # for the engine's processes to end, once their requests have
# vLLM's guide to tuning asks for a core each for the API server, the engine and every GPU's worker.
ENGINE_CORES = 2
ENGINE_GIB = 4  # Assumed, for the API server and the engine.
WORKER_GIB = 6  # Assumed, for each GPU's worker.
# Cluster Autoscaler and Karpenter would otherwise evict replicas to save a node that is half empty.
NOT_TO_BE_MOVED = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
PAIR_CHECK = (
    "nvidia-smi topo -m | grep -q 'NV[0-9]' || "
    "{ echo 'No NVLink bridge joins these GPUs, as the plan assumes.' >&2; exit 1; }"
)


@dataclass(frozen=True)
class EnginePod:
    rollout: Rollout
    group: ReplicaGroup

    @cached_property
    def launch(self) -> Launch:
        return launch_of(self.rollout, self.group.pool)

    @cached_property
    def checkpoint(self) -> str | None:
        return checkpoint_of(self.rollout, self.group.pool).path

    @property
    def claim(self) -> Claim | None:
        return claim_of(self.checkpoint)

    @property
    def claims(self) -> list[Claim]:
        """The checkpoint's and the drafter's, where they are local."""
        return list(filter(None, (self.claim, claim_of(self.launch.drafter))))

    @property
    def start_s(self) -> int:
        """The time that the start-up probe allows."""
        weights_gib = self.group.pool.memory.weights_gib * gpus_per_node(self.group.pool)
        loads_s = loading_s(self.rollout.scenario.resilience, weights_gib)
        return math.ceil((FIRST_START_S + loads_s) / PROBE_PERIOD_S) * PROBE_PERIOD_S

    @property
    def grace_s(self) -> int:
        return ROUTERS_NOTICE_S + self.launch.shutdown_s + EXIT_S

    @property
    def replacement_s(self) -> int:
        """The longest that it may take for one pod to stop and for the next to serve."""
        return self.grace_s + IMAGE_PULL_S + self.start_s

    def template(self) -> Manifest:
        volumes, places = zip(*mounts(self.launch, self.claim, self.group.slug), strict=True)
        container = self._container() | {"volumeMounts": list(places)}
        if claim_of(self.launch.drafter):  # The command has its path as written, maybe relative.
            container["workingDir"] = RELATIVE_CHECKPOINTS
        spec = {
            **placement_rules(self.rollout, self.group),
            **self._pinning(),
            "enableServiceLinks": False,  # a Service named vllm-... would set vLLM's own variables
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": self.grace_s,
            "containers": [container],
            "volumes": list({volume["name"]: volume for volume in volumes}.values()),
        }
        return {"metadata": self._metadata(), "spec": spec}

    def _metadata(self) -> Manifest:
        labels = {FLEET_LABEL: self.rollout.fleet, **self.group.selector}
        if self.rollout.scenario.resilience.zones > 1:
            labels[ZONE_LABEL] = zone_number(self.group)
        notes = scraped_at(PORT) | {f"{SCRAPING}path": self.launch.metrics_path}
        if self.group.node_group.is_hourly:
            notes |= NOT_TO_BE_MOVED
        if self.launch.config:  # A changed ConfigMap restarts no pod by itself.
            notes["fleetplan/config"] = hashlib.sha256(self.launch.config.encode()).hexdigest()
        return {"labels": labels, "annotations": notes}

    def _container(self) -> Manifest:
        launch = self.launch
        # An engine that aborts its requests when it is told to stop is only told once they end.
        wait_s = ROUTERS_NOTICE_S + (0 if launch.drains else launch.shutdown_s)
        return {
            "name": self.rollout.scenario.engine.name,
            "image": launch.image,
            "command": list(launch.program),
            "args": self._arguments(),
            "env": self._environment(),
            "ports": [{"name": "http", "containerPort": PORT}],
            "resources": self._resources(),
            "lifecycle": {"preStop": {"sleep": {"seconds": wait_s}}},
            "startupProbe": self._probe(failures=self.start_s // PROBE_PERIOD_S),
            "readinessProbe": self._probe(failures=1),
            "livenessProbe": self._probe(failures=FAILURES_UNTIL_RESTART),
        }

    def _arguments(self) -> list[str]:
        path = self.claim.mount_path if self.claim else self.checkpoint
        words = [literal(path) if path else "$(CHECKPOINT)", *map(literal, self.launch.arguments)]
        if self.launch.config:
            words += [self.launch.config_flag, f"{CONFIG_FOLDER}/{CONFIG_FILE}"]
        return words

    def _environment(self) -> list[Manifest]:
        values = self.launch.env | ({} if self.claim else {"HF_HOME": DOWNLOADS})
        token = {"name": "hf-token-secret", "key": "token", "optional": True}
        env: list[Manifest] = [
            {"name": key, "value": literal(text)} for key, text in values.items()
        ]
        env += [*self._visible_gpus(), {"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": token}}]
        if self.checkpoint is None:
            key = {"name": CHECKPOINTS, "key": self.group.slug}
            env.append({"name": "CHECKPOINT", "valueFrom": {"configMapKeyRef": key}})
        return env

    def _resources(self) -> Manifest:
        pool = self.group.pool
        gpus = gpus_per_node(pool)
        ranks = math.ceil(pool.parallelism.ranks / pool.nodes_per_replica)  # Each has an engine.
        memory_gib = ENGINE_GIB * ranks + WORKER_GIB * gpus + shared_memory_gib(self.launch)
        requests = {"cpu": str(ENGINE_CORES * ranks + gpus), "memory": f"{memory_gib}Gi"}
        resource = vendor_of(self.rollout.gpu(self.group.pool)).resource
        return {"requests": requests, "limits": {resource: gpus}}

    def _probe(self, failures: int) -> Manifest:
        return probe(http_get(self.launch.health_path), PROBE_PERIOD_S, PROBE_TIMEOUT_S, failures)

    def _visible_gpus(self) -> list[Manifest]:
        """NVIDIA's runtime prefers these to the device plugin's choice, which then only counts."""
        gpus = ",".join(map(str, self.group.pinned_gpus))
        return [{"name": "NVIDIA_VISIBLE_DEVICES", "value": gpus}] if gpus else []

    def _pinning(self) -> Manifest:
        if not self.group.pinned_gpus:
            return {}
        fields: Manifest = {"runtimeClassName": runtime_class(self.rollout)}
        if self.group.pool.tp == 2:
            check = {
                "name": "check-pair",
                "image": self.launch.image,
                "command": ["sh", "-c", PAIR_CHECK],
                "env": self._visible_gpus(),
                "resources": self._resources(),
            }
            fields["initContainers"] = [check]
        return fields


def runtime_class(rollout: Rollout) -> str:
    return f"{rollout.fleet}-nvidia"
