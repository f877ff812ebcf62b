"""A name is found as people type it, and never becomes another model."""

import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from fleetplan.catalog import all_models, find_model
from fleetplan.catalog.model_names import catalogued_model, unquantized_name
from fleetplan.errors import InputError

LLAMA = "meta-llama/Llama-3.3-70B-Instruct"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Llama 3.3 70B", LLAMA),
        ("llama3.3-70b", LLAMA),
        ("llama3.3:70b", LLAMA),
        ("llama_3_3_70b_it", LLAMA),
        ("Meta Llama 3.3 70B Instruct", LLAMA),
        ("meta-llama/Llama-3.3-70B", LLAMA),
        ("Llama 3.1 70B", "meta-llama/Llama-3.1-70B"),
        ("Llama 3.1 70B instruct", "meta-llama/Llama-3.1-70B-Instruct"),
        ("llama 2 70b", "meta-llama/Llama-2-70b-hf"),
        ("Llama 2 7B chat", "meta-llama/Llama-2-7b-chat-hf"),
        ("Llama 4 Scout", "meta-llama/Llama-4-Scout-17B-16E-Instruct"),
        ("qwen 2.5 72b instruct", "Qwen/Qwen2.5-72B-Instruct"),
        ("qwen 2.5 72b", "Qwen/Qwen2.5-72B"),
        ("Qwen 3 235B", "Qwen/Qwen3-235B-A22B"),
        ("qwen3 235b fp8", "Qwen/Qwen3-235B-A22B-FP8"),
        ("Gemma 3 27B", "google/gemma-3-27b-it"),
        ("OpenAI GPT OSS 120B", "openai/gpt-oss-120b"),
        ("Mixtral 8x7B", "mistralai/Mixtral-8x7B-v0.1"),
        ("deepseek r1", "deepseek-ai/DeepSeek-R1"),
    ],
)
def test_a_name_is_found_as_it_is_typed(typed, name):
    assert find_model(typed, Path()).name == name


@given(
    st.sampled_from(all_models()), st.sampled_from(" -_"), st.sampled_from([str.lower, str.upper])
)
def test_every_model_is_found_in_any_case_and_punctuation(model, separator, case):
    assert catalogued_model(case(model.name.partition("/")[2].replace("-", separator))) == model


@given(st.sampled_from(all_models()), st.integers(0, 9), st.data())
def test_a_name_with_another_digit_is_never_that_model(model, digit, data):
    name = model.name.partition("/")[2]
    place = data.draw(st.sampled_from([found.start() for found in re.finditer(r"\d", name)]))
    typed = f"{name[:place]}{digit}{name[place + 1 :]}"
    found = catalogued_model(typed)
    assert found is None or re.findall(r"\d+", found.name) == re.findall(r"\d+", typed)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("Llama 70B", [LLAMA, "Llama-3.1-70B", "Llama-2-70b-hf"]),
        ("Llama 3 70B", [LLAMA, "Llama-3.1-70B"]),
        ("qwen 32b", ["Qwen2.5-32B-Instruct", "Qwen3-32B"]),
        ("gpt-oss", ["gpt-oss-20b", "gpt-oss-120b"]),
        ("Mistral 7B", ["Mistral-7B-v0.1"]),
        ("Llama 3.2 70B", ["Llama-3"]),
        ("Qwen3 1.4B", ["Qwen3-14B"]),
        ("Llama 3.3 70B FP8", [LLAMA]),
    ],
)
def test_a_name_that_could_be_another_model_is_a_question(typed, offered):
    with pytest.raises(InputError, match="did you mean") as refusal:
        find_model(typed, Path())
    assert [name for name in offered if name not in refusal.value.problems[0].fix] == []


@pytest.mark.parametrize("model_id", ["Qwen/Qwen2.5-7B", "someone/Llama-3.3-70B-Instruct"])
def test_a_hub_id_is_not_taken_for_its_neighbour_in_the_catalogue(model_id):
    assert catalogued_model(model_id) is None


def test_a_checkpoint_in_a_log_is_known_by_its_whole_name():
    assert unquantized_name("/srv/llama-3.3-70b-instruct-FP8-dynamic") == LLAMA
    assert unquantized_name("Qwen/Qwen2.5-7B") == "Qwen/Qwen2.5-7B"
