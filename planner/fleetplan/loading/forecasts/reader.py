"""A forecast file, long or wide, into rows."""

import re
from pathlib import Path
from typing import NamedTuple

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote, raise_problems
from fleetplan.inputs.tables import Table
from fleetplan.loading.forecasts.claims import Text
from fleetplan.loading.forecasts.columns import find_columns
from fleetplan.loading.forecasts.figures import Figure, Layout
from fleetplan.loading.forecasts.future_names import FutureNames
from fleetplan.loading.forecasts.headings import FIELD_OF_HEADING
from fleetplan.loading.forecasts.meanings import Meanings
from fleetplan.loading.forecasts.periods import dated_figures, days_per_month
from fleetplan.loading.forecasts.rows import Cell, RowKey, row_of
from fleetplan.loading.forecasts.sheet import read_sheet, too_long
from fleetplan.loading.forecasts.units import Reading, WordingError, factor, read_field
from fleetplan.scenario.actuals import Actuals
from fleetplan.scenario.demand_file import DemandFile
from fleetplan.scenario.forecast import ForecastRow
from fleetplan.scenario.limits import MOST_FORECAST_ROWS

WORDS = "Forecast columns", "The forecast's figures"
WORDS_FOR_ACTUALS = "Columns of the actuals", "The actuals"


class ForecastFile(NamedTuple):
    rows: list[ForecastRow]
    lines: list[int]
    file: str
    notes: list[str]


Groups = dict[RowKey, list[Cell]]


def read_forecast(
    path: Path, options: DemandFile, names: FutureNames, start_month: int
) -> ForecastFile:
    """`start_month` is the fiscal year's first."""
    sheet = read_sheet(path, options)
    table, columns = sheet.table, find_columns(sheet.table, names)
    is_long = columns.period and not columns.bands_head_them and not columns.futures_head_them
    if len(table.rows) * (1 if is_long else len(columns.demand)) > MOST_FORECAST_ROWS:
        raise too_long(table.file)
    layout = Layout(sheet, columns, names)
    if not layout.rows:
        raise InputError(table.problem(None, None, "has no rows of figures", "add them"))
    try:
        texts = list(layout.shared_texts())
        figures = dated_figures(layout, texts, start_month)
        rhythm = "quarter" if "Q" in figures[0].period else "month"
        readings = Meanings(sheet, figures, texts, options, rhythm).readings()
        groups = _grouped(layout, figures, readings, start_month)
    except WordingError as error:
        raise InputError(Problem(error.message, table.file, error.line, fix=error.fix)) from None
    lines = [cells[0].row.line for cells in groups.values()]
    rows = _rows(table, groups, options.key)
    return ForecastFile(rows, lines, table.file, _notes(layout, readings, options))


def _grouped(
    layout: Layout, figures: list[Figure], readings: list[Reading], start_month: int
) -> Groups:
    fields = {column: _field_reading(layout, column) for column in layout.columns.fields}
    groups: Groups = {}
    for (row, column, period, band, future, _), reading in zip(figures, readings, strict=True):
        days = days_per_month(period, start_month)
        cells = [
            Cell(row, key, meaning, factor(meaning, days))
            for key, meaning in ({column: reading} | fields).items()
        ]
        groups.setdefault(RowKey(period, band, future), []).extend(cells)
    return groups


def _field_reading(layout: Layout, column: str) -> Reading:
    table = layout.sheet.table
    name = max((name for name in FIELD_OF_HEADING if column.startswith(name)), key=len)
    spelling = re.compile(name.replace("_", r"[\W_]*"), re.IGNORECASE)
    labels = [Text(spelling.sub("", table.headings[column]).strip(), table.header_line, "label")]
    labels += [Text(row.cells[column], row.line, "label") for row in layout.rows_of_units]
    return read_field(FIELD_OF_HEADING[name], labels)


def _rows(table: Table, groups: Groups, section: str) -> list[ForecastRow]:
    rows, problems = [], list[Problem]()
    for key, cells in groups.items():
        try:
            rows.append(row_of(table, key, cells, section))
        except InputError as error:
            problems += error.problems
    raise_problems(sorted(problems, key=lambda problem: problem.line or 0))
    return rows


def _notes(layout: Layout, readings: list[Reading], options: DemandFile) -> list[str]:
    table, notes = layout.sheet.table, []
    columns, figures = WORDS_FOR_ACTUALS if isinstance(options, Actuals) else WORDS
    if unused := [quote(table.headings[column]) for column in layout.columns.unused]:
        notes.append(f"{columns} not used: {', '.join(unused)}")
    for key, scale, per, is_assumed in readings:
        steps = [f"multiplied by {int(scale.value):,}"] if scale else []
        steps += [f"converted from a rate per {per}"] if per else []
        if steps:
            notes.append(f"{figures} are {' and '.join(steps)}, and read as {key}")
        elif is_assumed:
            notes.append(f"{figures} are read as {key}; see {options.key}.unit")
    return [*table.notes, *dict.fromkeys(notes)]
