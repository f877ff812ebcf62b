import pytest

from fleetplan.catalog import shipped_profile
from fleetplan.catalog.model import Quantization
from fleetplan.replica import evidence
from replicas import LLAMA_70B, replica_of

BLOCK_SCALED = replica_of().model.model_copy(
    update={"quantization": Quantization(weights="fp8", group_size=128)}
)


@pytest.mark.parametrize("gpu", ["h100-sxm", "h200-sxm"])
def test_runs_on_h200_vouch_for_h100_sxm(gpu):
    found = evidence(replica_of(LLAMA_70B, "fp8-kv8", 2, gpu), 512, 256)
    assert (found.kind, found.missing) == ("validated", None)
    assert 0 < found.margin < 0.25


@pytest.mark.parametrize(
    ("replica", "lengths", "missing"),
    [
        (replica_of(LLAMA_70B, "int8", 2), (512, 256), "int8 weights on h100-sxm"),
        (replica_of(LLAMA_70B, "int4"), (512, 256), "at large batches"),
        (replica_of(LLAMA_70B, "fp8", 4, "h100-nvl"), (512, 256), "on h100-nvl"),
        (replica_of(LLAMA_70B, "fp8", 2, link="pcie"), (512, 256), "over pcie"),
        (replica_of(LLAMA_70B, "fp8", 2, pp=2), (512, 256), "2 pipeline stages"),
        (replica_of(LLAMA_70B, "fp8", 2), (32_768, 1024), "prompts beyond 8,000"),
        (replica_of(LLAMA_70B, "fp16", 4), (40_000, 256), "prompts beyond 32,000"),
        (replica_of(LLAMA_70B, "fp8", 2), (512, 30_000), "replies beyond"),
        (replica_of(LLAMA_70B, "fp16-kv8", 4), (512, 256), "an FP8 cache"),
        (replica_of(BLOCK_SCALED, "fp8", 2), (512, 256), "scaled in blocks"),
        (replica_of("DeepSeek-V3", "fp8", 8, "h200-sxm"), (512, 256), "latent attention"),
    ],
)
def test_what_nobody_measured_is_named_and_never_has_the_smaller_margin(replica, lengths, missing):
    found = evidence(replica, *lengths)
    assert found.kind == "extrapolated" and missing in found.missing
    validated = [runs.margin for runs in replica.profile.published if runs.under_load]
    assert found.margin >= max(0.25, *validated)


def test_a_poorly_predicted_class_raises_the_margin_of_the_unmeasured():
    profile = shipped_profile("vllm")
    poor = tuple(runs.model_copy(update={"margin": 0.6}) for runs in profile.published)
    replica = replica_of(precision="int8", profile=profile.model_copy(update={"published": poor}))
    assert evidence(replica, 512, 256).margin == 0.6
