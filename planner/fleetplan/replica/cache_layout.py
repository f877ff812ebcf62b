"""How the cache is laid out in layers and blocks, and how much of it one request reserves."""

from bisect import bisect_right
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from fleetplan.catalog.layers import Attention, Recurrent
from fleetplan.replica.drafter import cached_layers
from fleetplan.replica.layer_bytes import state_bytes, token_bytes
from fleetplan.replica.replica import Replica

SIMILAR_LAYERS_RATIO = 1.5  # in vLLM's `_get_kv_cache_groups_uniform_page_size`
LARGEST_BLOCK_TOKENS = 16_384  # that is simulated; Nemotron 3 Super reaches half of it
SPARSE_BLOCK_TOKENS = 64  # The indexer's kernels take no other size, in any engine.
LATENT_HYBRID_BLOCK_MULTIPLE = 128  # in vLLM's `platforms/interface.py`


class CacheLayout(NamedTuple):
    """A layer whose tokens are a multiple of `layer_bytes` counts as so many layers."""

    block_tokens: int
    layer_bytes: float
    """Of one token in one layer, on one GPU."""
    full_layers: int
    window_layers: int = 0
    reach_tokens: int = 0
    """What a sliding layer must hold at once: its window, and the tokens being computed."""
    state_blocks: int = 0
    """What the recurrent layers of one sequence take, counting each layer's blocks apart."""
    group_layers: int = 1
    """With recurrent state, the layers that one of vLLM's blocks spans."""

    @property
    def layers(self) -> int:
        return self.full_layers + self.window_layers

    def reserved(self, length: int) -> int:
        """Token slots, over all layers, for one request of this length."""
        blocks = self.full_layers * ceil(length / self.block_tokens) + self.state_blocks
        # A window need not start where a block does, so it takes one more.
        window_blocks = ceil(min(length, self.reach_tokens) / self.block_tokens) + 1
        return (blocks + self.window_layers * window_blocks) * self.block_tokens

    def longest_request(self, kv_tokens: int, limit: int) -> int:
        """Up to the limit, in a cache of that many tokens in every layer."""
        return bisect_right(range(1, limit + 1), kv_tokens * self.layers, key=self.reserved)


def cache_layout(replica: Replica) -> CacheLayout:
    model, behaviour = replica.model, replica.behaviour
    if model.recurrent and behaviour.pages_states:
        return _with_states(replica, model.recurrent)
    frees = {"sliding": behaviour.frees_past_windows, "chunked": behaviour.frees_past_chunks}
    full = [layer for layer in cached_layers(replica) if not frees.get(layer.kind)]
    windows = [layer for layer in cached_layers(replica) if frees.get(layer.kind)]
    if windows:
        return _with_windows(replica, full, windows)
    is_sparse = any(layer.kind == "sparse" for layer in full)
    block_tokens = SPARSE_BLOCK_TOKENS if is_sparse else replica.memory_rules.block_tokens
    return CacheLayout(block_tokens, _mean_bytes(replica, full), _count(full))


def _with_windows(
    replica: Replica, full: Sequence[Attention], windows: Sequence[Attention]
) -> CacheLayout:
    # Each pipeline stage has a step in flight, and one more is scheduled ahead.
    steps = replica.pp + 1 if replica.behaviour.reserves_steps_in_flight else 1
    reach = replica.model.window_tokens - 1 + steps * replica.max_num_batched_tokens
    sizes = _mean_bytes(replica, full or windows), _mean_bytes(replica, windows)
    if max(sizes) % min(sizes):  # vLLM then pads the smaller page to the larger.
        sizes = max(sizes), max(sizes)
    counts = _count(full), _count(windows)
    group = _group_layers(replica, counts)
    full_layers, window_layers = (
        _padded(count, group) * round(size / min(sizes))
        for count, size in zip(counts, sizes, strict=True)
    )
    block_tokens = replica.memory_rules.block_tokens
    return CacheLayout(block_tokens, min(sizes), full_layers, window_layers, reach)


def _with_states(replica: Replica, recurrent: Recurrent) -> CacheLayout:
    """vLLM lengthens a block until it can hold one layer's state, and keeps one for each draft."""
    model, attention = replica.model, cached_layers(replica)
    layer_bytes, attention_layers = _mean_bytes(replica, attention), _count(attention)
    step = LATENT_HYBRID_BLOCK_MULTIPLE if model.is_latent else replica.memory_rules.block_tokens
    group = _group_layers(replica, (attention_layers, recurrent.layers))
    return CacheLayout(
        block_tokens=_padded(state_bytes(replica, recurrent) / layer_bytes, step),
        layer_bytes=layer_bytes,
        full_layers=_padded(attention_layers, group),
        state_blocks=_padded(recurrent.layers, group) * (1 + replica.draft_tokens),
        group_layers=group,
    )


def _group_layers(replica: Replica, counts: tuple[int, int]) -> int:
    """vLLM pads the layers of each kind to whole groups of one size."""
    fewer, more = sorted(counts)
    is_evened = replica.behaviour.evens_layer_groups and more < SIMILAR_LAYERS_RATIO * fewer
    return more if is_evened else fewer or 1


def _padded(amount: float, multiple: int) -> int:
    return ceil(amount / multiple) * multiple


def _count(kinds: Sequence[Attention]) -> int:
    return sum(layer.layers for layer in kinds)


def _mean_bytes(replica: Replica, kinds: Sequence[Attention]) -> float:
    return sum(layer.layers * token_bytes(replica, layer) for layer in kinds) / _count(kinds)
