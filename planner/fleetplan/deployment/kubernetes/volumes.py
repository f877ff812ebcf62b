"""What a replica's container mounts."""

import math
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from fleetplan.deployment.engines.launch import Launch
from fleetplan.deployment.kubernetes.objects import Manifest
from fleetplan.deployment.names import slugs
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote

SHARED_MEMORY_GIB = 2  # as in vLLM's guide to Kubernetes
DOWNLOADS = "/downloads"
CONFIG_FOLDER = "/etc/fleetplan"
CONFIG_FILE = "engine.yaml"
RELATIVE_CHECKPOINTS = "/checkpoints"


@dataclass(frozen=True)
class Claim:
    """The volume that stands for the folder which a checkpoint lies in."""

    name: str
    entry: str
    """The checkpoint's name at the top of the volume."""
    mount_path: str


def claim_of(checkpoint: str | None) -> Claim | None:
    """A local checkpoint's claim. A Hugging Face id or a URL has none: the engine fetches it."""
    if not checkpoint or "://" in checkpoint:
        return None
    if not checkpoint.startswith(("/", ".", "~")) and checkpoint.count("/") < 2:
        return None
    path = posixpath.normpath(posixpath.join(RELATIVE_CHECKPOINTS, checkpoint))
    folder, entry = posixpath.split(path)
    if not entry:
        message = f"the checkpoint {quote(checkpoint)} would be mounted over the whole container"
        raise InputError(Problem(message, field="precisions", fix="name the folder that holds it"))
    words = f"fleetplan {folder}"
    return Claim(slugs([words], "claim")[words], entry, path)


def shared_memory_gib(launch: Launch) -> int:
    """The cache that is offloaded to the host is mapped there."""
    return SHARED_MEMORY_GIB + math.ceil(launch.host_cache_gib)


def config_name(slug: str) -> str:
    return f"{slug}--engine"


def mounts(launch: Launch, claim: Claim | None, slug: str) -> Iterator[tuple[Manifest, Manifest]]:
    """Each mount, with its volume. A drafter beside the checkpoint shares its volume."""
    memory = {"medium": "Memory", "sizeLimit": f"{shared_memory_gib(launch)}Gi"}
    yield _mounted("shm", {"emptyDir": memory}, mountPath="/dev/shm")
    if claim:
        yield _claimed("checkpoint", claim)
    else:
        # It outlives the container, so an engine that crashes does not download again.
        yield _mounted("downloads", {"emptyDir": {}}, mountPath=DOWNLOADS)
    if (drafter := claim_of(launch.drafter)) and drafter != claim:
        yield _claimed("checkpoint" if claim and claim.name == drafter.name else "drafter", drafter)
    if launch.config:
        source = {"configMap": {"name": config_name(slug)}}
        yield _mounted("config", source, mountPath=CONFIG_FOLDER, readOnly=True)


def _claimed(name: str, claim: Claim) -> tuple[Manifest, Manifest]:
    source = {"persistentVolumeClaim": {"claimName": claim.name, "readOnly": True}}
    return _mounted(name, source, readOnly=True, mountPath=claim.mount_path, subPath=claim.entry)


def _mounted(name: str, source: Manifest, **mount: object) -> tuple[Manifest, Manifest]:
    return {"name": name, **source}, {"name": name, **mount}
