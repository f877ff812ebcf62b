from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from fleetplan.catalog import load_profile, shipped_profile
from fleetplan.catalog.model import Quantization
from replicas import LLAMA_70B, margin_of, replica_of

MOST_SEQUENCES = max(runs.reach.most_sequences for runs in shipped_profile("vllm").published)
BLOCK_SCALED = replica_of().model.model_copy(
    update={"quantization": Quantization(weights="fp8", group_size=128)}
)


@pytest.mark.parametrize("gpu", ["h100-sxm", "h200-sxm"])
def test_runs_on_h200_vouch_for_h100_sxm(gpu):
    found = margin_of(replica_of(LLAMA_70B, "fp8-kv8", 2, gpu), (512, 256))
    assert (found.evidence, found.missing) == ("validated", None)
    assert 0 < found.slowdown < 0.25


@pytest.mark.parametrize(
    ("replica", "lengths", "missing"),
    [
        (replica_of(LLAMA_70B, "int8", 2), (512, 256), "int8 weights on h100-sxm"),
        (replica_of(LLAMA_70B, "int4"), (512, 256), "at large batches"),
        (replica_of(LLAMA_70B, "fp8", 4, "h100-nvl"), (512, 256), "on h100-nvl"),
        (replica_of(LLAMA_70B, "fp8", 2, link="pcie"), (512, 256), "over pcie"),
        (replica_of(LLAMA_70B, "fp8", 2, pp=2), (512, 256), "2 pipeline stages"),
        (replica_of(LLAMA_70B, "fp8", 2), (32_768, 1024), "prompts beyond 8,000"),
        (replica_of(LLAMA_70B, "fp16", 4), (40_000, 256), "prompts beyond 20,000"),
        (replica_of(LLAMA_70B, "fp8", 2), (512, 30_000), "replies beyond"),
        (
            replica_of("gpt-oss-120b", {"name": "mxfp4", "kv_cache": "fp8"}, 4),
            (512, 256),
            "an FP8 cache",
        ),
        (replica_of(BLOCK_SCALED, "fp8", 2), (512, 256), "scaled in blocks"),
        (replica_of("DeepSeek-V3", "fp8", 8, "h200-sxm"), (512, 256), "latent attention"),
    ],
)
def test_what_nobody_measured_is_named_and_never_has_the_smaller_margin(replica, lengths, missing):
    found = margin_of(replica, (1000, 100), lengths)
    assert found.evidence == "extrapolated" and missing in found.missing
    validated = [runs.margin for runs in replica.profile.published if runs.under_load]
    assert found.slowdown >= max(0.25, found.shared + max(validated))


def test_a_poorly_predicted_class_raises_the_margin_of_the_unmeasured():
    profile = shipped_profile("vllm")
    poor = tuple(runs.model_copy(update={"margin": 0.6}) for runs in profile.published)
    replica = replica_of(precision="int8", profile=profile.model_copy(update={"published": poor}))
    found = margin_of(replica)
    assert found.slowdown == pytest.approx(found.shared + 0.6)


@pytest.mark.parametrize("gpu", ["a100-sxm-80", "l40s"])
def test_a_few_light_runs_on_a_card_never_cost_more_than_none(gpu):
    """Nobody has run vLLM on an H100 PCIe."""
    few, none = (replica_of(LLAMA_70B, "fp16", 4, card) for card in (gpu, "h100-pcie"))
    assert margin_of(few, sequences=200).slowdown == margin_of(none, sequences=200).slowdown


def test_fp16_and_fp8_share_their_margin_at_one_operating_point():
    wide, narrow = (margin_of(replica_of(LLAMA_70B, name, 4)) for name in ("fp16", "fp8"))
    assert wide == narrow and wide.slowdown == wide.shared


@pytest.mark.parametrize(
    ("budget", "point", "missing", "extra"),
    [
        (256, {}, "token budget under 1,024", 0.10),  # two halvings
        (2048, {"cache_gib": 2.5}, "GiB of cache", 0.30),  # 1 GiB of 2.5, less 1 of 10
        (2048, {"saturation": 1.0}, "of saturation", 0.05),
        (2048, {"sequences": 4 * MOST_SEQUENCES}, "sequences in a step", 0.10),
    ],
)
def test_an_operating_point_that_nobody_measured_pays_for_it(budget, point, missing, extra):
    found = margin_of(replica_of(LLAMA_70B, "fp8", 2, max_num_batched_tokens=budget), **point)
    assert found.evidence == "extrapolated" and missing in found.missing
    assert found.slowdown - found.shared == pytest.approx(extra, abs=0.011)


POINTS = st.fixed_dictionaries(
    {
        "sequences": st.floats(0, 2000),
        "tokens_per_s": st.floats(0, 20_000),
        "saturation": st.floats(0, 1),
    }
)


@given(POINTS, POINTS, st.sampled_from(["fp8", "int8"]))
def test_a_heavier_load_never_has_the_smaller_margin(one, other, precision):
    replica, heavier = replica_of(precision=precision), {k: max(one[k], other[k]) for k in one}
    assert margin_of(replica, **heavier).slowdown >= margin_of(replica, **one).slowdown


def test_a_profile_of_release_1_keeps_its_margins_at_any_operating_point():
    profile = load_profile(Path(__file__).parents[1] / "compatibility/v1/profile.yaml")
    replica = replica_of(LLAMA_70B, "fp16", 8, profile=profile, max_num_batched_tokens=128)
    assert margin_of(replica, sequences=900, saturation=1)[:2] == ("validated", 0.23)
    assert margin_of(replica_of(precision="int8", profile=profile)).slowdown == 0.25
