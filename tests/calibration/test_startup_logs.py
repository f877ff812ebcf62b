"""A start-up log corrects the memory only for what it shows."""

import pytest

from fleetplan.calibration.calibration import calibrate
from fleetplan.catalog import shipped_profile
from fleetplan.errors import InputError
from fleetplan.replica import fit_memory
from replicas import LLAMA_8B, replica_of

SHIPPED = shipped_profile("vllm").memory
GEMMA = {"model": "google/gemma-3-27b-it", "weights_gib": 51.45, "version": "0.24.0"}
PINNED = "'gpu_memory_utilization': 0.95"


def log_of(
    kv_gib,
    tokens=None,
    arguments=PINNED,
    version="0.19.0",
    model=LLAMA_8B,
    tp=1,
    weights_gib=14.99,
    more="",
):
    """By default of Llama 8B, whose token takes 128 KiB and which logged 58.11 GiB."""
    lines = [
        f"non-default args: {{{arguments}}}" if arguments is not None else "",
        f"Initializing a V1 LLM engine (v{version}) with config: model='{model}', "
        f"speculative_config=None, max_seq_len=32768, tensor_parallel_size={tp}, "
        "data_parallel_size=1, enforce_eager=False, kv_cache_dtype=auto",
        f"Model loading took {weights_gib} GiB memory",
        f"Available KV cache memory: {kv_gib} GiB" if kv_gib else "",
        more,
        f"GPU KV cache size: {tokens or int(kv_gib * 8192 * tp):,} tokens\n",
    ]
    return "\n".join(lines)


@pytest.fixture
def calibrated(tmp_path):
    def from_text(text, **given):
        (tmp_path / "start.log").write_text(text)
        return calibrate([tmp_path / "start.log"], {"gpu": "h100", **given})

    return from_text


def cache_gib(result, model=LLAMA_8B, tp=1):
    replica = replica_of(model, tp=tp, profile=result.profile, gpu_memory_utilization=0.95)
    return fit_memory(replica, 1).kv_gib


@pytest.mark.parametrize("states_gib", [True, False])
def test_the_logged_tokens_of_a_model_with_windows_are_whole_requests(calibrated, states_gib):
    request_gib = (10 * 32_768 + 60 * (1024 + 8192 + 16)) * 8192 / 2**30
    text = log_of(17 if states_gib else None, int(17 / request_gib * 32_768), **GEMMA)
    assert cache_gib(calibrated(text), GEMMA["model"]) == pytest.approx(17, abs=0.002)


def test_the_worker_with_the_least_cache_counts(calibrated):
    text = log_of(63, tp=2, weights_gib=7.51, more="Available KV cache memory: 63.7 GiB")
    assert cache_gib(calibrated(text), tp=2) == pytest.approx(63, abs=0.002)


def test_the_size_after_warm_up_outranks_the_estimate(calibrated):
    text = log_of(57, version="0.35.0", more="Extended KV cache to 7168 blocks (56.00 GiB).")
    assert cache_gib(calibrated(text)) == pytest.approx(56, abs=0.002)


def test_only_the_last_start_counts(calibrated):
    text = log_of(50, arguments=None) + log_of(57, arguments=None)
    result = calibrated(text, gpu_memory_utilization=0.95)
    assert cache_gib(result) == pytest.approx(57, abs=0.002)


def test_a_utilisation_that_is_not_stated_is_asked_for(calibrated):
    with pytest.raises(InputError, match=r"(?s)memory utilisation.*--gpu-memory-utilization"):
        calibrated(log_of(58.11, arguments=None))
    result = calibrated(log_of(58.11, arguments=None), gpu_memory_utilization=0.95)
    assert any("--max-num-seqs" in warning for warning in result.warnings)


def test_a_version_that_is_not_stated_is_asked_for(calibrated):
    with pytest.raises(InputError, match="--engine-version"):
        calibrated(log_of(58.11, version="unknown"))


def test_a_utilisation_is_also_read_from_the_worker_s_summary(calibrated):
    text = log_of(58.11, arguments=None, more="Desired GPU memory utilization is (0.95, 75.23 GiB)")
    assert calibrated(text).startups[0].replica.gpu_memory_utilization == 0.95


def test_listed_arguments_show_that_the_others_had_their_defaults(calibrated):
    result = calibrated(log_of(54.15, arguments="'port': 80"))
    assert (result.startups[0].replica.gpu_memory_utilization, result.warnings) == (0.9, [])


def test_a_negative_overhead_is_an_error(calibrated):
    with pytest.raises(InputError, match="negative overhead"):
        calibrated(log_of(58.11, arguments=None), gpu_memory_utilization=0.93)


def test_a_gain_under_tp_is_not_credited_to_one_gpu(calibrated):
    result = calibrated(log_of(65, tp=2, weights_gib=7.51))
    assert cache_gib(result, tp=2) == pytest.approx(65, abs=0.002)
    assert cache_gib(result) == pytest.approx(58.11, abs=0.02)


@pytest.mark.parametrize("kv_gib", [58, 60.5])
def test_a_start_that_took_all_memory_corrects_nothing(calibrated, kv_gib):
    result = calibrated(log_of(kv_gib, arguments="'port': 80", version="0.35.0"))
    assert result.profile.memory == SHIPPED
    assert "--gpu-memory-utilization 0.92" in result.warnings[0]


@pytest.mark.parametrize(
    "setting",
    [
        "'kv_cache_memory_bytes': 50000000000",
        "'num_gpu_blocks_override': 900",
        "'speculative_config': {'method': 'eagle3'}",
        "'enable_lora': True",
        "'enforce_eager': True",
        "'data_parallel_size': 10",
    ],
)
def test_a_start_that_no_plan_would_make_is_refused_by_its_setting(calibrated, setting):
    with pytest.raises(InputError, match=setting.split("'")[1]):
        calibrated(log_of(57, arguments=f"{PINNED}, {setting}", version="0.24.0"))
