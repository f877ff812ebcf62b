"""The headings of a forecast's columns, by what the columns hold."""

import re

from fleetplan.inputs.tables import is_total
from fleetplan.loading.forecasts.vocabulary import SCALES, UNIT_WORDS
from fleetplan.scenario.demand import UNITS
from fleetplan.scenario.forecast import ForecastRow
from fleetplan.unit_words import TIME_OF_WORD

_CALENDAR = r"((fiscal|financial|fy|calendar|cy)_)?"
PERIOD_HEADINGS = [
    re.compile(rf"{_CALENDAR}({word})(_(fiscal|fy|calendar|cy))?")
    for word in ("month", "period", "quarter|qtr|fq", "date")
]
"""The finest first, which is the one used where a table has several."""
YEAR_HEADING = re.compile(rf"{_CALENDAR}(year|yr)(_(fiscal|fy|calendar))?|fy|cy")
BAND_HEADINGS = ("band", "band_name", "workload", "name")
FUTURE_HEADINGS = ("future", "scenario", "case")
VALUE_HEADINGS = ("value", "demand", "amount", "forecast")
NAME_HEADINGS = (
    *("owner", "author", "contact", "initials", "tier", "grade", "priority"),
    *("scenario", "version", "variant", "option"),
)
"""Their cells may be M or Max, and mean no million and no peak."""
DEMAND_HEADINGS = (
    *UNITS,
    *("peak_qps", "peak_req_s", "peak_requests_per_second", "average_rps", "avg_rps", "mean_qps"),
    *("requests_day", "daily_requests", "tokens_day", "daily_tokens", "concurrent_users"),
)
FIELD_OF_HEADING = {
    **{
        key: key
        for key in ForecastRow.model_fields
        if key not in ("period", "band", "future", *UNITS)
    },
    "input_tokens": "mean_input_tokens",
    "output_tokens": "mean_output_tokens",
}
"""The figures other than demand."""

SAID_WITH_CELLS = {"per", "interval", "divisor", "exponent", *SCALES}
"""Headings without which their column's cells would mean something else."""

_UNIT_HEADING_WORDS = UNIT_WORDS | {"in", "x", "scaling", "denomination"} | SAID_WITH_CELLS
_BESIDE_A_UNIT = re.compile(
    r"^(time|value|demand)_(?=unit|scale)|(?<=unit)_size$"
    rf"|(?<=^interval)_({'|'.join(TIME_OF_WORD)})$"
)
_YEAR_TOTAL = re.compile(r"(fy|cy)?_?(20)?\d\d|h[12]_.*|.*_h[12]")
_LIKE_A_PERIOD = re.compile(r"\d.*|q\d.*|[fc]y_?\d.*|[a-z]{3,9}_(\d\d?_)?(20)?\d\d")


def is_header(keys: list[str]) -> bool:
    filled = [key for key in keys if key]
    if len(filled) < 2 or keys[0] in ("date", "name"):
        # "Date, 2026-12-01" and "Name, Draft" stand above many a table.
        return len(filled) > 2 or bool(set(keys[1:]) & {*FIELD_OF_HEADING, *DEMAND_HEADINGS})
    names_its_rows = period_heading(keys) or set(BAND_HEADINGS).intersection(keys)
    return bool(names_its_rows) or sum("q" in key for key in periods_among(keys)) > 2


def period_heading(keys: list[str]) -> str | None:
    return next((key for form in PERIOD_HEADINGS for key in keys if form.fullmatch(key)), None)


def dates_rows(key: str) -> bool:
    """Whether it heads periods of a named calendar, which a table may have beside its own."""
    return bool(period_heading([key])) and (says_fiscal(key) or "calendar" in key)


def periods_among(keys: list[str]) -> list[str]:
    like = (key for key in keys if _LIKE_A_PERIOD.fullmatch(key) and not key.startswith("column"))
    return [key for key in like if not _YEAR_TOTAL.fullmatch(key) and not is_total(key)]


def holds_units(key: str) -> bool:
    """A column "unit of measure" does, and "business unit" does not."""
    words = set(_BESIDE_A_UNIT.sub("", key).split("_")) - {"of"}
    return bool(words) and words <= _UNIT_HEADING_WORDS


def says_fiscal(key: str) -> bool:
    return bool({"fiscal", "financial", "fy"}.intersection(key.split("_")))
