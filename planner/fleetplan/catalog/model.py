"""A model as a list of layers, and the totals that follow from it."""

from collections.abc import Iterator, Mapping
from math import ceil, gcd
from typing import Any, Literal, Self, get_args

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from fleetplan.catalog.layers import Attention, Dense, Experts, Part, Recurrent, Stack, Weight
from fleetplan.catalog.precision import CACHE_SUFFIX, CacheFormat, WeightFormat
from fleetplan.catalog.uniform_layers import UniformLayers
from fleetplan.inputs.section import Section

Architecture = Literal[
    "dense", "experts", "latent attention", "sparse attention", "recurrent state", "uneven layers"
]


class Yarn(Section):
    """The two contexts that a config with YaRN can be read to allow, where they differ."""

    position_tokens: PositiveInt
    """Its `max_position_embeddings`."""
    stretched_tokens: PositiveInt
    """The context that it was trained for, times the factor."""


class Quantization(Section):
    """How a checkpoint is already quantised."""

    weights: WeightFormat
    kv_cache: CacheFormat = "bf16"
    group_size: PositiveInt | None = None
    """Side of the groups or blocks that share a scale, which a TP shard may not split."""
    skipped_attention: float = Field(default=0, ge=0, le=1)
    """Share of the attention matrices left in 16 bits."""
    skipped_feed_forward: float = Field(default=0, ge=0, le=1)
    skipped_experts: float = Field(default=0, ge=0, le=1)

    @property
    def precision_name(self) -> str:
        return self.weights + (CACHE_SUFFIX if self.kv_cache == "fp8" else "")


class Model(Section):
    """All that memory and step time depend on. In place of `stack` it takes `UniformLayers`."""

    name: str
    hidden: PositiveInt
    intermediate: PositiveInt
    """The widest feed-forward activations, by which the peak of memory is sized."""
    stack: Stack
    """Each kind of layer, with its count. Nothing depends on their order in the model."""
    vocab: PositiveInt
    max_context_tokens: PositiveInt
    """The most that any engine allows."""
    yarn: Yarn | None = None
    tied_embeddings: bool = False
    extra_parameters_per_layer: NonNegativeInt = 0
    """Biases, and norms beyond the usual two."""
    vision_parameters: NonNegativeInt = 0
    """An image encoder: it takes memory, and no time for text."""
    audio_parameters: NonNegativeInt = 0
    """An audio encoder, likewise."""
    image_activations: NonNegativeInt = 0
    """The values that the image encoder holds at once for its largest input, where that is vast."""
    mtp_layers: NonNegativeInt = 0
    """For multi-token prediction. Engines load them only to speculate, so no total has them."""
    rotary_scale: float = Field(default=1, ge=1)
    """Linear scaling of positions, by which vLLM lengthens its rotary table."""
    has_own_code: bool = False
    """Its checkpoints bring code, which an engine runs only with `engine.trust_remote_code`."""
    quantization: Quantization | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_short_form(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "stack" in given:
            return given
        short = {key: given[key] for key in UniformLayers.model_fields if key in given}
        rest = {key: value for key, value in given.items() if key not in short}
        width = given.get("intermediate", 1)  # If it is missing, its own field says so.
        return {**rest, "stack": UniformLayers(**short).stack(width)}

    @model_serializer(mode="wrap")
    def _write_short_form(self, write: SerializerFunctionWrapHandler) -> Any:
        """Writes `UniformLayers` where it can, for programs that read the plans of 1.0.0."""
        keys = write(self)
        keys.pop("stack", None)
        if short := UniformLayers.of(self.stack, self.intermediate):
            return keys | short.model_dump()
        return keys | {"stack": [each.model_dump() for each in self.stack]}

    @model_validator(mode="after")
    def _can_be_simulated(self) -> Self:
        kinds = [each.kind for each in self.stack]
        if not self.attention:
            raise ValueError("a model without attention layers is not modelled")
        if max(kinds.count("experts"), kinds.count("recurrent")) > 1:
            raise ValueError("experts or recurrent layers of several shapes are not modelled")
        if len({(a.kind, a.window_tokens) for a in self.attention if a.window_tokens}) > 1:
            raise ValueError("windows of several kinds or lengths are not modelled")
        if self.recurrent and self.window_tokens:
            raise ValueError("recurrent layers beside windows or sparse attention are not modelled")
        return self

    @property
    def attention(self) -> list[Attention]:
        return [each for each in self.stack if isinstance(each, Attention)]

    @property
    def recurrent(self) -> Recurrent | None:
        return next((each for each in self.stack if isinstance(each, Recurrent)), None)

    @property
    def dense(self) -> list[Dense]:
        return [each for each in self.stack if isinstance(each, Dense)]

    @property
    def experts(self) -> Experts | None:
        return next((each for each in self.stack if isinstance(each, Experts)), None)

    @property
    def architecture(self) -> Architecture:
        """Measured runs speak only for models of their own."""
        if self.recurrent:
            return "recurrent state"
        if any(each.kind == "sparse" for each in self.attention):
            return "sparse attention"
        if self.is_latent:
            return "latent attention"
        if len(self.dense) > 1 or len({(a.kv_heads, a.head_dim) for a in self.attention}) > 1:
            return "uneven layers"
        return "experts" if self.experts else "dense"

    @property
    def is_latent(self) -> bool:
        return any(each.latent for each in self.attention)

    @property
    def layers(self) -> int:
        """Pairs of blocks, such as attention and feed-forward. Each block ends in an all-reduce."""
        return ceil(sum(each.layers for each in self.stack) / 2)

    @property
    def expert_layers(self) -> int:
        return self.experts.layers if self.experts else 0

    @property
    def window_layers(self) -> int:
        return sum(each.layers for each in self.attention if each.has_window)

    @property
    def window_tokens(self) -> int:
        """The most tokens that a sliding, chunked or sparse layer attends to, or 0."""
        return max(each.window_tokens for each in self.attention)

    @property
    def heads(self) -> int:
        """What TP must divide, to give each GPU whole heads of every layer."""
        return gcd(*(each.heads for each in self.stack if isinstance(each, Attention | Recurrent)))

    @property
    def encoders(self) -> list[int]:
        """The parameters of each."""
        return [count for count in (self.vision_parameters, self.audio_parameters) if count]

    def weights(self) -> Iterator[Weight]:
        """Each matrix, with its parameters in all the layers of its kind."""
        norms = sum(each.layers for each in self.stack) + 1
        extras = self.layers * self.extra_parameters_per_layer
        yield Weight("small", "norms", norms * self.hidden + extras)
        for each in self.stack:
            for part, name, parameters, most_shards in each.weights(self.hidden):
                yield Weight(part, name, parameters * each.layers, most_shards)

    @property
    def parameters(self) -> dict[Part, int]:
        """The parameters of each part, without the embeddings and the encoders."""
        counts = dict.fromkeys(get_args(Part), 0)
        for weight in self.weights():
            counts[weight.part] += weight.parameters
        return counts

    @property
    def total_parameters(self) -> int:
        tables = (1 if self.tied_embeddings else 2) * self.vocab * self.hidden
        return sum(self.parameters.values()) + tables + sum(self.encoders)

    @property
    def active_parameters(self) -> int:
        """The language model's parameters, less the experts that one token passes by."""
        idle = 1 - self.experts.active / self.experts.count if self.experts else 0
        idle_parameters = round(idle * self.parameters["experts"])
        return self.total_parameters - sum(self.encoders) - idle_parameters
