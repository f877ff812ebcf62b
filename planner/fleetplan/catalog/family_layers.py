"""The families that describe a layer in a way of their own, read as vLLM builds them."""

from math import ceil

from fleetplan.catalog.layer_configs import (
    layer_type,
    read_attention,
    read_dense,
    read_experts,
    read_feed_forward,
    state_value_bytes,
    unmodelled,
    usual_layer,
    whole,
)
from fleetplan.catalog.layers import Dense, Layers, Recurrent
from fleetplan.catalog.quantized_matrices import Json

_NEMOTRON_BLOCKS = {"M": "mamba", "*": "attention", "-": "mlp", "E": "moe"}
_NAS_BLOCK_KEYS = ("no_op", "n_heads_in_group", "ffn_mult", "intermediate_size", "hidden_act")
NAS_WIDTH_MULTIPLE = 256  # in vLLM's `nemotron_nas.py`


def gemma4_layer(text: Json, number: int) -> list[Layers]:
    """Full layers have heads of their own, and experts stand beside the dense block.

    Where keys serve as values, vLLM still holds and caches both.
    """
    overrides = {"shared_expert_intermediate_size": text["intermediate_size"]}
    if layer_type(text, number) == "full_attention":
        overrides["head_dim"] = text["global_head_dim"]
        if text.get("attention_k_eq_v") and "num_global_key_value_heads" in text:
            overrides["num_key_value_heads"] = text["num_global_key_value_heads"]
    by_number = {int(key): keys for key, keys in text.get("per_layer_config", {}).items()}
    return usual_layer({**text, **overrides, **by_number.get(number, {})}, number)


def nemotron_h_layer(text: Json, number: int) -> list[Layers]:
    """One block alone."""
    block = (text.get("layers_block_type") or text["hybrid_override_pattern"])[number]
    match _NEMOTRON_BLOCKS.get(block, block):
        case "mamba" | "linear_attention":
            return [_mamba2(text)]
        case "attention" | "full_attention":
            return [read_attention(text, number, is_window=True)]
        case "mlp":
            return [read_dense(text)]
        case "moe":
            width = text["moe_shared_expert_intermediate_size"] * text.get("n_shared_experts", 1)
            return [read_experts({**text, "shared_expert_intermediate_size": width})]
    raise unmodelled(text, f"a block of type {block}")


def nemotron_nas_layer(text: Json, number: int) -> list[Layers]:
    """A Llama layer whose blocks were each narrowed or removed by a search."""
    attention, ffn = (text["block_configs"][number][key] for key in ("attention", "ffn"))
    for key, value in (*attention.items(), *ffn.items()):
        if value and key not in _NAS_BLOCK_KEYS:
            raise unmodelled(text, f"{key} in block_configs")
    blocks: list[Layers] = []
    if not attention.get("no_op"):
        kv_heads = whole(text, "num_attention_heads") // whole(attention, "n_heads_in_group")
        blocks.append(read_attention({**text, "num_key_value_heads": kv_heads}, number, False))
    if not ffn.get("no_op"):
        width = ffn.get("intermediate_size") or int(2 * ffn["ffn_mult"] * text["hidden_size"] / 3)
        blocks.append(Dense(intermediate=ceil(width / NAS_WIDTH_MULTIPLE) * NAS_WIDTH_MULTIPLE))
    return blocks


def kimi_linear_layer(text: Json, number: int) -> list[Layers]:
    """Kimi Delta Attention in the layers that are listed, from 1, and latent attention between."""
    linear = text["linear_attn_config"]
    if number + 1 not in linear["kda_layers"]:
        return usual_layer(text, number)
    recurrent = Recurrent(
        heads=linear["num_heads"],
        head_dim=linear["head_dim"],
        groups=linear["num_heads"],
        state_dim=linear["head_dim"],
        conv_kernel=linear["short_conv_kernel_size"],
        gate_rank=linear["head_dim"],
        state_value_bytes=4,
    )
    if linear.get("use_full_rank_gate"):
        raise unmodelled(text, "use_full_rank_gate")
    return [recurrent, read_feed_forward(text, number)]


def _mamba2(text: Json) -> Recurrent:
    return Recurrent(
        heads=text["mamba_num_heads"],
        head_dim=text["mamba_head_dim"],
        groups=whole(text, "n_groups", "mamba_n_groups"),
        state_dim=whole(text, "ssm_state_size", "mamba_state_dim"),
        conv_kernel=whole(text, "conv_kernel", "mamba_d_conv"),
        state_value_bytes=state_value_bytes(text, "mamba_ssm_cache_dtype"),
    )
