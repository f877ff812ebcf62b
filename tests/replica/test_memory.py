import csv
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from fleetplan.catalog import PRECISION_NAMES, all_gpus, all_models, load_profile
from fleetplan.catalog.model_names import catalogued_model, unquantized_name
from fleetplan.catalog.profile import ENGINES
from fleetplan.replica import fit_memory
from fleetplan.replica.named_replica import fit_named
from replicas import LLAMA_8B, LLAMA_70B, replica_of

SCOUT = "Llama-4-Scout-17B-16E-Instruct"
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


@pytest.mark.parametrize(("budget", "logged_gib"), [(1024, 4.54), (8192, 4.79)])
def test_a_request_of_gpt_oss_reserves_what_vllm_logged(budget, logged_gib):
    settings = {"version": "0.11.0", "max_num_batched_tokens": budget}
    fit = fit_of("gpt-oss-120b", "mxfp4", context=131_072, **settings)
    assert fit.request_kv_gib == pytest.approx(logged_gib, abs=0.005)


@pytest.mark.parametrize(
    ("settings", "window_tokens"),
    [
        ({"version": "0.25.0"}, 128 + 2048 + 16),
        ({"version": "0.26.0"}, 128 + 2 * 2048 + 16),
        ({"version": "0.35.0"}, 128 + 2 * 2048 + 64),
        ({"version": "0.35.0", "pp": 2}, 128 + 3 * 2048 + 64),
        ({"version": "0.9.0"}, 65_536),
        ({"name": "sglang"}, 65_536),
    ],
)
def test_a_sliding_layer_reserves_its_window_the_steps_in_flight_and_a_block(
    settings, window_tokens
):
    fit = fit_of("gpt-oss-20b", "mxfp4", context=65_536, max_num_batched_tokens=2048, **settings)
    layers_of_each_kind = 12 / settings.get("pp", 1)
    assert fit.request_kv_gib * 2**30 == layers_of_each_kind * (65_536 + window_tokens) * 2048


def test_chunked_layers_were_held_in_full_for_longer_than_sliding_ones():
    old, new = (fit_of(SCOUT, tp=4, version=version) for version in ("0.12.0", "0.14.0"))
    assert (old.full_layers, old.window_layers) == (48, 0)
    assert (new.full_layers, new.window_layers) == (12, 36)


def test_a_smaller_budget_lets_a_model_with_windows_start():
    settings = {"context": 131_072, "gpu_memory_utilization": 0.88}
    assert not fit_of("gemma-3-27b-it", **settings).fits
    assert fit_of("gemma-3-27b-it", max_num_batched_tokens=512, **settings).fits


def test_the_longest_request_is_the_last_that_fits():
    replica, fit = fit_named("gemma-3-27b-it", "h100", gpu_memory_utilization=0.85)
    assert fit.fits
    assert not fit_memory(replica, fit.max_model_len + 1).fits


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


@pytest.mark.parametrize(
    ("model", "precision", "tp", "logged_gib"),
    [
        ("DeepSeek-V2-Lite", "fp16", 1, 1.93),
        (SCOUT, "fp16", 4, 3.19),
        ("gpt-oss-20b", "mxfp4", 2, 2.87),
    ],
)
def test_experts_add_to_the_activations_as_logged(model, precision, tp, logged_gib):
    fit = fit_of(model, precision, tp, **AS_LOGGED)
    assert fit.activation_gib == pytest.approx(logged_gib, abs=0.05)


def test_a_large_expert_model_holds_what_an_old_vllm_logged():
    fit = fit_of("Qwen3-235B-A22B-FP8", "fp8", 4, version="0.9.2")
    assert fit.kv_tokens == pytest.approx(178_880, rel=0.01)


def test_few_sequences_leave_the_peak_to_the_forward_pass():
    settings = {"version": "0.15.0", "gpu_memory_utilization": 0.95, "max_num_seqs": 8}
    assert fit_of(LLAMA_70B, "fp8-kv8", **settings).kv_tokens == pytest.approx(33_504, rel=0.01)


@pytest.mark.parametrize(("sequences", "logged_gib"), [(8, 0.35), (1024, 0.87)])
def test_graphs_follow_the_sequences(sequences, logged_gib):
    fit = fit_of("Qwen2.5-7B-Instruct", max_num_seqs=sequences)
    assert fit.cuda_graph_gib == pytest.approx(logged_gib, abs=0.03)


def test_no_graph_is_larger_than_the_budget():
    small, whole, beyond = (fit_of(max_num_batched_tokens=n) for n in (128, 512, 8192))
    assert small.cuda_graph_gib < whole.cuda_graph_gib == beyond.cuda_graph_gib


@pytest.mark.parametrize(
    ("version", "share"), [("0.19.1", 0.9), ("0.20.0", 0.92), ("0.33.0", 0.92), ("0.34.0", 1)]
)
def test_a_start_with_no_share_takes_its_version_s_own(version, share):
    assert fit_named(LLAMA_8B, "h100", engine_version=version)[0].gpu_memory_utilization == share


def test_all_but_a_margin_is_more_than_a_plan_pins():
    _, by_hand = fit_named(LLAMA_8B, "h100", max_num_seqs=64, max_num_batched_tokens=512)
    used = by_hand.weights_gib + by_hand.activation_gib + by_hand.non_torch_gib
    assert by_hand.kv_gib == pytest.approx(78.66 - used - by_hand.cuda_graph_gib - 1)
    assert replica_of(LLAMA_8B).gpu_memory_utilization == 0.92


@pytest.mark.parametrize(
    ("version", "gpu", "tp", "share"),
    [
        ("0.5.10", "h100", 1, 1 - (512 + 12_288 + 512 + 128 + 58 * 8) / 81_559),
        ("0.5.10", "h200", 8, 1 - (512 + 12_288 + 1024 + 1024 + 58 * 8) / 143_771),
        ("0.5.4", "l40s", 1, 1 - (512 + 6144 + 64 + 128) / 46_068),
        ("0.4.9", "h100", 4, 1 - 11.5 * 1024 / 81_559),
        ("0.4.5", "h100", 8, 0.81),
    ],
)
def test_sglang_works_its_share_out(version, gpu, tp, share):
    """By hand from its rules, with the MiB that nvidia-smi shows."""
    replica = replica_of(LLAMA_8B, tp=tp, gpu=gpu, name="sglang", version=version)
    assert replica.gpu_memory_utilization == pytest.approx(share, abs=0.003)


def test_sglang_keeps_more_back_for_an_image_encoder():
    by_size = 1 - 0.1 * (27 * 1152**2 / (24 * 1024**2) - 1)
    share = replica_of("gemma-3-27b-it", name="sglang").gpu_memory_utilization
    assert share == pytest.approx(0.83 * 0.95 * by_size, abs=0.006)


@pytest.mark.parametrize(
    ("model", "settings", "budget", "sequences"),
    [
        (LLAMA_8B, {"version": "0.6.4.post1"}, 512, 256),
        (LLAMA_8B, {"version": "0.6.5"}, 2048, 256),
        (LLAMA_8B, {"version": "0.7.3", "max_model_len": 16_384}, 16_384, 256),
        ("Llama-2-7b-hf", {"version": "0.6.3"}, 4096, 256),
        (LLAMA_8B, {"version": "0.8.4"}, 8192, 1024),
        (LLAMA_8B, {"version": "0.8.4", "gpu": "l40s"}, 2048, 256),
    ],
)
def test_each_version_has_its_own_limits(model, settings, budget, sequences):
    replica = replica_of(model, **settings)
    assert (replica.max_num_batched_tokens, replica.max_num_seqs) == (budget, sequences)


def test_a_stored_profile_keeps_its_defaults_and_still_rejects_what_cannot_start():
    stored = load_profile(Path(__file__).parents[1] / "compatibility/v1/profile.yaml")
    old = replica_of(LLAMA_8B, profile=stored, version="0.6.3")
    assert (old.max_num_batched_tokens, old.max_num_seqs) == (8192, 1024)
    settings = {"profile": stored, "version": "0.35.0", "gpu_memory_utilization": 0.88}
    assert not fit_of("gemma-3-27b-it", context=131_072, **settings).fits


def test_no_correction_makes_the_buffers_negative():
    shipped = replica_of().profile
    rules = tuple(each.model_copy(update={"correction_gib": -2.6}) for each in shipped.memory)
    fit = fit_of(
        LLAMA_70B, "fp8", profile=shipped.model_copy(update={"memory": rules}), version="0.11.2"
    )
    assert (fit.non_torch_gib, fit.fits) == (0, False)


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
        (
            (LLAMA_8B, "fp16", 2),
            {"version": "0.19.0", "gpu_memory_utilization": 0.99},
            "77.66 is free",
        ),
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
