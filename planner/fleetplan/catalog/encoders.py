"""The parts of a config that hold weights beside the language model: counted, or refused."""

import re
from collections.abc import Mapping

from fleetplan.catalog.quantized_matrices import Json

VISION = "vision_config"
AUDIO = "audio_config"
_READ_ELSEWHERE = ("text_config", "quantization_config", "compression_config", "block_configs")
_SECTION_OF_A_NETWORK = re.compile(
    r"vision|visual|audio|speech|talker|encoder|decoder|tower|projector|resampler|adapter|lora"
)
_KEY_OF_A_NETWORK = re.compile(
    r"(hidden|embed|attention|intermediate)_(size|dim)|num_\w*layers|^(depth|d_model|model_type)$"
)
_NAME_OF_A_CHECKPOINT = re.compile(r"(_tower|_encoder|(audio|vision)_model_id)$")
# Each family of encoders has its own name for a dimension. The first that is present counts.
_LAYERS = ("num_hidden_layers", "encoder_layers", "depth", "num_layers", "vt_num_hidden_layers")
_HIDDEN = ("embed_dim", "d_model", "vt_hidden_size", "hidden_size", "width")
_WIDTH = ("intermediate_size", "encoder_ffn_dim", "vt_intermediate_size")
_NOT_A_PLAIN_TRANSFORMER = re.compile(r"expert|moe|conv_kernel|conformer|global_layers|_config$")
_GATED_ACTIVATIONS = ("silu", "swiglu")
_GATED_FAMILIES = ("pixtral", "gemma4_vision")
ATTENTION_MATRICES = 4
# vLLM tries Qwen's encoders at start-up on an image of this many tokens, as its logs say.
LARGEST_QWEN_IMAGE_TOKENS = 16_384
LIVE_HIDDEN_COPIES = 4


def refuse_unknown_parts(config: Json) -> None:
    """Raises ValueError, naming the first part that holds weights which nothing counts."""
    text = config.get("text_config") or {}
    outer = ((key, value) for key, value in config.items() if key not in (VISION, AUDIO))
    for key, value in (*outer, *text.items()):
        if key not in _READ_ELSEWHERE and _is_network(key, value):
            raise ValueError(f"its {key} holds weights that are not modelled")


def encoder_parameters(config: Json, part: str) -> int:
    """Counts the encoder's transformer blocks and mergers, which are nearly all of its weights."""
    if not (encoder := config.get(part)):
        return 0
    for key, value in encoder.items():
        if value and _NOT_A_PLAIN_TRANSFORMER.search(key):
            raise ValueError(f"its {part} is not modelled: it has {key}")
    layers, hidden = _dimension(encoder, part, _LAYERS), _dimension(encoder, part, _HIDDEN)
    blocks = layers * hidden * (ATTENTION_MATRICES * hidden + _widths(encoder, part))
    return blocks + _merger_parameters(encoder, hidden)


def image_activations(config: Json) -> int:
    """The values held for the largest image. Only encoders that merge patches take large ones."""
    encoder = config.get(VISION) or {}
    if not (side := encoder.get("spatial_merge_size")):
        return 0
    patch = LIVE_HIDDEN_COPIES * _dimension(encoder, VISION, _HIDDEN) + _widths(encoder, VISION)
    return int(LARGEST_QWEN_IMAGE_TOKENS * side**2 * patch)


def _widths(encoder: Json, part: str) -> int:
    """The summed widths of the matrices of a feed-forward block."""
    width = _dimension(encoder, part, _HIDDEN) * encoder.get("mlp_ratio", 0)
    is_gated = (
        encoder.get("model_type") in _GATED_FAMILIES
        or encoder.get("hidden_act") in _GATED_ACTIVATIONS
    )
    return int((3 if is_gated else 2) * (width or _dimension(encoder, part, _WIDTH)))


def _merger_parameters(encoder: Json, hidden: int) -> int:
    """Qwen's encoders join squares of patches, at their end and at each level of DeepStack."""
    if not (side := encoder.get("spatial_merge_size")):
        return 0
    joined = hidden * side**2
    output = encoder.get("out_hidden_size") or encoder["hidden_size"]
    mergers = 1 + len(encoder.get("deepstack_visual_indexes") or ())
    positions = encoder.get("num_position_embeddings") or 0
    return int(mergers * joined * (joined + output) + positions * hidden)


def _is_network(key: str, value: object) -> bool:
    """A network is described in place, or named as another checkpoint."""
    if isinstance(value, list):
        return any(_is_network(key, each) for each in value)
    if not isinstance(value, Mapping):
        return bool(value and isinstance(value, str) and _NAME_OF_A_CHECKPOINT.search(key))
    return bool(value and _SECTION_OF_A_NETWORK.search(key)) or any(
        _KEY_OF_A_NETWORK.search(inner) or _is_network(inner, value[inner]) for inner in value
    )


def _dimension(encoder: Json, part: str, keys: tuple[str, ...]) -> int:
    value = next((encoder[key] for key in keys if encoder.get(key)), None)
    if not isinstance(value, int) or value < 0:
        raise ValueError(f"the weights of its {part} cannot be counted: it gives no {keys[0]}")
    return value
