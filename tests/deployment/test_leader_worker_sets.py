"""What `export` writes for replicas of several nodes."""

import os
import subprocess

import pytest
import yaml

import fleetplan
from made_fleets import objects
from wide_fleets import BAND, resized, wide_plan, wide_scenario

RANKS = {"tp": 1, "pp": 1, "ep": 4}


def templates(plan):
    [group] = objects(plan, "LeaderWorkerSet")
    both = group["spec"]["leaderWorkerTemplate"]
    return both["leaderTemplate"], both["workerTemplate"]


def arguments(template):
    return " ".join(template["spec"]["containers"][0]["args"])


def test_the_pods_take_exactly_the_gpus_that_the_plan_pays_for():
    [group], [period] = objects(wide_plan(), "LeaderWorkerSet"), wide_plan().periods
    assert (
        group["spec"]["replicas"] * group["spec"]["leaderWorkerTemplate"]["size"]
        == period.nodes["pair"]
    )
    for template in templates(wide_plan()):
        limits = template["spec"]["containers"][0]["resources"]["limits"]
        assert limits == {"nvidia.com/gpu": 2, "rdma/ib": 1}


def test_over_tcp_no_adapter_is_asked_for():
    text = fleetplan.export(resized(2, "node_types.pair.fabric=tcp")).files["kubernetes.yaml"]
    assert "rdma" not in text and "NCCL_NET" not in text


def test_only_leaders_are_routed_to_and_scraped():
    leader, worker = (template["metadata"] for template in templates(wide_plan()))
    selector = objects(wide_plan(), "Service")[0]["spec"]["selector"].items()
    assert selector <= leader["labels"].items() and not selector <= worker["labels"].items()
    assert "prometheus.io/scrape" in leader["annotations"].keys() - worker["annotations"].keys()


def test_a_drain_may_take_no_more_workers_than_the_pool_can_spare_replicas():
    _, worker = templates(wide_plan())
    budgets = (manifest["spec"] for manifest in objects(wide_plan(), "PodDisruptionBudget"))
    labels = worker["metadata"]["labels"].items()
    [budget] = (budget for budget in budgets if budget["selector"]["matchLabels"].items() <= labels)
    assert budget["maxUnavailable"] == 1


def test_a_worker_runs_the_leaders_command_without_a_server():
    leader, worker = map(arguments, templates(resized(2, **RANKS)))
    assert worker == f"{leader} --headless"
    assert "--tensor-parallel-size 1 --data-parallel-size 4 --nnodes 2 --enable-expert" in leader
    assert leader.endswith("--master-addr $(LWS_LEADER_ADDRESS) --node-rank $(LWS_WORKER_INDEX)")


@pytest.mark.parametrize(
    ("rank", "ending"), [("0", "0\n"), ("1", "1 --headless\n"), ("2", None), ("", None)]
)
def test_serve_starts_each_node_in_its_place(tmp_path, rank, ending):
    fleetplan.export(wide_plan()).write(tmp_path / "bundle")
    (tmp_path / "vllm").write_text('#!/bin/sh\necho "$NCCL_NET $*"\n')
    (tmp_path / "vllm").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "LEADER": "first", "NODE_RANK": rank}
    command = ["bash", tmp_path / "bundle" / "serve.sh", wide_plan().periods[0].pools[0].name]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if ending:
        assert done.stdout.startswith("IB serve ")
        assert done.stdout.endswith(f"--master-addr first --node-rank {ending}")
    else:
        assert done.returncode == 2 and "NODE_RANK=0|1" in done.stderr


def test_a_days_schedule_switches_whole_replicas():
    band = wide_scenario().bands[0].model_dump(include={"name", "input_tokens", "output_tokens"})
    band |= BAND | {"peak_rps": 14, "profile": [1] * 12 + [10] * 12}
    offer = {"name": "hourly", "kind": "rent", "billing": "hourly", "price_per_gpu_hour": 3.5}
    node = wide_scenario().node_types[0].model_dump(exclude_defaults=True) | {"offers": [offer]}
    plan = fleetplan.plan(wide_scenario(bands=[band], node_types=[node], pp=[2]))
    peak, trough = (level.pools[0].replicas for level in plan.periods[0].levels)
    [scaled] = yaml.safe_load_all(fleetplan.export(plan).files["schedule.yaml"])
    sets = {
        manifest["metadata"]["name"]: manifest["spec"]
        for manifest in objects(plan, "LeaderWorkerSet")
    }
    target = scaled["spec"]["scaleTargetRef"]
    assert target["kind"] == "LeaderWorkerSet" and "replicas" not in sets.pop(target["name"])
    assert scaled["spec"]["maxReplicaCount"] == peak - trough > 0
    assert [spec["replicas"] for spec in sets.values()] == [trough]
