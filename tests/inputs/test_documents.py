import json
from typing import Annotated, Literal

import pytest
from hypothesis import given, strategies as st
from pydantic import Field

from fleetplan.errors import InputError
from fleetplan.inputs.documents import load_document
from fleetplan.inputs.quantities import Count, Keyword, Name, Share
from fleetplan.inputs.section import Section


class Item(Section):
    name: Name
    size: Count = 0
    share: Annotated[Literal["auto"], Keyword] | Share = "auto"


class Order(Section):
    items: Annotated[tuple[Item, ...], Field(min_length=1)]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "order.yaml"

    def load(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return load_document(path, Order)

    return load


def test_yaml_does_not_retype_text(load):
    order = load("items: [{name: no, size: 010}, {name: 1:30}, {name: 0.20}]")
    assert [item.name for item in order.items] == ["no", "1:30", "0.20"]
    assert order.items[0].size == 10


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding_and_line_end_reads_the_same(load, encoding):
    assert load("items:\r\n  - name: café\r\n", encoding).items[0].name == "café"


def test_every_problem_comes_at_once_with_line_field_and_fix(load):
    with pytest.raises(InputError) as refusal:
        load("items:\n  - name: a\n    sise: 3\n    share: 25\n  - size: -1\n")
    assert [(p.line, p.field, p.fix) for p in refusal.value.problems] == [
        (3, "items.a.sise", "did you mean size?"),
        (4, "items.a.share", "write 25% or 0.25"),
        (5, "items.1.name", "add name"),
        (5, "items.1.size", "make it at least 0"),
    ]


def test_anchors_and_merges_are_read(load):
    order = load("items:\n  - &a {name: a, size: 3}\n  - {<<: *a, name: b}\n")
    assert order.items[1] == Item(name="b", size=3)


BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("items: []\nitems: []", "twice, first on line 1"),
        ('{"items": [],\n"items": []}', "twice, first on line 1"),
        (BOMB, "aliases expanded"),
        ("items: &a [*a]", "no anchor"),
        ("[" * 100 + "]" * 100, "nested deeper"),
        ("items:\n\t- name: a", "spaces, not tabs"),
        ("items: [{name: a, size: 1,500}]", "split a number"),
        ("items: []\n---\nitems: []", "second document"),
        ("items: !!python/name:os.system", "tag"),
        ("items: [{name: a, size: }]", "has no value"),
        ("# nothing", "is empty"),
        ("abc\0\0\0", "not a text file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_json_with_tabs_and_escapes_is_read(load):
    assert load(json.dumps({"items": [{"name": "😀"}]}, indent="\t")).items[0].name == "😀"


@given(st.lists(st.sampled_from([*"[]{}:,-&*!?|>'\"#\n ", "items", "name", "<<", ": ", "a", "1"])))
def test_any_text_is_read_or_refused_in_words(load, pieces):
    try:
        assert load("".join(pieces)).items
    except InputError as error:
        assert all(problem.file and problem.message for problem in error.problems)
