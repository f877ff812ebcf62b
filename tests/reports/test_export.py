"""The exported scripts, run against a stand-in for `vllm`, and the manifests' own promises."""

import json
import os
import re
import subprocess
from collections import Counter

import numpy as np
import pytest
import yaml
from hypothesis import given, strategies as st

import fleetplan
from fleetplan.deployment.rollout import slugs
from fleetplan.loading import revise_scenario
from made_fleets import objects, of_pools

DNS_LABEL = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
RECORDER = """#!/bin/sh
printf '%s\\0' "$@" > "$CALLS/$$"
"""


def calls_of(plan, folder, script, *arguments, env=(), **options):
    """The arguments that `vllm` is given, each time that the script calls it."""
    fleetplan.export(plan, **options).write(folder)
    (folder / "calls").mkdir()
    (folder / "vllm").write_text(RECORDER)
    (folder / "vllm").chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "CALLS": str(folder / "calls"), **dict(env)}
    subprocess.run(["bash", script, *arguments], cwd=folder, env=env, check=True)
    return [path.read_text("utf-8").split("\0")[:-1] for path in (folder / "calls").iterdir()]


def flag(call, name):
    return call[call.index(name) + 1]


def requests_of(text):
    return [json.loads(line) for line in text.splitlines()]


def revised(plan, *overrides):
    return plan.model_copy(update={"scenario": revise_scenario(plan.scenario, overrides)})


def test_a_quantised_pool_never_starts_on_the_16_bit_weights(plan, folder, cli, tmp_path):
    outcome = cli("export", folder / "plan.json", "-o", "out")
    assert outcome.code == 0 and "set precisions.fp8-kv8.checkpoint" in outcome.err
    with pytest.raises(subprocess.CalledProcessError):
        calls_of(plan, tmp_path, "serve.sh", "chat-1")
    assert not list((tmp_path / "calls").iterdir())
    container = objects(plan, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]
    assert container["args"][0] == "$(CHECKPOINT)"
    assert "optional" not in container["env"][-1]["valueFrom"]["configMapKeyRef"]


@pytest.mark.parametrize("checkpoint", ["--trust-remote-code", r'"a\nb"'])
def test_a_checkpoint_that_is_no_name_is_refused(plan, checkpoint):
    with pytest.raises(fleetplan.InputError, match=r"precisions\.fp8-kv8\.checkpoint"):
        fleetplan.export(revised(plan, f"precisions.fp8-kv8.checkpoint={checkpoint}"))


@pytest.mark.parametrize("script", ["serve.sh", "benchmark.sh"])
def test_hostile_names_run_nothing(hostile_plan, names, script, tmp_path):
    slug = objects(hostile_plan, "Service")[0]["metadata"]["name"]
    calls = calls_of(hostile_plan, tmp_path, script, slug, "url")
    assert calls and all(names["checkpoint"] in call for call in calls)
    assert not (tmp_path / "ran").exists()


def test_hostile_names_stay_text_in_yaml(hostile_plan, names):
    routes = yaml.safe_load(fleetplan.export(hostile_plan).files["routing.yaml"])["routes"]
    assert [(route["band"], route["priority"]) for route in routes] == list(
        zip(names["bands"], (1, 0), strict=True)
    )
    [deployment] = of_pools(hostile_plan, "Deployment")
    assert re.fullmatch(DNS_LABEL, deployment["metadata"]["name"])
    args = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert args[0] == "$$(touch ran) 'x' $$HOME"


@given(st.lists(st.text("aA1 +-é日$"), unique=True))
def test_different_names_get_different_dns_labels(names):
    given_slugs = slugs(names, "pool")
    assert len(set(given_slugs.values())) == len(names)
    assert all(re.fullmatch(DNS_LABEL, slug) for slug in given_slugs.values())


@pytest.mark.parametrize(
    "names",
    [
        ("customer-support-assistant-en", "customer-support-assistant-zh"),
        ("聊天", "摘要"),
        ("résumé", "resume"),
        ("C++", "C#"),
    ],
)
def test_a_slug_follows_from_its_own_name_alone(names):
    alone = {name: slugs([name], "band")[name] for name in names}
    assert slugs(names, "band") == slugs(reversed(names), "band") == alone
    assert len(set(alone.values())) == len(names)
    assert max(map(len, alone.values())) <= 24


def test_plain_names_keep_their_slugs_and_look_alikes_never_swap():
    plain = {"chat+bulk-1": "chat-bulk-1", "Long docs_2": "long-docs-2", "70b": "pool-70b"}
    assert slugs(plain, "pool") == plain
    alike = slugs(["Chat", "chat"], "band")
    assert alike == slugs(["chat", "Chat"], "band") and "chat" not in alike.values()


def test_the_manifests_alone_give_the_plans_failure_cover(plan):
    period = plan.periods[-1]
    pods, most_on_a_node, gpus_on_a_node, nodes = Counter(), Counter(), Counter(), {}
    for deployment in of_pools(plan, "Deployment", period=period.period):
        labels, spec = (
            deployment["spec"]["selector"]["matchLabels"],
            deployment["spec"]["template"]["spec"],
        )
        pool, layout = labels["fleetplan/pool"], labels["fleetplan/layout"]
        [spread] = spec["topologySpreadConstraints"]
        assert spread["labelSelector"]["matchLabels"] == labels
        assert spread["whenUnsatisfiable"] == "DoNotSchedule" and spread["minDomains"] > 5000
        pods[pool] += deployment["spec"]["replicas"]
        most_on_a_node[pool] = max(most_on_a_node[pool], spread["maxSkew"])
        gpus = spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]
        gpus_on_a_node[layout] += spread["maxSkew"] * gpus
        nodes[layout] = max(
            nodes.get(layout, 0), deployment["spec"]["replicas"] / spread["maxSkew"]
        )
    assert pods == {pool.name: pool.replicas for pool in period.pools}
    assert max(gpus_on_a_node.values()) <= 4 and sum(nodes.values()) <= period.nodes["hgx"]
    alive = {pool.name: pool.replicas_alive for pool in period.pools}
    assert pods - most_on_a_node == alive
    budgets = of_pools(plan, "PodDisruptionBudget", period=period.period)
    assert {
        budget["metadata"]["name"]: budget["spec"]["minAvailable"] for budget in budgets
    } == alive


def test_a_band_of_fixed_lengths_is_sent_at_its_peak_with_its_bursts(plan, tmp_path):
    arguments = "benchmark.sh", "documents-1", "url"
    calls = calls_of(plan, tmp_path, *arguments, env={"CHECKPOINT": "x"}, period="2027Q4")
    [run] = [call for call in calls if "--request-rate" in call]
    names = "request-rate", "burstiness", "random-input-len", "random-output-len", "num-prompts"
    by_hand = [8 * 1.5, 1 / 1.25**2, 12_000, 16, 8 * 1.5 * 600]
    assert [float(flag(run, f"--{name}")) for name in names] == pytest.approx(by_hand)
    assert f"fleetplan_replicas={plan.periods[1].pools[1].replicas_alive}" in run


def test_a_slice_of_a_pool_gets_its_share_of_the_rate(plan, tmp_path):
    arguments = "benchmark.sh", "documents-1", "url"
    calls = calls_of(plan, tmp_path, *arguments, env={"CHECKPOINT": "x"}, replicas=1)
    [rate] = [float(flag(call, "--request-rate")) for call in calls if "--request-rate" in call]
    alive = plan.periods[0].pools[1].replicas_alive
    assert alive > 1 and rate == pytest.approx(8 / alive, rel=1e-5)


def test_a_pool_too_busy_for_one_client_is_sliced(plan):
    bundle = fleetplan.export(revised(plan, "bands.documents.peak_rps=250"))
    alive = plan.periods[0].pools[1].replicas_alive
    assert f"--request-rate {250 * int(alive * 0.8) / alive:.6g} " in bundle.files["benchmark.sh"]
    assert "only a slice of documents-1" in bundle.warnings[-1]


def test_varied_lengths_keep_their_tail(plan):
    requests = requests_of(fleetplan.export(plan).files["requests/chat-1.chat.jsonl"])
    prompts = [request["input_length"] for request in requests]
    assert np.percentile(prompts, [50, 95, 100]) == pytest.approx([400, 1500, 3000], rel=0.04)
    assert len({request["hash_ids"][0] for request in requests}) == len(requests) == 40 * 600


def test_prompts_share_as_much_as_the_band_says_is_cached(hostile_plan):
    files = fleetplan.export(hostile_plan).files
    [text] = [text for name, text in files.items() if ".donnees" in name]
    one, other = (request["hash_ids"] for request in requests_of(text)[:2])
    assert [a == b for a, b in zip(one, other, strict=True)] == [True, True, False, False]


@pytest.mark.parametrize(("hours", "sent"), [(1, 360 + 50), (3, 360 + 50)])
def test_a_trace_is_replayed_at_its_own_times_or_for_its_busiest_hour(plan, hours, sent, tmp_path):
    burst = [hours * 3600 - 995 + n / 100 for n in range(50)]
    times = sorted([*range(0, hours * 3600, 10), *burst])
    rows = "".join(f"{time},700,9\n" for time in times)
    (tmp_path / "log.csv").write_text(f"time_s,input_tokens,output_tokens\n{rows}")
    trace = {"file": str(tmp_path / "log.csv"), "tick_s": 0, "time_column": "time_s"}
    band = {"name": "chat", "trace": trace, "slo": {"ttft_ms": 200}}
    bundle = fleetplan.export(revised(plan, f"bands.chat={json.dumps(band)}"))
    requests = requests_of(bundle.files["requests/chat-1.chat.jsonl"])
    gaps = np.diff([request["timestamp"] for request in requests])
    assert len(requests) == sent and (gaps < 0.1).sum() == 49
    assert " --self-timed" in bundle.files["benchmark.sh"]


def test_the_checklist_states_the_cache_as_the_log_does(plan):
    gib = plan.periods[0].pools[0].memory.kv_gib
    said = f"`Available KV cache memory` of about {gib:.2f} GiB"
    assert said in fleetplan.export(plan, period=plan.periods[0].period).files["README.md"]


def test_an_export_replaces_its_own_readme_and_no_other(plan, folder, cli, tmp_path):
    assert [cli("export", folder / "plan.json", "-o", "out").code for _ in range(2)] == [0, 0]
    (tmp_path / "README.md").write_text("mine")
    assert cli("export", folder / "plan.json", "-o", ".").code == 2
    assert (tmp_path / "README.md").read_text() == "mine"


def test_what_cannot_be_exported_is_refused(plan, infeasible_plan):
    with pytest.raises(fleetplan.InputError, match="has no fleet"):
        fleetplan.export(infeasible_plan)
    with pytest.raises(fleetplan.InputError, match="2027Q3 to 2028Q2"):
        fleetplan.export(plan, period="2031Q1")
