"""The kinds of layer that a model is a list of, each with its weights and what it remembers."""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from fleetplan.inputs.section import Section

MOST_LAYERS = 1024  # eight times those of Llama 405B

# Attention includes recurrent layers. What is small is never quantised or split.
Part = Literal["attention", "feed_forward", "experts", "small"]


class Weight(NamedTuple):
    """One matrix of one layer. The same matrix of all its experts counts as one."""

    part: Part
    name: str
    parameters: int
    most_shards: int | None = None
    """TP copies it rather than split it further."""


class Latent(Section):
    """Multi-head latent attention (MLA), which caches one compressed vector a token."""

    kv_rank: PositiveInt
    query_rank: PositiveInt | None = None
    rope_dim: PositiveInt
    value_dim: PositiveInt


class Indexer(Section):
    """It scores every token of the context, from a small cache of its own, to pick the best."""

    heads: PositiveInt
    head_dim: PositiveInt


class Attention(Section):
    """Layers that cache every token, or those of a window."""

    kind: Literal["full", "sliding", "chunked", "sparse"]
    layers: PositiveInt = 1
    heads: PositiveInt
    kv_heads: PositiveInt
    head_dim: PositiveInt
    window_tokens: NonNegativeInt = 0
    """The most that a token attends to: the last ones, its chunk, or those that are picked."""
    output_gate: bool = False
    latent: Latent | None = None
    indexer: Indexer | None = None
    """A sparse layer without one takes the picks of the layer before."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.heads % self.kv_heads:
            raise ValueError(f"{self.kv_heads} KV heads do not divide {self.heads} heads")
        if (self.kind == "full") == bool(self.window_tokens):
            raise ValueError("window layers need a window length, and full layers take none")
        if (self.indexer and self.kind != "sparse") or (self.kind == "sparse" and not self.latent):
            raise ValueError("an indexer needs sparse attention, which needs latent attention")
        return self

    @property
    def has_window(self) -> bool:
        """Whether it may forget old tokens. A sparse layer may yet pick any of them."""
        return self.kind in ("sliding", "chunked")

    @property
    def cached_values(self) -> int:
        """The values that one layer caches for a token, without the indexer's."""
        if self.latent:
            return self.latent.kv_rank + self.latent.rope_dim
        return 2 * self.kv_heads * self.head_dim

    @property
    def value_dim(self) -> int:
        return self.latent.value_dim if self.latent else self.head_dim

    def weights(self, hidden: int) -> Iterator[Weight]:
        queries = self.heads * self.head_dim * (2 if self.output_gate else 1)
        rank = self.latent.query_rank if self.latent else None
        if rank:
            yield Weight("attention", "q_a_proj", hidden * rank, 1)
        yield Weight("attention", "q_b_proj" if rank else "q_proj", (rank or hidden) * queries)
        if mla := self.latent:
            expanded = self.heads * (self.head_dim - mla.rope_dim + mla.value_dim)
            yield Weight("attention", "kv_a_proj_with_mqa", hidden * self.cached_values, 1)
            yield Weight("attention", "kv_b_proj", mla.kv_rank * expanded)
        else:
            for name in ("k_proj", "v_proj"):
                yield Weight("attention", name, hidden * self.cached_values // 2, self.kv_heads)
        yield Weight("attention", "o_proj", self.heads * self.value_dim * hidden)
        if index := self.indexer:
            index_queries = (rank or hidden) * index.heads * index.head_dim
            yield Weight("attention", "indexer.wq_b", index_queries, 1)
            yield Weight("small", "indexer.wk", hidden * (index.head_dim + index.heads))


class Recurrent(Section):
    """Mamba-2 or delta-rule layers, which keep one state of a fixed size for a sequence."""

    kind: Literal["recurrent"] = "recurrent"
    layers: PositiveInt = 1
    heads: PositiveInt
    head_dim: PositiveInt
    groups: PositiveInt
    """Of heads that share their keys. DeltaNet calls them key heads."""
    state_dim: PositiveInt
    """The size of a key."""
    conv_kernel: PositiveInt
    gates_per_head: PositiveInt = 1
    gate_rank: PositiveInt | None = None
    """Kimi's two gates for each channel, of this rank, in place of one whole output gate."""
    state_value_bytes: Literal[2, 4] = 2

    @property
    def width(self) -> int:
        return self.heads * self.head_dim

    @property
    def key_channels(self) -> int:
        """The channels of keys and queries, which the convolution takes beside the values."""
        return 2 * self.groups * self.state_dim

    def weights(self, hidden: int) -> Iterator[Weight]:
        projected = self.width + self.key_channels + self.gates_per_head * self.heads
        gates = (
            2 * self.gate_rank * (hidden + self.width) if self.gate_rank else hidden * self.width
        )
        yield Weight("attention", "in_proj", hidden * projected + gates)
        yield Weight("attention", "out_proj", self.width * hidden)
        yield Weight("small", "conv1d", (self.width + self.key_channels) * self.conv_kernel)


class Dense(Section):
    """Feed-forward blocks that every token passes through."""

    kind: Literal["dense"] = "dense"
    layers: PositiveInt = 1
    intermediate: PositiveInt
    gated: bool = True
    """Whether a block has three matrices rather than two."""

    def weights(self, hidden: int) -> Iterator[Weight]:
        for name in _projections(self.gated):
            yield Weight("feed_forward", name, hidden * self.intermediate)


class Experts(Section):
    """Mixtures of experts in place of feed-forward blocks."""

    kind: Literal["experts"] = "experts"
    layers: PositiveInt = 1
    count: PositiveInt
    active: PositiveInt
    """Routed experts that one token passes through."""
    intermediate: PositiveInt
    shared_intermediate: NonNegativeInt = 0
    """Width of the experts that every token passes through, together."""
    gated: bool = True
    latent_width: PositiveInt | None = None
    """What a token is narrowed to for the routed experts, if anything."""

    @model_validator(mode="after")
    def _has_enough(self) -> Self:
        if self.active > self.count:
            raise ValueError(f"{self.active} active experts of only {self.count}")
        return self

    def weights(self, hidden: int) -> Iterator[Weight]:
        yield Weight("small", "router", hidden * self.count)
        routed = (self.latent_width or hidden) * self.intermediate * self.count
        for name in _projections(self.gated):
            yield Weight("experts", name, routed)
            yield Weight("feed_forward", name, hidden * self.shared_intermediate)
        if self.latent_width:
            for name in ("fc1_latent_proj", "fc2_latent_proj"):
                yield Weight("feed_forward", name, hidden * self.latent_width, 1)


Layers = Annotated[Attention | Recurrent | Dense | Experts, Field(discriminator="kind")]
Stack = Annotated[tuple[Layers, ...], Field(max_length=2 * MOST_LAYERS)]


def _projections(gated: bool) -> tuple[str, ...]:
    return ("gate_proj", "up_proj", "down_proj") if gated else ("up_proj", "down_proj")
