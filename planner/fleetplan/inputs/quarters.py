"""Quarters, calendar (2027Q1) and fiscal (FY28Q1, named by the year that it ends in)."""

import re

from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.units import MONTHS_PER_QUARTER, MONTHS_PER_YEAR, QUARTERS_PER_YEAR

CENTURY = 2000  # what a two-digit year is counted from

_GAP = r"[-\s_/.,'\u2019]{0,3}"
_YEAR = rf"(?P<kind>fy|cy)?{_GAP}(?P<year>(?:20)?[0-9]{{2}})"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}{_GAP}q(?P<number>[1-4])",
        rf"q(?P<number>[1-4]){_GAP}{_YEAR}",
        rf"(?P<number>[1-4])q{_GAP}{_YEAR}",
    )
]
_ISO_DATE = re.compile(r"(20[0-9]{2})-(0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])")


def match_quarter(text: str) -> str | None:
    """The canonical name, if the text names a quarter."""
    for form in _FORMS:
        if match := form.fullmatch(text.strip().lower()):
            year = CENTURY + int(match["year"][-2:])
            return _name(year * QUARTERS_PER_YEAR + int(match["number"]) - 1, match["kind"] == "fy")
    return None


def parse_quarter(value: object) -> str:
    """The canonical name of a quarter, or of the calendar quarter that holds an ISO date."""
    if date := _ISO_DATE.fullmatch(str(value).strip()):
        return quarter_of_month(int(date[1]) * MONTHS_PER_YEAR + int(date[2]) - 1)
    if quarter := match_quarter(str(value)):
        return quarter
    raise BadValueError(f"{quote(value)} is not a quarter", "write it as 2027Q1 or FY28Q1")


def is_fiscal(quarter: str) -> bool:
    return quarter.startswith("FY")


def add_quarters(quarter: str, count: int) -> str:
    return _name(_index(quarter) + count, is_fiscal(quarter))


def first_month(quarter: str, fiscal_year_start_month: int = 1) -> int:
    """Months since January of year 0: a sort key that holds across calendar and fiscal names."""
    early = _months_early(fiscal_year_start_month) if is_fiscal(quarter) else 0
    return _index(quarter) * MONTHS_PER_QUARTER - early


def quarters_between(first: str, last: str, fiscal_year_start_month: int = 1) -> int:
    """How many whole quarters `last` starts after `first`; negative if it starts before."""
    start, end = (first_month(quarter, fiscal_year_start_month) for quarter in (first, last))
    return (end - start) // MONTHS_PER_QUARTER


def quarter_of_month(month: int, fiscal_year_start_month: int = 1) -> str:
    """The quarter that holds a month: a fiscal one where calendar ones would straddle the year."""
    if fiscal_year_start_month % MONTHS_PER_QUARTER == 1:
        return _name(month // MONTHS_PER_QUARTER, fiscal=False)
    shifted = month + _months_early(fiscal_year_start_month)
    return _name(shifted // MONTHS_PER_QUARTER, fiscal=True)


def fiscal_year(quarter: str, fiscal_year_start_month: int = 1) -> str:
    """The fiscal year in which the quarter starts, as FY28."""
    month = first_month(quarter, fiscal_year_start_month) + _months_early(fiscal_year_start_month)
    return f"FY{month // MONTHS_PER_YEAR - CENTURY:02}"


def _months_early(fiscal_year_start_month: int) -> int:
    """How long a fiscal year starts before the calendar year of the same number."""
    return (1 - fiscal_year_start_month) % MONTHS_PER_YEAR


def _index(quarter: str) -> int:
    year, number = quarter.removeprefix("FY").split("Q")
    return (
        (int(year) + (CENTURY if is_fiscal(quarter) else 0)) * QUARTERS_PER_YEAR + int(number) - 1
    )


def _name(index: int, fiscal: bool) -> str:
    year, number = divmod(index, QUARTERS_PER_YEAR)
    return f"FY{year - CENTURY:02}Q{number + 1}" if fiscal else f"{year}Q{number + 1}"
