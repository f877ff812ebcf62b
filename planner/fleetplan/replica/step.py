"""How long one step of the engine takes: a small physical model. See docs/accuracy.md."""

from math import log2
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.replica.replica import Replica
from fleetplan.replica.shard import WIDE_BYTES, shard

Seconds = NDArray[np.float64]


class StepTime(NamedTuple):
    """A step costs `by_tokens_s[tokens]`, and each rate times what the step holds of it."""

    by_tokens_s: Seconds
    per_sequence_s: float
    per_context_token_s: float
    per_window_token_s: float
    per_pair_s: float
    per_window_pair_s: float
    prefill_floor_s: float
    added_ttft_s: float


class StepParts(NamedTuple):
    """Where `by_tokens_s[tokens]` goes."""

    fixed_s: float
    weights_s: float
    compute_s: float
    interconnect_s: float


def step_time(replica: Replica, max_tokens: int, slowdown: float = 0.0) -> StepTime:
    model, gpu, timing = replica.model, replica.gpu, replica.profile.timing
    scale = 1.0 + slowdown
    token_s = shard(replica).kv_bytes / (gpu.bandwidth_tb_s * 1e12 * timing.kv_bandwidth_share)
    rate = gpu.bf16_tflops * 1e12 * gpu.sustained_share * timing.attention_compute_share
    pair_s = 4 * model.heads * model.head_dim / replica.tp / rate
    return StepTime(
        by_tokens_s=scale * np.sum(_parts(replica, np.arange(max_tokens + 1.0)), axis=0),
        per_sequence_s=scale * timing.sequence_us * 1e-6,
        per_context_token_s=scale * token_s * model.full_layers,
        per_window_token_s=scale * token_s * model.window_layers,
        per_pair_s=scale * pair_s * model.full_layers,
        per_window_pair_s=scale * pair_s * model.window_layers,
        prefill_floor_s=0.0,
        added_ttft_s=timing.request_ms * 1e-3,
    )


def step_parts(replica: Replica, tokens: int) -> StepParts:
    return StepParts(*(float(part[0]) for part in _parts(replica, np.array([float(tokens)]))))


def _parts(replica: Replica, tokens: Seconds) -> tuple[Seconds, ...]:
    model, gpu, timing, held = replica.model, replica.gpu, replica.profile.timing, shard(replica)
    bandwidth = gpu.bandwidth_tb_s * 1e12 * timing.weight_bandwidth_share
    active = model.experts.active / model.experts.count if model.experts else 0
    touched = 1 - (1 - active) ** tokens
    read = (held.dense.bytes + held.table_bytes + held.experts.bytes * touched) / bandwidth
    wide_rate = narrow_rate = gpu.bf16_tflops * timing.bf16_compute_share
    if peak := {"fp8": gpu.fp8_tflops, "int8": gpu.int8_tops}.get(replica.precision.weights):
        narrow_rate = peak * timing.fp8_compute_share
    work = (held.dense.wide + active * held.experts.wide) / wide_rate
    work += (held.dense.quantized + active * held.experts.quantized) / narrow_rate
    compute = 2 * tokens * work / (1e12 * gpu.sustained_share)
    norm = timing.overlap_norm
    both = (read**norm + compute**norm) ** (1 / norm)
    reading = both * read / (read + compute)
    elementwise = tokens * model.layers * model.hidden * timing.elementwise_bytes / bandwidth
    tp = replica.tp
    bridged = replica.link == "nvswitch" or (replica.link == "nvlink-pairs" and tp == 2)
    bus = 1e9 * ((bridged and gpu.nvlink_gb_s) or gpu.pcie_gb_s)
    latency = timing.all_reduce_us * 1e-6 * log2(tp) * (1 if bridged else 2)
    all_reduce = latency + tokens * model.hidden * WIDE_BYTES * 2 * (tp - 1) / tp / bus
    fixed = np.full_like(tokens, model.layers * timing.layer_us * 1e-6)
    return fixed, reading, both - reading + elementwise, 2 * model.layers * all_reduce
