"""A model's weight matrices, under the names by which a quantised checkpoint picks them out."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from fleetplan.catalog.layers import Attention, Dense, Layers, Part, Recurrent, Weight

_LAYER_PREFIXES = (
    "model.layers",
    "language_model.model.layers",
    "model.language_model.layers",
    "language_model.layers",
    "backbone.layers",
)
# What else a matrix is called, above all once vLLM has fused it.
_OTHER_NAMES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("q_proj", "k_proj", "v_proj"), ("qkv_proj",)),
    "o_proj": ("dense",),
    "in_proj": ("in_proj_qkvz", "in_proj_qkv"),
    "gate_proj": ("gate_up_proj",),
    "up_proj": ("gate_up_proj",),
}


class Modules(NamedTuple):
    """What a family calls the modules of a layer."""

    attention: str = "self_attn"
    recurrent: str = "linear_attn"
    feed_forward: str = "mlp"
    routed: tuple[str, ...] = ()
    """With `shared`, where the experts do not lie inside the feed-forward module."""
    shared: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()
    """Matrices by their usual name, and by the family's."""


class Matrix(NamedTuple):
    part: Part
    names: tuple[str, ...]
    size: int


def matrices(layers: Sequence[Sequence[Layers]], hidden: int, modules: Modules) -> Iterator[Matrix]:
    """The matrices that could be quantised, layer by layer."""
    for number, blocks in enumerate(layers):
        for block in blocks:
            for weight in block.weights(hidden):
                if weight.part != "small" and weight.parameters:
                    parents = _parents(block, weight, modules)
                    renamed = (name for usual, name in modules.renamed if usual == weight.name)
                    names = (weight.name, *renamed, *_OTHER_NAMES.get(weight.name, ()))
                    paths = product(_LAYER_PREFIXES, [str(number)], parents, names)
                    yield Matrix(weight.part, tuple(map(".".join, paths)), weight.parameters)


def _parents(block: Layers, weight: Weight, modules: Modules) -> tuple[str, ...]:
    """The first expert of a layer stands for all, since engines store them as one."""
    outer = modules.feed_forward
    if isinstance(block, Attention):
        return (modules.attention,)
    if isinstance(block, Recurrent):
        return (modules.recurrent,)
    if isinstance(block, Dense) or weight.name.endswith("latent_proj"):
        return outer, "mlp"
    if weight.part == "experts":
        return modules.routed or (f"{outer}.experts.0",)
    return modules.shared or (f"{outer}.shared_expert", f"{outer}.shared_experts")
