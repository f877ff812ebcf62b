"""The cells of one period and band, gathered into a checked row of the forecast."""

import re
from fractions import Fraction
from typing import NamedTuple

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.numbers import AmbiguousNumberError
from fleetplan.inputs.quantities import read_amount
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.tables import Row, Table
from fleetplan.loading.forecasts.units import Reading
from fleetplan.scenario.demand import UNITS
from fleetplan.scenario.forecast import ForecastRow


class Cell(NamedTuple):
    row: Row
    column: str
    reading: Reading
    factor: Fraction
    """What takes it to the unit of its reading's key."""


class RowKey(NamedTuple):
    period: str
    band: str
    future: str | None


def row_of(table: Table, key: RowKey, cells: list[Cell], section: str) -> ForecastRow:
    """`section` is the scenario's key for the file, for a fix to name."""
    filled: dict[str, Cell] = {}
    values: dict[str, object] = key._asdict()
    band, period = key.band, key.period + (f" in the future {key.future}" if key.future else "")
    for cell in (each for each in cells if each.row.cells[each.column]):
        if (first := filled.setdefault(cell.reading.key, cell)) != cell:
            message = f"{quote(band)} is named twice for {period}, first on line {first.row.line}"
            raise InputError(_problem(table, cell, message, "keep one"))
        try:
            values[cell.reading.key] = _value(table, cell)
        except AmbiguousNumberError as bad:
            fix = f"{bad.fix}, or set {section}.decimal_mark"
            raise InputError(_problem(table, cell, bad.message, fix)) from None
        except BadValueError as bad:
            raise InputError(_problem(table, cell, bad.message, bad.fix)) from None
    if not filled.keys() & UNITS:
        message = f"{quote(band)} has no demand for {period}"
        raise InputError(_problem(table, cells[0], message, "write 0 for none"))
    try:
        return Document(values).validate(ForecastRow)
    except InputError as error:
        of_the_band = cells[0]._replace(column="band")
        places = ((filled.get(str(each.field), of_the_band), each) for each in error.problems)
        raise InputError(
            *(_problem(table, c, p.message + _how(c), p.fix) for c, p in places)
        ) from None


def _value(table: Table, cell: Cell) -> str | float:
    written = cell.row.cells[cell.column]
    if re.search(r"[$€£]", written):
        raise BadValueError(f"{quote(written)} is money, not demand", "write the figure alone")
    if cell.reading.key in UNITS and "%" in written:
        raise BadValueError(f"{quote(written)} is a percentage, not demand", "write the figure")
    if written.startswith("+"):
        raise BadValueError(f"{quote(written)} reads as a change", "write the figure itself")
    text = table.plain(cell.row, cell.column)
    return text if cell.factor == 1 else float(Fraction(repr(read_amount(text))) * cell.factor)


def _how(cell: Cell) -> str:
    scale = cell.reading.scale
    return f", once scaled by {quote(scale.source.words)}" if scale else ""


def _problem(table: Table, cell: Cell, message: str, fix: str | None) -> Problem:
    return table.problem(cell.row, cell.column, message, fix)
