import json
import re

import pytest
import yaml

import fleetplan
from fleetplan.errors import InputError
from fleetplan.loading import load_scenario

SCENARIO = """\
model: Llama-3.1-8B-Instruct
precisions: [fp8]
tp: 1
engine: {max_num_batched_tokens: 2048}
resilience: none
routing: {policy: round-robin}
node_types:
  - {gpu: h100, gpus: 1, price_per_gpu_hour: 3}
bands:
  - name: translate
    peak_rps: 20
    input_tokens: 200
    output_tokens: 50
    beam_width: 12
    slo: {percentile: 90, ttft_ms: 6s, e2e_ms: 8s}
  - {name: chat, peak_rps: 1, input_tokens: 200, output_tokens: 50, slo: {e2e_ms: 8s}}
"""
DRAFTS = "engine.speculative={method: ngram, acceptance_length: 1.5, draft_tokens: 3}"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("beams") / "scenario.yaml"
    path.write_text(SCENARIO)
    return path


@pytest.fixture(scope="module")
def plan(path):
    return fleetplan.plan(load_scenario(path))


def pool_of(plan, band="translate"):
    return next(pool for pool in plan.periods[0].pools if band in pool.bands)


def test_beams_cost_more_than_as_many_samples(path, plan):
    overrides = ["bands.translate.beam_width=1", "bands.translate.samples=12"]
    sampled = fleetplan.plan(load_scenario(path, overrides))
    assert pool_of(plan).replicas > pool_of(sampled).replicas


def test_beams_get_a_pool_of_their_own_that_no_run_vouches_for(plan):
    pool = pool_of(plan)
    assert list(pool.bands) == ["translate"] and pool.engine_args.enable_prefix_caching
    assert pool.evidence == "extrapolated" and pool.margin >= pool_of(plan, "chat").margin + 0.2


def test_the_first_token_comes_with_the_last(plan):
    checks = {check.metric: check for check in plan.periods[0].checks if check.band == "translate"}
    assert checks["ttft_ms"].value == checks["e2e_ms"].value
    assert not any(check.streaming for check in checks.values())


def test_the_bundle_serves_and_sends_beam_searches(plan):
    files = fleetplan.export(plan).files
    assert "--block-size 16" in files["serve.sh"] and "--max-logprobs 24" in files["serve.sh"]
    body = json.loads(re.search(r"--extra-body '(.*)'", files["benchmark.sh"])[1])
    assert (body["n"], body["use_beam_search"], body["stream"]) == (12, True, False)
    groups = yaml.safe_load(files["alerts.yaml"])["groups"]
    watched = {"translate" in group["name"]: "_seconds" in str(group) for group in groups}
    assert watched == {True: False, False: True}
    assert "each token of a beam as a request" in files["README.md"]


def test_a_written_fleet_may_not_mix_beams_with_other_traffic(cli, path, tmp_path):
    pool = {"name": "all", "node_type": "h100-sxm", "precision": "fp8", "tp": 1, "replicas": 12}
    fleet = {"pools": [pool | {"bands": ["translate", "chat"]}]}
    (tmp_path / "fleet.yaml").write_text(json.dumps(fleet))
    outcome = cli("verify", path, "--fleet", "fleet.yaml")
    assert outcome.code == 3 and "mixes beam search" in outcome.out + outcome.err


def test_beams_are_not_planned_on_pipeline_stages(path):
    with pytest.raises(InputError, match=r"beam_width: .* pipeline stages"):
        load_scenario(path, ["pp=2", "node_types.0.gpus=2"])


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("engine.name=sglang", "only as vllm runs it"),
        ("engine.name=trtllm", "only as vllm runs it"),
        ("bands.translate.slo.tokens_per_second=20", "does not stream"),
        ("bands.translate.slo.itl_ms=100", "does not stream"),
        ("bands.translate.samples=2", "returns its beams"),
        ("routing.max_queued_requests=50", "queues again"),
        ("engine.max_num_seqs=8", "12 beams cannot run together"),
        (DRAFTS, "speculative decoding cannot help"),
        ("bands.translate.use_beam_search=true", "beam_width"),
        ("bands.translate.beam_width=129", "128"),
    ],
)
def test_what_beam_search_cannot_go_with_is_refused_by_name(path, override, words):
    with pytest.raises(InputError, match=words):
        load_scenario(path, [override])
