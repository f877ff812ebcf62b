"""What an engine cannot run on a card, or what is not modelled there."""

from fleetplan.catalog.gpu import Gpu
from fleetplan.catalog.model import Model
from fleetplan.catalog.profile import Engine
from fleetplan.catalog.versions import release

BLACKWELL_CHIPS = ("gb100", "gb202")
CHIPS_BEFORE_HOPPER = ("ga100", "ad102")
VLLM_ON_BLACKWELL_IN = "0.9"  # its first release built with CUDA 12.8
RTX_BLACKWELL_CHIP = "gb202"
VLLM_SPARSE_ON_RTX_IN = "0.24"  # its first release with the backend FLASHINFER_MLA_SPARSE_SM120


def engine_fault(gpu: Gpu, engine: Engine) -> str | None:
    if engine.name == "trtllm" and gpu.vendor != "nvidia":
        return f"trtllm (TensorRT-LLM) runs only on NVIDIA's GPUs, and so not on {gpu.name}"
    is_early = release(engine.planned_version) < release(VLLM_ON_BLACKWELL_IN)
    if engine.name == "vllm" and gpu.chip in BLACKWELL_CHIPS and is_early:
        return f"vllm runs on {gpu.name} only from version {VLLM_ON_BLACKWELL_IN}"
    return None


def model_fault(gpu: Gpu, model: Model, engine: Engine, kv_cache: str) -> str | None:
    """The engines run sparse attention in FlashMLA's and DeepGEMM's kernels, or their like."""
    if not any(layer.kind == "sparse" for layer in model.attention):
        return None
    if gpu.chip in CHIPS_BEFORE_HOPPER:
        return f"the kernels for sparse attention need Hopper or later, and {gpu.name} is older"
    if gpu.chip == RTX_BLACKWELL_CHIP and engine.name == "vllm":
        subject = f"vllm runs sparse attention on {gpu.name}"
        if release(engine.planned_version) < release(VLLM_SPARSE_ON_RTX_IN):
            return f"{subject} only from version {VLLM_SPARSE_ON_RTX_IN}"
        if kv_cache != "fp8":
            return f"{subject} only with an FP8 cache (plan it as fp8-kv8)"
    return None


def format_fault(gpu: Gpu, weights: str) -> str | None:
    """INT8 has no weight-only stand-in, and INT4's speed was measured with NVIDIA's Marlin."""
    if weights == "int8" and not gpu.int8_tops:
        return f"{gpu.name} has no INT8 products that the engines can use (plan it as fp8)"
    if weights == "int4" and gpu.vendor != "nvidia":
        return f"INT4 is not modelled on {gpu.name}, whose kernels for it are of another kind"
    return None
