"""Tables too large to hold as text, a block of rows at a time: CSV, JSON Lines and Parquet.

Arrow parses each block that is clean. Any other block is parsed line by line, by the same code
as small tables, which knows titles, totals and gaps, and can name the line of a fault.
"""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.grids import LINES_SNIFFED, ZIP_MAGIC, guess_delimiter, split_lines
from fleetplan.inputs.refusal import raise_problems
from fleetplan.inputs.tables import (
    HeaderTest,
    column_keys,
    find_header,
    is_aside,
    read_table,
    too_wide,
)
from fleetplan.inputs.text import MIB, guess_encoding, name_key, open_binary

BLOCK_CHARACTERS = 4 * MIB
LONGEST_LINE = 16 * MIB  # a logged prompt of four million tokens
MOST_LINES = 200_000_000
PARQUET_BLOCK_ROWS = 250_000
JSON_DEPTH = 4  # as far as response.body.usage.prompt_tokens
GZIP_MAGIC, PARQUET_MAGIC = b"\x1f\x8b", b"PAR1"


@dataclass(frozen=True)
class Block:
    columns: dict[str, Any]
    """Arrow arrays by key, typed or as text."""
    lines: Sequence[int]


@dataclass(frozen=True)
class Stream:
    headings: dict[str, str]
    """As written, by key. Nested names are dotted."""
    first_row: dict[str, Any]
    """A value for each key, where the format has types."""
    blocks: Callable[[list[str]], Iterator[Block]]
    """Reads those columns, once. The first is one whose cells start with a digit, as a rule."""
    share_read: Callable[[], float]
    has_commas: bool = False


@contextmanager
def open_stream(path: Path, is_header: HeaderTest) -> Iterator[Stream]:
    """The format is told from the content, whatever the file is called."""
    with open_binary(path) as raw:
        if not raw.seekable():
            raise InputError(Problem("is not a regular file", str(path), fix="save it to one"))
        size = path.stat().st_size
        try:
            file: Any = gzip.GzipFile(fileobj=raw) if _peek(raw, 2) == GZIP_MAGIC else raw
            yield _stream(file, path, is_header, lambda: raw.tell() / (size or 1))
        except (EOFError, zlib.error, gzip.BadGzipFile, pa.ArrowException) as error:
            message = f"is damaged or cut short: {error}"
            raise InputError(Problem(message, str(path), fix="export or copy it again")) from None


def _peek(file: Any, size: int) -> bytes:
    start: bytes = file.read(size)
    file.seek(0)
    return start


def _stream(file: Any, path: Path, is_header: HeaderTest, share: Callable[[], float]) -> Stream:
    start = _peek(file, MIB)
    if start.startswith(PARQUET_MAGIC):
        return _parquet_stream(file, share)
    if start.startswith(ZIP_MAGIC):
        return _workbook_stream(path, is_header)
    text = io.TextIOWrapper(file, guess_encoding(start), errors="replace")
    head = text.read(MIB // 4) + text.readline(LONGEST_LINE)
    if "\0" in head or not head.strip():
        message = "is not CSV, JSON Lines or Parquet" if head.strip() else "is empty"
        raise InputError(Problem(message, str(path), fix="check that it is the right file"))
    if head.lstrip().startswith(("{", "[{", "[\n")):
        return _json_stream(head, text, str(path), share)
    return _csv_stream(head, text, str(path), is_header, share)


def _chunks(head: str, text: Any, file: str, line: int, csv: bool) -> Iterator[tuple[int, str]]:
    """Runs of whole rows, each with the number of its first line."""
    while chunk := head + text.read(BLOCK_CHARACTERS):
        pieces, quotes, room = [chunk], chunk.count('"'), LONGEST_LINE
        while room > 0 and (not pieces[-1].endswith("\n") or (csv and quotes % 2)):
            pieces.append(text.readline(LONGEST_LINE))
            quotes, room = quotes + pieces[-1].count('"'), room - len(pieces[-1])
            if not pieces[-1]:
                break
        head, chunk = "", "".join(pieces)
        if line > MOST_LINES or not (room > 0 or chunk.endswith("\n")):
            message = (
                f"is over the limit of {MOST_LINES:,} lines or {LONGEST_LINE // MIB} MiB a line"
            )
            raise InputError(Problem(message, file, line, fix="export a shorter stretch"))
        if rows := chunk.rstrip("\n"):
            yield line, rows
        line += chunk.count("\n")


def _csv_stream(
    head: str, text: Any, file: str, is_header: HeaderTest, share: Callable[[], float]
) -> Stream:
    delimiter = guess_delimiter(head)
    closed = head + '"' * (head.count('"') % 2)  # the head may end inside a quoted prompt
    top = list(islice(split_lines(closed, delimiter, file), LINES_SNIFFED))
    if not top:
        raise InputError(Problem("is empty", file, fix="check that it is the right file"))
    header_line, header = top[find_header(top, is_header)]
    keys = column_keys(header, file, header_line)
    body = "".join(head.split("\n", header_line)[header_line:])

    def blocks(wanted: list[str]) -> Iterator[Block]:
        for line, rows in _chunks(body, text, file, header_line + 1, csv=True):
            if clean := _clean_csv(rows, delimiter, keys, wanted):
                yield Block(clean, range(line, line + rows.count("\n") + 1))
                continue
            lines = split_lines(rows, delimiter, file, line)
            kept = [row for row in lines if _is_row(row[1], header, keys.index(wanted[0]))]
            raise_problems(too_wide(row, header, file) for row in kept if len(row[1]) > len(keys))
            yield _text_block([(n, dict(zip(keys, c, strict=False))) for n, c in kept], wanted)

    return Stream(dict(zip(keys, header, strict=True)), {}, blocks, share, delimiter == ",")


def _is_row(cells: list[str], header: list[str], leading: int) -> bool:
    is_plain = len(cells) > max(leading, 1) and cells[leading][:1].isdigit()
    return is_plain or not is_aside(cells, header)


def _clean_csv(rows: str, delimiter: str, keys: list[str], wanted: list[str]) -> dict[str, Any]:
    """Nothing, unless every line is a plain row."""
    try:
        table = pa.csv.read_csv(
            pa.py_buffer(rows.encode() + b"\n"),
            pa.csv.ReadOptions(column_names=keys, use_threads=False),
            pa.csv.ParseOptions(delimiter=delimiter),
            pa.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return {}
    plain = pc.all(pc.match_substring_regex(table[wanted[0]], "^[0-9]")).as_py()
    return _arrays(table, wanted) if plain and table.num_rows == rows.count("\n") + 1 else {}


def _json_stream(head: str, text: Any, file: str, share: Callable[[], float]) -> Stream:
    paths: dict[str, tuple[str, ...]] = {}
    first_row: dict[str, Any] = {}
    for _, record in _json_records(head, file, 1):  # a failed request may lack keys
        for path, value in _leaves(record):
            paths.setdefault(key := name_key(".".join(path)), path)
            if first_row.get(key) is None:
                first_row[key] = value

    def blocks(wanted: list[str]) -> Iterator[Block]:
        schema = pa.schema(_fields([(paths[key], first_row[key]) for key in wanted]))
        for line, rows in _chunks(head, text, file, 1, csv=False):
            if clean := _clean_json(rows, schema, wanted):
                yield Block(clean, range(line, line + rows.count("\n") + 1))
            else:
                pick = partial(_picked, {key: paths[key] for key in wanted})
                yield _text_block(
                    [(n, pick(r)) for n, r in _json_records(rows, file, line)], wanted
                )

    return Stream(
        {key: ".".join(path) for key, path in paths.items()}, first_row, blocks, share, True
    )


def _clean_json(rows: str, schema: Any, wanted: list[str]) -> dict[str, Any]:
    content = rows.encode()
    try:
        table = pa.json.read_json(
            pa.py_buffer(content),
            pa.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
    except pa.ArrowInvalid:
        return {}
    return _arrays(table, wanted) if table.num_rows == rows.count("\n") + 1 else {}


def _json_records(rows: str, file: str, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(rows.split("\n"), start=first_line):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                fix = "write one whole object on each line; `jq -c '.[]'` converts a JSON array"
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


def _parquet_stream(file: Any, share: Callable[[], float]) -> Stream:
    parquet = pa.parquet.ParquetFile(file, buffer_size=MIB, pre_buffer=False)
    top = next(parquet.iter_batches(1), None)
    sample = _flat(pa.Table.from_batches([top] if top else [], parquet.schema_arrow))
    headings = {name_key(name): name for name in sample.column_names}
    lists = [key for key, name in headings.items() if pa.types.is_list(sample[name].type)]

    def blocks(wanted: list[str]) -> Iterator[Block]:
        row = 1
        for batch in parquet.iter_batches(
            PARQUET_BLOCK_ROWS, columns=[headings[k] for k in wanted]
        ):
            columns = _arrays(pa.Table.from_batches([batch]), wanted)
            yield Block(columns, range(row, row := row + batch.num_rows))

    simple = [k for k, name in headings.items() if pa.types.is_integer(sample[name].type)]
    first_row = {key: sample[headings[key]][0].as_py() for key in chain(lists, simple) if top}
    return Stream(headings, first_row, blocks, share, True)


def _workbook_stream(path: Path, is_header: HeaderTest) -> Stream:
    table = read_table(path, is_header)
    rows = [(row.line, row.cells) for row in table.rows]
    return Stream(table.headings, {}, lambda keys: iter([_text_block(rows, keys)]), lambda: 1, True)


def _text_block(rows: list[tuple[int, dict[str, str]]], wanted: list[str]) -> Block:
    def column(key: str) -> Any:
        cells = [row.get(key, "").encode(errors="replace") for _, row in rows]
        return pa.array(cells, pa.string())

    return Block({key: column(key) for key in wanted}, [line for line, _ in rows])


def _flat(table: Any) -> Any:
    for _ in range(JSON_DEPTH):
        table = table.flatten()
    return table


def _arrays(table: Any, wanted: list[str]) -> dict[str, Any]:
    flat = _flat(table)
    columns = dict(zip(map(name_key, flat.column_names), flat.columns, strict=True))
    return {key: columns[key].combine_chunks() for key in wanted}
