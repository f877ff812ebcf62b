"""Nodes with no machine behind them. This does what their kubelets would tell the API server."""

import json
import socket
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

from real_cluster import RefusedError

HEARTBEAT_S = 10  # as a kubelet's
START_S = STOP_S = 0.2  # so that a new pod is made while the old one still holds its GPUs
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class Pod(NamedTuple):
    name: str
    labels: dict
    node: str | None
    is_ready: bool
    is_stopping: bool
    manifest: dict

    @classmethod
    def of(cls, manifest):
        metadata, conditions = manifest["metadata"], manifest["status"].get("conditions", [])
        is_stopping = "deletionTimestamp" in metadata
        is_ready = any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            for condition in conditions
        )
        place = metadata["name"], metadata["labels"], manifest["spec"].get("nodeName")
        return cls(*place, is_ready and not is_stopping, is_stopping, manifest)

    @property
    def pool(self):
        return self.labels.get("fleetplan/pool")

    @property
    def path(self):
        return f"/api/v1/namespaces/{self.manifest['metadata']['namespace']}/pods/{self.name}"


class Kubelets:
    def __init__(self, cluster):
        self.cluster, self.lock, self.addresses = cluster, threading.Lock(), count(1)
        self.alive, self.last_beat, self.handled, self.broken_images = set(), {}, set(), set()
        self.pods = defaultdict(dict)
        """By namespace and name. Each inner table is replaced, never changed."""
        self.history = defaultdict(list)
        """By namespace: the ready replicas of each pool, after every change of any pod."""

    def add(self, name, labels, gpus):
        room = {"cpu": "64", "memory": "512Gi", "pods": "110", "nvidia.com/gpu": str(gpus)}
        room["rdma/ib"] = "1"
        status = {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}}
        self.cluster.call("POST", LEASES, {"metadata": {"name": name}, "spec": {}})
        # A controller that first sees a lease with no time takes no later one for a renewal.
        with self.lock:
            self.alive.add(name)
            self._beat(name)
        self.cluster.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})

    def power_off(self, name):
        """Just after a heartbeat, which is the worst case. Returns the time."""
        with self.lock:
            self._beat(name)
            self.alive.remove(name)
        return self.last_beat[name]

    def _beat(self, name):
        self.last_beat[name] = now = datetime.now(UTC)
        renewed = {"renewTime": now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        self.cluster.call("PATCH", f"{LEASES}/{name}", {"spec": renewed})

    def keep_alive(self, stopped):
        while not stopped.wait(HEARTBEAT_S):
            with self.lock:
                for name in self.alive:
                    self._beat(name)

    def watch(self, events, stopped):
        with suppress(OSError):
            for line in events:
                event = json.loads(line)
                pod, namespace = Pod.of(event["object"]), event["object"]["metadata"]["namespace"]
                pods = self.pods[namespace] | {pod.name: pod}
                if event["type"] == "DELETED":
                    del pods[pod.name]
                self.history[namespace].append(
                    Counter(pod.pool for pod in pods.values() if pod.is_ready and pod.pool)
                )
                self.pods[namespace] = pods
                self._answer(pod, stopped)

    def _answer(self, pod, stopped):
        event = pod.manifest["metadata"]["uid"], pod.is_stopping
        if pod.node not in self.alive or event in self.handled:
            return
        self.handled.add(event)
        if pod.is_stopping:
            self._later(STOP_S, stopped, "DELETE", pod.path, {"gracePeriodSeconds": 0})
            return
        is_ready = pod.manifest["spec"]["containers"][0]["image"] not in self.broken_images
        high, low = divmod(next(self.addresses), 250)
        status = {"phase": "Running", "podIP": f"127.2.{high}.{low + 1}"}
        status["conditions"] = [{"type": "Ready", "status": str(is_ready)}]
        self._later(START_S, stopped, "PATCH", f"{pod.path}/status", {"status": status})

    def _later(self, delay_s, stopped, *request):
        def send():
            with suppress(RefusedError, OSError):  # The pod, or the cluster, is gone by now.
                if not stopped.wait(delay_s):
                    self.cluster.call(*request)

        threading.Thread(target=send, daemon=True).start()


@contextmanager
def kubelets_of(cluster):
    kubelets, stopped, connection = Kubelets(cluster), threading.Event(), cluster.connect(None)
    events = cluster.send(connection, "GET", "/api/v1/pods?watch=true&resourceVersion=0")
    threads = [
        threading.Thread(target=kubelets.watch, args=(events, stopped), daemon=True),
        threading.Thread(target=kubelets.keep_alive, args=(stopped,), daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield kubelets
    finally:
        stopped.set()
        connection.sock.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()
        connection.close()
