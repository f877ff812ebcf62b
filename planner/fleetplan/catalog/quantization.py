"""What a checkpoint's config, or the sidecar beside it, says about its quantisation."""

from collections.abc import Sequence

from fleetplan.catalog.layers import Part
from fleetplan.catalog.matrices import Matrix
from fleetplan.catalog.model import Quantization
from fleetplan.catalog.precision import WeightFormat
from fleetplan.catalog.quantized_matrices import Json, Selection, weight_groups

USUAL_GROUP_SIZE = 128  # of AWQ and GPTQ
NVFP4_GROUP_SIZE = 16
_MODELOPT_FORMATS: dict[str, WeightFormat] = {
    "FP8": "fp8",
    "FP8_PER_CHANNEL_PER_TOKEN": "fp8",
    "FP8_PB_WO": "fp8",
    "W8A8_SQ_PER_CHANNEL": "int8",
    "INT8_SQ": "int8",
    "INT4_AWQ": "int4",
    "W4A16_AWQ": "int4",
    "NVFP4": "nvfp4",
}


def read_quantization(settings: Json, matrices: Sequence[Matrix]) -> Quantization | None:
    """Raises ValueError, naming the method, for one that is not modelled."""
    settings = settings.get("quantization") or settings
    if "quant_algo" in settings and not settings["quant_algo"]:
        return None  # only the cache is quantised, and a precision chooses that
    weights, group_size = _weight_format(settings)
    selection = Selection(settings)
    quantized = set(filter(selection.quantizes, matrices))
    # A rule may give some matrices another format, which is refused, or smaller groups.
    sizes = {_weight_format({**settings, **selection.override(each)})[1] for each in quantized}
    fp8_cache = settings.get("kv_cache_quant_algo") or settings.get("kv_cache_scheme")

    def skipped_share(part: Part) -> float:
        of_part = [matrix for matrix in matrices if matrix.part == part]
        skipped = sum(matrix.size for matrix in of_part if matrix not in quantized)
        return skipped and skipped / sum(matrix.size for matrix in of_part)

    return Quantization(
        weights=weights,
        kv_cache="fp8" if fp8_cache else "bf16",
        group_size=min(filter(None, sizes), default=group_size),
        skipped_attention=skipped_share("attention"),
        skipped_feed_forward=skipped_share("feed_forward"),
        skipped_experts=skipped_share("experts"),
    )


def _weight_format(settings: Json) -> tuple[WeightFormat, int | None]:
    method = str(settings.get("quant_algo") or settings.get("quant_method"))
    bits = settings.get("bits", settings.get("w_bit"))
    if "quant_algo" in settings and method in _MODELOPT_FORMATS:
        weights = _MODELOPT_FORMATS[method]
        return weights, NVFP4_GROUP_SIZE if weights == "nvfp4" else settings.get("group_size")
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
    groups = weight_groups(settings)
    schemes = {
        f"{group['weights'].get('type')}-w{group['weights'].get('num_bits')}"
        f"a{(group.get('input_activations') or {}).get('num_bits', 16)}"
        for group in groups
    }
    known: dict[str, WeightFormat] = {"float-w8a8": "fp8", "int-w8a8": "int8", "int-w4a16": "int4"}
    scheme = " with ".join(sorted(schemes)) or "sparse"
    if scheme == "float-w4a4" and _group_size(groups) == NVFP4_GROUP_SIZE:
        return "nvfp4", NVFP4_GROUP_SIZE
    if scheme not in known:
        raise ValueError(f"compressed-tensors {scheme} quantisation is not modelled")
    return known[scheme], _group_size(groups)


def _group_size(groups: Sequence[Json]) -> int | None:
    sizes = (group["weights"] for group in groups)
    sides = (max(size.get("block_structure") or [size.get("group_size") or 0]) for size in sizes)
    return min((side for side in sides if side > 0), default=None)
