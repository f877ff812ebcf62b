"""Which of a forecast's columns hold its periods, bands, figures and words."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from fleetplan.errors import InputError, suggest
from fleetplan.inputs.numbers import is_number
from fleetplan.inputs.tables import Table, is_total
from fleetplan.inputs.text import name_key
from fleetplan.loading.forecasts import headings as known
from fleetplan.loading.forecasts.band_names import split_band
from fleetplan.loading.forecasts.claims import Text, claims_of
from fleetplan.loading.forecasts.future_names import FutureNames
from fleetplan.scenario.demand import SEAT_WORDS, SEATS_REASON, UNITS, UNITS_FIX


@dataclass(frozen=True)
class Columns:
    """What each column holds. Columns go by their keys in the table."""

    period: str | None
    """None where the periods head the columns of demand."""
    year: str | None
    band: str | None
    demand: list[str]
    bands_head_them: bool
    fields: list[str]
    """Those of figures other than demand."""
    units: list[str]
    comments: list[str]
    unused: list[str]
    """Those of numbers that are no part of the forecast."""
    futures_head_them: bool = False
    future: str | None = None


def find_columns(table: Table, names: FutureNames) -> Columns:
    """A column is of futures only if it tells apart rows that are of one period and band."""
    for future in (key for key in table.headings if names.may_hold_them(table, key)):
        with suppress(InputError):
            columns = _columns_among([key for key in table.headings if key != future], table, names)
            same = [key for key in (columns.period, columns.year, columns.band) if key]
            if _distinct_rows(table, [*same, future]) > _distinct_rows(table, same):
                return replace(columns, future=future)
    return _columns_among(list(table.headings), table, names)


def _distinct_rows(table: Table, keys: list[str]) -> int:
    return len({tuple(row.cells[key] for key in keys) for row in table.rows})


def _columns_among(keys: list[str], table: Table, names: FutureNames) -> Columns:
    plain = {_before_brackets(table.headings[key]) or key: key for key in keys}
    period = plain.get(known.period_heading(sorted(plain, key=known.says_fiscal)) or "")
    year = next((key for key in keys if known.YEAR_HEADING.fullmatch(key)), None)
    band = next((plain[name] for name in known.BAND_HEADINGS if name in plain), None)
    fields = [key for key in keys if _is_of_a_field(key)]
    band_keys = set(map(name_key, names.bands))
    units = [key for key in keys if known.holds_units(key) and key not in band_keys]
    others = _without(keys, period, year, band, *fields, *units)
    numeric = [key for key in others if any(is_number(row.cells[key]) for row in table.rows)]
    bands_head_them = futures_head_them = False
    if period is None:
        demand = known.periods_among(others)
        if not demand:
            message = "has no period column, and no quarters as columns"
            raise _error(table, None, message, "head the columns period, band and peak_rps")
        filled = (k for k in _without(others, *demand) if any(row.cells[k] for row in table.rows))
        band = band or next(filled, None)
    elif demand := names.heading_columns(table, numeric):
        futures_head_them = True
        rests = [names.split(table.headings[key])[1] for key in demand]
        named = {split_band(rest, names.bands)[0] for rest in rests}
        bands_head_them = not band and not named.isdisjoint(names.bands)
    elif not (demand := _named_demand(table, others, numeric, band_keys if not band else set())):
        demand = [key for key in numeric if not is_total(key)]
        if band or not demand or any(re.search(SEAT_WORDS, key) for key in others):
            raise _no_demand(table, numeric or others)
        bands_head_them = True
    rest = [key for key in _without(others, band, *demand) if not known.dates_rows(key)]
    comments = _without(rest, *numeric, *known.NAME_HEADINGS)
    unused = list(filter(set(numeric).__contains__, rest))
    return Columns(
        period,
        year,
        band,
        demand,
        bands_head_them,
        fields,
        units,
        comments,
        unused,
        futures_head_them,
    )


def _without(keys: list[str], *unwanted: str | None) -> list[str]:
    left_out = set(unwanted)
    return [key for key in keys if key not in left_out]


def _before_brackets(heading: str) -> str:
    return name_key(re.split(r"[(\[]", heading)[0])


def _is_of_a_field(key: str) -> bool:
    return any(re.fullmatch(rf"{name}(_(?!per_).*)?", key) for name in known.FIELD_OF_HEADING)


def _named_demand(table: Table, keys: list[str], numeric: list[str], bands: set[str]) -> list[str]:
    """The columns whose heading is a unit or "value", and not a band's name."""
    value = next((key for key in known.VALUE_HEADINGS if key in keys), None)
    if exact := [key for key in keys if key in (*known.DEMAND_HEADINGS, value)]:
        with_a_suffix = [k for k in numeric if _before_brackets(table.headings[k]) in UNITS]
        return list(dict.fromkeys([*exact, *with_a_suffix]))
    if any(f"_{band}_" in f"_{key}_" for band in bands for key in numeric):
        return []
    return [key for key in numeric if _is_of_demand(table.headings[key])]


def _is_of_demand(heading: str) -> bool:
    claims = claims_of(Text(heading, None, "label"), frozenset())
    is_a_value = name_key(heading).partition("_")[0] in known.VALUE_HEADINGS
    return is_a_value or any(claim.kind == "counted" for claim in claims)


def _no_demand(table: Table, keys: list[str]) -> InputError:
    if seats := next((key for key in keys if re.search(SEAT_WORDS, key)), None):
        return _error(table, seats, SEATS_REASON, UNITS_FIX)
    if not keys:
        return _error(table, None, "has no column of demand", UNITS_FIX)
    return _error(table, keys[0], "is not a column of demand", suggest(keys[0], UNITS))


def _error(table: Table, column: str | None, message: str, fix: str) -> InputError:
    return InputError(table.problem(None, column, message, fix))
