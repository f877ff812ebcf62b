"""Reads a Hugging Face `config.json`. What is not modelled is refused, never taken as dense."""

import re
from collections import Counter
from itertools import chain

from pydantic import ValidationError

from fleetplan.catalog.encoders import (
    AUDIO,
    VISION,
    encoder_parameters,
    image_activations,
    refuse_unknown_parts,
)
from fleetplan.catalog.families import FAMILIES, SPECIAL_KEYS
from fleetplan.catalog.layer_configs import whole
from fleetplan.catalog.layers import MOST_LAYERS, Dense, Experts, Layers, Stack
from fleetplan.catalog.matrices import matrices
from fleetplan.catalog.model import Model, Yarn
from fleetplan.catalog.quantization import read_quantization
from fleetplan.catalog.quantized_matrices import Json
from fleetplan.errors import InputError, Problem

_QUANTIZATION_KEYS = ("quantization_config", "compression_config")
_LISTS_OF_LAYERS = (
    *("layers_block_type", "hybrid_override_pattern", "block_configs"),
    *("layer_types", "mlp_layer_types", "index_topk_pattern", "attn_type_list"),
)
_ORDER_OF_KINDS = ("full", "sliding", "chunked", "sparse", "recurrent", "dense", "experts")


def read_config(name: str, config: Json, sidecar: Json | None, file: str) -> Model:
    """The model that a config and its quantisation sidecar describe."""
    try:
        text = _text_config(config)
        refuse_unknown_parts(config)
        family = FAMILIES[text["model_type"]]
        layers = [family.read_layer(text, number) for number in range(_depth(text))]
        model = _model(name, _stack(layers), text, config)
        declared = (part.get(key) for key in _QUANTIZATION_KEYS for part in (config, text))
        if not (settings := next(filter(None, declared), sidecar)):
            return model
        held = list(matrices(layers, model.hidden, family.modules))
        return model.model_copy(update={"quantization": read_quantization(settings, held)})
    except KeyError as error:
        message = f"has no {error.args[0]}"
    except ValidationError as error:
        message = "; ".join(f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in error.errors())
    except ValueError as error:
        fix = "docs/models.md lists the architectures and quantisations that can be planned"
        raise InputError(Problem(str(error), file=file, fix=fix)) from error
    except (TypeError, AttributeError, ZeroDivisionError, re.error) as error:
        message = f"holds a value of the wrong kind ({error})"
    raise InputError(Problem(message.strip(), file=file, fix="use the model's own config.json"))


def _text_config(config: Json) -> Json:
    """The language model's keys, with its family's defaults and its `context_tokens` added."""
    given = config.get("text_config") or config
    text = {key: value for key, value in given.items() if value is not None}
    name = text.get("model_type") or config["model_type"]
    family = FAMILIES.get(name)
    unread = (key for key in SPECIAL_KEYS if not (family and key in family.reads))
    features = [SPECIAL_KEYS[key] for key in unread if text.get(key)]
    if features or not family:
        cause = f": it has {features[0]}" if features else ""
        raise ValueError(f"the {name} architecture is not modelled{cause}")
    outer = {key: config[key] for key in ("tie_word_embeddings",) if key in config}
    text = {"model_type": name, **family.defaults, **outer, **text}
    return text | {"context_tokens": _context_tokens(text)}


def _depth(text: Json) -> int:
    listed = {key: len(text[key]) for key in _LISTS_OF_LAYERS if key in text}
    implied = {"num_hidden_layers": max(listed.values())} if listed else {}
    depth = whole({**implied, **text}, "num_hidden_layers")
    if depth > MOST_LAYERS:
        raise ValueError(f"its {depth:,} layers are more than the {MOST_LAYERS:,} that are read")
    for key, length in listed.items():
        if length < depth:
            raise ValueError(f"its {key} has {length} entries for {depth} layers")
    return depth


def _stack(layers: list[list[Layers]]) -> Stack:
    counts = Counter(chain.from_iterable(layers))
    kinds = sorted(counts, key=lambda block: _ORDER_OF_KINDS.index(block.kind))
    return tuple(block.model_copy(update={"layers": counts[block]}) for block in kinds)


def _model(name: str, stack: Stack, text: Json, config: Json) -> Model:
    widths = [each.intermediate for each in stack if isinstance(each, Dense | Experts)]
    stated_width = text.get("intermediate_size_mlp") or text.get("intermediate_size")
    model = Model(
        name=name,
        hidden=whole(text, "hidden_size"),
        intermediate=stated_width or max(widths, default=1),
        stack=stack,
        vocab=whole(text, "vocab_size"),
        max_context_tokens=text["context_tokens"],
        yarn=_yarn(text),
        tied_embeddings=text.get("tie_word_embeddings", False),
        rotary_scale=_rope(text, "linear").get("factor", 1),
        vision_parameters=encoder_parameters(config, VISION),
        audio_parameters=encoder_parameters(config, AUDIO),
        image_activations=image_activations(config),
        mtp_layers=text.get("num_nextn_predict_layers", text.get("mtp_num_hidden_layers", 0)),
        has_own_code=FAMILIES[text["model_type"]].has_own_code,
    )
    return model.model_copy(update={"extra_parameters_per_layer": _extras(model, text)})


def _context_tokens(text: Json) -> int:
    yarn = _yarn(text)
    return max(whole(text, "max_position_embeddings"), yarn.stretched_tokens if yarn else 0)


def _yarn(text: Json) -> Yarn | None:
    positions = whole(text, "max_position_embeddings")
    rope = _rope(text, "yarn")
    trained = rope.get("original_max_position_embeddings") or positions
    stretched = int(trained * (rope.get("factor") or 1))
    if stretched == positions:
        return None
    return Yarn(position_tokens=positions, stretched_tokens=stretched)


def _rope(text: Json, kind: str) -> Json:
    """The settings of this kind of scaling, if it is on."""
    settings: Json = text.get("rope_scaling") or text.get("rope_parameters") or {}
    rope: Json = settings.get("full_attention", settings)
    return rope if rope.get("rope_type", rope.get("type")) == kind else {}


def _extras(model: Model, text: Json) -> int:
    """Biases and further norms of one layer: tiny, but they make the published counts exact."""
    family, attention = text["model_type"], model.attention[0]
    extras = 0
    if mla := attention.latent:
        extras += mla.kv_rank + (mla.query_rank or 0)
    if family.startswith("qwen2") or text.get("attention_bias"):
        extras += attention.heads * attention.head_dim + attention.cached_values
    if family.startswith(("qwen3", "gemma3")):
        extras += 2 * attention.head_dim
    if family.startswith(("gemma2", "gemma3", "gemma4")):
        extras += 2 * model.hidden
    if family == "gpt_oss" and (moe := model.experts):
        extras += model.hidden + model.heads + moe.count * (1 + 2 * moe.intermediate + model.hidden)
    return extras
