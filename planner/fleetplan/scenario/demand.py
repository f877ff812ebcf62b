"""Demand in the units that people know it in, and the request rates that follow."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from fleetplan.inputs.quantities import Amount, Growth, Ratio
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.scenario.limits import MOST_RPS
from fleetplan.scenario.users import ThinkTime, ThinkTimes
from fleetplan.units import QUARTERS_PER_YEAR, SECONDS_PER_DAY

PEAK_UNITS = ("peak_rps", "peak_concurrent_users")
MEAN_UNITS = ("mean_rps", "requests_per_day", "tokens_per_day")
UNITS = (*PEAK_UNITS, *MEAN_UNITS)
UNITS_FIX = (
    "give peak_rps; requests_per_day or tokens_per_day with peak_to_mean; "
    "or peak_concurrent_users with think_time_s"
)
SEAT_WORDS = (
    r"(^|_)(seats?|licen[cs]es?|subscribers?|headcount|employees|[mwd]aus?)(_|$)"
    r"|^((total|monthly|weekly|daily|named|registered|active)_)*users$"
)
SEATS_REASON = (
    "a count of seats is not demand: it says nothing of how many people are active at the peak "
    "or how often each sends a request"
)

Rate = Annotated[Amount, Field(le=MOST_RPS)]


class Rates(NamedTuple):
    peak_rps: float | None
    mean_rps: float | None


class Demand(Section):
    peak_rps: Rate | None = None
    """Requests a second at the peak. With a trace, it scales the trace's busiest 60 s to this."""
    mean_rps: Rate | None = None
    """Requests a second around the clock, for the cost per token."""
    requests_per_day: Amount | None = None
    """In place of `mean_rps`. With `peak_to_mean` it gives the peak."""
    tokens_per_day: Amount | None = None
    """Likewise, counting input and output tokens together."""
    peak_to_mean: Annotated[Ratio, Field(ge=1)] | None = None
    """The peak rate over the mean rate."""
    peak_concurrent_users: Amount | None = None
    """Users active at the peak, in place of `peak_rps`. Each waits for a reply, thinks, and then
    asks again."""
    think_time_s: ThinkTime | None = None
    """From one user's reply to their next request: quantiles, or one number, which is the mean of
    an exponential distribution."""

    @property
    def mean_think_s(self) -> float:
        """The mean pause, or 0 if none is given."""
        think = self.think_time_s
        return think.mean_s if isinstance(think, ThinkTimes) else think or 0.0

    @property
    def peak_over_mean(self) -> float | None:
        """The ratio as it is stated, or as a band's profile has it."""
        return self.peak_to_mean

    def stated_units(self, among: tuple[str, ...] = UNITS) -> list[str]:
        return [unit for unit in among if getattr(self, unit) is not None]

    def rates(
        self, tokens_per_request: float, reply_s: float, band: "Demand | None" = None
    ) -> Rates:
        """Users' rate is the least that they are promised, when each reply takes `reply_s`.

        `band` lends a forecast's row the `peak_to_mean` or `think_time_s` that it lacks.
        """
        ratio = self.peak_over_mean or (band.peak_over_mean if band else None)
        think_s = self.mean_think_s or (band.mean_think_s if band else None)
        peak, mean = self.peak_rps, self.mean_rps
        if self.peak_concurrent_users is not None and think_s:
            peak = self.peak_concurrent_users / (think_s + reply_s)
        if self.requests_per_day is not None:
            mean = self.requests_per_day / SECONDS_PER_DAY
        if self.tokens_per_day is not None:
            mean = self.tokens_per_day / tokens_per_request / SECONDS_PER_DAY
        if ratio and mean is not None and not self.stated_units(PEAK_UNITS):
            peak = mean * ratio
        if ratio and peak is not None and mean is None:
            mean = peak / ratio
        return Rates(peak, mean)

    def why_no_peak(self) -> tuple[str, str]:
        """A message and a fix, for when `rates` has no peak."""
        if self.peak_concurrent_users is not None:
            return "peak_concurrent_users needs think_time_s", "add think_time_s to the band"
        if units := self.stated_units():
            message = f"{units[0]} is an average, and a fleet is sized for the peak"
            return message, "add peak_to_mean to the band, such as 2.5, or a profile"
        return "has no demand", UNITS_FIX

    @model_validator(mode="after")
    def _says_each_rate_once(self) -> Self:
        peaks, means = self.stated_units(PEAK_UNITS), self.stated_units(MEAN_UNITS)
        for rivals in (peaks, means):
            if len(rivals) > 1:
                message = f"says the same as {rivals[0]}"
                raise BadValueError(message, "keep one of them", (rivals[1],))
        if peaks and means and self.peak_to_mean:
            message = f"already follows from {peaks[0]} and {means[0]}"
            raise BadValueError(message, "keep two of the three", ("peak_to_mean",))
        return self


class Growing(Section):
    growth_per_quarter: Growth | None = None
    """Compound growth of demand; the first quarter is ungrown. A band's own comes before the
    forecast's."""
    growth_per_year: Growth | None = None
    """The same, by the year."""

    @property
    def quarterly_factor(self) -> float | None:
        if self.growth_per_year is not None:
            return float((1 + self.growth_per_year) ** (1 / QUARTERS_PER_YEAR))
        return None if self.growth_per_quarter is None else 1 + self.growth_per_quarter

    @model_validator(mode="after")
    def _grows_one_way(self) -> Self:
        if self.growth_per_quarter is not None and self.growth_per_year is not None:
            message = "says the same as growth_per_quarter"
            raise BadValueError(message, "keep one of them", ("growth_per_year",))
        return self
