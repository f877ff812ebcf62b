"""The keys of a JSON log as columns, in blocks."""

import json
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.json

from fleetplan.errors import Problem
from fleetplan.inputs.refusal import quote, raise_problems
from fleetplan.inputs.streams.blocks import Block, Stream, arrays, text_block
from fleetplan.inputs.streams.json_records import KeyPath, Record, Run, json_runs, leaves
from fleetplan.inputs.streams.long_text import LongText
from fleetplan.inputs.tables import HeaderTest
from fleetplan.inputs.text import name_key

FIRST_RECORDS = 2000  # All of these are searched for keys.
MOST_KEYS = 10_000  # More come only from objects that are keyed by ids.
NOT_PUNCTUATION = bytes(set(range(256)) - set(b'{":_\n'))
ARROW_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), list: pa.list_(pa.int64())}


def json_stream(text: LongText, is_header: HeaderTest, share: Callable[[], float]) -> Stream:
    examples: dict[KeyPath, Any] = {}
    first_lines: dict[KeyPath, int] = {}
    for line, record in _records_of_every_shape(json_runs(text, is_header), text.file):
        for path, value in leaves(record):
            if path in examples or len(examples) < MOST_KEYS:
                first_lines.setdefault(path, line)
                known = examples.get(path)
                if known is None or (type(known), type(value)) == (int, float):
                    examples[path] = value
    parents = {path[:depth] for path in examples for depth in range(1, len(path))}
    paths: dict[str, KeyPath] = {}
    respelled: dict[str, Problem] = {}
    for path in (p for p in examples if p not in parents or examples[p] is not None):
        key = name_key(name := ".".join(path))
        if paths.setdefault(key, path) != path:
            message = f"is also spelled {quote('.'.join(paths[key]))}"
            respelled[key] = Problem(
                message, text.file, first_lines[path], name, "spell it one way"
            )

    def blocks(wanted: list[str]) -> Iterator[Block]:
        raise_problems(respelled[key] for key in wanted if key in respelled)
        wanted_paths = {key: paths[key] for key in wanted}
        # Arrow has no type for what is now text and now an object, nor a name for broken text.
        is_typed = all(p not in parents and "".join(p).isprintable() for p in wanted_paths.values())
        fields = _fields([(path, examples[path]) for path in wanted_paths.values()])
        for run in json_runs(text, is_header):
            if is_typed and (columns := _plain_columns(run, pa.schema(fields), wanted)):
                yield Block(columns, run.lines)
            else:
                yield text_block(
                    [(n, _picked(wanted_paths, r)) for n, r in run.records(text.file)], wanted
                )

    headings = {key: ".".join(path) for key, path in paths.items()}
    return Stream(headings, {key: examples[path] for key, path in paths.items()}, blocks, share)


def _records_of_every_shape(runs: Iterator[Run], file: str) -> Iterator[tuple[int, Record]]:
    """The first records, and then one from each run for each amount of punctuation.

    Writers leave out what is 0 or absent, so a key for errors or cached tokens may come late.
    """
    for number, run in enumerate(runs):
        shapes = run.text.encode().translate(None, NOT_PUNCTUATION).split(b"\n")
        rows = set(dict(zip(map(len, shapes), count(), strict=False)).values())
        if number == 0:
            rows.update(range(min(FIRST_RECORDS, len(shapes))))
        yield from run.records(file, sorted(rows))


def _plain_columns(run: Run, schema: Any, wanted: list[str]) -> dict[str, Any]:
    """Arrow's reading of the run. It is empty unless every line has the usual types."""
    content = run.text.encode()
    if not content.startswith(b"{"):
        return {}
    try:
        table = pyarrow.json.read_json(
            pa.py_buffer(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
    except pa.ArrowInvalid:
        return {}
    return arrays(table, wanted) if table.num_rows == len(run.lines) else {}


def _picked(paths: dict[str, KeyPath], record: Record) -> dict[str, str]:
    cells = {}
    for key, path in paths.items():
        value: Any = record
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        cells[key] = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return cells


def _fields(examples: list[tuple[KeyPath, Any]]) -> list[tuple[str, Any]]:
    """An Arrow schema for paths, each typed after an example of its value."""
    fields = {path[0]: ARROW_TYPES.get(type(value), pa.string()) for path, value in examples}
    for name in {path[0] for path, _ in examples if path[1:]}:
        inner = [(path[1:], value) for path, value in examples if path[0] == name and path[1:]]
        fields[name] = pa.struct(_fields(inner))
    return list(fields.items())
