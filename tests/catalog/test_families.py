"""Each family's config against the counts that its checkpoints are published with."""

import json

import pytest

from fleetplan.catalog import Model, find_model
from fleetplan.catalog.model_names import catalogued_model
from fleetplan.errors import InputError
from fleetplan.inputs.documents import Document

# From the checkpoints' tensors, without MTP layers. Round figures are from model cards and logs.
PUBLISHED = {
    "model-configs/Llama-3_3-Nemotron-Super-49B-v1.json": 49_867_145_216,
    "model-configs/Nemotron-H-56B-Base-8K.json": 56e9,
    "model-configs/Qwen3-Next-80B-A3B.json": 79_674_391_296,
    "model-configs/DeepSeek-V3.json": 671e9,
    "model-configs-2026/DeepSeek-V3.2": 671_877_929_216,
    "model-configs-2026/GLM-5-FP8": 744e9,
    "model-configs-2026/Gemma-4-31B-IT-NVFP4": 31_273_088_876,
    "model-configs-2026/gemma-4-26B-A4B": 25_805_936_206,
    "model-configs-2026/Kimi-K2.5": 1_026_874_297_344,
    "model-configs-2026/MiniMax-M2.5": 228_689_764_864,
    "model-configs-2026/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": 31_577_937_344,
    "model-configs-2026/NVIDIA-Nemotron-3-Super-120B-A12B-FP8": 120e9,
    "model-configs-2026/Qwen2.5-VL-7B": 8_292_166_656,
    "model-configs-2026/Qwen3-235B-A22B-NVFP4": 235_093_634_560,
    "model-configs-2026/Qwen3-VL-30B-A3B-Instruct": 31_070_754_032,
    "model-configs-2026/Qwen3.5-27B": 27_356_728_560,
    "model-configs-2026/Qwen3.5-35B-A3B": 35_107_181_936,
    "model-configs-2026/Qwen3.5-397B-A17B": 397e9,
}
SMALL = {
    "num_hidden_layers": 4,
    "hidden_size": 256,
    "intermediate_size": 1024,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
    "max_position_embeddings": 4096,
}
MAMBA = SMALL | {
    "model_type": "nemotron_h",
    "hybrid_override_pattern": "M*M-",
    "mamba_num_heads": 8,
    "mamba_head_dim": 64,
    "n_groups": 2,
    "ssm_state_size": 16,
    "conv_kernel": 4,
}
LATENT = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
SPARSE = SMALL | LATENT | {"model_type": "glm_moe_dsa", "index_topk": 2048}
SPARSE |= {"index_n_heads": 4, "index_head_dim": 128}
KIMI_LINEAR_48B = LATENT | {
    "model_type": "kimi_linear",
    "num_hidden_layers": 27,
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_attention_heads": 32,
    "vocab_size": 163_840,
    "first_k_dense_replace": 1,
    "num_experts": 256,
    "num_experts_per_token": 8,
    "num_shared_experts": 1,
    "moe_intermediate_size": 1024,
    "linear_attn_config": {
        "kda_layers": [number for number in range(1, 27) if number % 4],
        "num_heads": 32,
        "head_dim": 128,
        "short_conv_kernel_size": 4,
    },
}


@pytest.fixture
def read(tmp_path):
    def from_config(config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return find_model(".", tmp_path)

    return from_config


@pytest.mark.parametrize(("config", "published"), PUBLISHED.items())
def test_parameters_are_within_one_percent_of_the_published_count(public_data, config, published):
    model = find_model(config, public_data)
    assert model.total_parameters == pytest.approx(published, rel=0.01)
    assert Model.model_validate_json(model.model_dump_json(exclude_defaults=True)) == model


def test_compressed_attention_is_refused_by_name(public_data):
    with pytest.raises(InputError, match=r"deepseek_v4.*attention over compressed tokens"):
        find_model("model-configs-2026/DeepSeek-V4-Flash", public_data)


def test_the_catalogue_agrees_with_the_newer_configs(public_data):
    folders = list((public_data / "model-configs-2026").iterdir())
    pairs = [(folder, listed) for folder in folders if (listed := catalogued_model(folder.name))]
    for folder, listed in pairs:
        read = find_model(str(folder), folder)
        assert read.model_copy(update={"name": listed.name}) == listed
    assert len(pairs) >= 11


def test_kimi_linear_has_its_published_count(read):
    assert read(KIMI_LINEAR_48B).total_parameters == pytest.approx(49_122_681_728, rel=1e-4)


def test_a_mamba_hybrid_worked_by_hand(read):
    channels = 512 + 2 * 2 * 16
    mamba = 256 * (512 + channels + 8) + 512 * 256 + channels * 4
    attention, feed_forward = 2 * 256 * 256 + 2 * 256 * 64, 2 * 256 * 1024
    by_hand = 2 * mamba + attention + feed_forward + 5 * 256 + 2 * 256_000
    assert read(MAMBA).total_parameters == by_hand


def test_nemotron_reads_the_same_from_a_list_of_blocks(read):
    listed = {"layers_block_type": ["mamba", "attention", "mamba", "mlp"]}
    gone = {"hybrid_override_pattern": None, "num_hidden_layers": None}
    assert read(MAMBA | gone | listed) == read(MAMBA)


@pytest.mark.parametrize(
    ("sharing", "indexers"),
    [({}, 4), ({"index_topk_freq": 2}, 3), ({"index_topk_pattern": "FSSS"}, 1)],
)
def test_sparse_layers_that_reuse_picks_have_no_indexer(read, sharing, indexers):
    attention = read(SPARSE | sharing).attention
    assert sum(each.layers for each in attention if each.indexer) == indexers
    assert sum(each.layers for each in attention if each.kind == "sparse") == 4


def test_devstral_2_is_read_with_its_encoder_and_its_fp8(read):
    skips = ["model.vision_tower", "model.multi_modal_projector", "lm_head"]
    encoder = {"num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 256}
    model = read(
        {
            "model_type": "mistral3",
            "text_config": SMALL | {"model_type": "ministral3", "sliding_window": None},
            "vision_config": encoder | {"model_type": "pixtral"},
            "quantization_config": {
                "quant_method": "fp8",
                "weight_block_size": None,
                "modules_to_not_convert": skips,
            },
        }
    )
    assert model.stack == read(SMALL | {"model_type": "llama"}).stack
    assert model.vision_parameters == 2 * 64 * (4 * 64 + 3 * 256)
    assert (model.quantization.weights, model.quantization.skipped_attention) == ("fp8", 0)


def test_a_skip_list_finds_recurrent_layers_by_their_family_s_names(read):
    settings = {"quant_algo": "NVFP4", "exclude_modules": ["backbone.layers.0.mixer.in_proj"]}
    scheme = read(MAMBA | {"quantization_config": settings}).quantization
    in_proj, others = 256 * 1096, 2 * 512 * 256 + 2 * 256 * 256 + 2 * 256 * 64
    assert (scheme.weights, scheme.group_size, scheme.skipped_feed_forward) == ("nvfp4", 16, 0)
    assert scheme.skipped_attention == pytest.approx(in_proj / (2 * in_proj + others))


def test_nvfp4_is_told_from_other_4_bit_floats_by_its_groups(read):
    def packed(group_size):
        floats = {"type": "float", "num_bits": 4, "group_size": group_size}
        groups = {"0": {"weights": floats, "input_activations": floats}}
        settings = {"quant_method": "compressed-tensors", "config_groups": groups}
        return read(SMALL | {"model_type": "llama", "quantization_config": settings})

    assert packed(16).quantization.weights == "nvfp4"
    with pytest.raises(InputError, match="float-w4a4 quantisation is not modelled"):
        packed(32)


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (MAMBA | {"hybrid_override_pattern": "M*X-"}, "a block of type X"),
        (MAMBA | {"hybrid_override_pattern": "M*"}, "has 2 entries for 4 layers"),
        (MAMBA | {"hybrid_override_pattern": "M-M-"}, "without attention"),
        (MAMBA | {"sliding_window": 64}, "recurrent layers beside windows"),
        (MAMBA | {"mamba_ssm_cache_dtype": "int8"}, "a state in int8"),
        (MAMBA | {"model_type": "llama"}, "Mamba"),
        (SPARSE | {"model_type": "deepseek_v3"}, "sparse attention"),
        (SMALL | {"model_type": "gemma4_text", "num_kv_shared_layers": 2}, "share a cache"),
        (SMALL | {"model_type": "minimax_m2", "attn_type_list": [1, 0, 1, 1]}, "lightning"),
        (SMALL | {"model_type": "llama", "num_hidden_layers": 10**9}, "more than the 1,024"),
        (KIMI_LINEAR_48B | {"attn_res_block_size": 12}, "its own residuals"),
        (
            SMALL
            | {
                "model_type": "nemotron-nas",
                "block_configs": [{"attention": {"replace_with_linear": True}, "ffn": {}}] * 4,
            },
            "replace_with_linear",
        ),
    ],
)
def test_no_part_of_a_known_family_is_dropped(read, config, said):
    with pytest.raises(InputError, match=said):
        read(config)


def test_a_misspelt_key_of_a_layer_gets_the_keys_of_its_own_kind():
    stack = [{"kind": "dense", "intermediat": 8}]
    with pytest.raises(InputError, match="did you mean intermediate"):
        Document({"name": "ours", "stack": stack}).validate(Model)
