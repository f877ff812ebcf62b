"""Tables written as an Excel workbook, in which text is never read as a formula."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from textwrap import wrap
from typing import Any, NamedTuple

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from fleetplan.text_tables import visible

TEXT = "@"
WHOLE = "#,##0"
DECIMAL = "#,##0.00"
PRECISE = "#,##0.0000"
SHARE = "0.0%"
FIRST_ROW = 2  # below the headings
# The widths of columns are in characters.
NARROWEST = 12
WIDEST = 90
PADDING = 3
LINE_POINTS = 16
FIXED_DATE = datetime(2000, 1, 1)  # so that the same plan gives the same bytes


class Formula(NamedTuple):
    text: str
    """`{row}` stands for the cell's own row."""
    value: float
    """Shown by viewers that do not calculate."""


Cell = str | float | Formula | None


class Column(NamedTuple):
    heading: str
    number_format: str = TEXT
    summed: bool = False


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]

    def cells(self, column: int) -> str:
        """A column's range, as other sheets name it."""
        letter, last = xl_col_to_name(column), FIRST_ROW + max(len(self.rows), 1) - 1
        return f"'{self.name}'!${letter}${FIRST_ROW}:${letter}${last}"

    def total(self, column: int) -> Formula:
        value = sum(number(row[column]) for row in self.rows)
        return Formula(f"=SUM({self.cells(column)})", value)


def money_column(currency: str, heading: str) -> Column:
    return Column(f"{heading} ({currency})", WHOLE, summed=True)


def number(cell: Cell) -> float:
    return cell.value if isinstance(cell, Formula) else cell if isinstance(cell, int | float) else 0


def as_xlsx(sheets: Sequence[Sheet]) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": FIXED_DATE})
        style = cache(lambda **properties: book.add_format({"valign": "top", **properties}))
        for sheet in sheets:
            _fill(book.add_worksheet(sheet.name), sheet, style)
    return content.getvalue()


def _fill(page: Any, sheet: Sheet, style: Any) -> None:
    has_total = sheet.rows and any(column.summed for column in sheet.columns)
    for x, column in enumerate(sheet.columns):
        cells, is_text = [row[x] for row in sheet.rows], column.number_format == TEXT
        text_look = {"text_wrap": True, "align": "left", "indent": 1}
        look = text_look if is_text else {"num_format": column.number_format}
        side = {"align": "left", "indent": 1} if is_text else {"align": "right"}
        heading = style(bold=True, bottom=1, text_wrap=True, bg_color="#E8EEF4", **side)
        body = style(**look)
        _write(page, 0, x, column.heading, heading)
        for y, cell in enumerate(cells, start=1):
            _write(page, y, x, cell, body)
        if has_total:
            total = sheet.total(x) if column.summed else None if x else "Total"
            _write(page, len(cells) + 1, x, total, style(bold=True, top=1, **look))
    _fit(page, sheet)
    page.freeze_panes(1, 1)
    page.set_landscape()
    page.fit_to_pages(1, 0)
    page.repeat_rows(0)


def _fit(page: Any, sheet: Sheet) -> None:
    """Not every viewer makes a row tall enough for its wrapped text."""
    lines = [
        [cell if isinstance(cell, str) else f"{number(cell):,.2f}" for cell in row]
        for row in sheet.rows
    ]
    widths = [
        min(max([NARROWEST, *(len(line[x]) + PADDING for line in lines)]), WIDEST)
        for x in range(len(sheet.columns))
    ]
    for x, width in enumerate(widths):
        page.set_column(x, x, width + PADDING)
    for y, line in enumerate([[column.heading for column in sheet.columns], *lines]):
        count = max(map(_lines_taken, line, widths))
        page.set_row(y, max(count, 1) * LINE_POINTS)


def _lines_taken(text: str, width: int) -> int:
    """Most cells fit on a line, and wrapping each of them is slow."""
    return sum(len(wrap(line, width)) if len(line) > width else 1 for line in text.splitlines())


def _write(page: Any, y: int, x: int, cell: Cell, look: Any) -> None:
    if isinstance(cell, Formula):
        page.write_formula(y, x, cell.text.format(row=y + 1), look, cell.value)
    elif isinstance(cell, str):
        text = visible(cell)
        # XlsxWriter copies a string of this shape into the file as XML.
        page.write_string(y, x, f" {text}" if text.startswith("<r>") else text, look)
    elif cell is None:
        page.write_blank(y, x, None, look)
    else:
        page.write_number(y, x, cell, look)
