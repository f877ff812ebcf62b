"""Kubernetes' own API server, scheduler and controllers, on loopback."""

import http.client
import json
import os
import secrets
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from real_parts import PATIENCE_S, free_port, program, until

LOOPBACK = "127.0.0.1"
THRIFTY = {"GOGC": "400"}  # Go's programs then spend memory to save time.
# `kubectl apply` spends nine tenths of its time on the server's schema, to patch and to validate.
# It has the same schema built in, and `Site` has the server validate each bundle once.
QUICK_APPLY = [{"name": name, "default": "false"} for name in ("openapi-patch", "validate")]
KUBERC = {
    "apiVersion": "kubectl.config.k8s.io/v1beta1",
    "kind": "Preference",
    "defaults": [{"command": "apply", "options": QUICK_APPLY}],
}
CONTROLLERS = (
    "deployment,replicaset,disruption,garbagecollector,nodelifecycle,taint-eviction-controller,"
    "serviceaccount,persistentvolume-binder"
)

eventually = partial(until, pause_s=0.1)


class RefusedError(Exception):
    """Its arguments are the status and the text of the API server's answer."""


class Cluster:
    def __init__(self, folder: Path):
        self.folder, self.port, self.token = folder, free_port(), secrets.token_hex()
        self.certificate = folder / "certificates" / "apiserver.crt"
        self.lock, self.connection = threading.Lock(), None

    def kubeconfig(self, namespace="default", token=None):
        server = {"server": f"https://{LOOPBACK}:{self.port}"}
        server["certificate-authority"] = str(self.certificate)
        context = {"cluster": "own", "user": "own", "namespace": namespace}
        config = {
            "clusters": [{"name": "own", "cluster": server}],
            "users": [{"name": "own", "user": {"token": token or self.token}}],
            "contexts": [{"name": "own", "context": context}],
            "current-context": "own",
        }
        path = self.folder / f"{secrets.token_hex(8)}.kubeconfig"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        return path

    def environment(self, namespace="default", token=None):
        """Nothing is inherited, so that no program can find another cluster."""
        path = os.pathsep.join([str(Path(program("kubectl")).parent), os.defpath])
        places = {"HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig(namespace, token))}
        return {"PATH": path, "GOGC": "off", **places}  # kubectl ends before it needs to collect.

    def connect(self, timeout=PATIENCE_S):
        trust = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection(LOOPBACK, self.port, context=trust, timeout=timeout)

    def send(self, connection, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        connection.request(method, path, body and json.dumps(body), headers)
        answer = connection.getresponse()
        if answer.status >= 400:
            raise RefusedError(answer.status, answer.read().decode())
        return answer

    def call(self, method, path, body=None):
        """All calls share a connection, since a handshake for each would starve the heartbeats."""
        with self.lock:
            self.connection = self.connection or self.connect()
            try:
                return json.load(self.send(self.connection, method, path, body))
            except (OSError, http.client.HTTPException):
                self.connection.close()
                self.connection = None
                raise

    def is_up(self):
        with suppress(OSError, RefusedError):
            return self.call("GET", "/api/v1/namespaces/kube-node-lease")
        return None


@contextmanager
def running(command, log: Path, env):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, cwd=log.parent)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def control_plane(folder: Path):
    cluster = Cluster(folder)
    subprocess.run([program("openssl"), "genrsa", "-out", folder / "key"], check=True)
    (folder / ".kube").mkdir()
    (folder / ".kube" / "kuberc").write_text(json.dumps(KUBERC))
    (folder / "tokens.csv").write_text(f"{cluster.token},admin,admin,system:masters\n")
    clients, peers = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
    etcd = {
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
        "unsafe-no-fsync": "true",
    }
    server = {
        "etcd-servers": clients,
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "endpoint-reconciler-type": "none",
        "secure-port": cluster.port,
        "cert-dir": cluster.certificate.parent,
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-key-file": "key",
        "service-account-signing-key-file": "key",
        "service-account-issuer": f"https://{LOOPBACK}:{cluster.port}",
        "service-cluster-ip-range": "127.1.0.0/24",
        "watch-cache": "false",  # With etcd 3.4, a list may wait for seconds on a quiet cache.
        "disable-admission-plugins": "TaintNodesByCondition",
    }
    client = {"kubeconfig": cluster.kubeconfig(), "secure-port": 0, "leader-elect": "false"}
    client |= {"kube-api-qps": 500, "kube-api-burst": 500}
    with ExitStack() as stack:

        def start(name, flags):
            command = [program(name), *(f"--{key}={value}" for key, value in flags.items())]
            stack.enter_context(running(command, folder / f"{name}.log", THRIFTY))

        start("etcd", etcd)
        start("kube-apiserver", server)
        eventually(cluster.is_up)
        start("kube-scheduler", client)
        start("kube-controller-manager", client | {"controllers": CONTROLLERS})
        yield cluster
