"""From rates with timestamps to a band's profile of 24 or 168 hours."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from fleetplan.scenario.clock import hours_text
from fleetplan.scenario.profiles import WEEK
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK, SECONDS_PER_DAY, SECONDS_PER_HOUR

A_MONDAY_S = datetime(2001, 1, 1, tzinfo=UTC).timestamp()  # where times with no dates are put
LEAST_WEEKS = 2  # With one, a holiday or an outage would be planned for every week.
DAY_SHORT_BY_S = 900  # A day's first and last requests come a little inside it.
PERCENT = 100


@dataclass(frozen=True)
class HourlyProfile:
    rates: tuple[float, ...]
    """The highest that each hour had on any day, in the unit of the samples."""
    unseen_hours: tuple[int, ...]
    """No sample fell in these, so they are taken at the peak."""

    @property
    def percents(self) -> tuple[int, ...]:
        """Of the peak, rounded up. The least is 1, so that the band is served in every hour."""
        shares = (rate / max(self.rates) for rate in self.rates)
        return tuple(max(math.ceil(round(share * PERCENT, 9)), 1) for share in shares)

    @property
    def lines(self) -> list[str]:
        """As a band's key in a drafted scenario. A week has a line for each day."""
        days = [
            ", ".join(map(str, self.percents[first : first + HOURS_PER_DAY]))
            for first in range(0, len(self.rates), HOURS_PER_DAY)
        ]
        if len(days) == 1:
            return [f"profile: [{days[0]}]"]
        return ["profile: [", *(f"  {day}," for day in days), "  ]"]

    @property
    def note(self) -> str | None:
        if not self.unseen_hours:
            return None
        hours = hours_text(self.unseen_hours, len(self.rates))
        return (
            f"Nothing was recorded at {hours}, so the profile has the peak there. "
            "Lower it if the service is idle then"
        )


def hourly_profile(
    samples: Iterable[tuple[float, float]], step_s: float, time_zone: str = "UTC"
) -> HourlyProfile | None:
    """None if the samples span less than a day, or are all zero.

    A sample is a Unix time and the rate over the `step_s` that begin then. They may come in any
    order. Leave out those of a gap, or give them as NaN: a zero says that the hour was idle.
    """
    zone, first_s, last_s = ZoneInfo(time_zone), math.inf, -math.inf
    highest: dict[int, float] = defaultdict(float)
    dates: dict[int, set[object]] = defaultdict(set)
    for start_s, rate in samples:
        if math.isnan(rate):
            continue
        first_s, last_s = min(first_s, start_s), max(last_s, start_s + step_s)
        for moment in _moments(start_s, step_s, zone):
            hour = moment.weekday() * HOURS_PER_DAY + moment.hour
            highest[hour] = max(highest[hour], rate)
            dates[hour].add(moment.date())
    if not is_a_day_or_more(last_s - first_s) or not any(highest.values()):
        return None
    is_weekly = all(len(dates[hour]) >= LEAST_WEEKS for hour in WEEK)
    return _folded(highest, HOURS_PER_WEEK if is_weekly else HOURS_PER_DAY)


def is_a_day_or_more(span_s: float) -> bool:
    return span_s >= SECONDS_PER_DAY - DAY_SHORT_BY_S


def _moments(start_s: float, step_s: float, zone: ZoneInfo) -> list[datetime]:
    """At least one in each hour that the step touches."""
    offsets_s = {*range(0, math.ceil(step_s), SECONDS_PER_HOUR), max(step_s - 1, 0)}
    return [datetime.fromtimestamp(start_s + offset_s, zone) for offset_s in offsets_s]


def _folded(highest: dict[int, float], hours: int) -> HourlyProfile:
    seen = [
        [highest[of_week] for of_week in WEEK[hour::hours] if of_week in highest]
        for hour in range(hours)
    ]
    peak = max(highest.values())
    return HourlyProfile(
        rates=tuple(max(rates, default=peak) for rates in seen),
        unseen_hours=tuple(hour for hour, rates in enumerate(seen) if not rates),
    )
