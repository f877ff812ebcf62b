"""What a step spends on the context: attention of each kind, and recurrent state."""

from typing import NamedTuple

from fleetplan.catalog.layers import Attention, Recurrent
from fleetplan.replica.layer_bytes import (
    attended_bytes,
    index_bytes,
    scanned_values,
    sparse_heads,
    state_bytes,
)
from fleetplan.replica.replica import Replica
from fleetplan.replica.shard import WIDE_BYTES

FLOPS_PER_WEIGHT = 2  # a multiplication and an addition
SCORE_BYTES = 8  # An indexer writes a 32-bit score for each pair, and the top-k reads it.
STATE_PASSES = 2  # A step reads each state, and writes it back.
# An estimate, from counting the reads and writes of a chunked scan's kernels. No run was fitted.
SCAN_PASSES = 12


class ContextTime(NamedTuple):
    """Over all layers. `StepTime` says what the first four are for."""

    token_s: float = 0
    window_token_s: float = 0
    pair_s: float = 0
    window_pair_s: float = 0
    state_s: float = 0
    """For each sequence in a step."""
    scan_s: float = 0
    """For each token in a step."""


def context_time(replica: Replica) -> ContextTime:
    model = replica.model
    kinds = [(layer.layers, _attention_time(replica, layer)) for layer in model.attention]
    if model.recurrent:
        kinds.append((model.recurrent.layers, _recurrent_time(replica, model.recurrent)))
    weighted = ([layers * part for part in time] for layers, time in kinds)
    return ContextTime(*map(sum, zip(*weighted, strict=True)))


def _attention_time(replica: Replica, layer: Attention) -> ContextTime:
    if layer.kind == "sparse":
        return _sparse_time(replica, layer)
    width = layer.head_dim + layer.value_dim
    pair_s = FLOPS_PER_WEIGHT * layer.heads / replica.tp * width / _attention_flops(replica)
    token_s = _cached_token_s(replica, layer)
    if layer.has_window:
        return ContextTime(window_token_s=token_s, window_pair_s=pair_s)
    return ContextTime(token_s=token_s, pair_s=pair_s)


def _cached_token_s(replica: Replica, layer: Attention) -> float:
    """One cached token in one layer: read, or multiplied with the queries if that is slower."""
    rows = layer.heads / max(replica.tp, layer.kv_heads) * (1 + replica.draft_tokens)
    if replica.precision.kv_cache == "fp8" and replica.predates(replica.profile.fp8_cache_tuned_in):
        rows = max(rows, replica.timing.early_fp8_tile_rows)
    flops = FLOPS_PER_WEIGHT * rows * _multiplied_values(replica, layer)
    return max(_read_s(replica, attended_bytes(replica, layer)), flops / _attention_flops(replica))


def _multiplied_values(replica: Replica, layer: Attention) -> float:
    """MLA's one vector serves as key and as value."""
    held = layer.cached_values / min(replica.tp, layer.kv_heads)
    return held + (layer.latent.kv_rank if layer.latent else 0)


def _sparse_time(replica: Replica, layer: Attention) -> ContextTime:
    """The indexer scores the whole context, and attention takes its picks, in 16 bits.

    Each query has picks of its own, so a prefill multiplies the latent vectors as a decode does.
    """
    gpu, timing = replica.gpu, replica.timing
    rows = sparse_heads(replica, layer)
    flops = gpu.flops("bf16") * timing.attention_compute_share
    pair_s = FLOPS_PER_WEIGHT * rows * _multiplied_values(replica, layer) / flops
    queries = 1 + replica.draft_tokens
    token_s = queries * max(pair_s, _read_s(replica, attended_bytes(replica, layer)))
    picked = ContextTime(window_token_s=token_s, window_pair_s=pair_s)
    if not (index := layer.indexer):
        return picked
    # TP does not split the indexer's heads.
    score_flops = FLOPS_PER_WEIGHT * index.heads * index.head_dim
    score_s = score_flops / (gpu.flops("fp8") * timing.fp8_attention_compute_share)
    ranking_s = _read_s(replica, SCORE_BYTES)
    key_s = max(queries * score_s, _read_s(replica, index_bytes(layer)))
    return picked._replace(token_s=key_s + queries * ranking_s, pair_s=score_s + ranking_s)


def _recurrent_time(replica: Replica, layer: Recurrent) -> ContextTime:
    """Checking drafts leaves a state after each, since any may be the last accepted."""
    states = (STATE_PASSES + replica.draft_tokens) * state_bytes(replica, layer)
    scanned = SCAN_PASSES * scanned_values(replica, layer) * WIDE_BYTES
    return ContextTime(state_s=_read_s(replica, states), scan_s=_read_s(replica, scanned))


def _read_s(replica: Replica, size_bytes: float) -> float:
    return size_bytes / (replica.gpu.bytes_per_s * replica.timing.kv_bandwidth_share)


def _attention_flops(replica: Replica) -> float:
    gpu, timing = replica.gpu, replica.timing
    if replica.precision.kv_cache == "fp8" and gpu.multiplies_in("fp8"):
        return gpu.flops("fp8") * timing.fp8_attention_compute_share
    return gpu.flops("bf16") * timing.attention_compute_share
