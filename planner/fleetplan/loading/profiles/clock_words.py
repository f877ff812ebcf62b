"""Weekdays and times of day, as they are written in a file of rates."""

import re

from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.scenario.clock import WEEKDAYS
from fleetplan.units import HOURS_PER_DAY, MINUTES_PER_HOUR

NOON = 12
LEAST_DAY_LETTERS = 2

_CLOCK = r"(\d{1,2})(?:[:h](\d\d)?(?::\d\d)?)? ?(am|pm)?"
_TIME = re.compile(rf"(?:([a-z]+)\.?,? )?{_CLOCK}(?: ?(?:-|\u2013|to) ?{_CLOCK})?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}.*|.*[a-z]{3}.*[-/ ,](19|20)\d\d\b.*")


def weekday_of(text: str) -> int | None:
    """The day's number, from 0 for Monday."""
    word = text.casefold().rstrip(".")
    days = (day for day, name in enumerate(WEEKDAYS) if name.casefold().startswith(word))
    return next(days, None) if len(word) >= LEAST_DAY_LETTERS else None


def is_weekday(text: str) -> bool:
    return weekday_of(text) is not None


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text.casefold()))


def is_time(text: str) -> bool:
    """Such as `09:00`, `9 am`, `Mon 09:00` or `9-10`; but not a bare number."""
    match = _TIME.fullmatch(text.casefold())
    return bool(match and not text.isdigit() and (not match[1] or is_weekday(match[1])))


def read_weekday(text: str) -> int:
    if (day := weekday_of(text)) is None:
        raise BadValueError(f"{quote(text)} is not the name of a weekday", "write Mon to Sun")
    return day


def read_hours(text: str) -> float:
    """The hours since midnight, or since Monday if it names a day. A range gives its start."""
    match = _TIME.fullmatch(text.casefold())
    if not match or int(match[2]) >= HOURS_PER_DAY or int(match[3] or 0) >= MINUTES_PER_HOUR:
        fix = "give each hour by its start, from 0 to 23 or from 00:00 to 23:00"
        raise BadValueError(f"{quote(text)} is not the start of an hour", fix)
    hour = int(match[2])
    if match[4]:
        hour = hour % NOON + (NOON if match[4] == "pm" else 0)
    day = read_weekday(match[1]) if match[1] else 0
    return day * HOURS_PER_DAY + hour + int(match[3] or 0) / MINUTES_PER_HOUR
