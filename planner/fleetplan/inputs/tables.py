"""Tables as people save them: any delimiter or decimal mark, with titles, totals and gaps."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.documents import Document, SectionT
from fleetplan.inputs.grids import LINES_SNIFFED, ExactNumber, Grid, Line, read_grids
from fleetplan.inputs.numbers import Mark, is_number, marks_shown, parse_number
from fleetplan.inputs.refusal import BadValueError, quote, raise_problems
from fleetplan.inputs.text import name_key

HeaderTest = Callable[[list[str]], bool]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # what a spreadsheet would run

_TOTAL = re.compile(r"((grand|sub|(fy|cy)?[0-9q_]+)_?)?(totals?|sum|summe|gesamt)(_(fy)?[0-9q_]+)?")
_PROSE = re.compile(r"([#*]|```).*|.*: .*|\S+(\s+\S+){2,}", re.DOTALL)


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    """Text by column key; empty where the cell is."""


@dataclass(frozen=True)
class Table:
    file: str
    header_line: int
    headings: dict[str, str]
    """As written, by column key: `Peak RPS` has the key `peak_rps`."""
    rows: list[Row]
    marks: dict[str, Mark | None]
    """Each column's decimal mark, where the file settles it."""
    notes: list[str]
    """What was left out."""

    def plain(self, row: Row, column: str) -> str:
        """The cell's text, with a number rewritten so that it reads one way only."""
        text = row.cells[column]
        if not is_number(text) or not re.search(r"[.,]", text):
            return str(text)
        number = parse_number(text, "." if isinstance(text, ExactNumber) else self.marks[column])
        if "%" in text:
            return f"{number * 100:f}%"
        return f"{number:f}".removesuffix(".000")

    def records(self, section: type[SectionT]) -> list[SectionT]:
        """Every row as a section. Other columns, and empty cells, are left out."""
        fields = section.model_fields
        raise_problems(
            self.problem(None, None, f"has no column {name}", "add it to the header")
            for name, field in fields.items()
            if field.is_required() and name not in self.headings
        )
        records, problems = [], list[Problem]()
        for row in self.rows:
            values = {}
            for column in (column for column in fields if row.cells.get(column)):
                try:
                    values[column] = self.plain(row, column)
                except BadValueError as bad:
                    problems.append(self.problem(row, column, bad.message, bad.fix))
            try:
                records.append(Document(values, self.file, {(): row.line}).validate(section))
            except InputError as error:
                unread = {column for column in row.cells if row.cells[column]} - set(values)
                problems += [each for each in error.problems if each.field not in unread]
        raise_problems(sorted(problems, key=lambda problem: problem.line or 0))
        return records

    def problem(
        self, row: Row | None, column: str | None, message: str, fix: str | None = None
    ) -> Problem:
        heading = self.headings.get(column, column) if column is not None else None
        return Problem(message, self.file, row.line if row else self.header_line, heading, fix)


def read_table(
    path: Path,
    is_header: HeaderTest | None = None,
    sheet: str | None = None,
    mark: Mark | None = None,
) -> Table:
    """CSV, TSV or Excel. `is_header` knows the header by its column keys, in any sheet."""
    grids = read_grids(path)
    grid = choose_grid(grids, is_header, sheet, str(path))
    return table_of(grid, f"{path}[{grid.sheet}]" if len(grids) > 1 else str(path), is_header, mark)


def table_of(grid: Grid, file: str, is_header: HeaderTest | None, mark: Mark | None) -> Table:
    start = find_header(grid.lines, is_header)
    (header_line, header), body = grid.lines[start], grid.lines[start + 1 :]
    keys = column_keys(header, file, header_line)
    rows, notes = [], []
    for number, cells in body:
        if is_aside(cells, header):
            label = next(filter(None, cells), "")
            notes.append(f"{Path(file).name}:{number}: left out the line {quote(label)}")
        else:
            rows.append((number, cells))
    raise_problems(too_wide(line, header, file) for line in rows if len(line[1]) > len(header))
    if not rows:
        raise InputError(Problem("has no rows below its header", file, header_line, fix="add them"))
    padded = [Row(n, dict(zip(keys, c + [""] * len(keys), strict=False))) for n, c in rows]
    shown = decimal_marks([[row.cells[key] for row in padded] for key in keys], grid.delimiter)
    marks = {key: mark or of_column for key, of_column in zip(keys, shown, strict=True)}
    headings = dict(zip(keys, header, strict=True))
    return Table(file, header_line, headings, padded, marks, notes)


def find_header(lines: list[Line], is_header: HeaderTest | None) -> int:
    """The first line that passes the test, or else the first as wide as the rows usually are."""
    sample = [cells for _, cells in lines[:LINES_SNIFFED]]
    if is_header and (known := _known_header(lines, is_header)) is not None:
        return known
    widths = Counter(len(cells) for cells in sample if len(cells) > 1) or Counter([1])
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = (i for i, c in enumerate(sample) if len(c) >= usual and 2 * c.count("") < len(c))
    return next(wide, 0)


def column_keys(header: list[str], file: str, line: int) -> list[str]:
    keys = [name_key(heading) or f"column_{n}" for n, heading in enumerate(header, start=1)]
    raise_problems(
        Problem(f"has the column {quote(key)} twice", file, line, fix="remove or rename one")
        for key, count in Counter(keys).items()
        if count > 1
    )
    return keys


def is_aside(cells: list[str], header: list[str]) -> bool:
    """Whether the line is a total, a repeated header or a remark, and so not a row."""
    filled = [cell for cell in cells if cell]
    if len(filled) == 1 < len(header) and _PROSE.fullmatch(filled[0]):
        return True
    return cells == header or any(is_total(label) for label in filled[:2])


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(name_key(label)))


def too_wide(line: Line, header: list[str], file: str) -> Problem:
    return Problem(
        f"has {len(line[1])} cells where the header has {len(header)}",
        file,
        line[0],
        fix="put quotes around numbers and text that hold the delimiter, or name the extra column",
    )


def settled_mark(texts: Iterable[str], otherwise: Mark | None) -> Mark | None:
    shown = marks_shown(text for text in set(texts) if not isinstance(text, ExactNumber))
    return otherwise if not shown else shown.pop() if len(shown) == 1 else None


def decimal_marks(columns: list[list[str]], delimiter: str | None) -> list[Mark | None]:
    """A column's own numbers settle its mark; failing that, the file's other numbers do."""
    texts = {text for column in columns for text in column}
    of_file = settled_mark(texts, "." if delimiter == "," and _points_are_decimal(texts) else None)
    return [settled_mark(column, of_file) for column in columns]


def _points_are_decimal(texts: set[str]) -> bool:
    """Between commas they are, unless the numbers that hold a comma may hold decimals.

    A sheet that padded 1,5 to 1,500 would have padded a plain 6 to 6,000.
    """
    doubtful = [text for text in texts if "," in text and is_number(text)]
    has_plain = any(re.fullmatch(r"[1-9]\d{0,2}", text) for text in texts)
    return not doubtful or (has_plain and any(text.endswith("0") for text in doubtful))


def _known_header(lines: list[Line], is_header: HeaderTest) -> int | None:
    """The widest before the first row, since a title such as "Period, Monthly" may pass too."""
    widths: dict[int, int] = {}
    for index, (_, cells) in enumerate(lines[:LINES_SNIFFED]):
        if is_header([name_key(cell) for cell in cells]):
            widths[index] = len(list(filter(None, cells)))
        elif widths and any(map(is_number, cells)):
            break
    return max(widths, key=widths.__getitem__, default=None)


def choose_grid(
    grids: list[Grid], is_header: HeaderTest | None, sheet: str | None, file: str
) -> Grid:
    filled = [grid for grid in grids if grid.lines]
    if not filled:
        raise InputError(Problem("is empty", file, fix="check that it is the right file"))
    if sheet is not None:
        for grid in filled:
            if name_key(grid.sheet or "") == name_key(sheet):
                return grid
        names = [grid.sheet for grid in filled if grid.sheet]
        fix = suggest(sheet, names) if names else "only a workbook has sheets"
        raise InputError(Problem(f"has no sheet {quote(sheet)}", file, fix=fix))
    fitting = [g for g in filled if not is_header or _known_header(g.lines, is_header) is not None]
    if len(fitting) > 1:
        message = f"has a table on several sheets: {', '.join(str(g.sheet) for g in fitting)}"
        raise InputError(Problem(message, file, fix="name one with `sheet`, or save it alone"))
    return (fitting or filled)[0]
