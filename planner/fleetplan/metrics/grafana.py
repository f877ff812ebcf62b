"""A Grafana panel's data as CSV: a column of times, and one for each series."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, tzinfo
from functools import cache
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from fleetplan.catalog.model_names import model_of_whole_name
from fleetplan.errors import InputError
from fleetplan.inputs.dates import day_comes_first, parse_moment
from fleetplan.inputs.durations import read_duration
from fleetplan.inputs.grids import DELIMITERS, LINES_SNIFFED, ExactNumber, trimmed
from fleetplan.inputs.numbers import parse_number
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.tables import Table, is_total, read_table, settled_mark
from fleetplan.inputs.text import name_key
from fleetplan.metrics.answers import Samples, samples_of
from fleetplan.metrics.measures import LEGEND_LABEL, MODEL_LABEL, NAME_LABEL, PREFIXES
from fleetplan.scenario import LogOptions
from fleetplan.traffic.formats import UNITS_PER_SECOND, is_epoch
from fleetplan.traffic.log_columns import is_log_header

Value = TypeVar("Value")

TIME_KEYS = ("time", "timestamp")
FINEST_STEP_S = 5  # Finer even steps are more likely a log's clock than a query's.
EVEN_SHARE = 0.75  # of a panel's steps; the rest are gaps
NO_VALUE = ("", "-", "null", "undefined", "nan", "n/a", "no data")
RAW_FIX = "export it again with Formatted data off, and with the series joined by time"
_SERIES = re.compile(r"(?P<name>[\w:]*)\s*(\{(?P<labels>.*)\})?")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
# Grafana's units of throughput, such as `req/s`, `ops/min` and `c/m`.
_WITH_UNIT = re.compile(r"(?P<number>.*?)\s*((?:req|requests|ops|c)/(?P<time>s|m|min|h))?")
_METRIC = re.compile(r'vllm:\w+|\{\w+="')
_ZONED = re.compile(r"(z|utc|gmt|:\d\d(\.\d+)? ?[-+]\d\d:?(\d\d)?)$", re.IGNORECASE)


def is_panel(head: str) -> bool:
    """Whether a file that starts so names vLLM's series, or has even steps and no lengths."""
    lines = head.splitlines()[:LINES_SNIFFED]
    rows = [
        trimmed(cell.strip('"') for cell in re.split(f"[{DELIMITERS}]", line)) for line in lines
    ]
    keys = [list(map(name_key, row)) for row in rows]
    if (
        start := next((n for n, row_keys in enumerate(keys) if _is_header(row_keys)), None)
    ) is None:
        return False
    if _METRIC.search(lines[start]):
        return True
    column = next(n for n, key in enumerate(keys[start]) if key in TIME_KEYS)
    times = [row[column] for row in rows[start + 1 :] if len(row) > column]
    return not is_log_header(LogOptions(), keys[start]) and _has_even_steps(times)


def _has_even_steps(texts: list[str]) -> bool:
    times_s, day_first = [], day_comes_first(texts) or False
    for text in texts:
        with suppress(BadValueError):
            times_s.append(_readings_s(text, day_first, UTC)[0])
    steps_s = np.diff(sorted(set(times_s)))
    usual_s = np.median(steps_s) if len(steps_s) > 1 else 0
    return bool(usual_s >= FINEST_STEP_S and np.mean(steps_s == usual_s) > EVEN_SHARE)


def _is_header(keys: list[str]) -> bool:
    return len(keys) > 1 and any(key in TIME_KEYS for key in keys)


def read_panel(path: Path, time_zone: str) -> tuple[list[Samples], list[str]]:
    """Its series, and notes on how it was read."""
    table = read_table(path, _is_header)
    time_key = next(key for key in TIME_KEYS if key in table.headings)
    times_s, notes = _times_s(table, time_key, ZoneInfo(time_zone)), list(table.notes)
    keys = [key for key in table.headings if key != time_key]
    if parts := [key for key in keys if not is_total(key)]:
        notes += (f"Left out {quote(table.headings[key])}" for key in keys if key not in parts)
    if ":" in (first := table.rows[0].cells[time_key]) and not _ZONED.search(first):
        notes.append(f"Its times are read in {time_zone}. Give the dashboard's with --time-zone")
    return [_samples(table, key, times_s) for key in parts or keys], notes


def _column(table: Table, key: str, read: Callable[[str], Value]) -> list[Value]:
    values = []
    for row in table.rows:
        try:
            values.append(read(row.cells[key]))
        except BadValueError as bad:
            raise InputError(table.problem(row, key, bad.message, bad.fix)) from None
    return values


def _times_s(table: Table, key: str, zone: ZoneInfo) -> list[float]:
    day_first = day_comes_first(row.cells[key] for row in table.rows)
    seen: set[float] = set()

    def read(text: str) -> float:
        # The hour that comes twice when the clocks go back has two readings.
        if not (
            unseen := [
                time_s for time_s in _readings_s(text, day_first, zone) if time_s not in seen
            ]
        ):
            fix = f"give the dashboard's --time-zone if the clocks went back then; else {RAW_FIX}"
            raise BadValueError(f"{quote(text)} comes twice", fix)
        seen.add(unseen[0])
        return unseen[0]

    return _column(table, key, read)


def _readings_s(text: str, day_first: bool | None, zone: tzinfo) -> list[float]:
    """The Unix times that a cell may mean. A number may be in any unit."""
    if re.fullmatch(r"\d+(\.\d+)?", text):
        times_s = [float(text) / per_second for per_second in UNITS_PER_SECOND.values()]
    else:
        moment = parse_moment(text, day_first)
        own_zone = (moment.tzinfo or UTC) if _ZONED.search(text) else zone
        times_s = [moment.replace(tzinfo=own_zone, fold=fold).timestamp() for fold in (0, 1)]
    if not (plausible_s := list(filter(is_epoch, times_s))):
        raise BadValueError(f"{quote(text)} is not a time since 2014", RAW_FIX)
    return plausible_s


def _samples(table: Table, key: str, times_s: list[float]) -> Samples:
    labels, texts = _labels(table.headings[key]), {row.cells[key] for row in table.rows}
    numbers = {_number_and_time(text)[0] for text in texts}
    mark = settled_mark(numbers, table.marks[key] or (None if "," in "".join(numbers) else "."))
    is_counter = labels.get(NAME_LABEL, "").endswith("_total")

    @cache
    def read(text: str) -> float:
        number, time = _number_and_time(text)
        if number.lower() in NO_VALUE:
            return float("nan")
        if "%" in number or (is_counter and (time or not number[-1].isdigit())):
            raise BadValueError(f"{quote(text)} is not an exact count or a rate", RAW_FIX)
        try:
            value = float(parse_number(number, "." if isinstance(text, ExactNumber) else mark))
        except BadValueError as bad:
            raise BadValueError(bad.message, RAW_FIX) from None
        return value / read_duration(f"1{time or 's'}", "second")

    samples = samples_of(labels, dict(zip(times_s, _column(table, key, read), strict=True)))
    has_unit = any(_number_and_time(text)[1] for text in texts)
    return replace(samples, per_s=1) if has_unit else samples


def _number_and_time(text: str) -> tuple[str, str | None]:
    found = _WITH_UNIT.fullmatch(text)
    return (found["number"], found["time"]) if found else (text, None)


def _labels(heading: str) -> dict[str, str]:
    """A heading is a series as Prometheus writes it, or else the panel's own legend."""
    found = _SERIES.fullmatch(heading)
    if found and (found["labels"] or found["name"].startswith(PREFIXES)):
        name = {NAME_LABEL: found["name"]} if found["name"] else {}
        return name | dict(_LABEL.findall(found["labels"] or ""))
    is_model = model_of_whole_name(heading) or re.fullmatch(r"[\w.-]+/[\w.-]*\d[\w.-]*", heading)
    return {MODEL_LABEL if is_model else LEGEND_LABEL: heading}
