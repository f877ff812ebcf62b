"""What the formats share: a stream, its blocks, and text cut between rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.text import MIB, name_key

BLOCK_CHARACTERS = 4 * MIB
LONGEST_LINE = 16 * MIB  # a logged prompt of four million tokens
MOST_LINES = 200_000_000
JSON_DEPTH = 4  # as far as response.body.usage.prompt_tokens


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
    points_are_decimal: bool = True


def chunks(head: str, text: Any, file: str, line: int, csv: bool) -> Iterator[tuple[int, str]]:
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


def text_block(rows: list[tuple[int, dict[str, str]]], wanted: list[str]) -> Block:
    def column(key: str) -> Any:
        cells = [row.get(key, "").encode(errors="replace") for _, row in rows]
        return pa.array(cells, pa.string())

    return Block({key: column(key) for key in wanted}, [line for line, _ in rows])


def flat(table: Any) -> Any:
    for _ in range(JSON_DEPTH):
        table = table.flatten()
    return table


def arrays(table: Any, wanted: list[str]) -> dict[str, Any]:
    leaves = flat(table)
    columns = dict(zip(map(name_key, leaves.column_names), leaves.columns, strict=True))
    return {key: columns[key].combine_chunks() for key in wanted}
