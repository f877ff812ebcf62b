import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from fleetplan.catalog import all_gpus, find_gpu
from fleetplan.catalog.own_gpus import OwnGpu, named_gpu
from fleetplan.errors import InputError
from fleetplan.loading import load_scenario, revise_scenario
from fleetplan.replica import fit_memory
from fleetplan.scenario.assumed import assumed_defaults
from fleetplan.scenario.electricity import usual_node_kw
from fleetplan.scenario.racks import rack_patterns
from replicas import LLAMA_8B, margin_of, replica_of

CARD = "{name: My Card, like: h100-sxm, bf16_tflops: 165, bandwidth_tb_s: 1.0, memory_gib: 23.5}"
SCENARIO = f"""\
model: {LLAMA_8B}
precisions: [fp8]
tp: 1
engine: {{max_num_batched_tokens: 2048}}
gpus:
  - {CARD}
node_types:
  - {{gpu: my-card, gpus: 4, price_per_gpu_hour: 0.6}}
bands:
  - {{peak_rps: 2, input_tokens: 500, output_tokens: 50, slo: {{percentile: 90, ttft_ms: 2s}}}}
"""
POINTS = "model,weights,tp,load_kind,load,input_tokens,output_tokens"


@pytest.fixture
def written(tmp_path):
    def write(text, name="scenario.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_the_manual_has_the_catalogue_s_figures():
    page = (Path(__file__).parents[2] / "docs" / "cards.md").read_text()
    for gpu in all_gpus():
        figures = (gpu.bf16_tflops, gpu.fp8_tflops, gpu.fp4_tflops, gpu.bandwidth_tb_s)
        cells = [
            f"{figure:g}" if figure else "-" for figure in (*figures, gpu.memory_gib, gpu.power_w)
        ]
        assert f"| `{gpu.name}` | {' | '.join(cells)} |" in page


@pytest.mark.parametrize("gpu", ["b300", "gb200", "h200-nvl", "rtx-pro-6000"])
def test_a_card_that_no_run_backs_is_extrapolated(gpu):
    margin = margin_of(replica_of(precision="fp8", tp=2, gpu=gpu))
    assert margin.evidence == "extrapolated" and margin.slowdown >= 0.25


@pytest.mark.parametrize(
    ("gpu", "precision", "engine", "words"),
    [
        ("b200", "int8", {}, "no INT8"),
        ("rtx-pro-6000", "int8", {}, "no INT8"),
        ("mi300x", "int4", {}, "INT4 is not modelled"),
        ("mi300x", "fp8", {"name": "trtllm"}, "only on NVIDIA"),
        ("b200", "fp8", {"version": "0.8.5"}, "from version 0.9"),
    ],
)
def test_what_a_card_cannot_run_is_named(gpu, precision, engine, words):
    assert words in fit_memory(replica_of(LLAMA_8B, precision, gpu=gpu, **engine), 1024).reason


@pytest.mark.parametrize(
    ("gpu", "version", "tokens"),
    [
        ("b200", "0.28", 16384),
        ("b200", "0.27", 8192),
        ("h200", "0.35", 8192),
        ("l40s", "0.35", 2048),
    ],
)
def test_vllm_s_default_budget_follows_the_memory(gpu, version, tokens):
    assert replica_of(gpu=gpu, version=version).max_num_batched_tokens == tokens


def test_an_own_card_borrows_in_proportion_and_says_so(written):
    scenario = load_scenario(written(SCENARIO))
    [node] = scenario.node_types
    gpu = scenario.gpu_of(node)
    assert (node.name, node.gpu, gpu.memory_gib, gpu.fp4_tflops) == (
        "My Card",
        "My Card",
        23.5,
        None,
    )
    assert {
        assumed_default.key: assumed_default.value for assumed_default in assumed_defaults(scenario)
    } == {
        "gpus.My Card.power_w": 700,
        "gpus.My Card.fp8_tflops": pytest.approx(330, abs=0.3),
        "node_types.My Card.link": "pcie",
    }
    cooler = revise_scenario(scenario, ["gpus.0.power_w=-50%"])
    assert usual_node_kw(cooler, node) == pytest.approx(4 * 0.35 * 10.2 / 5.6, abs=0.01)


def test_a_copy_of_an_h100_has_its_memory_and_none_of_its_evidence():
    original = replica_of(precision="fp8", tp=2)
    copy = replica_of(precision="fp8", tp=2, gpu="{name: copy, like: h100}")
    assert fit_memory(copy, 4096) == fit_memory(original, 4096)
    assert margin_of(original).evidence == "validated"
    assert margin_of(copy).evidence == "extrapolated" and margin_of(copy).slowdown >= 0.25


@pytest.mark.parametrize(
    ("keys", "link"),
    [
        ("bandwidth_tb_s: 1", "pcie"),
        ("bandwidth_tb_s: 1, link: nvswitch", "nvswitch"),
        ("bandwidth_tb_s: 4, bf16_tflops: 148", "nvswitch"),
        ("link: pcie", "pcie"),
    ],
)
def test_a_slower_card_has_nvlink_only_if_it_says_so(keys, link):
    replica = replica_of(precision="fp8", tp=4, gpu=f"{{name: x, like: h100, {keys}}}")
    assert replica.gpu.default_link == link
    assert OwnGpu.of(replica.gpu).resolved == replica.gpu
    assert fit_memory(replace(replica, link="nvswitch"), 4096).fits


@pytest.mark.parametrize(("gpu", "per_rack"), [("h100-sxm", 5), ("b200-sxm", 4), ("b300-sxm", 4)])
def test_a_rack_of_42_units_takes_as_many_nodes_as_it_does_dgx_servers(written, gpu, per_rack):
    node = f"node_types.0={{name: dgx, gpu: {gpu}, gpus: 8, holdings: [{{count: 1}}]}}"
    scenario = revise_scenario(load_scenario(written(SCENARIO)), [node, "site.racks=1"])
    assert rack_patterns(scenario) == [{"dgx": per_rack}]


def test_a_card_that_is_like_none_has_only_what_it_states():
    gpu = named_gpu("{name: x, bf16_tflops: 90, bandwidth_tb_s: 1, memory_gib: 24, power_w: 300}")
    assert (gpu.fp8_tflops, gpu.int8_tops, gpu.default_link) == (None, None, "pcie")
    assert OwnGpu.of(gpu).resolved == gpu


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("My Card", "H100", "in the catalogue already"),
        ("h100-sxm", "h100-smx", "Did you mean h100-sxm"),
        ("1.0", "1008", "bandwidth_tb_s"),
        ("23.5", "24564", "memory_gib"),
        ("like: h100-sxm, ", "", "has no power_w"),
        ("gpu: my-card", "gpu: my-crad", "My Card"),
        (", price_per_gpu_hour: 0.6", "", "no price"),
        (f"  - {CARD}", f"  - {CARD}\n  - {{name: my_card, like: l40s}}", "named twice"),
    ],
)
def test_a_slip_in_an_own_card_gets_one_complaint(written, old, new, words):
    with pytest.raises(InputError, match=re.compile(words, re.IGNORECASE)) as refusal:
        load_scenario(written(SCENARIO.replace(old, new)))
    assert len(refusal.value.problems) == 1


def test_tensorrt_on_amd_is_refused_on_loading(written):
    with pytest.raises(InputError, match="TensorRT-LLM"):
        load_scenario(written(SCENARIO.replace("h100-sxm", "mi300x")), ["engine=trtllm"])


@pytest.mark.parametrize("text", [CARD, f"- {CARD}", f"gpus:\n  - {CARD}"])
def test_fit_takes_a_file(cli, written, text):
    written(text, "card.yaml")
    fit = json.loads(cli("fit", "--model", LLAMA_8B, "--gpu", "card.yaml", "--json").out)
    assert fit["fits"] and 0 < fit["kv_gib"] < 23.5 - 14.9  # what 16-bit weights leave


def test_a_file_of_two_cards_is_refused(cli, written):
    written(f"- {CARD}\n- {CARD}", "card.yaml")
    assert "exactly one GPU" in cli("fit", "--model", LLAMA_8B, "--gpu", "card.yaml").err


def test_predict_keeps_an_own_card_under_its_bandwidth(cli, written):
    written(CARD, "card.yaml")
    written(f"{POINTS}\n{LLAMA_8B},bf16,1,concurrency,1,100,20\n", "points.csv")
    assert cli("predict", "points.csv", "--gpu", "card.yaml", "-o", "out.csv").code == 0
    row = dict(
        zip(*(line.split(",") for line in Path("out.csv").read_text().splitlines()), strict=False)
    )
    assert 15 < float(row["pred_tpot_mean_ms"]) < 30  # 15 GB of weights are read at 1 TB/s.
    assert (row["gpu"], row["evidence"]) == ("My Card", "extrapolated")


def exported(cli, written, *overrides):
    scenario = written(SCENARIO)
    assert (
        cli("plan", scenario, "-o", "plan", *(f"--set={override}" for override in overrides)).code
        == 0
    )
    scenario.unlink()
    assert cli("export", "plan/plan.json", "-o", "bundle").code == 0
    objects = yaml.safe_load_all(Path("bundle/kubernetes.yaml").read_text())
    return next(manifest for manifest in objects if manifest["kind"] == "Deployment")["spec"][
        "template"
    ]["spec"]


def test_a_plan_carries_its_card_into_the_benchmark(cli, written):
    assert "gpu.product" not in json.dumps(exported(cli, written))
    assert "4 x My Card" in Path("plan/summary.md").read_text()
    fact = re.search(r"fleetplan_gpu=(\{.*\})", Path("bundle/benchmark.sh").read_text())
    assert named_gpu(fact[1]) == named_gpu(CARD)


def test_amd_s_pods_ask_for_amd_s_gpus(cli, written):
    pod = exported(cli, written, "node_types.0.gpu=mi300x")
    [container] = pod["containers"]
    assert container["resources"]["limits"] == {"amd.com/gpu": 1}
    assert container["image"].startswith("vllm/vllm-openai-rocm:")
    assert find_gpu("mi300x").products[0] in json.dumps(pod["affinity"])
    texts = (path.read_text() for path in Path("bundle").iterdir() if path.is_file())
    assert not any(re.search("nvidia|cuda|nvlink", text, re.IGNORECASE) for text in texts)


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_checkpoint_s_own_code_runs_only_if_it_is_trusted(cli, written, is_trusted):
    model, trust = (
        "model=NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
        f"engine.trust_remote_code={is_trusted}",
    )
    pod = exported(cli, written, model, trust, "node_types.0.gpu=h100")
    scripts = [Path("bundle", name).read_text() for name in ("serve.sh", "benchmark.sh")]
    assert {"--trust-remote-code" in text for text in (json.dumps(pod), *scripts)} == {is_trusted}
    assert ("brings code of its own" in Path("bundle/README.md").read_text()) != is_trusted


def test_gb200_s_pods_stand_on_arm(cli, written):
    affinity = exported(cli, written, "node_types.0.gpu=gb200")["affinity"]["nodeAffinity"]
    arm = {"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}
    terms = affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    assert all(arm in term["matchExpressions"] for term in terms)
