import json
from pathlib import Path

import pytest

from fleetplan.catalog import Model, all_models, find_model
from fleetplan.catalog.model_names import catalogued_model, unquantized_name
from fleetplan.errors import InputError
from fleetplan.replica import fit_memory
from replicas import replica_of

TINY = {
    "model_type": "llama",
    "num_hidden_layers": 4,
    "hidden_size": 256,
    "intermediate_size": 1024,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
    "max_position_embeddings": 2048,
}


@pytest.fixture
def load(tmp_path):
    def from_config(**changes):
        (tmp_path / "config.json").write_text(json.dumps(TINY | changes))
        return find_model(".", tmp_path)

    return from_config


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("Llama-3.1-8B-Instruct", 8_030_261_248),
        ("Llama-3.3-70B-Instruct", 70_553_706_496),
        ("Llama-3.1-405B-Instruct", 405_853_388_800),
        ("Qwen2.5-72B", 72_706_203_648),
        ("Qwen3-32B", 32_762_123_264),
        ("Qwen3-235B-A22B", 235_093_634_560),
        ("Mixtral-8x7B-v0.1", 46_702_792_704),
        ("DeepSeek-V2-Lite", 15_706_484_224),
    ],
)
def test_parameters_equal_the_published_count(name, published):
    assert find_model(name, Path()).total_parameters == published


def test_gpt_oss_adds_up_to_its_checkpoint():
    model = find_model("openai/gpt-oss-120b", Path())
    experts = model.parameters["experts"]
    assert experts * 4.25 / 8 + (model.total_parameters - experts) * 2 == 65_248_815_744


def test_only_the_chosen_experts_are_active():
    assert find_model("mixtral-8x7b-v0.1", Path()).active_parameters == 12_879_925_248


def test_every_model_survives_json():
    for model in all_models():
        assert Model.model_validate_json(model.model_dump_json()) == model


def test_the_catalogue_agrees_with_the_owners_configs(public_data):
    # That copy of Llama 4's config leaves out the image encoder.
    unlike = {"name", "vision_parameters"}
    compared = 0
    for config in (public_data / "model-configs").glob("*.json"):
        if listed := catalogued_model(config.stem):
            read = find_model(str(config), Path())
            assert read.model_dump(exclude=unlike) == listed.model_dump(exclude=unlike)
            compared += 1
    assert compared >= 20


@pytest.mark.parametrize(
    ("config", "window_layers", "window_tokens"),
    [
        ("Qwen2.5-7B-Instruct", 0, 0),
        ("Mistral-7B-v0.1", 32, 4096),
        ("gpt-oss-120b", 18, 128),
        ("gemma-3-27b-it", 52, 1024),
        ("Llama-4-Scout-17B-16E-Instruct", 36, 8192),
    ],
)
def test_windows_are_read_as_each_family_writes_them(
    public_data, config, window_layers, window_tokens
):
    model = find_model(f"{config}.json", public_data / "model-configs")
    assert (model.window_layers, model.window_tokens) == (window_layers, window_tokens)


def test_a_sidecar_declares_what_the_config_does_not(public_data):
    scheme = find_model("Llama-3.1-70B-Instruct-FP8", public_data / "model-configs").quantization
    assert (scheme.weights, scheme.kv_cache, scheme.skipped_attention) == ("fp8", "fp8", 0)


def test_a_published_skip_list_leaves_attention_in_16_bits(public_data):
    config = "Llama-4-Scout-17B-16E-Instruct-FP8-dynamic.json"
    scheme = find_model(config, public_data / "model-configs").quantization
    assert (scheme.skipped_attention, scheme.skipped_feed_forward, scheme.skipped_experts) == (
        1,
        0,
        0,
    )


def test_parameters_of_a_small_model_worked_by_hand(load):
    layer = 2 * 256 * 256 + 2 * 256 * 64 + 3 * 256 * 1024 + 2 * 256
    assert load().total_parameters == 4 * layer + 256 + 2 * 256_000
    assert load(tie_word_embeddings=True).total_parameters == 4 * layer + 256 + 256_000


@pytest.mark.parametrize(
    ("skips", "attention", "feed_forward"),
    [
        (["lm_head", "model.layers.0.mlp.gate"], 0, 0),
        (["model.layers.1"], 1 / 4, 1 / 4),
        (["model.layers.*.self_attn"], 1, 0),
        (["re:.*down_proj"], 0, 1 / 3),
        (["k_proj"], 0.1, 0),
        (["model.layers.10"], 0, 0),
    ],
)
def test_skip_lists_match_names_parents_globs_and_patterns(load, skips, attention, feed_forward):
    scheme = load(quantization_config={"quant_method": "fp8", "ignored_layers": skips}).quantization
    assert scheme.skipped_attention == pytest.approx(attention)
    assert scheme.skipped_feed_forward == pytest.approx(feed_forward)


def test_skipped_layers_take_their_16_bits(load):
    def weights_bytes(skips):
        model = load(quantization_config={"quant_method": "fp8", "ignored_layers": skips})
        return fit_memory(replica_of(model, "fp8"), 1).weights_gib * 2**30

    assert weights_bytes(["re:.*mlp"]) - weights_bytes([]) == pytest.approx(4 * 3 * 256 * 1024)


@pytest.mark.parametrize(
    ("engine", "positions", "allowed"),
    [
        ({"version": "0.29.0"}, 2048, 8192),
        ({"version": "0.29.0"}, 10_000, 8192),
        ({"version": "0.30.0"}, 2048, 2048),
        ({"version": "0.30.0"}, 8192, 8192),
        ({"name": "sglang"}, 2048, 2048),
    ],
)
def test_yarn_stretches_the_context_where_the_engine_does(load, engine, positions, allowed):
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 2048}
    replica = replica_of(load(rope_scaling=yarn, max_position_embeddings=positions), **engine)
    assert fit_memory(replica, allowed).fits
    refusal = fit_memory(replica, allowed + 1).reason
    assert f"beyond the model's {allowed:,}" in refusal
    assert ("raise max_position_embeddings" in refusal) == (allowed < 8192)


def packed(*targets, **more):
    weights = {"type": "int", "num_bits": 4, "group_size": 128}
    groups = {str(n): {"targets": each, "weights": weights} for n, each in enumerate(targets)}
    return {"quant_method": "compressed-tensors", "config_groups": groups, **more}


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}


@pytest.mark.parametrize(
    ("settings", "attention", "feed_forward"),
    [
        (packed(["Linear"]), 0, 0),
        (packed([r"re:.*mlp\..*_proj$"]), 1, 0),
        (packed(["re:.*down_proj"], ["re:.*self_attn.*"]), 0, 2 / 3),
        (packed(["re:.*mlp.*"], ignore=["re:model.layers.0.*"]), 1, 1 / 4),
        (packed(["model.layers.2.mlp.down_proj"]), 1, 11 / 12),
        (packed(["re:.*qkv_proj"]), 0.4, 1),
        (GPTQ | {"dynamic": {"-:.*self_attn.*": {}}}, 1, 0),
        (GPTQ | {"dynamic": {r"+:.*\.3\..*": {"bits": 4}, "-:.*mlp.*": {}}}, 0, 3 / 4),
        (GPTQ | {"modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"]]}, 1, 1 / 3),
        (GPTQ | {"quant_method": "awq", "modules_to_not_convert": ["attn", "layers.1."]}, 1, 1 / 4),
    ],
)
def test_only_what_a_checkpoint_picks_out_is_quantised(load, settings, attention, feed_forward):
    scheme = load(quantization_config=settings).quantization
    assert scheme.skipped_attention == pytest.approx(attention)
    assert scheme.skipped_feed_forward == pytest.approx(feed_forward)


def test_a_72b_with_only_its_mlps_in_int4_weighs_what_its_parts_add_up_to(load):
    sizes = {"num_hidden_layers": 80, "hidden_size": 8192, "intermediate_size": 29_568}
    sizes |= {"num_attention_heads": 64, "num_key_value_heads": 8, "vocab_size": 152_064}
    model = load(**sizes, compression_config=packed(["re:.*mlp.*"]))
    wide = 80 * 8192 * 2 * (8192 + 1024) + 2 * 152_064 * 8192
    by_hand = 80 * 3 * 8192 * 29_568 * (0.5 + 2.5 / 128) + 2 * wide
    assert fit_memory(replica_of(model, "int4"), 1).weights_gib == pytest.approx(
        by_hand / 2**30, abs=0.01
    )


def test_routed_shared_and_dense_blocks_are_told_apart(load):
    moe = {"n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 256}
    moe |= {"n_shared_experts": 1, "first_k_dense_replace": 1, "model_type": "glm4_moe"}
    routed = load(**moe, quantization_config=packed([r"re:.*\.experts\..*"])).quantization
    assert (routed.skipped_attention, routed.skipped_feed_forward, routed.skipped_experts) == (
        1,
        1,
        0,
    )
    shared = load(**moe, quantization_config=packed(["re:.*shared_experts.*"])).quantization
    assert (shared.skipped_feed_forward, shared.skipped_experts) == (1024 / (1024 + 3 * 256), 1)


def test_a_rule_for_smaller_groups_costs_their_scales(load):
    settings = GPTQ | {"dynamic": {".*down_proj": {"group_size": 32}}}
    assert load(quantization_config=settings).quantization.group_size == 32


@pytest.mark.parametrize(
    ("part", "encoder", "matrices"),
    [
        ("audio_config", {"encoder_layers": 6, "d_model": 64, "encoder_ffn_dim": 256}, 2),
        ("vision_config", {"depth": 6, "embed_dim": 64, "hidden_size": 999, "mlp_ratio": 4}, 2),
        ("vision_config", {"depth": 6, "hidden_size": 64, "mlp_ratio": 4, "hidden_act": "silu"}, 3),
    ],
)
def test_an_encoder_and_its_projector_take_memory(load, part, encoder, matrices):
    plain, whole = load(), load(**{part: encoder})
    blocks = 6 * (4 * 64 * 64 + matrices * 64 * 256)
    assert whole.total_parameters - plain.total_parameters == blocks
    assert whole.active_parameters == plain.active_parameters
    without, with_it = (fit_memory(replica_of(model), 1).weights_gib for model in (plain, whole))
    assert (with_it - without) * 2**30 == pytest.approx(2 * (blocks + 2 * 256 * 256))


def test_sections_without_weights_are_passed_over(load):
    sections = {
        "transformers.js_config": {"kv_cache_dtype": {"q4": "float16"}},
        "audio_config": None,
    }
    assert load(**sections, is_encoder_decoder=False, id2label={"0": "LABEL_0"}) == load()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"model_type": "rwkv"}, "rwkv architecture is not modelled"),
        ({"layer_types": ["mamba"] * 4}, "it has mamba"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 3}}, "gptq 3-bit"),
        ({"quantization_config": {"quant_algo": "MIXED_PRECISION"}}, "MIXED_PRECISION"),
        ({"quantization_config": GPTQ | {"dynamic": {"+:.*mlp.*": {"bits": 8}}}}, "gptq 8-bit"),
        ({"talker_config": {"speakers": 2}}, "talker_config holds weights"),
        ({"head": {"inner": {"hidden_size": 64}}}, "head holds weights"),
        ({"mm_vision_tower": "someone/clip"}, "mm_vision_tower holds weights"),
        ({"vision_config": {"model_type": "clip"}}, "vision_config cannot be counted"),
        ({"audio_config": {"conv_kernel_size": 15}}, "audio_config.*conv_kernel_size"),
        ({"hidden_size": None}, "has no hidden_size"),
        ({"num_hidden_layers": -1}, "num_hidden_layers must be"),
        ({"num_key_value_heads": 3}, "do not divide"),
        ({"rope_scaling": "yarn"}, "wrong kind"),
    ],
)
def test_what_cannot_be_modelled_is_refused_with_its_cause(load, changes, said):
    with pytest.raises(InputError, match=f"config.json: .*{said}"):
        load(**changes)


def test_a_config_saved_by_notepad_reads_the_same(load, tmp_path):
    plain = load()
    (tmp_path / "config.json").write_text(json.dumps(TINY), encoding="utf-16")
    assert find_model(".", tmp_path) == plain


def test_a_misspelt_name_gets_the_right_one():
    with pytest.raises(InputError, match="did you mean Qwen/Qwen3-32B"):
        find_model("qwen3-32", Path())


def test_a_quantised_checkpoint_leads_back_to_its_model():
    found = unquantized_name("RedHatAI/Meta-Llama-3.1-8B-Instruct-quantized.w4a16")
    assert found == "meta-llama/Meta-Llama-3.1-8B-Instruct"
    assert unquantized_name("someone/Llama-3.1-8B-pruned") == "someone/Llama-3.1-8B-pruned"
