"""What the manifests promise that a cluster with fake nodes cannot show."""

import re
import subprocess
from collections import Counter

import pytest
import yaml
from hypothesis import given, settings, strategies as st

import fleetplan
from fleetplan.deployment.kubernetes.replica_groups import replica_groups
from fleetplan.deployment.rollout import Rollout
from made_fleets import laid_out, objects, of_pools
from made_plans import changed

TWO_NODES = [{"a": 2}] * 2
NVL = "node_types.hgx.gpu=h100-nvl"


def pod_of(plan):
    return of_pools(plan, "Deployment")[0]["spec"]["template"]["spec"]


def labels_of(plan):
    return list(Rollout.of(plan, None).layouts)


@pytest.mark.parametrize(
    ("engine", "drains"),
    [("{version: 0.35.0}", True), ("{version: 0.15.0}", False), ("{name: trtllm}", False)],
)
def test_a_pod_outlasts_its_longest_request(engine, drains):
    timeout_s = pod_of(laid_out(TWO_NODES, "engine.version=0.35.0"))["containers"][0]["args"]
    timeout_s = int(timeout_s[timeout_s.index("--shutdown-timeout") + 1])
    pod = pod_of(laid_out(TWO_NODES, f"engine={engine}"))
    [container] = pod["containers"]
    waits_s = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert waits_s == (5 if drains else 5 + timeout_s)
    assert pod["terminationGracePeriodSeconds"] > 5 + timeout_s


def test_a_slow_start_stays_within_the_progress_deadline():
    [deployment] = of_pools(laid_out(TWO_NODES, "resilience.startup_s=5000"), "Deployment")
    pod = deployment["spec"]["template"]["spec"]
    probe = pod["containers"][0]["startupProbe"]
    start_s = probe["periodSeconds"] * probe["failureThreshold"]
    assert start_s > 5000
    stop_s = pod["terminationGracePeriodSeconds"]
    assert deployment["spec"]["progressDeadlineSeconds"] > stop_s + start_s


def test_the_offloaded_cache_is_in_the_memory_request_and_in_shared_memory():
    def gib(plan):
        pod = pod_of(plan)
        asked = pod["containers"][0]["resources"]["requests"]["memory"]
        sizes = asked, pod["volumes"][0]["emptyDir"]["sizeLimit"]
        return [int(size.removesuffix("Gi")) for size in sizes]

    plan = laid_out(TWO_NODES)
    [period], [pool] = plan.periods, plan.periods[0].pools
    pool = changed(pool, engine_args=changed(pool.engine_args, kv_offloading_size=99.5))
    assert gib(changed(plan, periods=[changed(period, pools=[pool])])) == [
        size + 100 for size in gib(plan)
    ]


@pytest.mark.parametrize(
    ("checkpoint", "claim", "path"),
    [
        ("/models/fp8", "fleetplan-models", "/models/fp8"),
        ("/mnt/My $(DISK)/fp8/", "fleetplan-mnt-my-d-3c900", "/mnt/My $(DISK)/fp8"),
        ("./fp8", "fleetplan-checkpoints", "/checkpoints/fp8"),
    ],
)
def test_a_checkpoint_on_a_path_is_mounted_where_the_engine_reads_it(checkpoint, claim, path):
    plan = laid_out(TWO_NODES, f"precisions.fp8.checkpoint={checkpoint}")
    pod = pod_of(plan)
    [container] = pod["containers"]
    [volume] = [volume for volume in pod["volumes"] if "persistentVolumeClaim" in volume]
    [mount] = [mount for mount in container["volumeMounts"] if mount["name"] == volume["name"]]
    assert volume["persistentVolumeClaim"]["claimName"] == claim
    assert (mount["mountPath"], mount["subPath"]) == (path, "fp8")
    assert container["args"][0] == path.replace("$", "$$")
    assert f"claimed as `{claim}`" in fleetplan.export(plan).files["README.md"]


@pytest.mark.parametrize("checkpoint", ["org/fp8", "s3://bucket/models/fp8"])
def test_a_checkpoint_that_is_fetched_needs_no_claim(checkpoint):
    plan = laid_out(TWO_NODES, f"precisions.fp8.checkpoint={checkpoint}")
    assert all("emptyDir" in volume for volume in pod_of(plan)["volumes"])


def test_the_root_folder_is_no_checkpoint():
    with pytest.raises(fleetplan.InputError, match="whole container"):
        fleetplan.export(laid_out(TWO_NODES, "precisions.fp8.checkpoint=/"))


@settings(max_examples=15)
@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=4))
def test_no_layout_lets_a_bridged_pair_be_broken(replicas):
    sizes, held = {"a": 1, "b": 2, "c": 4}, Counter(replicas)
    groups = list(replica_groups(Rollout.of(laid_out([held] * 2, NVL, tp=sizes), None)))
    assert sum(group.replicas for group in groups) == 2 * len(replicas)
    pinned = [gpu for group in groups for gpu in group.pinned_gpus]
    if {"a", "b"} <= set(held):
        assert sorted(pinned) == list(range(sum(map(sizes.get, replicas))))
        assert all(len({n // 2 for n in g.pinned_gpus}) == 1 for g in groups if g.slug == "b")
    else:
        assert not pinned


@pytest.mark.parametrize(("link", "starts"), [("NV12", True), ("NODE", False)])
def test_a_pinned_pair_starts_only_on_a_bridge(link, starts, tmp_path):
    deployments = of_pools(laid_out([{"a": 1, "b": 1}] * 2, NVL, tp={"b": 2}), "Deployment")
    pods = [deployment["spec"]["template"]["spec"] for deployment in deployments]
    [check] = [check for pod in pods for check in pod.get("initContainers", [])]
    table = f"\tGPU0\tGPU1\nGPU0\t X \t{link}\nGPU1\t{link}\t X \n\nLegend:\n  NV#  = NVLinks"
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{table}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    done = subprocess.run(check["command"], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, check=False)
    assert (done.returncode == 0) == starts


def test_a_node_keeps_its_label_for_as_long_as_it_holds_the_same():
    [first] = labels_of(laid_out(TWO_NODES))
    assert labels_of(laid_out([{"a": 1}, *TWO_NODES, {"a": 2}]))[1] == first
    assert labels_of(laid_out(TWO_NODES, tp={"a": 2})) != [first]
    assert labels_of(laid_out(TWO_NODES, "name=Another")) != [first]


def test_the_wait_on_a_lost_node_is_the_plans():
    def waits_s(plan):
        return [toleration.get("tolerationSeconds") for toleration in pod_of(plan)["tolerations"]][
            1:
        ]

    assert waits_s(laid_out(TWO_NODES)) == [0, 0]
    assert waits_s(laid_out(TWO_NODES, "resilience.reschedule_s=370")) == [300, 300]
    hasty = fleetplan.export(laid_out(TWO_NODES, "resilience.reschedule_s=30"))
    assert any("--node-monitor-grace-period" in warning for warning in hasty.warnings)


def test_a_cold_start_that_leaves_out_kubernetes_is_corrected():
    plan = laid_out(TWO_NODES, "resilience.spare=cold")
    bundle = fleetplan.export(changed(plan, periods=[changed(plan.periods[0], cold_start_s=328)]))
    # Two replicas each read 9.08 GB, at 1 GB/s.
    assert "a cold spare serves after 388 s, where this plan says 328" in bundle.warnings
    assert "serves within 388 s" in bundle.files["README.md"]


def test_each_further_lost_node_waits_ten_seconds_longer():
    plan = laid_out(TWO_NODES, "resilience={spare: cold, count: 3}")
    assert "serves within 408 s" in fleetplan.export(plan).files["README.md"]


def test_every_object_is_of_the_fleet_and_of_a_kind_that_is_pruned():
    files = fleetplan.export(laid_out(TWO_NODES, "engine.name=trtllm")).files
    [fleet] = re.findall(r"^fleet=(.*)", files["apply.sh"], re.MULTILINE)
    for name, pruned_by in (("kubernetes.yaml", "apply.sh"), ("gateway.yaml", "README.md")):
        for manifest in yaml.safe_load_all(files[name]):
            assert manifest["metadata"]["labels"]["fleetplan/fleet"] == fleet
            assert re.search(
                rf"--prune-allowlist \S*{manifest['apiVersion']}/{manifest['kind']} ",
                files[pruned_by],
            )


def test_an_engines_own_file_is_mounted_and_its_change_restarts_the_pods():
    plan = laid_out(TWO_NODES, "engine.name=trtllm")
    [config], [deployment] = objects(plan, "ConfigMap"), of_pools(plan, "Deployment")
    template = deployment["spec"]["template"]
    [container] = template["spec"]["containers"]
    assert template["spec"]["volumes"][-1]["configMap"]["name"] == config["metadata"]["name"]
    [name] = config["data"]
    assert container["args"][-1] == f"{container['volumeMounts'][-1]['mountPath']}/{name}"
    [pool] = plan.periods[0].pools
    pool = changed(pool, engine_args=changed(pool.engine_args, enable_prefix_caching=True))
    other = changed(plan, periods=[changed(plan.periods[0], pools=[pool])])
    assert of_pools(other, "Deployment")[0]["spec"]["template"]["metadata"] != template["metadata"]
