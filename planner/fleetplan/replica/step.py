"""How long one step of the engine takes: a small physical model. See docs/accuracy.md."""

from math import ceil, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fleetplan.arrays import Floats
from fleetplan.catalog.layers import Experts
from fleetplan.replica.context_time import FLOPS_PER_WEIGHT, context_time
from fleetplan.replica.interconnect import interconnect_us, tensor_parallel_us
from fleetplan.replica.launches import fixed_us, graph_sizes, prefill_floor_us
from fleetplan.replica.replica import Replica
from fleetplan.replica.shard import WIDE_BYTES, Matrices, shard
from fleetplan.units import S_PER_MS, S_PER_NS, S_PER_US

# Beyond one tile of 128 rows, Hopper's FP8 kernels take two at a time (aisimulate's H100 timings).
FP8_TILE_ROWS = 256
TILED_FP8_CHIP = "gh100"


class StepTime(NamedTuple):
    """A step costs `by_tokens_s[tokens]`, and each rate times what the step holds of it.

    With data-parallel ranks, these are for the work of them all, spread evenly.
    """

    by_tokens_s: Floats
    per_sequence_s: float
    per_context_token_s: float
    """Reading one resident token of a decoding sequence, in the full layers."""
    per_window_token_s: float
    per_pair_s: float
    """Prefill attention for one query and key, in the full layers."""
    per_window_pair_s: float
    prefill_floor_s: float
    """The least that a step with prefill takes."""
    per_rank_token_s: float
    """A token that the busiest rank has beyond its share, in the layers that are its own."""
    added_ttft_s: float


SHARED_RATES = (
    "per_sequence_s",
    "per_context_token_s",
    "per_window_token_s",
    "per_pair_s",
    "per_window_pair_s",
)


class StepParts(NamedTuple):
    """Where `by_tokens_s[tokens]` goes."""

    fixed_s: float
    weights_s: float
    compute_s: float
    interconnect_s: float


def step_time(replica: Replica, max_tokens: int, slowdown: float = 0.0) -> StepTime:
    """Up to `max_tokens` on each rank. With stages, of one batch passing through all of them."""
    timing, ranks = replica.timing, replica.ranks
    context = context_time(replica)
    time = StepTime(
        by_tokens_s=np.sum(_parts(replica, np.arange(max_tokens + 1.0)), axis=0),
        per_sequence_s=_sequence_s(replica) + context.state_s,
        per_context_token_s=context.token_s,
        per_window_token_s=context.window_token_s,
        per_pair_s=context.pair_s,
        per_window_pair_s=context.window_pair_s,
        prefill_floor_s=prefill_floor_us(replica) * S_PER_US,
        added_ttft_s=timing.request_ms * S_PER_MS,
        per_rank_token_s=_rank_token_s(replica, max_tokens) if ranks > 1 else 0.0,
    )
    return slowed(spread(time, ranks), slowdown)


def spread(time: StepTime, ways: int) -> StepTime:
    """For so many batches that run side by side, and share the work evenly."""
    return time._replace(
        by_tokens_s=time.by_tokens_s.repeat(ways)[ways - 1 :],
        **{name: getattr(time, name) / ways for name in SHARED_RATES},
    )


def slowed(time: StepTime, slowdown: float) -> StepTime:
    """Every part of a step takes this share longer."""
    parts = (name for name in time._fields if name != "added_ttft_s")
    return time._replace(**{name: (1 + slowdown) * getattr(time, name) for name in parts})


def step_parts(replica: Replica, tokens: int) -> StepParts:
    rank_tokens = np.array([float(ceil(tokens / replica.ranks))])
    return StepParts(*(float(part[0]) for part in _parts(replica, rank_tokens)))


def _parts(replica: Replica, real_tokens: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    model, timing, held = replica.model, replica.timing, shard(replica)
    tokens = _padded(real_tokens, replica.profile.largest_graph_tokens)
    bandwidth = replica.gpu.bytes_per_s * timing.weight_bandwidth_share
    traffic = model.layers * timing.elementwise_bytes
    reading, computing = _overlapped(
        replica,
        np.full_like(tokens, _read_s(replica, held.dense, timing.int4_weights_per_ns)),
        _rows_paid_for(replica, tokens) * _row_s(replica, held.dense),
    )
    if moe := model.experts:
        experts_reading, experts_computing = _experts_s(replica, moe, tokens * replica.ranks)
        reading, computing = reading + experts_reading, computing + experts_computing
        # A GPU sorts the rows that its own experts take, and sums a row for every token.
        rows = max(moe.active / replica.ep, 1) * replica.ranks
        traffic += moe.layers * rows * timing.dispatch_bytes
    return (
        np.full_like(tokens, fixed_us(replica) * S_PER_US),
        reading + held.table_bytes / bandwidth,
        computing + tokens * (model.hidden * traffic / bandwidth + context_time(replica).scan_s),
        interconnect_us(replica, tokens) * S_PER_US,
    )


def _experts_s(replica: Replica, moe: Experts, tokens: Floats) -> tuple[Floats, Floats]:
    """Reading and multiplying, on the GPU that has most to do for the tokens of all ranks."""
    timing, held, active = replica.timing, shard(replica).experts, moe.active / moe.count
    draws = 1 + np.maximum(tokens - 1, 0) * timing.expert_spread
    touched, rows = 1 - (1 - active) ** draws, tokens * active
    if replica.ep > 1:
        errors = _expected_maximum(replica.ep) / sqrt(moe.count / replica.ep)
        touched = np.minimum(touched + errors * np.sqrt(touched * (1 - touched)), 1)
        rows = rows * min(1 + errors * timing.expert_skew, replica.ep)
    compute_factor = timing.expert_compute_factor
    if not replica.gpu.multiplies_in(replica.precision.weights):
        compute_factor *= timing.weight_only_expert_factor or 1
    unpacking = timing.int4_expert_weights_per_ns or timing.int4_weights_per_ns
    return _overlapped(
        replica,
        touched * _read_s(replica, held, unpacking) / timing.expert_bandwidth_factor,
        rows * _row_s(replica, held) / compute_factor,
    )


def _expected_maximum(count: int) -> float:
    """The expected largest of so many standard normal values, by Blom's formula."""
    return NormalDist().inv_cdf((count - 3 / 8) / (count + 1 / 4))


def _rank_token_s(replica: Replica, max_tokens: int) -> float:
    model, timing = replica.model, replica.timing
    traffic = model.hidden * model.layers * timing.elementwise_bytes
    traffic_s = traffic / (replica.gpu.bytes_per_s * timing.weight_bandwidth_share)
    empty_us, full_us = tensor_parallel_us(replica, np.array([0.0, max_tokens]))
    all_reduces_s = float(full_us - empty_us) / max_tokens * S_PER_US
    return _row_s(replica, shard(replica).dense) + traffic_s + all_reduces_s


def _padded(tokens: Floats, largest_graph_tokens: int) -> Floats:
    sizes = np.array(graph_sizes(largest_graph_tokens))
    padded = sizes.take(np.searchsorted(sizes, tokens), mode="clip")
    return np.where((tokens > 1) & (tokens <= largest_graph_tokens), padded, tokens)


def _rows_paid_for(replica: Replica, tokens: Floats) -> Floats:
    """An FP8 product is quickest on whole tiles, so its time is a sawtooth in the tokens.

    Nobody has timed INT8 on Hopper. It has the same tiles, so it gets the same teeth.
    """
    if replica.precision.weights not in ("fp8", "int8") or replica.gpu.chip != TILED_FP8_CHIP:
        return tokens
    empty_rows = np.where(tokens > FP8_TILE_ROWS / 2, -tokens % FP8_TILE_ROWS, 0)
    return tokens + empty_rows * (replica.timing.fp8_empty_row_multiple or 0)


def logits_s(replica: Replica) -> float:
    """Making one token's logits, and sampling from them."""
    model, timing = replica.model, replica.timing
    making_s = FLOPS_PER_WEIGHT * model.vocab * model.hidden / replica.tp / _wide_flops(replica)
    return making_s + model.vocab * (timing.sampling_bytes or 0) / replica.gpu.bytes_per_s


def matrix_s(replica: Replica, parameters: int, tokens: Floats) -> Floats:
    """Multiplying by a 16-bit matrix that every GPU holds whole."""
    bandwidth = replica.gpu.bytes_per_s * replica.timing.weight_bandwidth_share
    computing_s = tokens * FLOPS_PER_WEIGHT / _wide_flops(replica)
    return parameters * np.maximum(computing_s, WIDE_BYTES / bandwidth)


def _sequence_s(replica: Replica) -> float:
    """What each sequence adds to a step: its logits, sampling and bookkeeping."""
    timing = replica.timing
    host_us = timing.sequence_us
    if replica.predates(replica.profile.asynchronous_since):
        host_us += timing.scheduling_sequence_us or 0
    return logits_s(replica) + host_us * S_PER_US


def _read_s(replica: Replica, matrices: Matrices, int4_weights_per_ns: float) -> float:
    read_s = matrices.bytes / (replica.gpu.bytes_per_s * replica.timing.weight_bandwidth_share)
    weights = replica.precision.weights
    if weights in ("int4", "nvfp4") and not replica.gpu.multiplies_in(weights):
        return max(read_s, matrices.quantized / int4_weights_per_ns * S_PER_NS)
    return read_s / replica.timing.nvfp4_bandwidth_factor if weights == "nvfp4" else read_s


def _row_s(replica: Replica, matrices: Matrices) -> float:
    """The time to multiply one token by these matrices."""
    weight_s = matrices.wide / _wide_flops(replica) + matrices.quantized / _narrow_flops(replica)
    return FLOPS_PER_WEIGHT * weight_s


def _overlapped(replica: Replica, reading: Floats, computing: Floats) -> tuple[Floats, Floats]:
    """The smooth maximum of reading and multiplying, shared out between the two."""
    norm = replica.timing.overlap_norm
    overlapped = (reading**norm + computing**norm) ** (1 / norm) / (reading + computing)
    return reading * overlapped, computing * overlapped


def _wide_flops(replica: Replica) -> float:
    return replica.gpu.flops("bf16") * replica.timing.bf16_compute_share


def _narrow_flops(replica: Replica) -> float:
    gpu, timing, weights = replica.gpu, replica.timing, replica.precision.weights
    if weights == "nvfp4" and gpu.multiplies_in(weights):
        return gpu.flops(weights) * timing.fp8_compute_share * timing.nvfp4_compute_factor
    if gpu.multiplies_in(weights):
        own_share = None if gpu.multiplies_in("fp8") else timing.int8_compute_share
        return gpu.flops(weights) * (own_share or timing.fp8_compute_share)
    return _wide_flops(replica) * timing.weight_only_compute_factor
