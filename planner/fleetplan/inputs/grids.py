"""The cells of a delimited text file or an Excel workbook, before any has a meaning."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.text import LARGEST_TEXT_BYTES, decode, read_bytes
from fleetplan.units import MIB

DELIMITERS = ",;\t|"
LINES_SNIFFED = 200
CHARACTERS_SNIFFED = 20_000  # the sniffer takes seconds over a megabyte of prose
ZIP_MAGIC = b"PK\x03\x04"
OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
MOST_ROWS = 1_048_576  # as in an Excel sheet
MOST_COLUMNS = 16_384  # likewise
MOST_CELLS = 5_000_000

Line = tuple[int, list[str]]
"""A line number, and the cells on it up to the last that is filled."""


class ExactNumber(str):
    """A spreadsheet's numeric cell, whose point is always a decimal point."""


@dataclass(frozen=True)
class Grid:
    lines: list[Line]
    sheet: str | None = None
    delimiter: str | None = None


def read_grids(path: Path) -> list[Grid]:
    """One for a text file; one for each visible sheet of a workbook."""
    content = read_bytes(path)
    if content.startswith(OLD_EXCEL_MAGIC):
        message = "is an old-style or password-protected Excel file"
        raise InputError(Problem(message, str(path), fix="save it as plain .xlsx or CSV"))
    if content.startswith(ZIP_MAGIC):
        return _workbook_grids(content, path)
    text = decode(content, path)
    delimiter = guess_delimiter(text)
    lines = _within_limits(split_lines(text, delimiter, str(path)), path)
    return [Grid(list(lines), delimiter=delimiter)]


def _within_limits(lines: Iterable[Line], path: Path) -> Iterator[Line]:
    """Stops at the line that passes a limit, before the rest can fill the memory."""
    cells_read = 0
    for rows_read, (number, cells) in enumerate(lines, start=1):
        cells_read += len(cells)
        for count, most, unit in (
            (rows_read, MOST_ROWS, "rows"),
            (len(cells), MOST_COLUMNS, "columns"),
            (cells_read, MOST_CELLS, "cells"),
        ):
            if count > most:
                message, fix = f"has over the limit of {most:,} {unit}", "export less of it"
                raise InputError(Problem(message, str(path), number, fix=fix))
        yield number, cells


def guess_delimiter(text: str, delimiters: str = DELIMITERS) -> str:
    """The first of the delimiters where the text shows none, as with a single column."""
    from clevercsv import Sniffer

    sample = "".join(islice(io.StringIO(text[:CHARACTERS_SNIFFED]), LINES_SNIFFED))
    dialect = Sniffer().sniff(sample, delimiters=delimiters)
    return (dialect and dialect.delimiter) or delimiters[0]


def split_lines(text: str, delimiter: str, file: str, first_line: int = 1) -> Iterator[Line]:
    """The lines that hold anything."""
    reader, number = csv_rows(text + "\n\0", delimiter), first_line
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\n\0"):  # the end marker, swallowed by a quote
                raise csv.Error("a quotation mark is never closed")
            if cells != ["\0"] and (filled := trimmed(cells)):
                yield number, filled
            number = first_line + reader.line_num
    except csv.Error as error:
        fix = "check the quotation marks from this line on"
        raise InputError(Problem(f"is not a table: {error}", file, number, fix=fix)) from None


def csv_rows(text: str, delimiter: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_TEXT_BYTES))  # logs may hold prompts
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def trimmed(cells: Iterable[str]) -> list[str]:
    return _filled([cell.strip() for cell in cells])


def _filled(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _workbook_grids(content: bytes, path: Path) -> list[Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_TEXT_BYTES:
                raise ValueError(f"it unpacks to over the limit of {LARGEST_TEXT_BYTES // MIB} MiB")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [Grid(list(_sheet_lines(sheet)), sheet.title) for sheet in visible]
    except Exception as error:  # a damaged workbook fails in openpyxl in any number of ways
        message = f"cannot be read as an Excel workbook: {error}"
        raise InputError(Problem(message, str(path), fix="save the sheet as CSV")) from None


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some writers state them wrongly, which would drop rows
    cells_read = 0
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if (cells_read := cells_read + len(row) + 1) > MOST_CELLS:
            raise ValueError(f"a sheet has over the limit of {MOST_CELLS:,} cells")
        if cells := _filled([_cell_text(cell) for cell in row]):
            yield number, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        percent = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
        return ExactNumber(f"{Decimal(repr(value)) * 100:f}%" if percent else repr(value))
    return "" if value is None else str(value).strip()
