import csv
import json
import re

import pytest
from hypothesis import given, strategies as st

from fleetplan.catalog import PRECISION_NAMES, all_gpus, all_models
from fleetplan.catalog.lookup import catalogued_model, unquantized_name
from fleetplan.catalog.profile import ENGINES
from fleetplan.replica import fit_memory
from replicas import LLAMA_8B, LLAMA_70B, replica_of

AS_LOGGED = {"version": "0.19.0", "gpu_memory_utilization": 0.95}


def fit_of(*arguments, context=8192, **settings):
    return fit_memory(replica_of(*arguments, **settings), context)


@pytest.mark.parametrize(
    ("model", "precision", "bytes_per_token"),
    [
        (LLAMA_70B, "fp16", 327_680),
        (LLAMA_70B, "fp8", 327_680),
        (LLAMA_70B, "fp16-kv8", 163_840),
        ("Qwen3-32B", "fp16", 262_144),  # its heads are wider than hidden / heads
        ("Llama-2-7b-hf", "fp16", 524_288),  # multi-head
        ("gpt-oss-120b", "mxfp4", 73_728),  # sliding layers are not free
        ("DeepSeek-V3", "fp8", 61 * 576 * 2),
    ],
)
def test_cache_bytes_per_token(model, precision, bytes_per_token):
    assert fit_of(model, precision).kv_bytes_per_token == bytes_per_token


def test_a_long_sequence_of_llama_takes_39_gib():
    assert fit_of(context=128_000).request_kv_gib == pytest.approx(39.06, abs=0.005)


def test_sliding_layers_are_not_billed_at_full_length():
    fit = fit_of("gpt-oss-120b", "mxfp4-kv8", context=65_536)
    assert fit.request_kv_gib == pytest.approx(1.13, abs=0.005)


@pytest.mark.parametrize(
    ("precision", "gib"), [("fp16", 131.5), ("fp8", 67.7), ("int8", 67.7), ("int4", 37.1)]
)
def test_weights_of_llama_70b(precision, gib):
    assert fit_of(LLAMA_70B, precision).weights_gib == pytest.approx(gib, abs=0.06)


def test_four_gpus_hold_half_a_million_tokens_and_not_two():
    assert fit_of(tp=4, **AS_LOGGED).kv_tokens == pytest.approx(500_000, rel=0.01)


def test_an_fp8_cache_under_16_bit_weights_holds_what_vllm_logged():
    assert fit_of(LLAMA_8B, "fp16-kv8", **AS_LOGGED).kv_tokens == pytest.approx(952_032, rel=0.002)


def test_the_cliff_of_qwen_72b_on_two_gpus():
    fit = fit_of("Qwen2.5-72B-Instruct", tp=2, **AS_LOGGED)
    assert abs(fit.kv_tokens - 19_920) * fit.kv_bytes_per_token / 2 < 0.15 * 2**30


def test_llama_70b_in_fp8_on_one_gpu_depends_on_the_flags():
    assert not fit_of(LLAMA_70B, "fp8", version="0.11.0").fits
    assert fit_of(LLAMA_70B, "fp8", **AS_LOGGED).fits


@pytest.mark.parametrize(("precision", "tp"), [("fp16", 4), ("fp8", 2), ("int4", 1)])
def test_the_usual_starting_points_hold_a_long_request(precision, tp):
    assert fit_of(LLAMA_70B, precision, tp, context=32_768).fits
    assert tp == 1 or not fit_of(LLAMA_70B, precision, tp // 2, context=32_768).fits


def test_kv_heads_are_replicated_once_they_run_out():
    per_gpu = [fit_of("Qwen3-235B-A22B", "fp8", tp).request_kv_gib for tp in (2, 4, 8)]
    assert per_gpu[0] == 2 * per_gpu[1] == 2 * per_gpu[2]


def test_a_latent_cache_is_not_divided():
    assert (
        fit_of("DeepSeek-V2-Lite", tp=4).request_kv_gib == fit_of("DeepSeek-V2-Lite").request_kv_gib
    )


def test_overheads_follow_the_version():
    old, logged, new = (
        fit_of(LLAMA_70B, "fp8", 2, version=version, gpu_memory_utilization=0.9)
        for version in ("0.11.0", "0.19.0", "0.21.0")
    )
    assert (old.activation_gib, logged.activation_gib) == pytest.approx((4.84, 1.96), abs=0.03)
    assert (old.non_torch_gib, logged.non_torch_gib) == (0.55, 2.1)
    assert logged.kv_gib - new.kv_gib == pytest.approx(1.79, abs=0.15)  # the CUDA graphs


@pytest.mark.parametrize(
    ("vocab", "gib"), [(32_000, 0.8), (128_256, 1.9), (152_064, 2.2), (256_000, 3.6)]
)
def test_activations_follow_the_vocabulary(vocab, gib):
    small = replica_of("Llama-2-7b-hf").model.model_copy(update={"vocab": vocab})
    assert fit_of(small, **AS_LOGGED).activation_gib == pytest.approx(gib, abs=0.05)


def test_tp_leaves_the_activations_and_adds_buffers():
    fits = [fit_of(LLAMA_8B, tp=tp, **AS_LOGGED) for tp in (1, 2, 4)]
    assert len({fit.activation_gib for fit in fits}) == 1
    assert [fit.non_torch_gib for fit in fits] == [0.25, 2.1, 2.1]


def test_experts_add_to_the_activations():
    moe, dense = (fit_of(name, **AS_LOGGED) for name in ("Qwen3-30B-A3B", "Qwen3-8B"))
    assert moe.activation_gib - dense.activation_gib == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(
    ("model", "tp"), [(LLAMA_8B, 1), (LLAMA_70B, 4), ("Qwen2.5-7B-Instruct", 2)]
)
def test_the_cache_is_what_the_budget_leaves_before_graphs(model, tp):
    fit = fit_of(model, tp=tp, **AS_LOGGED)
    spent = fit.weights_gib + fit.activation_gib + fit.non_torch_gib
    assert fit.kv_gib == pytest.approx(79.19 * 0.95 - spent)
    assert 0.6 < fit.cuda_graph_gib < 1.9


def test_each_engine_means_its_own_thing_by_utilisation():
    trt, sglang = (fit_of(LLAMA_8B, name=n, gpu_memory_utilization=0.5) for n in ENGINES[1:])
    free = 79.19 - trt.weights_gib - trt.non_torch_gib - trt.activation_gib
    assert trt.kv_gib == pytest.approx(free / 2)
    assert sglang.kv_gib == pytest.approx(79.19 / 2 - sglang.weights_gib - sglang.non_torch_gib)


@pytest.mark.parametrize(
    ("arguments", "settings", "said"),
    [
        ((LLAMA_70B, "fp8"), {"context": 131_072}, "131,072 tokens needs 40.00 GiB"),
        (("Llama-3.1-405B-Instruct",), {}, "756.0 GiB of weights"),
        (("Qwen3-14B", "fp16", 5), {}, "padded vocabulary of 151,936"),
        (("Qwen3-235B-A22B-FP8", "fp8", 8), {}, "FP8 block of 128.*1536 / 8 = 192"),
        ((LLAMA_8B, "fp16", 3), {}, "32 attention heads"),
        (("Qwen2.5-72B", "int4", 2), {}, "INT4 group of 128"),
        (("Llama-2-7b-hf",), {}, "beyond the model's 4,096"),
        (("gpt-oss-20b", "fp16"), {}, "already mxfp4"),
        ((LLAMA_8B, "fp16", 2, "l40s", "nvswitch"), {}, "no NVLink"),
        ((LLAMA_8B, "fp16", 4, "h100-nvl", "nvswitch"), {}, "pairs only"),
    ],
)
def test_what_cannot_start_is_rejected_with_its_numbers(arguments, settings, said):
    fit = fit_of(*arguments, **settings)
    assert not fit.fits
    assert re.search(said, fit.reason)


def test_another_checkpoint_may_have_another_precision():
    assert fit_of("gpt-oss-20b", {"name": "bf16", "checkpoint": "ours/unpacked"}).fits


@given(
    model=st.sampled_from(all_models()),
    precision=st.sampled_from(PRECISION_NAMES),
    tp=st.sampled_from([1, 2, 4, 8]),
    gpu=st.sampled_from(all_gpus()),
    engine=st.sampled_from(ENGINES),
    share=st.sampled_from([0.5, 0.9, 1.0]),
)
def test_a_cache_never_overfills_the_card(model, precision, tp, gpu, engine, share):
    fit = fit_of(model, precision, tp, gpu.name, name=engine, gpu_memory_utilization=share)
    overheads = fit.activation_gib + fit.non_torch_gib + fit.cuda_graph_gib
    assert overheads > 0.5
    assert fit.kv_gib == 0 or fit.weights_gib + overheads + fit.kv_gib <= gpu.memory_gib + 1e-9
    assert fit.kv_tokens * fit.kv_bytes_per_token <= fit.kv_gib * tp * 2**30


def logged_precision(row):
    said = f"{row['model']} {row['quantization']}".lower()
    formats = {"mxfp4": "mxfp4", "w4a16": "int4", "w8a8": "int8", "fp8": "fp8"}
    weights = next((name for word, name in formats.items() if word in said), "fp16")
    return weights + ("-kv8" if row["kv_dtype"] == "fp8" else "")


def test_published_start_ups_come_out(public_data):
    """Within 2% of the tokens, or 0.3 GiB where little cache is left."""
    checked = 0
    for row in csv.DictReader((public_data / "measurements/startup-memory.csv").open()):
        model = catalogued_model(unquantized_name(row["model"]))
        if not (model and row["kv_tokens"] and row["gpu"] == "H100 80GB") or "32" in row["dtype"]:
            continue
        fit = fit_of(
            model,
            logged_precision(row),
            int(row["tp"]),
            pp=int(row["pp"]),
            version=row["version"],
            gpu_memory_utilization=row["gpu_memory_utilization"],
        )
        error = abs(fit.kv_tokens / int(row["kv_tokens"]) - 1)
        assert error < 0.02 or error * fit.kv_gib < 0.3, row
        checked += 1
    assert checked >= 35


def test_the_command_reports_and_exits_by_the_answer(cli):
    common = ("fit", "--model", LLAMA_70B, "--gpu", "H100 SXM", "--precision", "fp8")
    yes = cli(
        *common,
        "--tp",
        2,
        "--engine-version",
        "0.19.0",
        "--gpu-memory-utilization",
        "95%",
        "--json",
    )
    assert yes.code == 0
    assert json.loads(yes.out)["kv_tokens"] == pytest.approx(244_304, rel=0.002)
    no = cli(*common, "--max-model-len", "131072", "--json")
    assert no.code == 3 and json.loads(no.out)["fits"] is False
    assert "only with max_model_len" in cli(*common).out


def test_the_command_names_every_bad_flag_at_once(cli):
    outcome = cli("fit", "--model", "x", "--gpu", "y", "--precision", "z", "--max-model-len", "0")
    assert outcome.code == 2
    assert all(f"{flag}:" in outcome.err for flag in ("--model", "--gpu", "--precision", "-len"))
