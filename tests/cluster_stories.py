"""What an operator does with a bundle, and what Kubernetes must then do. Each takes a `Site`."""

import json
import threading
import urllib.request
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from made_fleets import laid_out, planned
from real_cluster import LOOPBACK, eventually, running
from real_parts import free_port, program

ZONE, PRODUCT = "topology.kubernetes.io/zone", "nvidia.com/gpu.product"
COLD = "resilience.spare=cold"
SILENCE_S = 49  # that Kubernetes allows a node by default, less the rounding of its timestamps
LATENESS_S = 10  # of the controllers, on a machine that other tests keep busy


def nodes_of(period):
    return [layout.replicas for layout in period.placement for _ in range(layout.count)]


def a_cold_spare_gets_a_lost_nodes_pods_in_the_plans_time(site):
    plan = laid_out([{"a": 3}, {"a": 1, "b": 2}], COLD)
    site.deploy(plan)
    site.expect([{"a": 3}, {"a": 1, "b": 2}, {}])
    lost_at = site.kubelets.power_off(site.nodes[1])
    site.expect([{"a": 3}, {}, {"a": 1, "b": 2}])
    made = [pod.manifest["metadata"]["creationTimestamp"] for pod in site.on(2)]
    waited_s = (datetime.fromisoformat(max(made)) - lost_at).total_seconds()
    assert SILENCE_S <= waited_s <= plan.scenario.resilience.reschedule_s + LATENESS_S
    assert ": 0 of 1" in site.refusal()


def a_plan_is_placed_as_planned_and_grows_into_its_next_quarter(site):
    plan = planned()
    first, second = plan.periods
    site.label(site.export(plan))
    site.apply()
    site.expect(nodes_of(first))
    the_router_finds_the_pools_pods(site, first.pools[1].name)
    before = {pod.name for pod in site.pods}
    fewest = site.watch()
    site.label(site.export(plan, period=second.period))
    site.apply()
    site.expect(nodes_of(second))
    assert all(fewest(pool.name) >= pool.replicas - 1 for pool in first.pools)
    assert before & {pod.name for pod in site.on(0)}


def a_drain_leaves_the_cover_for_a_failure(site):
    site.deploy(laid_out([{"a": 2}] * 3, "resilience.upgrade_nodes=1"))
    site.expect([{"a": 2}] * 3)
    site.drain(0)
    # The other nodes have free GPUs, but a fuller node would take more with it when it fails.
    eventually(lambda: sum(map(_is_unschedulable, site.pods)) == 2)
    site.expect([{}, {"a": 2}, {"a": 2}])
    assert not site.may_evict(site.on(1)[0])
    unready = site.on(2)[0]
    status = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    site.cluster.call("PATCH", f"{unready.path}/status", status)
    assert site.may_evict(unready)
    site.kubectl("uncordon", site.nodes[0])
    site.expect([{"a": 2}] * 3)


def a_cold_spare_takes_a_drained_node_and_is_then_freed(site):
    site.deploy(laid_out([{"a": 3}, {"a": 2}], COLD))
    site.expect([{"a": 3}, {"a": 2}, {}])
    fewest = site.watch()
    site.drain(1)
    site.expect([{"a": 3}, {}, {"a": 2}])
    site.kubectl("uncordon", site.nodes[1])
    site.apply()
    site.expect([{"a": 3}, {"a": 2}, {}])
    assert fewest("a") == 4


def a_rollout_takes_one_replica_at_a_time_and_stops_at_a_broken_one(site):
    nodes = [{"a": 2}, {"a": 1}]
    site.deploy(laid_out(nodes, "engine.version=0.20.0"))
    site.expect(nodes)
    fewest = site.watch()
    site.label(site.export(laid_out(nodes, "engine.version=0.21.0")))
    assert "not covered against a failure" in site.apply()
    site.expect(nodes)
    assert {_image(pod).rpartition(":")[2] for pod in site.on(0) + site.on(1)} == {"v0.21.0"}
    site.kubelets.broken_images.add(_image(site.on(0)[0]).replace("0.21.0", "0.22.1"))
    site.export(laid_out(nodes, "engine.version=0.22.1"))
    # This stands in for the hour that a pod may take to start.
    script = site.folder / "apply.sh"
    script.write_text(script.read_text().replace("\nlongest_start_s=", "\nlongest_start_s=2 _="))
    assert "does not come up" in site.refusal()
    assert fewest("a") == 2


def the_next_bundle_replaces_the_last_one_and_nothing_else(site):
    old, new = [{"a": 2, "b": 2}] * 3, [{"a": 1, "b": 3}, {"a": 1, "b": 3}, {"a": 3, "b": 1}]
    site.deploy(laid_out([*old, {"c": 1}, {"c": 1}]))
    site.expect([*old, {"c": 1}, {"c": 1}])
    other = {"app.kubernetes.io/managed-by": "fleetplan", "fleetplan/fleet": "other"}
    for name, labels in (("yours", {}), ("others", other)):
        text = json.dumps(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}}
        )
        (site.folder / "own.json").write_text(text)
        site.kubectl("apply", "--filename=own.json")
    # Those of 1.0.0 have no such label.
    site.kubectl("label", "deployments", "--selector=fleetplan/group", "fleetplan/pool-")
    fewest = site.watch()
    site.label([*site.export(laid_out(new)), None, None])
    said = site.refusal()
    assert "no pool c" in said and fewest("c") == 2, said
    site.apply("--retire")
    site.expect([*new, {}, {}])
    assert fewest("a") >= 2 and fewest("b") >= 4  # what the loss of a node leaves, old or new
    kinds = "deployments,services,configmaps,poddisruptionbudgets,roles,rolebindings"
    in_bundle = set(site.kubectl("get", "--filename=kubernetes.yaml", "--output=name").split())
    assert site.names(kinds) - in_bundle == {"configmap/yours", "configmap/others"}


def the_routes_change_before_a_pool_gives_up_a_node(site):
    site.deploy(laid_out([{"a": 2}] * 3))
    site.kubectl("apply", "--filename=gateway.yaml")
    site.expect([{"a": 2}] * 3)
    site.label([None, *site.export(laid_out([{"a": 2}, {"a": 2}, {"b": 2}, {"b": 2}]))])
    said = site.apply()
    assert said.index("httproute") < said.index("leaves")
    site.expect([{}, {"a": 2}, {"a": 2}, {"b": 2}, {"b": 2}])
    smaller = site.export(laid_out([{"a": 2}, {"b": 2}, {"b": 2}], "resilience.lose=none"))
    site.label([None, None, *smaller])
    assert "httproute" in site.apply()
    site.expect([{}, {}, {"a": 2}, {"b": 2}, {"b": 2}])


def a_pool_hands_its_nodes_to_another_and_one_of_them_always_serves(site):
    site.deploy(laid_out([{"a": 1}] * 2, "resilience.lose=none", tp={"a": 4}))
    site.expect([{"a": 1}] * 2)
    history = site.kubelets.history[site.name]
    start = len(history) - 1
    site.label(site.export(laid_out([{"b": 1}] * 2, "resilience.lose=none", tp={"b": 4})))
    said = site.refusal("--retire")
    assert "Keep the old routes" in said and "b: 0 ready of the 2" in said
    site.expect([{"a": 1}] * 2)
    assert "b: 1 ready of the 2" in site.refusal("--force")
    assert "--retire --force" in site.refusal("--retire")
    site.expect([{"b": 1}, {"a": 1}])
    site.env["PATIENCE_S"] = "2"
    site.apply("--retire", "--force")
    site.expect([{"b": 1}] * 2)
    assert all(ready["a"] + ready["b"] for ready in history[start:])


def a_restart_with_nothing_to_spare_has_to_be_forced(site):
    changes = "resilience.lose=none", "engine.version=0.20.0"
    site.deploy(laid_out([{"a": 2}], *changes))
    site.expect([{"a": 2}])
    fewest = site.watch()
    site.apply()  # The same bundle restarts nothing.
    site.export(laid_out([{"a": 2}], *changes, "engine.version=0.21.0"))
    assert "has 2 ready and must keep 2" in site.refusal() and fewest("a") == 2
    site.apply("--force")
    eventually(lambda: [_image(pod).rpartition(":")[2] for pod in site.on(0)] == ["v0.21.0"] * 2)


def a_spare_keeps_a_pools_only_replica(site):
    site.deploy(laid_out([{"a": 1}], COLD))
    site.expect([{"a": 1}, {}])
    site.drain(0)
    site.expect([{}, {"a": 1}])
    site.kubectl("uncordon", site.nodes[0])
    fewest = site.watch()
    assert "last ready replica of a" in site.refusal() and fewest("a") == 1


def a_move_that_would_drop_the_service_has_to_be_forced(site):
    site.deploy(laid_out([{"a": 1}], "resilience.lose=none"))
    site.expect([{"a": 1}])
    fewest = site.watch()
    site.label(site.export(laid_out([{"a": 1}], "resilience.lose=none", tp={"a": 4})))
    assert "--force" in site.refusal() and fewest("a") == 1
    site.env["PATIENCE_S"] = "2"
    site.apply("--force")
    eventually(lambda: [_gpus(pod) for pod in site.on(0)] == [4])
    site.kubectl("label", "--overwrite", "service/a", "fleetplan/fleet=other")
    assert "Service a" in site.refusal()


def pods_keep_to_the_planned_gpu_and_zone(site):
    plan = laid_out([{"a": 1}] * 2, "resilience={lose: zone, zones: 2}", zones=[0, 1])
    layouts = site.export(plan)
    right = [{ZONE: f"{site.name}-{n}", PRODUCT: "NVIDIA-H100-80GB-HBM3"} for n in range(2)]
    site.label(layouts, [right[0], right[0]])
    site.kubectl("apply", "--filename=kubernetes.yaml")
    eventually(lambda: any(_is_unschedulable(pod, "anti-affinity") for pod in site.pods))
    eventually(lambda: sum(site.placed(), Counter()) == {"a": 1})
    site.label(layouts, [right[0], right[1] | {PRODUCT: "NVIDIA-H100-PCIe"}])
    site.kubectl("delete", "pods", "--selector=fleetplan/pool")
    site.expect([{"a": 1}, {}])
    eventually(lambda: any(map(_is_unschedulable, site.pods)))
    site.label(layouts, right)
    site.expect([{"a": 1}, {"a": 1}])


def pinned_replicas_wait_for_their_volume_and_share_no_gpu(site):
    nodes, changes = [{"a": 2, "b": 1}] * 2, ["node_types.hgx.gpu=h100-nvl"]
    changes.append("precisions.fp8.checkpoint=/models/fp8")
    site.label(site.export(laid_out(nodes, *changes, tp={"b": 2})))
    assert "persistentvolumeclaim/fleetplan-models" in site.refusal()
    _claim(site, "fleetplan-models")
    site.apply()
    site.expect(nodes)
    for number in range(2):
        pinned = {_pinned(pod): pod.pool for pod in site.on(number)}
        assert pinned == {"0,1": "b", "2": "a", "3": "a"}


def every_engines_bundle_is_accepted(site):
    for engine in ("sglang", "trtllm"):
        # Left bare, kubectl would read these as a boolean and a number.
        changes = f"engine.name={engine}", "precisions.fp8.checkpoint='1e3'"
        site.export(laid_out([{"y": 1}] * 2, *changes))


def the_router_finds_the_pools_pods(site, pool):
    """With its exported arguments and its own account, but on loopback."""
    router = next(pod for pod in site.pods if pod.labels.get("fleetplan/router") == pool)
    spec, port = router.manifest["spec"], free_port()
    arguments = [word.replace("$(NAMESPACE)", site.name) for word in spec["containers"][0]["args"]]
    places = {"host": LOOPBACK, "prometheus-host": LOOPBACK, "port": port}
    for flag, value in (places | {"prometheus-port": free_port()}).items():
        arguments[arguments.index(f"--{flag}") + 1] = str(value)
    token = site.kubectl("create", "token", spec["serviceAccountName"]).strip()
    addresses = {pod.name: pod.manifest["status"]["podIP"] for pod in site.pods if pod.pool}

    def own_urls():
        pods = (pod for pod in site.pods if pod.pool == pool and pod.name in addresses)
        return {f"http://{addresses[pod.name]}:8000" for pod in pods if pod.is_ready}

    with ExitStack() as stack:
        for address in addresses.values():
            server = stack.enter_context(ThreadingHTTPServer((address, 8000), _Healthy))
            threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
            stack.callback(server.shutdown)
        env = site.cluster.environment(site.name, token)
        stack.enter_context(running([program("vllm-router"), *arguments], site.folder / "log", env))
        eventually(lambda: _workers(port) == own_urls())


class _Healthy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/health" else 404)
        self.end_headers()

    def log_message(self, *_):
        pass


def _workers(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://{LOOPBACK}:{port}/list_workers") as answer:
        return set(json.load(answer)["urls"])
    return None


def _claim(site, name):
    room = {"storage": "1Ti"}
    volume = {"capacity": room, "accessModes": ["ReadOnlyMany"], "hostPath": {"path": "/unused"}}
    claim = {"resources": {"requests": room}, "accessModes": ["ReadOnlyMany"]}
    claims = f"namespaces/{site.name}/persistentvolumeclaims"
    for path, spec in (("persistentvolumes", volume), (claims, claim)):
        site.cluster.call("POST", f"/api/v1/{path}", {"metadata": {"name": name}, "spec": spec})


def _is_unschedulable(pod, why=""):
    conditions = pod.manifest["status"].get("conditions", [])
    refusals = [
        condition["message"]
        for condition in conditions
        if condition.get("reason") == "Unschedulable"
    ]
    return bool(pod.pool) and any(why in message for message in refusals)


def _container(pod):
    return pod.manifest["spec"]["containers"][0]


def _image(pod):
    return _container(pod)["image"]


def _gpus(pod):
    return int(_container(pod)["resources"]["limits"]["nvidia.com/gpu"])


def _pinned(pod):
    return next(o["value"] for o in _container(pod)["env"] if o["name"] == "NVIDIA_VISIBLE_DEVICES")


STORIES = [
    a_cold_spare_gets_a_lost_nodes_pods_in_the_plans_time,
    a_plan_is_placed_as_planned_and_grows_into_its_next_quarter,
    the_next_bundle_replaces_the_last_one_and_nothing_else,
    the_routes_change_before_a_pool_gives_up_a_node,
    a_pool_hands_its_nodes_to_another_and_one_of_them_always_serves,
    a_restart_with_nothing_to_spare_has_to_be_forced,
    a_spare_keeps_a_pools_only_replica,
    a_rollout_takes_one_replica_at_a_time_and_stops_at_a_broken_one,
    a_cold_spare_takes_a_drained_node_and_is_then_freed,
    a_drain_leaves_the_cover_for_a_failure,
    a_move_that_would_drop_the_service_has_to_be_forced,
    pods_keep_to_the_planned_gpu_and_zone,
    pinned_replicas_wait_for_their_volume_and_share_no_gpu,
    every_engines_bundle_is_accepted,
]
