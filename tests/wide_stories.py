"""Bundles with LeaderWorkerSets, on the real scheduler and budgets. Each story takes a `Site`.

A stand-in takes the place of the set's controller, and does what its documentation says.
"""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress

from cluster_stories import the_router_finds_the_pools_pods
from fake_nodes import Pod
from real_cluster import RefusedError, eventually
from wide_fleets import resized

GROUP, PLURAL = "leaderworkerset.x-k8s.io", "leaderworkersets"
LOOK_S = 0.3


def define_sets(cluster):
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    version["subresources"] = {"status": {}, "scale": scale}
    names = {"kind": "LeaderWorkerSet", "plural": PLURAL}
    spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]}
    definition = {"metadata": {"name": f"{PLURAL}.{GROUP}"}, "spec": spec}
    cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)


def _reconcile(site, group):
    """A group that lacks a pod is made anew, and so is one stale group at a time."""
    name, templates = group["metadata"]["name"], group["spec"]["leaderWorkerTemplate"]
    revision = hashlib.sha256(json.dumps(templates).encode()).hexdigest()[:8]
    pods_path = f"/api/v1/namespaces/{site.name}/pods"
    found = site.cluster.call("GET", f"{pods_path}?labelSelector=fleetplan/group={name}")["items"]
    groups = [[] for _ in range(group["spec"]["replicas"])]
    for pod in found:
        groups[int(pod["metadata"]["labels"]["index"])].append(pod)
    is_ready = [len(pods) == templates["size"] and all(map(_serves, pods)) for pods in groups]
    stale = [n for n, pods in enumerate(groups) if any(_revision(p) != revision for p in pods)]
    for index, pods in enumerate(groups):
        is_broken = sum("deletionTimestamp" not in p["metadata"] for p in pods) < templates["size"]
        if not pods:
            for rank in range(templates["size"]):
                pod = _pod(group, index, rank, revision)
                site.cluster.call("POST", f"{pods_path}?fieldValidation=Strict", pod)
        elif is_broken or (all(is_ready) and [index] == stale[:1]):
            for pod in pods:
                site.cluster.call("DELETE", f"{pods_path}/{pod['metadata']['name']}")
    counts = {"replicas": len(groups), "readyReplicas": sum(is_ready)}
    counts["updatedReplicas"] = len(groups) - len(stale)
    path = f"/apis/{GROUP}/v1/namespaces/{site.name}/{PLURAL}/{name}/status"
    site.cluster.call("PATCH", path, {"status": counts})


def _pod(group, index, rank, revision):
    template = group["spec"]["leaderWorkerTemplate"]["workerTemplate" if rank else "leaderTemplate"]
    owner = {key: group[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: group["metadata"][key] for key in ("name", "uid")}
    labels = template["metadata"]["labels"] | {"index": str(index), "revision": revision}
    name = f"{owner['name']}-{index}" + (f"-{rank}" if rank else "")
    return template | {"metadata": {"name": name, "labels": labels, "ownerReferences": [owner]}}


def _revision(pod):
    return pod["metadata"]["labels"]["revision"]


def _serves(pod):
    return Pod.of(pod).is_ready


@contextmanager
def controller_of(site):
    stopped = threading.Event()

    def run():
        while not stopped.wait(LOOK_S):
            with suppress(RefusedError):  # Something changed between the look and the request.
                path = f"/apis/{GROUP}/v1/namespaces/{site.name}/{PLURAL}"
                for group in site.cluster.call("GET", path)["items"]:
                    _reconcile(site, group)

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _busy_nodes(site):
    ready = (pod for pod in site.pods if pod.is_ready and "fleetplan/group" in pod.labels)
    return sorted(pod.node for pod in ready)


def a_wide_pool_fills_its_nodes_grows_restarts_and_is_replaced(site):
    pool = resized(2).periods[0].pools[0].name
    with controller_of(site):
        site.label(site.export(resized(2)))
        site.apply()
        assert _busy_nodes(site) == site.nodes and len(site.nodes) == 4
        the_router_finds_the_pools_pods(site, pool)
        fewest = site.watch()
        site.label(site.export(resized(3, "engine.version=0.36.0")))
        site.apply()
        assert _busy_nodes(site) == site.nodes and fewest(pool) == 2
        # Another split is another set, which has to take the same nodes.
        site.label(site.export(resized(3, tp=1, pp=4)))
        site.apply("--force")
        eventually(lambda: _busy_nodes(site) == site.nodes)
        assert len(site.names(PLURAL)) == 1


WIDE_STORIES = [a_wide_pool_fills_its_nodes_grows_restarts_and_is_replaced]
