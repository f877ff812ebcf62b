"""Whether a replica starts, and how many tokens its cache then holds."""

from dataclasses import replace
from math import ceil

from fleetplan.inputs.section import Section
from fleetplan.replica.cache_layout import LARGEST_BLOCK_TOKENS, cache_layout
from fleetplan.replica.drafter import cached_layers, drafter_bytes
from fleetplan.replica.layer_bytes import state_bytes, token_bytes
from fleetplan.replica.overheads import Overheads, context_gib, overheads
from fleetplan.replica.replica import Replica
from fleetplan.replica.rules import broken_rules
from fleetplan.replica.shard import shard
from fleetplan.units import GIB

# What vLLM leaves free when it sizes the cache after warm-up, in `extensible_kv_cache.py`.
LEAST_MARGIN_GIB = 1
MARGIN_PER_ACTIVATION = 0.75
# Given no limit on sequences, SGLang sets aside 0.9 times the KV cache for recurrent state.
SET_ASIDE_STATE_SHARE = 0.9 / 1.9
# What such state and its sequences' cache may take. The rest is for a larger step's activations.
SET_ASIDE_ROOM_SHARE = 0.8


class MemoryFit(Section):
    """Memory is for one GPU (of the fullest pipeline stage); tokens are for the replica."""

    fits: bool
    reason: str | None
    weights_gib: float
    activation_gib: float
    non_torch_gib: float
    cuda_graph_gib: float
    kv_gib: float
    kv_tokens: int
    """Tokens that can be held in every layer at once."""
    kv_bytes_per_token: int
    """Counted over the whole model, unsharded."""
    max_model_len: int
    request_kv_gib: float
    """What one request of `max_model_len` reserves."""
    block_tokens: int
    full_layers: int
    window_layers: int
    """As the cache counts them: vLLM pads the layers of each kind to equal groups."""
    window_tokens: int
    state_blocks: int = 0
    """What a sequence's recurrent state takes of the cache, counting each layer's blocks apart."""
    sequence_state_gib: float = 0
    """That state's size, in the cache or beside it."""
    state_gib: float = 0
    """Set aside for recurrent state, by an engine that keeps it outside the cache."""
    most_sequences: int | None = None
    """With recurrent state, the highest `max_num_seqs` that this memory allows."""

    def sequences_with_state(self, mean_tokens: float) -> int:
        """A `max_num_seqs` that fills the memory, and with which a replica still starts."""
        room_gib = self.kv_gib
        if self.state_gib:
            room_gib = SET_ASIDE_ROOM_SHARE * (room_gib + self.state_gib - self.request_kv_gib)
        tokens_gib = mean_tokens * self.kv_gib / max(self.kv_tokens, 1)
        return max(1, int(room_gib / (self.sequence_state_gib + tokens_gib)))


def fit_memory(replica: Replica, max_model_len: int) -> MemoryFit:
    model, layout = replica.model, cache_layout(replica)
    weights, extra = _weights_gib(replica), overheads(replica)
    room_gib = max(0.0, _cache_gib(replica, weights, extra))
    sequence_gib = _sequence_state_gib(replica)
    slots = _state_slots(replica, room_gib, sequence_gib)
    kv_gib = max(0.0, room_gib - slots * sequence_gib)
    per_token_gib = token_gib(replica)
    blocks = int(kv_gib / (per_token_gib * layout.block_tokens))
    reserved = layout.reserved(max_model_len)
    most_sequences = slots or blocks * layout.layers // layout.group_layers
    fit = MemoryFit(
        fits=True,
        reason=None,
        weights_gib=weights,
        **extra._asdict(),
        kv_gib=kv_gib,
        kv_tokens=blocks * layout.block_tokens,
        kv_bytes_per_token=_whole_token_bytes(replica),
        max_model_len=max_model_len,
        request_kv_gib=reserved / layout.layers * per_token_gib,
        block_tokens=layout.block_tokens,
        full_layers=layout.full_layers,
        window_layers=layout.window_layers,
        window_tokens=model.window_tokens,
        state_blocks=layout.state_blocks,
        sequence_state_gib=sequence_gib,
        state_gib=slots * sequence_gib,
        most_sequences=most_sequences if model.recurrent else None,
    )
    reasons = broken_rules(replica, max_model_len)
    if layout.block_tokens > LARGEST_BLOCK_TOKENS:
        reasons.append(f"cache blocks of over {LARGEST_BLOCK_TOKENS:,} tokens are not modelled")
    if reserved > fit.kv_tokens * layout.layers:
        reasons.append(_shortage(replica, fit))
    elif fit.most_sequences and (asked := replica.engine.max_num_seqs or 0) > fit.most_sequences:
        reasons.append(
            f"max_num_seqs is {asked:,}, and the cache has only {fit.most_sequences:,} blocks "
            "for recurrent state"
        )
    return fit.model_copy(update={"fits": not reasons, "reason": "; ".join(reasons) or None})


def token_gib(replica: Replica) -> float:
    """What one GPU takes to hold a token in every layer."""
    layout, layers = cache_layout(replica), sum(layer.layers for layer in replica.model.attention)
    return layout.layer_bytes * layout.layers * _stage_share(replica, layers) / GIB


def _whole_token_bytes(replica: Replica) -> int:
    whole = replace(replica, tp=1)
    return round(sum(layer.layers * token_bytes(whole, layer) for layer in cached_layers(whole)))


def _sequence_state_gib(replica: Replica) -> float:
    layout, recurrent = cache_layout(replica), replica.model.recurrent
    if not recurrent:
        return 0
    if layout.state_blocks:
        return layout.state_blocks * layout.block_tokens / layout.layers * token_gib(replica)
    states = ceil(recurrent.layers / replica.pp) * (1 + replica.draft_tokens)
    return states * state_bytes(replica, recurrent) / GIB


def _state_slots(replica: Replica, room_gib: float, sequence_gib: float) -> int:
    """The sequences whose state is set aside at start-up, in use or not."""
    if not replica.model.recurrent or replica.behaviour.pages_states:
        return 0
    unasked = min(replica.max_num_seqs, int(SET_ASIDE_STATE_SHARE * room_gib / sequence_gib))
    return replica.engine.max_num_seqs or max(unasked, 1)


def _stage_share(replica: Replica, layers: int) -> float:
    """The fullest pipeline stage's share of so many layers."""
    return ceil(layers / replica.pp) / layers


def _weights_gib(replica: Replica) -> float:
    held = shard(replica)
    tables = 1 if replica.model.tied_embeddings or replica.pp > 1 else 2
    layers = (held.dense.bytes + held.experts.bytes) * _stage_share(replica, replica.model.layers)
    return (layers + tables * held.table_bytes + held.other_bytes + drafter_bytes(replica)) / GIB


def _cache_gib(replica: Replica, weights: float, extra: Overheads) -> float:
    total, share = replica.gpu.memory_gib, replica.gpu_memory_utilization
    rules, loaded = replica.memory_rules, weights + extra.non_torch_gib
    running = extra.activation_gib + (extra.cuda_graph_gib if rules.graphs_in_budget else 0)
    allowed = {
        "everything": total * share - loaded - running,
        "weights-and-cache": total * share - loaded,
        "cache": (total - loaded - running) * share,
    }[rules.budget]
    free = total - context_gib(replica) - weights - sum(extra)
    if replica.behaviour.sizes_cache_after_warm_up:
        free -= max(LEAST_MARGIN_GIB, MARGIN_PER_ACTIVATION * extra.activation_gib)
    return min(allowed, free)


def _shortage(replica: Replica, fit: MemoryFit) -> str:
    gpu = replica.gpu
    if fit.kv_tokens:
        return (
            f"one request of {fit.max_model_len:,} tokens needs {fit.request_kv_gib:.2f} GiB of "
            f"cache a GPU, and {fit.kv_gib:.2f} GiB ({fit.kv_tokens:,} tokens) is left"
        )
    if fit.state_gib > fit.sequence_state_gib:
        return (
            f"the recurrent state of {fit.most_sequences:,} sequences takes {fit.state_gib:.1f} "
            "GiB a GPU, which leaves no cache (lower max_num_seqs)"
        )
    extra_gib = fit.activation_gib + fit.non_torch_gib + fit.cuda_graph_gib
    return (
        f"{fit.weights_gib:.1f} GiB of weights and {extra_gib:.1f} GiB of overheads a GPU leave no "
        f"cache in {gpu.memory_gib:g} GiB at a utilisation of {replica.gpu_memory_utilization:g}"
    )
