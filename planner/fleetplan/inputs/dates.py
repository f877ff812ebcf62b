"""Dates and times, with the order of day and month taken from the file and never guessed."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from fleetplan.inputs.refusal import AmbiguousError, BadValueError, quote

DAY_NUMBERS = (41_640, 73_050)  # 2014 to 2099, counted from 1900
DAY_NUMBER_FIX = "format the column as dates, and save the sheet again"

_NUMERIC = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})(?![0-9])")
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?![0-9])")
_NAMED = re.compile(
    r"(?:[a-z]+, )?(?:(?P<day>\d{1,2})[-/ .]+(?P<month>[a-z]{3,9})\.?"
    r"|(?P<month2>[a-z]{3,9})\.? (?P<day2>\d{1,2}))[-/ ,]+(?P<year>\d{4}|\d{2})(?!\d)"
)
_CLOCK = re.compile(
    r"(?:[ t,_]+(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(am|pm)?)?"
    r" ?(z|utc|gmt)? ?([-+]\d\d:?(?:\d\d)?)?"
)
_MONTH_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<year>20\d\d)[-/._ m](?P<month>\d\d?|[a-z]{3,9})",
        r"(?P<month>\d\d?)[-/._](?P<year>20\d\d)",
        r"(?P<month>[a-z]{3,9})[-/._ '\u2019]{0,3}(?P<year>(?:20)?\d\d)",
    )
]
# The calendar module's names follow the locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether the day comes before the month. It is None unless some day is above 12."""
    pairs = {(int(m[1]), int(m[3])) for text in texts if (m := _NUMERIC.match(text))}
    firsts, seconds = {first for first, _ in pairs}, {second for _, second in pairs}
    if max(firsts | seconds, default=0) > len(_MONTHS):
        return max(firsts) > len(_MONTHS)
    return None


def could_be_either_order(text: str) -> bool:
    return bool(_NUMERIC.match(text))


def is_day_number(number: float) -> bool:
    """Whether it could be a date as a spreadsheet holds it."""
    return DAY_NUMBERS[0] <= number <= DAY_NUMBERS[1]


def month_starts_order(texts: Iterable[str]) -> bool | None:
    """Whether the day comes first in dates that, read one way, all start different months."""
    pairs = {(int(m[1]), int(m[3])) for text in texts if (m := _NUMERIC.match(text))}
    starts = [all(pair[side] == 1 for pair in pairs) for side in (0, 1)]
    return starts[0] if len(pairs) > 2 and any(starts) else None


def parse_moment(text: str, day_first: bool | None) -> datetime:
    """A date, with or without a time. With no zone it is taken as UTC."""
    try:
        year, month, day, rest = _split_date(text.strip().lower(), day_first)
        moment = datetime.fromisoformat(f"{_year(year)}-{month:02}-{day:02}{_iso_clock(rest)}")
    except BadValueError:
        raise
    except ValueError:
        fix = "write it as 2027-03-31 or 2027-03-31T14:05:00Z"
        raise BadValueError(f"{quote(text)} is not a date or time", fix) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def match_month(text: str) -> str | None:
    """`2027-03`, if the text names a month."""
    for form in _MONTH_FORMS:
        if (match := form.fullmatch(text.strip().lower())) and (month := _month(match["month"])):
            return f"{_year(match['year'])}-{month:02}"
    return None


def _split_date(text: str, day_first: bool | None) -> tuple[str, int, int, str]:
    if match := _YEAR_FIRST.match(text):
        return match[1], int(match[2]), int(match[3]), text[match.end() :]
    if match := _NAMED.match(text):
        month = _month(match["month"] or match["month2"])
        return match["year"], month, int(match["day"] or match["day2"]), text[match.end() :]
    if not (match := _NUMERIC.match(text)):
        raise ValueError(text)
    first, second = int(match[1]), int(match[3])
    if day_first is None and match[2] != "." and first != second:
        raise AmbiguousError(
            f"{match[0]} is ambiguous: nothing in the file says whether day or month comes first",
            "write dates with the year first, as 2027-04-03",
        )
    month, day = (first, second) if day_first is False else (second, first)
    return match[4], month, day, text[match.end() :]


def _iso_clock(text: str) -> str:
    if not (match := _CLOCK.fullmatch(text)):
        raise ValueError(text)
    hour = int(match[1] or 0)
    if match[3]:
        hour = hour % 12 + (12 if match[3] == "pm" else 0)
    return f"T{hour:02}{match[2] or ':00'}{match[5] or ''}"


def _month(text: str) -> int:
    """The month's number from 1, or 0 if the text names none."""
    if text.isdigit():
        return int(text) if int(text) <= len(_MONTHS) else 0
    return next((n for n, name in enumerate(_MONTHS, start=1) if name.startswith(text)), 0)


def _year(digits: str) -> str:
    return digits if len(digits) == len("2027") else f"20{digits}"
