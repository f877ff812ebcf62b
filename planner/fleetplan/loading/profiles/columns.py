"""A file of rates as columns, whichever way round it was written, and with or without a header."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.grids import Grid, Line
from fleetplan.inputs.numbers import Mark, is_number
from fleetplan.inputs.refusal import AmbiguousError, BadValueError, raise_problems
from fleetplan.inputs.tables import is_aside, too_wide
from fleetplan.inputs.text import name_key
from fleetplan.loading.profiles.clock_words import is_time

T = TypeVar("T")

MOST_ROWS = 200_000  # four months of minutes
LEAST_CELLS_ACROSS = 12  # Fewer than these on a line are columns, and not hours.


class Cell(NamedTuple):
    line: int
    text: str


@dataclass(frozen=True)
class Column:
    file: str
    heading: str
    cells: Sequence[Cell]
    mark: Mark | None = None
    """Its decimal mark, where the file or the scenario settles it."""

    @property
    def key(self) -> str:
        return name_key(self.heading)

    @property
    def texts(self) -> list[str]:
        return [cell.text for cell in self.cells]

    def is_mostly(self, test: Callable[[str], object]) -> bool:
        """One slip does not change what a column is, so that the slip is what gets reported."""
        filled = list(filter(None, self.texts))
        return 2 * len(list(filter(test, filled))) > len(filled)

    def read(self, parse: Callable[[str], T]) -> list[T]:
        values, problems = [], []
        for row, cell in enumerate(self.cells):
            try:
                values.append(parse(cell.text))
            except BadValueError as bad:
                problems.append(self.problem(bad.message, bad.fix, row))
                if isinstance(bad, AmbiguousError):
                    break
        raise_problems(problems)
        return values

    def problem(self, message: str, fix: str | None, row: int = 0) -> Problem:
        return Problem(message, self.file, self.cells[row].line, self.heading or None, fix)

    def at(self, rows: Sequence[int]) -> "Column":
        return replace(self, cells=[self.cells[row] for row in rows])


def columns_of(grid: Grid, file: str) -> list[Column]:
    """The columns that hold anything. Titles, totals and remarks are left out."""
    if len(grid.lines) > MOST_ROWS:
        message, fix = f"has over the limit of {MOST_ROWS:,} rows", "export fewer weeks"
        raise InputError(Problem(message, file, fix=fix))
    header, body = _header_and_body(grid.lines, file)
    width = max(len(cells) for _, cells in body)
    if width >= LEAST_CELLS_ACROSS and width > len(body):
        columns = [_turned(line, file) for line in body]
        if len({len(column.cells) for column in columns}) > 1:
            fix = "give every line a rate for each hour"
            raise InputError(Problem("has lines of different lengths", file, body[0][0], fix=fix))
        return columns
    if len(header) == 1 and grid.delimiter == "," and _has_split_decimals(body):
        body = [(number, [",".join(cells)]) for number, cells in body]
    elif len(header) > 1:
        raise_problems(too_wide(line, header, file) for line in body if len(line[1]) > len(header))
    elif width > 1:
        header = []
    texts = zip_longest(*(cells for _, cells in body), fillvalue="")
    return [
        Column(file, heading, [Cell(line[0], text) for line, text in zip(body, cells, strict=True)])
        for heading, cells in zip_longest(header, texts, fillvalue="")
        if any(cells)
    ]


def _header_and_body(lines: list[Line], file: str) -> tuple[list[str], list[Line]]:
    """The body starts at the first line of figures that is as wide as they usually are."""
    figures = [index for index, (_, cells) in enumerate(lines) if _has_figures(cells)]
    if not figures:
        raise InputError(Problem("has no rates", file, fix="give it a number for each hour"))
    widths = Counter(len(lines[index][1]) for index in figures)
    usual = max(widths, key=lambda width: (widths[width], width))
    start = next(index for index in figures if len(lines[index][1]) >= usual - 1)
    while _is_title(lines[start][1], usual):
        start += 1
    header = lines[start - 1][1] if start else []
    shape = header if len(header) > 1 else ["", ""]
    body = [line for line in lines[start:] if line[1] != header and not _is_remark(line, shape)]
    if not body:
        raise InputError(Problem("has only totals", file, fix="give it a number for each hour"))
    return header, body


def _is_title(cells: list[str], usual: int) -> bool:
    return not _has_figures(cells) or (len(cells) < usual and not all(map(_is_figure, cells)))


def _is_remark(line: Line, header: list[str]) -> bool:
    return not _is_figure(line[1][0]) and is_aside(line[1], header)


def _has_figures(cells: list[str]) -> bool:
    """Rates, or a line of hours above them."""
    return any(map(is_number, cells)) or (len(cells) >= LEAST_CELLS_ACROSS and is_time(cells[-1]))


def _is_figure(text: str) -> bool:
    return is_number(text) or is_time(text)


def _turned(line: Line, file: str) -> Column:
    number, cells = line
    heading, rest = ("", cells) if _is_figure(cells[0]) else (cells[0], cells[1:])
    return Column(file, heading, [Cell(number, text) for text in rest])


def _has_split_decimals(body: list[Line]) -> bool:
    """A lone column of `0,5` is saved with no quotes, and looks like two."""
    counts_hours = [cells[0] for _, cells in body] == list(map(str, range(len(body))))
    return not counts_hours and all(is_number(",".join(cells)) for _, cells in body)
