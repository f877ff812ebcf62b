"""Number formats of the weights and of the KV cache, which are chosen separately."""

from typing import Any, Literal, get_args

from pydantic import field_validator, model_validator

from fleetplan.errors import suggest
from fleetplan.inputs.quantities import Name, Ratio
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import name_key

WeightFormat = Literal["bf16", "fp8", "int8", "int4", "mxfp4", "nvfp4"]
CacheFormat = Literal["bf16", "fp8"]

# Sound quantisation of Llama 3.1 loses up to 3% (arXiv 2411.02355); more than 5% needs consent.
DEFAULT_MIN_QUALITY = 0.95
CACHE_SUFFIX = "-kv8"
PRECISION_NAMES = tuple(
    weights + suffix
    for weights in ("fp16", *get_args(WeightFormat))
    for suffix in ("", CACHE_SUFFIX)
)
_SYNONYMS = {
    **dict.fromkeys(("fp16", "float16", "bfloat16", "half"), "bf16"),
    **dict.fromkeys(("fp8-e4m3", "fp8-e5m2"), "fp8"),
    **dict.fromkeys(("w4a16", "awq", "gptq"), "int4"),
}


class Precision(Section):
    """A bare name such as `fp8` keeps a 16-bit cache; `fp8-kv8` makes it FP8."""

    name: Name
    """Such as fp16 or fp8-kv8; any name, if `weights` is given."""
    weights: WeightFormat
    """The format of the weights; left out, the name's. FP16 is filed as bf16."""
    kv_cache: CacheFormat = "bf16"
    """The format of the KV cache."""
    quality: Ratio | None = None
    """Your own score for it, where higher is better. It counts against the 16-bit precision's
    score; if that states none, write a share of it, such as 99.5%."""
    quality_of_16_bits: Ratio | None = None
    """The score that `quality` counts against. Filled in from the 16-bit precision, if listed."""
    checkpoint: str | None = None
    """What the engine should load for this precision, if not the scenario's model."""

    @model_validator(mode="before")
    @classmethod
    def _fill_from_name(cls, given: Any) -> Any:
        fields = {"name": given} if isinstance(given, str) else given
        if not isinstance(fields, dict) or not isinstance(fields.get("name"), str):
            return given
        name = _spelled(fields["name"])
        weights = _format(name.removesuffix(CACHE_SUFFIX))
        if "weights" not in fields and weights not in get_args(WeightFormat):
            fix = suggest(name, PRECISION_NAMES)
            raise BadValueError(f"{quote(fields['name'])} is not a precision", fix)
        cache = "fp8" if name.endswith(CACHE_SUFFIX) else "bf16"
        fields = {"weights": weights, "kv_cache": cache, **fields}
        lossless = _format(fields["weights"]) == _format(fields["kv_cache"]) == "bf16"
        if lossless and fields.get("quality") is None:
            fields["quality"] = fields.get("quality_of_16_bits") or 1
        return fields

    @field_validator("weights", "kv_cache", mode="before")
    @classmethod
    def _accept_synonyms(cls, given: Any) -> Any:
        return _format(given)

    @property
    def is_16_bit(self) -> bool:
        return self.weights == self.kv_cache == "bf16"

    @property
    def quality_share(self) -> float | None:
        """Its score as a share of the 16-bit model's."""
        return None if self.quality is None else self.quality / (self.quality_of_16_bits or 1)

    @property
    def cache_bytes(self) -> int:
        return 1 if self.kv_cache == "fp8" else 2


def _spelled(word: str) -> str:
    return word.strip().lower().replace("_", "-")


def _format(word: Any) -> Any:
    return _SYNONYMS.get(_spelled(word), _spelled(word)) if isinstance(word, str) else word


def known_precision(name: str, precisions: list[str]) -> str:
    """The scenario's spelling of it, if it has one."""
    same = [each for each in precisions if _precision_key(each) == _precision_key(name)]
    return name if name in same or not same else same[0]


def _precision_key(name: str) -> str:
    return name_key(name).replace("bf16", "fp16")
