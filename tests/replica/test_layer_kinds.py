"""The memory and time of recurrent state, sparse attention, uneven layers and NVFP4."""

from dataclasses import replace
from math import ceil
from pathlib import Path

import pytest

from fleetplan.catalog import Model
from fleetplan.catalog.profile import as_profile
from fleetplan.replica import fit_memory, step_time
from fleetplan.replica.cache_layout import cache_layout
from fleetplan.replica.context_time import context_time
from fleetplan.replica.drafter import drafter_bytes
from fleetplan.replica.memory import token_gib
from fleetplan.simulation import make_requests, run_open_loop
from fleetplan.simulation.servers import build_server
from replicas import LLAMA_70B, margin_of, replica_of

GIB = 2**30
HYBRID, SPARSE = "Qwen3.5-27B", "DeepSeek-V3.2"
V1_PROFILE = Path(__file__).parents[1] / "compatibility/v1/profile.yaml"
FLAT_GEMMA = {
    "layers": 62,
    "hidden": 5376,
    "intermediate": 21504,
    "vocab": 262_208,
    "heads": 32,
    "kv_heads": 16,
    "head_dim": 128,
    "max_context_tokens": 131_072,
    "window_layers": 52,
    "window_tokens": 1024,
    "tied_embeddings": True,
    "rotary_scale": 8.0,
    "extra_parameters_per_layer": 11_008,
    "vision_parameters": 411_070_464,
}
FLAT_DEEPSEEK = {
    "layers": 27,
    "hidden": 2048,
    "intermediate": 10_944,
    "vocab": 102_400,
    "heads": 16,
    "kv_heads": 1,
    "head_dim": 192,
    "max_context_tokens": 163_840,
    "experts": {
        "layers": 26,
        "count": 64,
        "active": 6,
        "intermediate": 1408,
        "shared_intermediate": 2816,
    },
    "latent": {"kv_rank": 512, "query_rank": None, "rope_dim": 64, "value_dim": 128},
    "extra_parameters_per_layer": 512,
}


@pytest.mark.parametrize(
    ("flat", "kv_tokens", "times_s"),
    [
        (FLAT_GEMMA, 792_752, [4.756596e-9, 2.47343e-8, 1.384436e-10, 7.199068e-10]),
        (FLAT_DEEPSEEK, 7_891_008, [3.61204e-9, 0, 2.336236e-10, 0]),
    ],
)
def test_a_model_in_flat_keys_keeps_its_earlier_cache_and_attention_times(flat, kv_tokens, times_s):
    model = Model(name="stored", **flat)
    engine = {"version": "0.19.0", "profile": as_profile(V1_PROFILE)}
    replica = replica_of(model, "fp8-kv8", 2, "h200-sxm", **engine)
    time = step_time(replica, 64)
    decoding_s = time.per_context_token_s, time.per_window_token_s
    assert fit_memory(replica, 8192).kv_tokens == kv_tokens
    assert [*decoding_s, time.per_pair_s, time.per_window_pair_s] == pytest.approx(
        times_s, rel=1e-6, abs=0
    )
    written = model.model_dump()
    assert all(written[key] == value for key, value in flat.items() if key != "experts")
    assert Model.model_validate(written) == model


def test_a_dense_model_in_flat_keys_keeps_its_earlier_step_time():
    engine = {"version": "0.19.0", "profile": as_profile(V1_PROFILE)}
    replica = replica_of(Model(name="stored", **FLAT_GEMMA), "fp8-kv8", 2, "h200-sxm", **engine)
    assert step_time(replica, 64).by_tokens_s[64] == pytest.approx(8.905794e-3, rel=1e-6)


@pytest.mark.parametrize(
    ("precision", "draft_tokens", "logged"),
    [("fp16", 0, 784), ("fp8-kv8", 0, 1568), ("fp8-kv8", 7, 1648)],
)
def test_a_block_is_as_long_as_vllm_logs_it(precision, draft_tokens, logged):
    """From `Setting attention block size to ...` in users' published start-up logs."""
    replica = replace(replica_of(HYBRID, precision, version="0.24.0"), draft_tokens=draft_tokens)
    assert cache_layout(replica).block_tokens == logged


def test_a_logged_cache_holds_as_many_requests_as_vllm_says():
    """vLLM 0.24 logged 4.33 for 5.98 GiB, with prefix caching, which keeps a second state."""
    fit = fit_memory(replica_of("Qwen3.5-35B-A3B", "fp8-kv8", version="0.24.0"), 131_072)
    assert 5.98 / (fit.request_kv_gib + fit.sequence_state_gib) == pytest.approx(4.33, abs=0.01)


@pytest.mark.parametrize("tp", [1, 2, 8])
def test_mamba_state_follows_the_formulas_of_vllm(tp):
    state_bytes = ((8192 + 2 * 8 * 128) * 3 * 2 + 128 * 64 * 128 * 4) / tp
    token_bytes = 2 * max(2 // tp, 1) * 128 * 2
    block_tokens = 64 * ceil(state_bytes / (64 * token_bytes))
    fit = fit_memory(replica_of("Nemotron-3-Super-120B-A12B", "fp8", tp, "b200-sxm"), 100)
    assert (fit.block_tokens, fit.full_layers, fit.state_blocks) == (block_tokens, 8, 40)
    assert fit.request_kv_gib * GIB == pytest.approx((8 + 40) * block_tokens * token_bytes)


def test_layers_are_padded_to_whole_groups():
    fit = fit_memory(replica_of("Nemotron-3-Nano-30B-A3B"), 100)
    assert (fit.full_layers, fit.state_blocks) == (6, 24)  # of 23 recurrent layers


def test_vllm_does_not_start_with_more_sequences_than_blocks():
    def fit_with(sequences):
        engine = {"max_num_seqs": sequences, "gpu_memory_utilization": 0.9}
        return fit_memory(replica_of(HYBRID, **engine), 1000)

    few, many = fit_with(128), fit_with(512)
    assert few.fits
    assert few.most_sequences == int(few.kv_gib * GIB / (16 * 832 * 4096)) < 512
    assert "max_num_seqs is 512" in many.reason


@pytest.mark.parametrize("engine", ["sglang", "trtllm"])
def test_other_engines_set_state_aside_for_every_sequence(engine):
    fit = fit_memory(replica_of(HYBRID, name=engine, max_num_seqs=32), 1000)
    assert fit.state_gib * GIB == 32 * 48 * (10_240 * 3 * 2 + 48 * 128 * 128 * 4)
    assert (fit.fits, fit.state_blocks) == (True, 0)
    crowded = fit_memory(replica_of(HYBRID, name=engine, max_num_seqs=256), 1000)
    assert "recurrent state of 256 sequences" in crowded.reason


@pytest.mark.parametrize(("engine", "value_bytes"), [("sglang", 4), ("trtllm", 2)])
def test_sglang_keeps_state_in_32_bits_unasked(engine, value_bytes):
    replica = replica_of("Qwen3-Next-80B-A3B-Instruct", gpu="b300", name=engine, max_num_seqs=32)
    state_bytes = 8192 * 3 * 2 + 32 * 128 * 128 * value_bytes
    assert fit_memory(replica, 1000).state_gib * GIB == 32 * 36 * state_bytes


@pytest.mark.parametrize(("gpu", "pp"), [("a100-sxm-80", 2), ("l40s", 4)])
def test_sparse_attention_does_not_start_before_hopper(gpu, pp):
    dense, sparse = (
        fit_memory(replica_of(model, "fp8", 8, gpu, pp=pp, fabric="roce"), 1000)
        for model in ("DeepSeek-V3", SPARSE)
    )
    assert dense.fits and "need Hopper" in sparse.reason


@pytest.mark.parametrize(
    ("version", "precision", "reason"),
    [
        ("0.23", "fp8-kv8", "from version 0.24"),
        ("0.24", "fp8", "FP8 cache"),
        ("0.24", "fp8-kv8", ""),
    ],
)
def test_sparse_attention_on_rtx_needs_a_late_vllm_and_an_fp8_cache(version, precision, reason):
    replica = replica_of(SPARSE, precision, 8, "rtx-pro-6000", pp=2, fabric="roce", version=version)
    fit = fit_memory(replica, 1000)
    assert fit.fits != bool(reason) and reason in (fit.reason or "")


def test_mtp_layers_are_16_bit_in_a_checkpoint_that_was_quantised_again():
    def drafter_gib(precision):
        speculative = {"method": "mtp", "draft_tokens": 1, "acceptance_length": 1.8}
        replica = replica_of("DeepSeek-R1", precision, 8, "b200", speculative=speculative)
        return drafter_bytes(replace(replica, draft_tokens=1)) / GIB

    experts_gib = 257 * 3 * 7168 * 2048 / 8 / GIB
    projection_gib = 2 * 7168**2 * 2 / GIB
    assert drafter_gib("fp8") == pytest.approx(experts_gib + projection_gib, rel=0.03)
    assert drafter_gib({"name": "nvfp4", "checkpoint": "a/b"}) > 2 * experts_gib + projection_gib


def test_state_limits_how_many_short_requests_the_simulator_runs_at_once():
    replica = replica_of(HYBRID, max_num_seqs=256, gpu_memory_utilization=0.9)
    fit = fit_memory(replica, 1000)
    requests = make_requests([0.0] * 200, [10] * 200, [300] * 200)
    run_open_loop(build_server(replica, fit, 8192, 256), 1, requests)
    first_wave = (requests["first_token_s"] < requests["finished_s"].min()).sum()
    assert first_wave == fit.most_sequences // 4  # a block of tokens, and three of state


def test_a_step_reads_and_writes_every_state():
    replica = replica_of(HYBRID)
    least_s = 2 * 48 * 48 * 128 * 128 * 4 / (replica.gpu.bandwidth_tb_s * 1e12)
    assert least_s < step_time(replica, 1).per_sequence_s < 2 * least_s
    assert context_time(replica_of(HYBRID, tp=2)).state_s == context_time(replica).state_s / 2


@pytest.mark.parametrize(
    ("precision", "layer_bytes"), [("fp8", 1152 + 132), ("fp8-kv8", 656 + 132)]
)
def test_sparse_attention_caches_every_token_and_its_index(precision, layer_bytes):
    replica = replica_of(SPARSE, precision, 8, "h200-sxm")
    assert token_gib(replica) * GIB == 61 * layer_bytes
    assert fit_memory(replica, 65_536).request_kv_gib * GIB == 65_536 * 61 * layer_bytes


def test_sparse_attention_is_dearer_than_full_at_short_contexts_and_cheaper_at_long_ones():
    def decode_s(model, context):
        time = step_time(replica_of(model, "fp8", 8, "h200-sxm"), 1)
        return time.per_context_token_s * context + time.per_window_token_s * min(context, 2048)

    assert decode_s(SPARSE, 2000) > decode_s("DeepSeek-V3", 2000)
    assert 132 / 1152 < decode_s(SPARSE, 128_000) / decode_s("DeepSeek-V3", 128_000) < 1 / 4


@pytest.mark.parametrize(("tp", "full_bytes", "window_bytes"), [(1, 8192, 16_384), (8, 2048, 2048)])
def test_each_of_gemma_4_s_layers_caches_its_own_heads(tp, full_bytes, window_bytes):
    layout = cache_layout(replica_of("gemma-4-31B-it", tp=tp))
    assert layout.full_layers * layout.layer_bytes == 10 * full_bytes
    assert layout.window_layers * layout.layer_bytes == 50 * window_bytes


def test_nvfp4_takes_four_and_a_half_bits():
    wide, narrow = (fit_memory(replica_of(LLAMA_70B, name), 1) for name in ("fp16", "nvfp4"))
    matrices = 80 * 8192 * (2 * 8192 + 2 * 1024 + 3 * 28_672)
    assert (wide.weights_gib - narrow.weights_gib) * GIB == pytest.approx(matrices * 11.5 / 8)


def test_nvfp4_is_quick_only_on_a_card_that_has_it():
    def prefill_s(precision, gpu):
        return step_time(replica_of(LLAMA_70B, precision, gpu=gpu), 4096).by_tokens_s[-1]

    assert prefill_s("nvfp4", "b200-sxm") < prefill_s("fp8", "b200-sxm")
    assert prefill_s("nvfp4", "h200-sxm") > prefill_s("fp16", "h200-sxm")


@pytest.mark.parametrize(("gpu", "engine"), [("h200-sxm", "trtllm"), ("mi300x", "vllm")])
def test_nvfp4_is_refused_where_nothing_unpacks_it(gpu, engine):
    assert fit_memory(replica_of(LLAMA_70B, "nvfp4", gpu="h200-sxm"), 1000).fits
    refused = fit_memory(replica_of(LLAMA_70B, "nvfp4", gpu=gpu, name=engine), 1000)
    assert "has no NVFP4 products" in refused.reason


@pytest.mark.parametrize(("model", "tp"), [("Qwen3.5-9B", 1), ("gemma-4-31B-it", 2), (SPARSE, 8)])
def test_the_new_kinds_of_layer_are_extrapolated(model, tp):
    assert margin_of(replica_of(model, "fp8", tp, "h200-sxm")).evidence == "extrapolated"
