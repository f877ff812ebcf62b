"""Arrow's streaming CSV reader, with the line of every row. Arrow itself counts only rows."""

import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.grids import Line, split_lines, trimmed

END_MARK = "\0"  # It makes a last line of our own, which an open quotation mark swallows.


@dataclass(frozen=True)
class Batch:
    columns: list[Any]
    """Arrow arrays of text, for the rows of the usual width."""
    lines: NDArray[np.int64]
    misfits: list[Line]
    """The rows of any other width."""

    def rows(self, indices: NDArray[np.intp]) -> list[Line]:
        """The rows at these indices, without the empty ones."""
        cells = zip(*(column.take(indices).to_pylist() for column in self.columns), strict=True)
        numbered = zip(self.lines[indices].tolist(), map(trimmed, cells), strict=True)
        return [line for line in numbered if line[1]]


class _Pieces(io.RawIOBase):
    """Gives Arrow one piece as each block, so that a long line is never cut."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.pieces = pieces

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return next(self.pieces, "").encode()


def csv_batches(
    pieces: Iterator[str], delimiter: str, width: int, header_line: int, file: str
) -> Iterator[Batch]:
    """The rows below the header."""
    names, waiting = [str(n) for n in range(width)], deque[Any]()
    row = line = header_line + 1

    def set_aside(misfit: Any) -> str:
        waiting.append(misfit)
        return "skip"

    # The end mark is a row of the usual width, so its batch brings the last misfits with it.
    ending = f"\n{END_MARK}{delimiter * (width - 1)}\n"
    try:
        with pyarrow.csv.open_csv(
            _Pieces(chain(pieces, [ending])),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=header_line, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ) as reader:
            for records in reader:
                misfits: list[Any] = []
                while waiting and waiting[0].number <= row + len(records) + len(misfits):
                    misfits.append(waiting.popleft())
                batch, line = _numbered(records.columns, misfits, row, line, delimiter, file)
                row += len(records) + len(misfits)
                yield _without_end_mark(batch, file)
    except pa.ArrowInvalid:
        raise _open_quote(file, line) from None
    if waiting:
        raise _open_quote(file, line)


def _numbered(
    columns: list[Any], misfits: list[Any], row: int, line: int, delimiter: str, file: str
) -> tuple[Batch, int]:
    """The batch that starts at this row and line, and the line after it."""
    places = [misfit.number - row for misfit in misfits]
    heights = np.ones(len(columns[0]) + len(misfits), np.int64)
    fits = np.ones(len(heights), bool)
    fits[places] = False
    heights[places] += np.array([misfit.text.count("\n") for misfit in misfits], np.int64)
    for column in columns:
        if b"\n" in column.buffers()[-1].to_pybytes():
            heights[fits] += pc.count_substring(column, "\n").to_numpy()
    lines = line + np.cumsum(heights) - heights
    split = (
        split_lines(misfit.text, delimiter, file, start)
        for misfit, start in zip(misfits, lines[places].tolist(), strict=True)
    )
    return Batch(columns, lines[fits], list(chain(*split))), line + int(heights.sum())


def _without_end_mark(batch: Batch, file: str) -> Batch:
    if not len(batch.lines):
        return batch
    last = [column[-1].as_py() for column in batch.columns]
    if last[0] == END_MARK:
        return Batch([column[:-1] for column in batch.columns], batch.lines[:-1], batch.misfits)
    if any(END_MARK in cell for cell in last):
        raise _open_quote(file, int(batch.lines[-1]))
    return batch


def _open_quote(file: str, line: int) -> InputError:
    message = "is not a table: a quotation mark is never closed, or not for over a MiB"
    fix = "check the quotation marks from this line on, or leave the prompts out"
    return InputError(Problem(message, file, line, fix=fix))
