"""What a checkpoint's config, or the sidecar beside it, says about its quantisation."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from fleetplan.catalog.model import Model, Quantization
from fleetplan.catalog.precision import WeightFormat

Json = Mapping[str, Any]

USUAL_GROUP_SIZE = 128  # of AWQ and GPTQ
_SKIP_KEYS = ("ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules")
_MODELOPT_FORMATS: dict[str, WeightFormat] = {
    "FP8": "fp8",
    "FP8_PER_CHANNEL_PER_TOKEN": "fp8",
    "FP8_PB_WO": "fp8",
    "W8A8_SQ_PER_CHANNEL": "int8",
    "INT8_SQ": "int8",
    "INT4_AWQ": "int4",
    "W4A16_AWQ": "int4",
}
_LAYER_PREFIXES = ("model.layers", "language_model.model.layers", "model.language_model.layers")


def read_quantization(settings: Json, model: Model) -> Quantization | None:
    """Raises ValueError, naming the method, for one that is not modelled."""
    settings = settings.get("quantization") or settings
    if "quant_algo" in settings and not settings["quant_algo"]:
        return None  # only the cache is quantised, and a precision chooses that
    weights, group_size = _weight_format(settings)
    skips = [str(entry) for key in _SKIP_KEYS for entry in settings.get(key) or ()]
    fp8_cache = settings.get("kv_cache_quant_algo") or settings.get("kv_cache_scheme")
    attention, feed_forward, experts = _matrices(model)
    return Quantization(
        weights=weights,
        kv_cache="fp8" if fp8_cache else "bf16",
        group_size=group_size,
        skipped_attention=_skipped_share(attention, range(model.layers), skips),
        skipped_feed_forward=_skipped_share(feed_forward, range(model.layers), skips),
        skipped_experts=_skipped_share(
            experts, range(model.layers - model.expert_layers, model.layers), skips
        ),
    )


def _weight_format(settings: Json) -> tuple[WeightFormat, int | None]:
    method = str(settings.get("quant_algo") or settings.get("quant_method"))
    bits = settings.get("bits", settings.get("w_bit"))
    if "quant_algo" in settings and method in _MODELOPT_FORMATS:
        return _MODELOPT_FORMATS[method], settings.get("group_size")
    if method in ("fp8", "fbgemm_fp8"):
        return "fp8", max(settings.get("weight_block_size") or [0]) or None
    if method == "mxfp4":
        return "mxfp4", None
    if method in ("awq", "gptq") and bits == 4:
        group_size = settings.get("group_size", USUAL_GROUP_SIZE)
        return "int4", group_size if group_size > 0 else None
    if method == "compressed-tensors":
        return _compressed_tensors_format(settings)
    raise ValueError(f"{method}{f' {bits}-bit' if bits else ''} quantisation is not modelled")


def _compressed_tensors_format(settings: Json) -> tuple[WeightFormat, int | None]:
    groups = list((settings.get("config_groups") or {}).values())
    schemes = {
        f"{group['weights'].get('type')}-w{group['weights'].get('num_bits')}"
        f"a{(group.get('input_activations') or {}).get('num_bits', 16)}"
        for group in groups
    }
    known: dict[str, WeightFormat] = {"float-w8a8": "fp8", "int-w8a8": "int8", "int-w4a16": "int4"}
    scheme = " with ".join(sorted(schemes)) or "sparse"
    if scheme not in known:
        raise ValueError(f"compressed-tensors {scheme} quantisation is not modelled")
    weights = groups[0]["weights"]
    block = max(weights.get("block_structure") or [0])
    return known[scheme], block or max(weights.get("group_size") or 0, 0) or None


Matrices = dict[tuple[str, ...], int]  # the names that one matrix goes by, and its relative size


def _matrices(model: Model) -> tuple[Matrices, Matrices, Matrices]:
    heads = {"q": model.heads, "k": model.kv_heads, "v": model.kv_heads, "o": model.heads}
    attention: Matrices = {(f"self_attn.{name}_proj",): size for name, size in heads.items()}
    blocks = ("mlp", "feed_forward", "block_sparse_moe")
    shared = ("mlp.shared_expert", "mlp.shared_experts", "feed_forward.shared_expert")
    projections = ("gate_proj", "up_proj", "down_proj")
    feed_forward = {tuple(f"{b}.{name}" for b in blocks + shared): 1 for name in projections}
    experts = {tuple(f"{b}.experts.0.{name}" for b in blocks): 1 for name in projections}
    return attention, feed_forward, experts


def _skipped_share(matrices: Matrices, layers: range, skips: Sequence[str]) -> float:
    if not (skips and layers):
        return 0
    literal = {skip for skip in skips if not skip.startswith("re:") and "*" not in skip}
    patterns = [skip for skip in skips if skip not in literal]
    skipped = sum(
        size
        for layer in layers
        for names, size in matrices.items()
        if any(
            _is_skipped(f"{prefix}.{layer}.{name}", literal, patterns)
            for prefix in _LAYER_PREFIXES
            for name in names
        )
    )
    return skipped / (len(layers) * sum(matrices.values()))


def _is_skipped(module: str, literal: set[str], patterns: Sequence[str]) -> bool:
    """An entry names a module or any parent of it, by whole dotted parts, glob or `re:`."""
    parts = module.split(".")
    ends = range(1, len(parts) + 1)
    if any(".".join(parts[start:end]) in literal for end in ends for start in range(end)):
        return True
    return any(
        re.match(pattern[3:], module)
        if pattern.startswith("re:")
        else fnmatchcase(module, pattern) or fnmatchcase(module, f"{pattern}.*")
        for pattern in patterns
    )
