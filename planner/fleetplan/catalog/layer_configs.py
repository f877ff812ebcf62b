"""Reads one layer of a config as the blocks that it is made of, by the keys that families share."""

from typing import Any

from fleetplan.catalog.layers import Attention, Dense, Experts, Indexer, Latent, Layers, Recurrent
from fleetplan.catalog.quantized_matrices import Json

_WINDOW_LAYERS = ("sliding_attention", "chunked_attention")
_EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts")
_WIDTH = "intermediate_size"
_SHARED_WIDTHS = ("shared_expert_intermediate_size", "shared_intermediate_size")
_STATE_VALUE_BYTES = {"auto": 2, "bfloat16": 2, "float16": 2, "float32": 4}


def usual_layer(text: Json, number: int) -> list[Layers]:
    """Attention of some kind, and then a feed-forward block or experts."""
    kind, feed_forward = layer_type(text, number), read_feed_forward(text, number)
    if kind == "linear_attention" and "linear_num_key_heads" in text:
        return [_gated_delta_net(text), feed_forward]
    is_sparse = kind == "deepseek_sparse_attention" and "index_topk" in text
    if kind not in ("full_attention", *_WINDOW_LAYERS) and not is_sparse:
        raise unmodelled(text, kind)
    return [read_attention(text, number, kind in _WINDOW_LAYERS), feed_forward]


def read_feed_forward(text: Json, number: int) -> Dense | Experts:
    return read_experts(text) if _has_experts(text, number) else read_dense(text)


def whole(text: Json, *keys: str) -> int:
    """The whole number under the first of these keys that is set."""
    key = next((key for key in keys if text.get(key)), keys[0])
    value = text[key]
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise TypeError(f"{key} must be a whole number above 0, not {value!r}")
    return value


def unmodelled(text: Json, feature: str) -> ValueError:
    return ValueError(f"the {text['model_type']} architecture is not modelled: it has {feature}")


def layer_type(text: Json, number: int) -> str:
    if "attn_type_list" in text and not text["attn_type_list"][number]:
        return "lightning attention"
    if "layer_types" in text:
        return str(text["layer_types"][number])
    if every := text.get("full_attention_interval"):
        return "linear_attention" if (number + 1) % every else "full_attention"
    if every := text.get("sliding_window_pattern"):
        return "sliding_attention" if (number + 1) % every else "full_attention"
    # `max_window_layers` is Qwen's name for the full layers.
    return "full_attention" if number < text.get("max_window_layers", 0) else "sliding_attention"


def read_attention(text: Json, number: int, is_window: bool) -> Attention:
    heads = whole(text, "num_attention_heads")
    head_dim = text.get("head_dim") or text.get("attention_head_dim")
    keys: dict[str, Any] = {
        "kind": "full",
        "heads": heads,
        "kv_heads": text.get("num_key_value_heads", heads),
        "head_dim": head_dim or whole(text, "hidden_size") // heads,
        "output_gate": text.get("attn_output_gate", False),
    }
    window = text.get("sliding_window") or text.get("attention_chunk_size") or 0
    if is_window and text.get("use_sliding_window", True) and 0 < window < text["context_tokens"]:
        kind = "sliding" if text.get("sliding_window") else "chunked"
        keys |= {"kind": kind, "window_tokens": window}
    if text.get("kv_lora_rank"):
        latent = _latent(text)
        head_dim = text["qk_nope_head_dim"] + latent.rope_dim
        keys |= {"latent": latent, "kv_heads": 1, "head_dim": head_dim}
    if picked := text.get("index_topk"):
        keys |= {"kind": "sparse", "window_tokens": picked, "indexer": _indexer(text, number)}
    return Attention(**keys)


def _latent(text: Json) -> Latent:
    return Latent(
        kv_rank=text["kv_lora_rank"],
        query_rank=text.get("q_lora_rank"),
        rope_dim=text["qk_rope_head_dim"],
        value_dim=text["v_head_dim"],
    )


def _indexer(text: Json, number: int) -> Indexer | None:
    if pattern := text.get("index_topk_pattern"):
        is_shared = pattern[number] == "S"
    else:
        beyond_first = max(number + 1 - text.get("index_skip_topk_offset", 2), 0)
        is_shared = beyond_first % text.get("index_topk_freq", 1) != 0
    if is_shared:
        return None
    return Indexer(heads=text["index_n_heads"], head_dim=text["index_head_dim"])


def _gated_delta_net(text: Json) -> Recurrent:
    return Recurrent(
        heads=text["linear_num_value_heads"],
        head_dim=text["linear_value_head_dim"],
        groups=text["linear_num_key_heads"],
        state_dim=text["linear_key_head_dim"],
        conv_kernel=text["linear_conv_kernel_dim"],
        gates_per_head=2,
        state_value_bytes=state_value_bytes(text, "mamba_ssm_dtype"),
    )


def state_value_bytes(text: Json, key: str) -> Any:
    if (dtype := text.get(key, "auto")) not in _STATE_VALUE_BYTES:
        raise unmodelled(text, f"a state in {dtype}")
    return _STATE_VALUE_BYTES[dtype]


def read_dense(text: Json) -> Dense:
    width = whole(text, "intermediate_size_mlp" if "intermediate_size_mlp" in text else _WIDTH)
    return Dense(intermediate=width, gated=text.get("gated_mlp", True))


def _has_experts(text: Json, number: int) -> bool:
    if not any(text.get(key) for key in _EXPERT_COUNTS):
        return False
    if "mlp_layer_types" in text:
        return bool(text["mlp_layer_types"][number] == "sparse")
    step = text.get("decoder_sparse_step") or text.get("interleave_moe_layer_step") or 1
    return (
        number >= text.get("first_k_dense_replace", 0)
        and number not in text.get("mlp_only_layers", ())
        and (number + 1) % step == 0
        and number % text.get("moe_layer_freq", 1) == 0
    )


def read_experts(text: Json) -> Experts:
    width = whole(text, "moe_intermediate_size", "expert_intermediate_size", _WIDTH)
    shared = text.get("n_shared_experts", text.get("num_shared_experts", 0))
    stated = (text[key] for key in _SHARED_WIDTHS if key in text)
    return Experts(
        count=whole(text, *_EXPERT_COUNTS),
        active=whole(text, "num_experts_per_tok", "num_experts_per_token", "top_k_experts"),
        intermediate=width,
        shared_intermediate=next(stated, shared * width),
        gated=text.get("gated_mlp", True),
        latent_width=text.get("moe_latent_size"),
    )
