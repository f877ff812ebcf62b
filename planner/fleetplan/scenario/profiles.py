"""A band's shape over a day or a week, and the settings of the plan's schedule."""

from functools import cache, lru_cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from fleetplan.errors import suggest
from fleetplan.inputs.numbers import Mark
from fleetplan.inputs.quantities import Name, PositiveCount, Ratio
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.section import Section
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK

WEEK = range(HOURS_PER_WEEK)
"""Hour 0 begins at midnight on Monday."""
USUAL_LEVELS = 5  # Each further one takes as long to plan as the last, and saves less.
MOST_LEVELS = 24
USUAL_ZONE = "UTC"
PROFILE_FORMS = "give 24 rates from midnight, 168 from midnight on Monday, or {file: rates.csv}"


def _is_a_day_or_a_week(given: object) -> object:
    if not isinstance(given, list | tuple):
        raise BadValueError(f"{quote(given)} is not a list of rates", PROFILE_FORMS)
    if len(given) not in (HOURS_PER_DAY, HOURS_PER_WEEK):
        message = f"has {len(given):,} rates, and a day has 24 hours and a week 168"
        raise BadValueError(message, PROFILE_FORMS)
    return given


def _has_a_peak(rates: tuple[float, ...]) -> tuple[float, ...]:
    if not any(rates):
        raise BadValueError("is zero in every hour", "its highest rate stands for the band's peak")
    return rates


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())


def _known_zone(name: str) -> str:
    """Listing the zones opens hundreds of files, which the default does without."""
    if name != USUAL_ZONE and name not in _zones():
        fix = suggest(name, _zones())
        raise BadValueError(f"{quote(name)} is not a time zone such as Europe/Paris", fix)
    return name


HourlyRates = Annotated[
    tuple[Ratio, ...], BeforeValidator(_is_a_day_or_a_week), AfterValidator(_has_a_peak)
]
TimeZone = Annotated[Name, AfterValidator(_known_zone)]


class ProfileFile(Section):
    """A band's `profile` as a file, which `loading` replaces with its rates."""

    file: str
    column: Name | None = None
    sheet: Name | None = None
    decimal_mark: Mark | None = None


class Day(Section):
    time_zone: TimeZone = USUAL_ZONE
    """That of the profiles' hours, such as `Europe/Paris`. The exported schedule runs in it."""
    levels: Annotated[PositiveCount, Field(le=MOST_LEVELS)] = USUAL_LEVELS
    """The most levels that the hours are grouped into. More follow the profiles more closely, and
    take longer to plan."""


@lru_cache  # Each hour of each quarter asks for it.
def week_shares(rates: tuple[float, ...] | None) -> tuple[float, ...]:
    """Each hour of the week as a share of the peak. With no profile, all are at the peak."""
    rates = rates or (1.0,)
    highest = max(rates)
    return tuple(rates[hour % len(rates)] / highest for hour in WEEK)
