"""What one GPU of a tensor-parallel group holds of a model, over all its layers."""

from collections import defaultdict
from math import ceil
from typing import NamedTuple

from fleetplan.catalog.layers import Part, Weight
from fleetplan.catalog.model import Quantization
from fleetplan.replica.replica import Replica

WIDE_BYTES = 2  # of a 16-bit value
INT4_GROUP_BYTES = 2.5  # a 16-bit scale and a 4-bit zero point
MXFP4_BYTES = 0.5 + 1 / 32  # an 8-bit scale for every 32 values
NVFP4_BYTES = 0.5 + 1 / 16  # and for every 16
# MXFP4 kernels pad each expert. These multiples give gpt-oss's weights in vLLM's logs.
MXFP4_HIDDEN_MULTIPLE = 256
MXFP4_WIDTH_MULTIPLE = 64
PROJECTOR_MATRICES = 2  # from an encoder to the language model, about square and never split


class Matrices(NamedTuple):
    quantized: float
    """Parameters in the precision's format."""
    wide: float
    """Parameters left in 16 bits."""
    bytes: float

    @property
    def parameters(self) -> float:
        return self.quantized + self.wide


class Shard(NamedTuple):
    dense: Matrices
    """Read in every step."""
    experts: Matrices
    """Read as far as the step's tokens touch them."""
    table_bytes: float
    """One embedding table."""
    other_bytes: float
    """Routers, norms, rotary tables and any encoders."""


def shard(replica: Replica) -> Shard:
    model, tp, scheme = replica.model, replica.tp, replica.quantization
    held: dict[Part, float] = defaultdict(float)
    for weight in model.weights():
        held[weight.part] += weight.parameters / _shards(replica, weight)
    attention, feed_forward = held["attention"], held["feed_forward"]
    skipped = attention * scheme.skipped_attention + feed_forward * scheme.skipped_feed_forward
    experts = held["experts"] * _expert_padding(replica)
    rotated = {
        layer.latent.rope_dim if layer.latent else layer.head_dim for layer in model.attention
    }
    rotary = model.max_context_tokens * model.rotary_scale * sum(rotated)
    encoders = sum(size / tp + PROJECTOR_MATRICES * model.hidden**2 for size in model.encoders)
    return Shard(
        dense=_matrices(attention + feed_forward, skipped, scheme),
        experts=_matrices(experts, experts * scheme.skipped_experts, scheme),
        table_bytes=model.vocab * model.hidden / tp * WIDE_BYTES,
        other_bytes=(held["small"] + rotary + encoders) * WIDE_BYTES,
    )


def _shards(replica: Replica, weight: Weight) -> int:
    if weight.part == "small":
        return 1
    if weight.part == "experts":
        return max(replica.tp, replica.ep)
    return min(replica.tp, weight.most_shards or replica.tp)


def bytes_per_weight(scheme: Quantization) -> float:
    if scheme.weights == "int4":
        return 0.5 + (INT4_GROUP_BYTES / scheme.group_size if scheme.group_size else 0)
    sizes = {"bf16": WIDE_BYTES, "fp8": 1, "int8": 1, "mxfp4": MXFP4_BYTES, "nvfp4": NVFP4_BYTES}
    return sizes[scheme.weights]


def _matrices(parameters: float, skipped: float, scheme: Quantization) -> Matrices:
    wide = parameters if scheme.weights == "bf16" else skipped
    quantized = parameters - wide
    return Matrices(quantized, wide, quantized * bytes_per_weight(scheme) + wide * WIDE_BYTES)


def _expert_padding(replica: Replica) -> float:
    model = replica.model
    if not model.experts or replica.precision.weights != "mxfp4":
        return 1
    width = model.experts.intermediate / replica.expert_slices
    return _growth(model.hidden, MXFP4_HIDDEN_MULTIPLE) * _growth(width, MXFP4_WIDTH_MULTIPLE)


def _growth(size: float, multiple: int) -> float:
    return ceil(size / multiple) * multiple / size
