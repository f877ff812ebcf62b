"""A drafter's memory against counts by hand, and its time against published runs."""

import csv
from dataclasses import replace
from pathlib import Path
from statistics import median

import pytest
from pytest import approx

from fleetplan.catalog import find_model
from fleetplan.replica import fit_memory
from fleetplan.replica.speculative_step import drafted_step_time
from fleetplan.simulation import build_server
from replicas import LLAMA_8B, LLAMA_70B, margin_of, replica_of

GIB = 2**30
RUNS = Path(__file__).parents[3] / "shared/data/measurements/serving-modern.csv"


def drafting(method, draft_tokens=3, model=LLAMA_70B, drafter=None, **settings):
    speculative = {"method": method, "draft_tokens": 3, "acceptance_length": 2.5}
    speculative["model"] = drafter and find_model(drafter, Path())
    replica = replica_of(model, **{"tp": 4} | settings, speculative=speculative)
    return replace(replica, draft_tokens=draft_tokens)


def added(replica):
    """Bytes of weights on a GPU, and the growth of a token in the cache."""
    off, on = (fit_memory(variant, 4096) for variant in (replace(replica, draft_tokens=0), replica))
    assert off.fits and on.fits
    return (on.weights_gib - off.weights_gib) * GIB, on.kv_bytes_per_token / off.kv_bytes_per_token


def test_eagle3_has_the_matrices_of_vllms_drafter_in_16_bits():
    hidden, width, vocab = 8192, 28672, 128_256
    split = 2 * hidden * (8192 + 2 * 1024) + hidden**2 + 3 * hidden * width + vocab * hidden
    expected = 2 * (split / 4 + 3 * hidden**2), 81 / 80
    assert added(drafting("eagle3", precision="fp8")) == approx(expected, rel=1e-4)


def test_mtp_adds_the_layer_that_deepseek_publishes():
    """Its card gives 11.5 billion parameters, beside the embedding and head that are shared."""
    one_gpu, cache = added(drafting("mtp", 1, "DeepSeek-R1", precision="fp8", tp=8, gpu="h200-sxm"))
    projection = 2 * 7168**2
    assert 8 * (one_gpu - 2 * projection) + projection == approx(11.5e9, rel=0.025)
    assert cache == approx(62 / 61)


def test_a_draft_model_takes_what_it_would_alone_and_a_lookup_nothing():
    alone = fit_memory(replica_of(LLAMA_8B, tp=4), 4096).weights_gib * GIB
    assert added(drafting("draft-model", drafter=LLAMA_8B)) == approx((alone, (80 + 32) / 80))
    assert added(drafting("ngram")) == (0, 1)


def test_a_hybrids_drafter_is_padded_into_vllms_groups():
    """13 attention layers and 36 recurrent ones make groups of 13, with a state for each draft."""
    fit = fit_memory(drafting("mtp", 2, "Qwen3-Next-80B-A3B-Instruct"), 4096)
    assert (fit.full_layers, fit.state_blocks) == (13, 39 * 3)


@pytest.mark.parametrize(
    ("method", "decodes", "spare_tokens"),
    [("eagle3", 64, 6), ("ngram", 64, 3), ("draft-model", 51, 6)],
)
def test_a_budget_of_256_holds_as_many_decodes_as_in_vllm(method, decodes, spare_tokens):
    replica = drafting(method, drafter=LLAMA_8B if method == "draft-model" else None)
    server = build_server(replica, fit_memory(replica, 4096), 256, 256)
    assert (server.max_num_seqs, server.drafts.cache_tokens) == (decodes, spare_tokens)


def test_speculation_is_extrapolated_with_a_margin_and_off_is_not():
    off, on = (margin_of(drafting("eagle3", length, precision="fp8")) for length in (0, 3))
    assert (off.evidence, on.evidence) == ("validated", "extrapolated")
    assert on.slowdown == approx(off.slowdown + 0.1) and "eagle3" in on.missing


@pytest.mark.skipif(not RUNS.exists(), reason="needs the published measurements")
@pytest.mark.parametrize("draft_tokens", [3, 5, 7])
def test_a_step_is_no_quicker_than_in_specbundles_runs_of_a_70b(draft_tokens):
    """A step is longer by the acceptance length over the speed-up. Their pace is that of TP4."""
    with RUNS.open(encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file) if r["source"] == "specbundle"]
    rows = [row for row in rows if row["model"].endswith(LLAMA_70B)]
    plain = {r["dataset"]: float(r["output_tok_s"]) for r in rows if r["spec_method"] == "none"}
    measured = median(
        float(row["acceptance_length"]) * plain[row["dataset"]] / float(row["output_tok_s"])
        for row in rows
        if row["notes"].startswith(f"{draft_tokens} steps, top-k 1;")
    )

    def step_s(length):
        time = drafted_step_time(drafting("eagle3", length, gpu="h200-sxm", name="sglang"), 64)
        reads_s = time.per_sequence_s + 700 * time.per_context_token_s
        return time.by_tokens_s[8 * (1 + length)] + 8 * reads_s

    assert measured <= step_s(draft_tokens) / step_s(0) <= 1.15 * measured
