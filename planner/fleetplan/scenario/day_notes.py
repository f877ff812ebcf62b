"""What the user should be told about their profiles, deadlines and hourly offers."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from fleetplan.scenario.bands import Band
from fleetplan.scenario.levels import MEANS_AGREE, arrival_shares, deadlines_of, has_profiles
from fleetplan.scenario.period import Period
from fleetplan.scenario.schema import Scenario

# A profile has each hour's highest rate on a busy day, so a true mean lies somewhat below its own.
LEAST_MEAN_SHARE = 2 / 3


def day_notes(scenario: Scenario, quarters: Sequence[Period]) -> Iterator[str]:
    for band in (band for band in scenario.bands if band.profile and not band.trace):
        if doubt := next(
            filter(None, (_doubt_on_the_mean(band, period) for period in quarters)), None
        ):
            yield f"{band.name}: {doubt}"
    deadlines = deadlines_of(scenario)
    for name, hours in deadlines.items():
        yield (
            f"{name}: it is planned as work that can wait {hours:g} h, so it needs a queue in "
            "front of the fleet that feeds it at the planned rate of each hour"
        )
    for band in (band for band in scenario.bands if band.name in deadlines and not band.profile):
        shares = (max(arrival_shares(band, period, deadlines[band.name])) for period in quarters)
        if min(shares) < 1 - MEANS_AGREE:
            yield (
                f"{band.name}: it is taken to arrive evenly at its mean, so its peak is not used; "
                "if it comes in bursts, give it a profile, or the last of a burst may be late"
            )
    is_hourly = scenario.has_hourly_offers
    if (
        (is_hourly or deadlines)
        and not has_profiles(scenario)
        and len(deadlines) < len(scenario.bands)
    ):
        gain = (
            "hourly nodes are paid all day" if is_hourly else "there is no trough for work to fill"
        )
        yield f"No band has a profile, so every hour is planned at the peak, and {gain}"


def _doubt_on_the_mean(band: Band, period: Period) -> str | None:
    peak, stated = period.peak_rps[band.name], period.busiest_mean_rps(band.name)
    implied = peak * fmean(band.week_shares)
    if stated is None or LEAST_MEAN_SHARE * implied <= stated <= (1 + MEANS_AGREE) * implied:
        return None
    outcome = "The fleet follows the profile, and the cost of a token your mean"
    if stated > implied:
        outcome = "The quiet hours are raised to give your mean"
    return (
        f"its profile gives a mean of {implied:,.4g} requests/s in {period.name}, and you state "
        f"{stated:,.4g}. Which is right? {outcome}"
    )
