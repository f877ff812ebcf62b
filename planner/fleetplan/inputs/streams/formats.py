"""Telling a large table's format from its content."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.grids import ZIP_MAGIC
from fleetplan.inputs.streams.blocks import Block, Stream, arrays, flat, text_block
from fleetplan.inputs.streams.delimited import csv_stream
from fleetplan.inputs.streams.json_columns import json_stream
from fleetplan.inputs.streams.long_text import LongText
from fleetplan.inputs.tables import HeaderTest, read_table
from fleetplan.inputs.text import name_key, open_binary
from fleetplan.units import MIB

PARQUET_BLOCK_ROWS = 250_000
GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"
JSON_START = re.compile(r"\s*((#|//|```).*\n\s*)?(\{|\[\s*[{\]])")  # A remark may come first.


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
    start = _peek(file, len(PARQUET_MAGIC))
    if start.startswith(PARQUET_MAGIC):
        return _parquet_stream(file, share)
    if start.startswith(ZIP_MAGIC):
        return _workbook_stream(path, is_header)
    text = LongText(file, str(path))
    if JSON_START.match(text.head):
        return json_stream(text, is_header, share)
    return csv_stream(text, is_header, share)


def _parquet_stream(file: Any, share: Callable[[], float]) -> Stream:
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=MIB, pre_buffer=False)
    top = flat(
        pa.Table.from_batches(list(islice(parquet.iter_batches(1), 1)), parquet.schema_arrow)
    )
    headings = {name_key(name): name for name in top.column_names}

    def blocks(wanted: list[str]) -> Iterator[Block]:
        row, names = 1, [headings[key] for key in wanted]
        for batch in parquet.iter_batches(PARQUET_BLOCK_ROWS, columns=names):
            yield Block(
                arrays(pa.Table.from_batches([batch]), wanted), range(row, row + len(batch))
            )
            row += len(batch)

    first_row = {
        key: top[name][0].as_py()
        for key, name in headings.items()
        if len(top) and not pa.types.is_temporal(top[name].type)  # Some have no Python value.
    }
    return Stream(headings, first_row, blocks, share)


def _workbook_stream(path: Path, is_header: HeaderTest) -> Stream:
    table = read_table(path, is_header)
    rows = [(row.line, row.cells) for row in table.rows]
    return Stream(table.headings, {}, lambda keys: iter([text_block(rows, keys)]), lambda: 1)
