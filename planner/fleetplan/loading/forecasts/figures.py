"""Each figure of a forecast, with its period, its band and the texts that speak of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from fleetplan.errors import InputError
from fleetplan.inputs.numbers import is_number
from fleetplan.inputs.tables import Row
from fleetplan.inputs.text import name_key
from fleetplan.loading.forecasts.band_names import holds_a_unit, split_band
from fleetplan.loading.forecasts.claims import Role, Text
from fleetplan.loading.forecasts.columns import Columns
from fleetplan.loading.forecasts.future_names import FutureNames
from fleetplan.loading.forecasts.headings import SAID_WITH_CELLS, holds_units, says_fiscal
from fleetplan.loading.forecasts.sheet import Sheet

FOOTNOTE_MARKS = "*†‡¹²³"
NO_SCALE = ("1", "1.0", "x1", "1x")


class Figure(NamedTuple):
    row: Row
    column: str
    period: str
    band: str
    future: str | None
    texts: tuple[Text, ...]
    """The texts of its row and its column."""


@dataclass
class Layout:
    sheet: Sheet
    columns: Columns
    names: FutureNames

    def figures(self) -> Iterator[Figure]:
        table, columns = self.sheet.table, self.columns
        for row in self.rows:
            of_row = tuple(self._texts_of(row))
            row_future, future_label = self._future_of(row)
            for column in columns.demand:
                column_future, heading = self._headings[column]
                period, period_label = _without_brackets(
                    row.cells[columns.period] if columns.period else heading
                )
                band, band_label = self._band(row, heading)
                heading_label = heading if columns.period and not columns.bands_head_them else ""
                labels = [
                    (heading_label, table.header_line),
                    (band_label, table.header_line if columns.bands_head_them else row.line),
                    (future_label, row.line),
                    (period_label, row.line if columns.period else table.header_line),
                    *((each.cells[column], each.line) for each in self.rows_of_units),
                ]
                texts = [Text(words, line, "label") for words, line in labels if words]
                if holds_a_unit(band):
                    texts.append(Text(band, row.line, "aside"))
                dated, future = self._dated(period, row), column_future or row_future
                yield Figure(row, column, dated, band, future, (*of_row, *texts))

    def shared_texts(self) -> Iterator[Text]:
        """The texts that speak of the whole table."""
        table, columns = self.sheet.table, self.columns
        for column in filter(
            None, (columns.period, columns.band, columns.future, *columns.comments)
        ):
            is_beside = column in columns.comments and any(r.cells[column] for r in self.rows)
            yield Text(table.headings[column], table.header_line, "aside" if is_beside else "title")
        for number, cells in self.sheet.above:
            filled = [cell for cell in cells if cell]
            role: Role = "aside" if self._heads_some_columns(cells) else "title"
            for words in [": ".join(filled)] if len(filled) == 2 else filled:
                yield Text(words, number, role)
        marked = [*table.headings.values(), *(c for row in self.rows for c in row.cells.values())]
        has_marks = any(cell.endswith(tuple(FOOTNOTE_MARKS)) for cell in marked)
        for text in self.sheet.texts:
            is_on_marked = has_marks and text.words.startswith(tuple(FOOTNOTE_MARKS))
            yield text._replace(role="aside") if is_on_marked else text

    @cached_property
    def rows(self) -> list[Row]:
        return [row for row in self.sheet.table.rows if not self._is_of_units(row)]

    @cached_property
    def rows_of_units(self) -> list[Row]:
        return [row for row in self.sheet.table.rows if self._is_of_units(row)]

    @cached_property
    def _headings(self) -> dict[str, tuple[str | None, str]]:
        """The future that each column of demand names, and the rest of its heading."""
        headings = {key: self.sheet.table.headings[key] for key in self.columns.demand}
        if not self.columns.futures_head_them:
            return {key: (None, heading) for key, heading in headings.items()}
        split = self.names.split if self.columns.bands_head_them else self.names.of_heading
        return {key: split(heading) for key, heading in headings.items()}

    @cached_property
    def _bands_name_futures(self) -> bool:
        column = self.columns.band
        return bool(column) and self.names.are_among([row.cells[column or ""] for row in self.rows])

    def _future_of(self, row: Row) -> tuple[str | None, str]:
        """The row's future, and the unit that may stand beside it."""
        if self.columns.band and self._bands_name_futures:
            return self.names.split(row.cells[self.columns.band])[0], ""
        if not (column := self.columns.future):
            return None, ""
        if not (cell := self._future_cells[row.line]):
            fix = "name it in the first row of each future"
            raise InputError(self.sheet.table.problem(row, column, "names no future", fix))
        return self.names.of_cell(cell)

    @cached_property
    def _future_cells(self) -> dict[int, str]:
        """The cell that names each line's future. A merged cell has its text in its first row."""
        cells = (row.cells[self.columns.future or ""] for row in self.rows)
        filled: Iterator[str] = accumulate(cells, lambda above, cell: cell or above)
        return dict(zip((row.line for row in self.rows), filled, strict=True))

    def _is_of_units(self, row: Row) -> bool:
        """A row of units has a word for every column of demand, and no period or band."""
        label = row.cells.get(self.columns.period or self.columns.band or "", "")
        cells = [row.cells[column] for column in self.columns.demand]
        is_unlabelled = not label and not any(map(is_number, cells))
        return all(cells) and (is_unlabelled or holds_units(name_key(label)))

    def _heads_some_columns(self, cells: list[str]) -> bool:
        """Whether a line above the header has its words over only some of the figures."""
        keys = list(self.sheet.table.headings)
        places = [keys.index(column) for column in self.columns.demand]
        first = next(place for place, cell in enumerate(cells) if cell)
        spans_periods = not self.columns.period and first == places[0] == len(cells) - 1
        return len(places) > 1 and first in places and not spans_periods

    def _texts_of(self, row: Row) -> Iterator[Text]:
        for column in (column for column in self.columns.units if row.cells[column]):
            cell = row.cells[column]
            if SAID_WITH_CELLS.intersection(column.split("_")):
                yield Text(f"{self.sheet.table.headings[column]} {cell}", row.line, "label")
            elif cell not in NO_SCALE:
                yield Text(cell, row.line, "label")
        for column in (column for column in self.columns.comments if row.cells[column]):
            yield Text(row.cells[column], row.line, "remark")

    def _dated(self, period: str, row: Row) -> str:
        """A bare Q1 or March takes its year from the column of years."""
        column = self.columns.year
        if not column or not re.fullmatch(r"[^\W\d]*\d{0,2}", period):
            return period
        year = row.cells[column]
        is_fiscal = says_fiscal(column) and year.isdigit()
        is_quarter = period.isdigit() and "q" in (self.columns.period or "")
        return f"{'FY' if is_fiscal else ''}{year} {'Q' if is_quarter else ''}{period}"

    def _band(self, row: Row, heading: str) -> tuple[str, str]:
        table, column, bands = self.sheet.table, self.columns.band, self.names.bands
        if self.columns.bands_head_them:
            return split_band(heading, bands)
        if column is None and len(bands) == 1:
            return bands[0], ""
        if column is None:
            fix = "add one, or give each band a column"
            raise InputError(table.problem(None, None, "has no band column", fix))
        if not row.cells[column]:
            raise InputError(table.problem(row, column, "names no band", "name it in every row"))
        cell = row.cells[column]
        return split_band(self.names.split(cell)[1] if self._bands_name_futures else cell, bands)


def _without_brackets(text: str) -> tuple[str, str]:
    before = re.split(r"[(\[]", text)[0]
    return before.strip().rstrip(FOOTNOTE_MARKS), text[len(before) :]
