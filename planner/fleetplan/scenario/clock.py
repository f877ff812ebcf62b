"""Hours of a day or a week, as people read them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAYS = tuple(name[:3] for name in WEEKDAYS)


def hours_text(hours: Iterable[int], among: int = HOURS_PER_WEEK) -> str:
    """Such as `09:00-17:00` if every day is alike, or else `Mon-Fri 09:00-17:00; Sat 10:00-12:00`.

    They are hours of a week, or of a day if they are `among` 24.
    """
    chosen, days_by_text = set(hours), defaultdict(list)
    for day in range(len(DAYS)):
        of_day = [h for h in range(HOURS_PER_DAY) if (day * HOURS_PER_DAY + h) % among in chosen]
        spans = (f"{run[0]:02}:00-{run[-1] + 1:02}:00" for run in _runs(of_day))
        days_by_text[", ".join(spans)].append(day)
    if len(days_by_text) == 1:
        return next(iter(days_by_text))
    return "; ".join(f"{_days_text(days)} {text}" for text, days in days_by_text.items() if text)


def _days_text(days: list[int]) -> str:
    ends = (dict.fromkeys([DAYS[run[0]], DAYS[run[-1]]]) for run in _runs(days))
    return ", ".join(map("-".join, ends))


def _runs(numbers: list[int]) -> list[list[int]]:
    """Parts the numbers into runs of consecutive ones."""
    groups = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in groups]
