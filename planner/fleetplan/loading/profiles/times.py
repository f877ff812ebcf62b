"""Which columns of a file of rates tell the time, and when each row is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import accumulate
from zoneinfo import ZoneInfo

from fleetplan.errors import InputError
from fleetplan.inputs.dates import DAY_NUMBER_FIX, day_comes_first, is_day_number, parse_moment
from fleetplan.inputs.numbers import Mark, is_number, parse_number
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.loading.profiles import clock_words as words
from fleetplan.loading.profiles.columns import Column
from fleetplan.traffic.profiles import A_MONDAY_S
from fleetplan.units import (
    HOURS_PER_DAY,
    HOURS_PER_WEEK,
    S_PER_MS,
    S_PER_NS,
    S_PER_US,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
)

EARLIEST_UNIX_S = 1e9  # in 2001
LATEST_UNIX_S = 4e9  # in 2096
UNIX_UNITS_S = (1, S_PER_MS, S_PER_US, S_PER_NS)
_HOUR_KEY = re.compile(r"(\w+_)?(?<!per_)(h|hr|hours?|stunde|heure|hora)(_of_\w+|_utc|_local)?")
_TIME_KEY = re.compile(r"(\w+_)?(t|ts|time|timestamp|date|datetime|start|epoch|offset)(_\w+)?")
_DAY_KEY = re.compile(r"day|weekday|dow|day_of_(the_)?week")
_UNIT_KEYS_S = {"s|secs?|seconds?": 1, "ms": S_PER_MS, "mins?|minutes?": SECONDS_PER_MINUTE}
_RATE_KEY = re.compile(r"(\w+_)?(per|rate|rps|qps|req|requests?|tokens|users|load|peak)(_\w+)?")
_ZONED = re.compile(r".*(z|utc|gmt|:\d\d(\.\d+)? ?(utc|gmt)? ?[-+]\d\d:?(\d\d)?)", re.IGNORECASE)


@dataclass(frozen=True)
class Recorded:
    """Rows over any number of days."""

    times_s: list[float]
    time_zone: str


def tells_time(column: Column, is_first_of_several: bool) -> bool:
    if any(map(column.is_mostly, (words.is_weekday, words.is_time, words.is_date))):
        return True
    is_named = any(key.fullmatch(column.key) for key in (_HOUR_KEY, _TIME_KEY, _DAY_KEY))
    if (is_named or _unit_s(column)) and not _RATE_KEY.fullmatch(column.key):
        return True
    counts = [list(map(str, range(first, first + len(column.cells)))) for first in (0, 1)]
    return is_first_of_several and [text.lstrip("0") or "0" for text in column.texts] in counts


def times_of(columns: Sequence[Column], time_zone: str) -> Recorded | list[float]:
    """A list has hours of one day or of one week, from midnight on Monday."""
    days = [c for c in columns if c.is_mostly(words.is_weekday)]
    dates = [c for c in columns if c.is_mostly(words.is_date)]
    clocks = [c for c in columns if c not in days and c not in dates]
    if dates:
        return _dated(dates[0], clocks, time_zone)
    if numbered := [c for c in clocks if _DAY_KEY.fullmatch(c.key)]:
        message = "is ambiguous: some count days from Sunday, and others from Monday"
        raise InputError(numbered[0].problem(message, "write Mon to Sun, or dates"))
    if not clocks:
        raise InputError(days[0].problem("gives days, and no hours", "add a column of hours"))
    if not days:
        return _undated(clocks[0], time_zone)
    weekdays = _filled_down(days[0]).read(words.read_weekday)
    hours = clocks[0].read(words.read_hours)
    return [day * HOURS_PER_DAY + h % HOURS_PER_DAY for day, h in zip(weekdays, hours, strict=True)]


def _filled_down(column: Column) -> Column:
    """A pivot table names each day once."""
    cells = accumulate(column.cells, lambda last, cell: cell._replace(text=cell.text or last.text))
    return replace(column, cells=list(cells))


def _dated(dates: Column, clocks: Sequence[Column], time_zone: str) -> Recorded:
    """A time with no zone is one on the scenario's own clock."""
    day_first = day_comes_first(dates.texts)

    def moment(text: str) -> datetime:
        found = parse_moment(text, day_first)
        return found if _ZONED.fullmatch(text) else found.replace(tzinfo=ZoneInfo(time_zone))

    moments = _filled_down(dates).read(moment)
    clocks = [column for column in clocks if not _DAY_KEY.fullmatch(column.key)]
    if clocks and len({time.time() for time in moments}) == 1:
        hours = clocks[0].read(words.read_hours)
        moments = [time + timedelta(hours=h) for time, h in zip(moments, hours, strict=True)]
    return Recorded([time.timestamp() for time in moments], time_zone)


def _undated(column: Column, time_zone: str) -> Recorded | list[float]:
    if not column.is_mostly(is_number):
        return column.read(words.read_hours)
    numbers = column.read(partial(_read_offset, column.mark))
    for unit_s in UNIX_UNITS_S:
        if all(EARLIEST_UNIX_S <= number * unit_s < LATEST_UNIX_S for number in numbers):
            return Recorded([number * unit_s for number in numbers], time_zone)
    if not (stated_s := _unit_s(column)) and all(map(is_day_number, numbers)):
        raise InputError(column.problem("holds a spreadsheet's day numbers", DAY_NUMBER_FIX))
    if not stated_s and min(numbers) == 1 and max(numbers) % HOURS_PER_DAY == 0:
        message = "is ambiguous: hour 1 may begin at midnight, or at 01:00"
        raise InputError(column.problem(message, "number each hour by its start, from 0"))
    if not stated_s and max(numbers) < HOURS_PER_WEEK:
        return numbers
    if not stated_s and not _HOUR_KEY.fullmatch(column.key):
        fix = "end its heading in _s, _ms, _minutes or _hours"
        raise InputError(column.problem("does not say the unit of its times", fix))
    times_s = [A_MONDAY_S + number * (stated_s or SECONDS_PER_HOUR) for number in numbers]
    if max(times_s) >= LATEST_UNIX_S:
        raise InputError(column.problem("has a time that is decades off", "check its unit"))
    return Recorded(times_s, "UTC")


def _read_offset(mark: Mark | None, text: str) -> float:
    """Unix times in nanoseconds are too large for the usual reader of numbers."""
    number = float(text if text.isdecimal() else parse_number(text, mark))
    if number < 0:
        raise BadValueError(f"{quote(text)} is negative", "count times from 0")
    return number


def _unit_s(column: Column) -> float | None:
    last_word = column.key.rpartition("_")[2]
    return next((s for key, s in _UNIT_KEYS_S.items() if re.fullmatch(key, last_word)), None)
