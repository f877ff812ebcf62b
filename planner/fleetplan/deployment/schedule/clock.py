"""Times of the week on a wall clock, in minutes from midnight on Monday."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from fleetplan.scenario.clock import DAYS
from fleetplan.units import (
    DAYS_PER_WEEK,
    MINUTES_PER_DAY,
    MINUTES_PER_HOUR,
    MINUTES_PER_WEEK,
    SECONDS_PER_DAY,
    SECONDS_PER_MINUTE,
)

Minutes = NDArray[np.bool_]  # one flag for each minute of the week

EPOCH_MINUTE = 3 * MINUTES_PER_DAY  # Unix time begins on a Thursday.
# A plan need not be dated, and an export must not depend on the day that it is made.
FIRST_YEAR = 2025
LAST_YEAR = 2040


class Span(NamedTuple):
    """Minutes of the week. It may begin before the week does, or end after it."""

    start: int
    end: int


class Repeat(NamedTuple):
    """A span that begins at the same time on each of these days, from 0 for Monday."""

    days: tuple[int, ...]
    start: int
    length: int


class ClockChange(NamedTuple):
    unix_s: int
    before_s: int
    after_s: int
    """Both are the zone's offset from UTC."""


def minutes_in(spans: Iterable[Span]) -> Minutes:
    flags = np.zeros(MINUTES_PER_WEEK, bool)
    for start, end in spans:
        flags[np.arange(start, end) % MINUTES_PER_WEEK] = True
    return flags


def minutes_of(hours: Iterable[int]) -> Minutes:
    return minutes_in(
        Span(hour * MINUTES_PER_HOUR, (hour + 1) * MINUTES_PER_HOUR) for hour in hours
    )


def spans_of(flags: Minutes) -> list[Span]:
    """The runs of flagged minutes. Sunday night joins Monday morning."""
    if flags.all():
        return [Span(0, MINUTES_PER_WEEK)]
    ends = np.flatnonzero(~flags & np.roll(flags, 1))
    starts = np.flatnonzero(flags & ~np.roll(flags, 1))
    return [
        Span(int(start), int(start + ((ends - start) % MINUTES_PER_WEEK).min())) for start in starts
    ]


def repeats_of(spans: Iterable[Span]) -> list[Repeat]:
    days: dict[tuple[int, int], set[int]] = defaultdict(set)
    for start, end in spans:
        days[start % MINUTES_PER_DAY, end - start].add(start // MINUTES_PER_DAY % DAYS_PER_WEEK)
    return [Repeat(tuple(sorted(on_days)), *times) for times, on_days in sorted(days.items())]


def cron_days(days: Iterable[int]) -> str:
    """Cron counts from Sunday."""
    numbers = sorted((day + 1) % DAYS_PER_WEEK for day in days)
    return "*" if len(numbers) == DAYS_PER_WEEK else ",".join(map(str, numbers))


def cron_at(days: Iterable[int], minute: int) -> str:
    """A minute past midnight falls on the days that follow."""
    later, time = divmod(minute, MINUTES_PER_DAY)
    hour, past = divmod(time, MINUTES_PER_HOUR)
    return f"{past} {hour} * * {cron_days(day + later for day in days)}"


def _time_words(minute: int) -> str:
    return f"{minute % MINUTES_PER_DAY // MINUTES_PER_HOUR:02}:{minute % MINUTES_PER_HOUR:02}"


def times_words(flags: Minutes) -> str:
    """The times as in "07:52-08:00" or "Sat, Sun 07:52-08:00", for a message."""
    by_days: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for days, start, length in repeats_of(spans_of(flags)):
        by_days[days].append(f"{_time_words(start)}-{_time_words(start + length)}")
    return "; ".join(_days_words(days) + ", ".join(times) for days, times in by_days.items())


@cache
def clock_changes(time_zone: str) -> tuple[ClockChange, ...]:
    return tuple(_clock_changes(time_zone))


def offset_s(time_zone: str, unix_s: int) -> int:
    offset = datetime.fromtimestamp(unix_s, ZoneInfo(time_zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def first_second() -> int:
    return int(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC).timestamp())


def skipped_minutes(time_zone: str) -> Minutes:
    """The minutes that the clock leaves out, in some weeks, as it goes forward."""

    def minute(local_s: int) -> int:
        return EPOCH_MINUTE + local_s // SECONDS_PER_MINUTE

    return minutes_in(
        Span(minute(unix_s + before_s), minute(unix_s + after_s))
        for unix_s, before_s, after_s in clock_changes(time_zone)
    )


def _clock_changes(time_zone: str) -> Iterator[ClockChange]:
    last_s = int(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC).timestamp())
    for start_s, end_s in pairwise(range(first_second(), last_s, SECONDS_PER_DAY)):
        if (before_s := offset_s(time_zone, start_s)) != (after_s := offset_s(time_zone, end_s)):
            seconds = range(start_s, end_s + 1)
            first = bisect_left(
                seconds, True, key=lambda unix_s: offset_s(time_zone, unix_s) == after_s
            )
            yield ClockChange(seconds[first], before_s, after_s)


def _days_words(days: tuple[int, ...]) -> str:
    return "" if len(days) == DAYS_PER_WEEK else ", ".join(DAYS[day] for day in days) + " "
