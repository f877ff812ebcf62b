import pytest
from hypothesis import given, settings, strategies as st

from fleetplan.errors import InputError
from fleetplan.plans.fleet_defaults import fill_in
from fleetplan.plans.fleet_reader import load_fleets

FLEET = """\
pools:
  - {name: main, node_type: hgx, precision: fp8, tp: 2, replicas: 6, bands: {chat: 1, rag: 0.25}}
  - name: long
    node_type: hgx
    precision: fp16
    tp: 4
    replicas: 3
    bands: {rag: 0.75}
    engine_args: {max_num_batched_tokens: 2000}
nodes: {hgx: 3}
placement: [{node_type: hgx, count: 3, replicas: {main: 2, long: 1}}]
"""


@pytest.fixture(scope="module")
def read(load, folder):
    scenario = load("engine=trtllm")

    def read(replacing):
        text = FLEET
        for old, new in replacing.items():
            assert old in text
            text = text.replace(old, new, 1)
        (folder / "fleet.yaml").write_text(text)
        return fill_in(load_fleets(folder / "fleet.yaml", scenario).by_level[0], scenario)

    return read


def test_a_fleet_as_people_write_it_is_the_same_fleet(read):
    written = {"fp8": "FP8", "fp16": "BF16", "0.25": "25%", "2000": "2k", "main: 2": "Main: 2"}
    assert read(written | {"{hgx": "{HGX", "{chat": "{Chat"}) == read({})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.25", "25", "Did you mean 25%"),
        ("0.25", "0.5", "shares of rag come to 125%"),
        ("{hgx: 3}", "{hgx: 3, HGX: 9}", ":10: nodes.HGX: 'HGX' is unknown"),
        ("replicas: 3", "replicas: 4", ":7: .* the placement holds 3"),
        ("tp: 4", "tp: 16", "takes 16 GPUs, and the node has 8"),
        ("tp: 4", "tp: 4\n    input_ranges: {chat: [1, 9]}", "'chat' is unknown"),
        ("tp: 4", "tp: 4\n    input_ranges: {RAG: [9, 1]}", "ends before it starts"),
        ("2000", "2000, scheduling_policy: priority", "trtllm has no priority scheduling"),
        ("2000", "2000, long_prefill_token_threshold: 9", "trtllm has no long prefill"),
        ("nodes:", "// three\nnodes:", ":10: // is not YAML"),
    ],
)
def test_a_faulty_fleet_is_refused_with_its_cause(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read({old: new})


PIECES = ["hgx", "fp8", "6", "0.25", "{rag: 0.75}", "2000", "{hgx: 3}", "{main: 2, long: 1}"]
VALUES = ["0", "-1", "1e18", "''", "null", "[]", "{}", "[[1]]", "[rag]", "{a: b}", "{rag: null}"]


@settings(max_examples=100)
@given(st.sampled_from(PIECES), st.sampled_from(VALUES))
def test_any_value_in_any_key_gives_a_placed_fleet_or_a_refusal(read, old, new):
    try:
        filled = read({old: new})
    except InputError as error:
        assert all(problem.message for problem in error.problems)
    else:
        placed = sum(each.count * sum(each.replicas.values()) for each in filled.placement)
        assert placed == sum(pool.replicas for pool in filled.pools)
