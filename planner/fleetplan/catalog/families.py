"""The families of model that can be planned, by the `model_type` of their configs."""

from collections.abc import Callable
from types import MappingProxyType
from typing import NamedTuple

from fleetplan.catalog import family_layers
from fleetplan.catalog.layer_configs import usual_layer
from fleetplan.catalog.layers import Layers
from fleetplan.catalog.matrices import Modules
from fleetplan.catalog.quantized_matrices import Json


class Family(NamedTuple):
    defaults: Json = MappingProxyType({})
    """What transformers or the family's own code assumes, where a config is silent."""
    reads: tuple[str, ...] = ()
    """The keys of `SPECIAL_KEYS` that are modelled in this family."""
    read_layer: Callable[[Json, int], list[Layers]] = usual_layer
    modules: Modules = Modules()
    has_own_code: bool = False
    """Whether engines read its config or tokenizer with code that comes with the checkpoint."""


# A config that sets one of these is refused, unless its family reads it.
SPECIAL_KEYS = {
    "hybrid_override_pattern": "state-space (Mamba) layers",
    "layers_block_type": "state-space (Mamba) layers",
    "mamba_d_state": "state-space (Mamba) layers",
    "linear_num_key_heads": "linear-attention layers",
    "linear_attn_config": "linear-attention layers",
    "block_configs": "layers that differ one from another",
    "per_layer_config": "layers that differ one from another",
    "compress_ratios": "attention over compressed tokens",
    "index_topk": "sparse attention",
    "sparse_attention_config": "sparse attention",
    "dsa_config": "sparse attention",
    "attn_res_block_size": "attention over its own residuals",
    "routed_expert_hidden_size": "experts in a narrower space",
    "mla_use_output_gate": "a gate on latent attention",
    "cross_attention_layers": "cross-attention layers",
    "num_kv_shared_layers": "layers that share a cache",
    "hidden_size_per_layer_input": "embeddings for each layer",
}

_PLAIN = (
    *("llama", "mistral", "ministral", "ministral3", "mistral4", "phi3", "olmo2", "granite"),
    *("glm4_moe", "glm4_moe_lite", "deepseek_v2", "deepseek_v3", "gpt_oss"),
)
_QWEN = (
    *("qwen2", "qwen2_moe", "qwen2_vl", "qwen2_vl_text", "qwen2_5_vl", "qwen2_5_vl_text"),
    *("qwen3", "qwen3_moe", "qwen3_vl_text", "qwen3_vl_moe_text"),
)
_QWEN_HYBRID = Family(
    {"full_attention_interval": 4, "attn_output_gate": True, "mtp_num_hidden_layers": 1},
    reads=("linear_num_key_heads",),
)
_NUMBERED = (("gate_proj", "w1"), ("down_proj", "w2"), ("up_proj", "w3"))
_KIMI_NAMES = (*_NUMBERED, ("in_proj", "q_proj"), ("out_proj", "o_proj"))
_MIXTRAL = Family(modules=Modules(feed_forward="block_sparse_moe", renamed=_NUMBERED))
_GEMMA = {"tie_word_embeddings": True, "head_dim": 256, "vocab_size": 256_000}

FAMILIES: dict[str, Family] = {
    **dict.fromkeys(_PLAIN, Family()),
    **dict.fromkeys(_QWEN, Family({"use_sliding_window": False})),
    **dict.fromkeys(("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"), _QWEN_HYBRID),
    **dict.fromkeys(("deepseek_v32", "glm_moe_dsa"), Family(reads=("index_topk",))),
    "mixtral": _MIXTRAL,
    "minimax_m2": _MIXTRAL._replace(has_own_code=True),
    "kimi_k2": Family(has_own_code=True),
    "phi": Family(
        {"gated_mlp": False}, modules=Modules(renamed=(("up_proj", "fc1"), ("down_proj", "fc2")))
    ),
    "llama4_text": Family(
        {"sliding_window_pattern": 4, "n_shared_experts": 1},
        modules=Modules(feed_forward="feed_forward"),
    ),
    "gemma": Family(_GEMMA),
    "gemma2": Family({**_GEMMA, "sliding_window_pattern": 2}),
    "gemma3_text": Family(
        {
            **_GEMMA,
            "vocab_size": 262_208,
            "sliding_window_pattern": 6,
            "num_attention_heads": 8,
            "num_key_value_heads": 4,
            "max_position_embeddings": 131_072,
        }
    ),
    "gemma4_text": Family(
        {**_GEMMA, "vocab_size": 262_144, "sliding_window_pattern": 6, "global_head_dim": 512},
        reads=("per_layer_config",),
        read_layer=family_layers.gemma4_layer,
        modules=Modules(routed=("experts", "moe", "moe.experts"), shared=("mlp",)),
    ),
    "nemotron_h": Family(
        {"gated_mlp": False, "mamba_ssm_cache_dtype": "float32"},
        reads=("hybrid_override_pattern", "layers_block_type"),
        read_layer=family_layers.nemotron_h_layer,
        modules=Modules("mixer", "mixer", "mixer"),
        has_own_code=True,
    ),
    "kimi_linear": Family(
        {"max_position_embeddings": 1_048_576},
        reads=("linear_attn_config",),
        read_layer=family_layers.kimi_linear_layer,
        modules=Modules(
            recurrent="self_attn", feed_forward="block_sparse_moe", renamed=_KIMI_NAMES
        ),
        has_own_code=True,
    ),
    "nemotron-nas": Family(
        reads=("block_configs",), read_layer=family_layers.nemotron_nas_layer, has_own_code=True
    ),
}
