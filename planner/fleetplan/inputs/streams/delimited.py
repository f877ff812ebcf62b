"""CSV and its kin, in blocks."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.grids import LINES_SNIFFED, guess_delimiter, split_lines
from fleetplan.inputs.refusal import raise_problems
from fleetplan.inputs.streams.blocks import (
    Block,
    Stream,
    arrays,
    chunks,
    text_block,
)
from fleetplan.inputs.tables import (
    HeaderTest,
    column_keys,
    find_header,
    is_aside,
    too_wide,
)


def csv_stream(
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
        for line, rows in chunks(body, text, file, header_line + 1, csv=True):
            if clean := _clean_csv(rows, delimiter, keys, wanted):
                yield Block(clean, range(line, line + rows.count("\n") + 1))
                continue
            lines = split_lines(rows, delimiter, file, line)
            kept = [row for row in lines if _is_row(row[1], header, keys.index(wanted[0]))]
            raise_problems(too_wide(row, header, file) for row in kept if len(row[1]) > len(keys))
            yield text_block([(n, dict(zip(keys, c, strict=False))) for n, c in kept], wanted)

    return Stream(dict(zip(keys, header, strict=True)), {}, blocks, share, delimiter == ",")


def _is_row(cells: list[str], header: list[str], leading: int) -> bool:
    is_plain = len(cells) > max(leading, 1) and cells[leading][:1].isdigit()
    return is_plain or not is_aside(cells, header)


def _clean_csv(rows: str, delimiter: str, keys: list[str], wanted: list[str]) -> dict[str, Any]:
    """Nothing, unless every line is a plain row."""
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(rows.encode() + b"\n"),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return {}
    plain = pc.all(pc.match_substring_regex(table[wanted[0]], "^[0-9]")).as_py()
    return arrays(table, wanted) if plain and table.num_rows == rows.count("\n") + 1 else {}
