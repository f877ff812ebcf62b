"""One fleet's namespace and nodes in the test cluster, worked as an operator would."""

import re
import subprocess
from collections import Counter

import fleetplan
from real_cluster import PATIENCE_S, RefusedError, eventually

MANIFESTS = "kubernetes.yaml", "schedule.yaml", "gateway"
LABELLING = re.compile(r"kubectl label nodes .* fleetplan/layout=(\S+) +# (\d+) node")


class Site:
    def __init__(self, kubelets, name):
        self.kubelets, self.cluster, self.name = kubelets, kubelets.cluster, name
        self.folder, self.nodes = self.cluster.folder / name, []
        self.env = self.cluster.environment(name) | {"POLL_S": "1"}
        self.cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def export(self, plan, **options):
        """Writes and validates a bundle. Returns a label for each node, as its README asks."""
        named = plan.scenario.model_copy(update={"name": self.name})
        bundle = fleetplan.export(plan.model_copy(update={"scenario": named}), **options)
        bundle.write(self.folder)
        files = (name for name in bundle.files if name.startswith(MANIFESTS))
        # A level's routes have the same names as another's, which a dry run does not mind.
        checked = "--dry-run=server", "--validate=strict"
        self.kubectl("apply", *checked, *(f"--filename={name}" for name in files))
        asked = LABELLING.findall(bundle.files["README.md"])
        return [label for label, count in asked for _ in range(int(count))]

    def label(self, layouts, others=None):
        """Nodes are added as they are needed. `others` has each node's further labels."""
        for number, layout in enumerate(layouts):
            if number == len(self.nodes):
                self.nodes.append(f"{self.name}-{number}")
                self.kubelets.add(self.nodes[-1], {}, gpus=4)
            labels = {"fleetplan/layout": layout, **(others[number] if others else {})}
            path = f"/api/v1/nodes/{self.nodes[number]}"
            self.cluster.call("PATCH", path, {"metadata": {"labels": labels}})

    def deploy(self, plan, **options):
        """A first deployment needs no script."""
        self.label(self.export(plan, **options))
        self.kubectl("apply", "--filename=kubernetes.yaml")

    def apply(self, *options):
        done = self.run("bash", "apply.sh", *options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refusal(self, *options):
        """What `apply.sh` says when it stops."""
        done = self.run("bash", "apply.sh", *options, PATIENCE_S="2")
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def kubectl(self, *arguments):
        done = self.run("kubectl", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *command, **env):
        place = {"cwd": self.folder, "env": self.env | env, "timeout": PATIENCE_S}
        return subprocess.run(command, capture_output=True, text=True, check=False, **place)

    def drain(self, number):
        # Routers of the other fleets in this cluster may stand on the node too.
        options = "--delete-emptydir-data", "--pod-selector=fleetplan/pool"
        self.kubectl("drain", self.nodes[number], *options)

    def may_evict(self, pod):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        try:
            return bool(self.cluster.call("POST", f"{pod.path}/eviction", body))
        except RefusedError as refusal:
            assert refusal.args[0] == 429 and "disruption budget" in refusal.args[1]
            return False

    def names(self, kinds):
        return set(self.kubectl("get", kinds, "--output=name").split())

    @property
    def pods(self):
        return list(self.kubelets.pods[self.name].values())

    def on(self, number):
        """The ready replicas of a node."""
        return [p for p in self.pods if p.pool and p.is_ready and p.node == self.nodes[number]]

    def placed(self):
        return [Counter(pod.pool for pod in self.on(n)) for n in range(len(self.nodes))]

    def expect(self, placement):
        eventually(lambda: self.placed() == placement, saying=self.placed)

    def watch(self):
        """Returns a function for the fewest ready replicas that each pool has had from now on."""
        history = self.kubelets.history[self.name]
        start = len(history) - 1
        return lambda pool: min(ready[pool] for ready in history[start:])
