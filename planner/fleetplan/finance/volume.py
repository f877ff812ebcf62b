"""The requests that a fleet really serves, on which every cost of a token rests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fleetplan.plans.fleet import Check
from fleetplan.plans.users import throughputs
from fleetplan.scenario import Band, Forecast, Period, Scenario
from fleetplan.scenario.demand import MEAN_UNITS
from fleetplan.units import SECONDS_PER_QUARTER


class Volume(NamedTuple):
    """What one band sends and receives in a quarter."""

    requests: float
    input_tokens: float
    output_tokens: float

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens


def volume_of(period: Period, band: Band, rps: float) -> Volume:
    requests, (prompt, reply) = rps * SECONDS_PER_QUARTER, period.mean_lengths(band)
    return Volume(requests, requests * prompt, requests * reply * band.samples)


def as_served(scenario: Scenario, period: Period, checks: Sequence[Check]) -> Period:
    """Users who are answered sooner than promised ask more often, as the replay shows."""
    got = throughputs(checks, "degraded") | throughputs(checks, "healthy")
    peaks, means = dict(period.peak_rps), dict(period.mean_rps)
    for band in scenario.bands:
        if (users := got.get(band.name)) and users.promised_requests_per_s:
            speedup = users.requests_per_s / users.promised_requests_per_s
            peaks[band.name] *= speedup
            if (mean_rps := means[band.name]) and not _states_a_mean_rate(scenario, band):
                means[band.name] = mean_rps * speedup
    return replace(period, peak_rps=peaks, mean_rps=means, cycles={})


def _states_a_mean_rate(scenario: Scenario, band: Band) -> bool:
    """`peak_to_mean` does not count, since it is a ratio of users."""
    rows = (scenario.forecast or Forecast()).rows_of(band.name)
    return any(demand.stated_units(MEAN_UNITS) for demand in (band, *rows))
