"""One band's rates in a file, as a profile of 24 or 168 hours."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.grids import ExactNumber, read_grids
from fleetplan.inputs.numbers import Mark, is_number, parse_number
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.tables import choose_grid, decimal_marks, is_total
from fleetplan.inputs.text import name_key
from fleetplan.loading.profiles.clock_words import is_weekday, read_weekday
from fleetplan.loading.profiles.columns import Column, columns_of
from fleetplan.loading.profiles.times import Recorded, tells_time, times_of
from fleetplan.scenario.clock import DAYS, hours_text
from fleetplan.scenario.profiles import ProfileFile
from fleetplan.traffic.profiles import hourly_profile, is_a_day_or_more
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK, SECONDS_PER_HOUR

GAP_WORDS = ("", "nan", "null", "none", "undefined", "n/a", "#n/a", "-")
LENGTH_FIX = "give 24 rates from midnight or 168 from midnight on Monday, or add a column of times"


def read_profile(path: Path, source: ProfileFile, band: str, time_zone: str) -> list[float]:
    grids = read_grids(path)
    grid = choose_grid(grids, None, source.sheet, str(path))
    columns = columns_of(grid, f"{path}[{grid.sheet}]" if len(grids) > 1 else str(path))
    marks = decimal_marks([column.texts for column in columns], grid.delimiter)
    columns = [
        replace(column, mark=source.decimal_mark or mark)
        for column, mark in zip(columns, marks, strict=True)
    ]
    clocks = [c for n, c in enumerate(columns) if len(columns) > 1 and tells_time(c, n == 0)]
    others = [column for column in columns if column not in clocks]
    rows = _rows_of(source.column or band, others) or range(len(columns[0].cells))
    clocks, others = ([column.at(rows) for column in group] for group in (clocks, others))
    chosen = _rate_columns(others, source.column, band, columns[0])
    rates = [rate for column in chosen for rate in _hourly(column, clocks, time_zone)]
    if len(rates) not in (HOURS_PER_DAY, HOURS_PER_WEEK):
        message = f"has {len(rates):,} rates, and a day has 24 hours and a week 168"
        raise InputError(chosen[0].problem(message, LENGTH_FIX))
    if not any(rates):
        raise _all_zero(chosen[0])
    return rates


def _rows_of(name: str, columns: Sequence[Column]) -> list[int]:
    """The rows of that name, if some column names each row's band."""
    for column in columns:
        keys = {text: name_key(text) for text in set(column.texts) if not is_number(text)}
        if name and name_key(name) in keys.values():
            return [n for n, text in enumerate(column.texts) if keys.get(text) == name_key(name)]
    return []


def _rate_columns(
    columns: Sequence[Column], named: str | None, band: str, first: Column
) -> list[Column]:
    """One; or seven, from Monday, where each day has its own."""
    if headed := [c for c in columns if c.key and c.key == name_key(named or band)]:
        if len(headed) > 1:
            raise InputError(headed[1].problem("is the heading of two columns", "rename one"))
        return headed
    numeric = [c for c in columns if c.is_mostly(is_number)]
    names = [c.heading for c in numeric if c.heading]
    if named and not _rows_of(named, columns):
        message = f"has no column {quote(named)}"
        raise InputError(Problem(message, first.file, fix=suggest(named, names)))
    if days := [c for c in numeric if is_weekday(c.heading)]:
        if sorted(read_weekday(c.heading) for c in days) != list(range(len(DAYS))):
            message = f"has the days {', '.join(c.heading for c in days)}"
            raise InputError(Problem(message, first.file, fix="give each of the seven once"))
        return sorted(days, key=lambda c: read_weekday(c.heading))
    if len(numeric) == 1:
        return numeric
    if not numeric:
        raise InputError(Problem("has no column of rates", first.file, fix="add one"))
    listed = f" ({', '.join(map(quote, names[: len(DAYS)]))})" if names else ""
    message = f"has {len(numeric)} columns of numbers{listed}, and none is named after the band"
    example = next((name for name in names if not is_total(name)), "NAME")
    fix = f"head one {band or 'rate'}, or choose it as in {{file: ..., column: {example}}}"
    raise InputError(Problem(message, first.file, fix=fix))


def _hourly(column: Column, clocks: Sequence[Column], time_zone: str) -> list[float]:
    times = times_of(clocks, time_zone) if clocks else None
    rates = column.read(partial(_read_rate, column.mark, isinstance(times, Recorded)))
    if isinstance(times, Recorded):
        return _busiest_days(times, rates, column)
    return _in_order(times, rates, clocks[-1]) if times else rates


def _read_rate(mark: Mark | None, may_be_a_gap: bool, text: str) -> float:
    if may_be_a_gap and text.casefold() in GAP_WORDS:
        return math.nan
    rate = float(parse_number(text, "." if isinstance(text, ExactNumber) else mark))
    if rate < 0:
        raise BadValueError(f"{quote(text)} is negative", "a rate is 0 or more")
    return rate


def _in_order(hours: list[float], rates: list[float], clock: Column) -> list[float]:
    """An hour with several rows, such as its quarters, takes the highest."""
    _refuse_repeats(hours, clock)
    length = HOURS_PER_DAY if max(hours) < HOURS_PER_DAY else HOURS_PER_WEEK
    highest: dict[int, float] = {}
    for hour, rate in zip(map(int, hours), rates, strict=True):
        highest[hour] = max(highest.get(hour, 0), rate)
    if missing := [hour for hour in range(length) if hour not in highest]:
        message = f"has {len(highest)} of {length} hours, without {hours_text(missing, length)}"
        raise InputError(clock.problem(message, "give a rate for every hour of a day or a week"))
    return [highest[hour] for hour in range(length)]


def _busiest_days(recorded: Recorded, rates: list[float], column: Column) -> list[float]:
    times_s = sorted(set(recorded.times_s))
    # An hour comes twice when summer time ends. More repeats are several series in one column.
    if len(times_s) < len(rates) * (1 - 1 / HOURS_PER_DAY):
        _refuse_repeats(recorded.times_s, column)
    step_s = median([later - earlier for earlier, later in pairwise(times_s)] or [0])
    if round(step_s / SECONDS_PER_HOUR, 1) > 1:
        message = f"has a rate every {step_s / SECONDS_PER_HOUR:.3g} hours, which hides the peaks"
        raise InputError(column.problem(message, "export one for every hour, or more often"))
    if not is_a_day_or_more(span_s := times_s[-1] + step_s - times_s[0]):
        message = f"covers {span_s / SECONDS_PER_HOUR:.3g} hours, which is less than a day"
        raise InputError(column.problem(message, "export a day or more; two weeks give a week"))
    samples = zip(recorded.times_s, rates, strict=True)
    if not (profile := hourly_profile(samples, min(step_s, SECONDS_PER_HOUR), recorded.time_zone)):
        raise _all_zero(column)
    if profile.unseen_hours:
        message = f"has no rate for {hours_text(profile.unseen_hours, len(profile.rates))}"
        raise InputError(column.problem(message, "add those hours, with 0 if they were idle"))
    return list(profile.rates)


def _refuse_repeats(times: list[float], column: Column) -> None:
    lines: dict[float, int] = {}
    for row, (time, cell) in enumerate(zip(times, column.cells, strict=True)):
        if time in lines:
            fix = "give each time once, or add a column that names each row's band or day"
            message = f"has the same time as line {lines[time]}"
            raise InputError(column.problem(message, fix, row))
        lines[time] = cell.line


def _all_zero(column: Column) -> InputError:
    fix = "its highest rate stands for the band's peak"
    return InputError(column.problem("is zero or empty in every hour", fix))
