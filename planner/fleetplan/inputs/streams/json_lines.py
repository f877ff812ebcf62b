"""JSON Lines, in blocks."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.json

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote, raise_problems
from fleetplan.inputs.streams.blocks import (
    JSON_DEPTH,
    Block,
    Stream,
    arrays,
    chunks,
    text_block,
)
from fleetplan.inputs.text import name_key


def json_stream(head: str, text: Any, file: str, share: Callable[[], float]) -> Stream:
    paths: dict[str, tuple[str, ...]] = {}
    first_row: dict[str, Any] = {}
    respelled: dict[str, Problem] = {}
    for line, record in _json_records(head, file, 1):  # a failed request may lack keys
        for path, value in _leaves(record):
            key = name_key(name := ".".join(path))
            if paths.setdefault(key, path) != path:
                message = f"is also spelled {quote('.'.join(paths[key]))}"
                respelled.setdefault(key, Problem(message, file, line, name, "spell it one way"))
            if first_row.get(key) is None:
                first_row[key] = value

    def blocks(wanted: list[str]) -> Iterator[Block]:
        raise_problems(respelled[key] for key in wanted if key in respelled)
        schema = pa.schema(_fields([(paths[key], first_row[key]) for key in wanted]))
        for line, rows in chunks(head, text, file, 1, csv=False):
            if clean := _clean_json(rows, schema, wanted):
                yield Block(clean, range(line, line + rows.count("\n") + 1))
            else:
                pick = partial(_picked, {key: paths[key] for key in wanted})
                yield text_block([(n, pick(r)) for n, r in _json_records(rows, file, line)], wanted)

    return Stream({key: ".".join(path) for key, path in paths.items()}, first_row, blocks, share)


def _clean_json(rows: str, schema: Any, wanted: list[str]) -> dict[str, Any]:
    content = rows.encode()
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
    return arrays(table, wanted) if table.num_rows == rows.count("\n") + 1 else {}


def _json_records(rows: str, file: str, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(rows.split("\n"), start=first_line):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                fix = "write one whole object on each line, and nothing else"
                if line.lstrip().startswith("["):
                    fix += "; `jq -c '.[]'` converts a JSON array"
                raise InputError(Problem("is not a JSON object", file, number, fix=fix))
            yield number, record


def _leaves(
    record: dict[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and len(path) + 1 < JSON_DEPTH:
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value


def _picked(paths: dict[str, tuple[str, ...]], record: dict[str, Any]) -> dict[str, str]:
    cells = {}
    for key, path in paths.items():
        value: Any = record
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        cells[key] = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return cells


def _fields(leaves: list[tuple[tuple[str, ...], Any]]) -> list[tuple[str, Any]]:
    """An Arrow schema for paths, each typed after an example of its value."""
    types = {int: pa.float64(), float: pa.float64(), bool: pa.bool_(), list: pa.list_(pa.int64())}
    fields = {path[0]: types.get(type(value), pa.string()) for path, value in leaves}
    for name in {path[0] for path, _ in leaves if path[1:]}:
        inner = [(path[1:], value) for path, value in leaves if path[0] == name and path[1:]]
        fields[name] = pa.struct(_fields(inner))
    return list(fields.items())
