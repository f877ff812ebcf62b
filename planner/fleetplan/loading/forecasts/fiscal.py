"""Whether a forecast's 2028Q1 is a calendar quarter or a fiscal one."""

import re
from collections.abc import Iterable

from fleetplan.inputs.dates import match_month
from fleetplan.inputs.quarters import first_month, fiscal_year, is_fiscal, quarter_of_month
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.text import name_key
from fleetplan.loading.forecasts.claims import Text
from fleetplan.loading.forecasts.units import WordingError
from fleetplan.units import MONTHS_PER_YEAR

_FISCAL = re.compile(
    r"fiscal|\bf(ye?|q)(\b|\d)|\dfy\b|\bf\d\d\b|financial (year|quarter)"
    r"|geschäftsjahr|\bgj\b|exercice"
)
_FISCAL_PERIODS = re.compile(
    r"(fiscal|financial|\bfy) (quarter|qtr|period|month)|\bfq\b"
    r"|(quarters?|periods?) (are )?(fiscal|fy)$"
)
_CALENDAR = re.compile(
    r"(?<!fiscal )calendar [qypm]|(quarter|period)s? (are )?calendar|\bcy(\b|\d)"
)
_NAMED_YEAR = re.compile(r"(?:\bfy|fiscal|financial) ?(?:year )?(?:20)?(\d\d)(?!\d)")
_MONTH = r"(?:\d+\w* )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_YEAR = r"(?:year|\bfy\d*|fiscal)"
_FIRST_MONTH = re.compile(
    rf"(?:{_YEAR}|\bq1) (?:\d+ )?(?:(?:start|begin|run)\w* (?:in |on |from )?"
    rf"|(?:is )?(?=\w+ (?:to )?{_MONTH.replace('(jan', '(?:jan')})){_MONTH}"
)
_LAST_MONTH = re.compile(rf"(?:{_YEAR} (?:\d+ )?end\w*|\bfye) (?:in |on )?{_MONTH}")


def calendar_periods(periods: set[str], texts: Iterable[Text], start_month: int) -> dict[str, str]:
    """Each period as the scenario names it. `start_month` is that of its fiscal year."""
    spoken = {text: name_key(text.words).replace("_", " ") for text in texts}
    if any("Q" in period for period in periods):
        for text, words in spoken.items():
            _check_the_start(text, words, start_month)
    # A date, or a quarter such as FY28Q1, says for itself which calendar it is in.
    plain = {period for period in periods if not is_fiscal(period) and period.count("-") < 2}
    fiscal = [t for t, words in spoken.items() if _FISCAL.search(words) or _starts(words)]
    same = {period: period for period in periods}
    if start_month == 1 or not plain or not fiscal:
        return same
    is_calendar = any(map(_CALENDAR.search, spoken.values()))
    firm = [text for text in fiscal if _FISCAL_PERIODS.search(spoken[text])]
    quarters = {period for period in plain if "Q" in period}
    if not firm and (is_calendar or not quarters or _fit_the_years(quarters, spoken, start_month)):
        return same
    if is_calendar or quarters != plain or all(text.role == "aside" for text in firm):
        message = f"leaves in doubt whether {quote(min(plain))} is of the fiscal year"
        fix = "write fiscal quarters as FY28Q1, or head the column calendar_quarter"
        raise WordingError((firm or fiscal)[0], message, fix)
    return same | {quarter: _as_fiscal(quarter, start_month) for quarter in quarters}


def _as_fiscal(quarter: str, start_month: int) -> str:
    return quarter_of_month(first_month(f"FY{quarter[2:]}", start_month), start_month)


def _fit_the_years(quarters: set[str], spoken: dict[Text, str], start_month: int) -> bool:
    """Under "FY28", 2027Q3 can only be a calendar quarter."""
    named = [year for words in spoken.values() for year in _NAMED_YEAR.findall(words)]

    def are_named(years: Iterable[str]) -> bool:
        return bool(named) and all(min(named) <= year <= max(named) for year in years)

    as_calendar = (fiscal_year(quarter, start_month).removeprefix("FY") for quarter in quarters)
    return are_named(as_calendar) and not are_named(quarter[2:4] for quarter in quarters)


def _starts(words: str) -> int | None:
    """The month in which the text says that the year starts."""
    if match := _FIRST_MONTH.search(words):
        return _number(match[1])
    if match := _LAST_MONTH.search(words):
        return _number(match[1]) % MONTHS_PER_YEAR + 1
    return None


def _number(month: str) -> int:
    return int(str(match_month(f"{month} 2000"))[-2:])


def _check_the_start(text: Text, words: str, start_month: int) -> None:
    if (stated := _starts(words)) not in (None, start_month):
        message = f"has the year start in month {stated}, and the scenario in month {start_month}"
        raise WordingError(text, message, f"set finance.fiscal_year_start_month to {stated}")
