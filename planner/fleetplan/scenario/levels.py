"""A quarter's levels: sets of hours with one demand, taken at their highest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from fleetplan.scenario.bands import Band
from fleetplan.scenario.deadlines import ENGINE_SHARE, filling_rates
from fleetplan.scenario.horizon import periods
from fleetplan.scenario.hour_groups import grouped_hours
from fleetplan.scenario.period import Period
from fleetplan.scenario.profiles import WEEK
from fleetplan.scenario.schema import Scenario
from fleetplan.scenario.slo import Slo
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK, MS_PER_HOUR

Hours = tuple[int, ...]
FedShares = Mapping[str, Sequence[float]]
"""By band and level, in times its peak: the rate at which work that waits is fed, or to which
another band is raised for a handover."""

# These two only weigh one band against another, to group hours and to find troughs. They are round
# figures for a 70B model in FP8 on H100s, with replies decoded in large batches.
GPU_S_PER_PROMPT_TOKEN_AND_PARAMETER = 2e-15
PROMPT_TOKENS_PER_REPLY_TOKEN = 4
MEANS_AGREE = 0.1  # Profiles are typed in round figures, which move a mean by about this share.
SAME_SHARE = 1 + 1e-6  # Rates are divided and multiplied by a peak.


def has_profiles(scenario: Scenario) -> bool:
    return any(band.profile for band in scenario.bands)


def deadlines_of(scenario: Scenario) -> dict[str, float]:
    """The deadline in hours of each band that can wait, from the most urgent.

    Beside a profile, so can a band whose only limits give each request an hour or more in all.
    """
    found = {}
    for band in scenario.bands:
        whole_ms = [slo.e2e_ms for slo in band.slo if slo.e2e_ms]
        is_streamed = any(slo.ttft_ms or slo.tpot_ms or slo.itl_ms for slo in band.slo)
        is_patient = not is_streamed and min(whole_ms, default=0) >= MS_PER_HOUR
        if band.deadline_hours:
            found[band.name] = band.deadline_hours
        elif is_patient and has_profiles(scenario) and not band.has_users_or_a_trace:
            found[band.name] = min(min(whole_ms) / MS_PER_HOUR, HOURS_PER_WEEK)
    return dict(sorted(found.items(), key=lambda pair: pair[1]))


def hours_by_level(scenario: Scenario) -> list[Hours]:
    """Each level's hours, from the busiest down. They are the same in every quarter and future."""
    if not has_profiles(scenario):
        return [tuple(WEEK)]
    quarters, deadlines = periods(scenario), deadlines_of(scenario)
    keeps_troughs = bool(deadlines) or scenario.has_hourly_offers
    shapes = {band.name: band.week_shares for band in scenario.bands}
    shapes |= {name: _while_queued(shapes[name], hours) for name, hours in deadlines.items()}
    # Work that waits with the same pressure in every hour is served when others leave room.
    bands = [b for b in scenario.bands if b.name not in deadlines or min(shapes[b.name]) < 1]
    if not bands:
        return [tuple(WEEK)]
    work = [fmean(gpus_for(scenario, band, period) for period in quarters) for band in bands]
    weights = tuple(work) if any(work) else (1.0,) * len(work)
    by_hour = tuple(zip(*(shapes[band.name] for band in bands), strict=True))
    return grouped_hours(by_hour, weights, scenario.day.levels, keeps_troughs)


def _while_queued(arrivals: Sequence[float], deadline_hours: float) -> tuple[float, ...]:
    """For each hour, the highest arrivals among the hours whose work it may still have to serve."""
    reach = range(math.ceil(wait_hours(deadline_hours)) + 1)
    return tuple(max(arrivals[hour - back] for back in reach) for hour in WEEK)


def levels_of(
    scenario: Scenario,
    period: Period,
    grouping: Sequence[Hours],
    fed_shares: FedShares | None = None,
) -> list[Period]:
    """Work that waits fills the troughs, unless `fed_shares` say how it is fed."""
    deadlines = deadlines_of(scenario)
    if len(grouping) == 1 and not (deadlines or has_profiles(scenario)):
        return [period]
    shapes = {band.name: shape_in(band, period) for band in scenario.bands}
    shares = {
        name: [max(shape[h] for h in hours) for hours in grouping] for name, shape in shapes.items()
    }
    prompt = {
        b.name: gpus_for(scenario, b, period) for b in scenario.bands if b.name not in deadlines
    }
    busy_gpus = [
        sum(gpus * shares[b][n] for b, gpus in prompt.items()) for n in range(len(grouping))
    ]
    fed = {**filling_shares(scenario, period, grouping, busy_gpus), **(fed_shares or {})}
    shares |= {name: list(of_band) for name, of_band in fed.items()}

    def mean_rps(band: str, level: int) -> float | None:
        if (whole := period.mean_rps[band]) is None:
            return None
        if band in deadlines:
            served = fmean(shares[band], weights=list(map(len, grouping)))
            return whole * shares[band][level] / (served or 1)
        return whole * fmean(shapes[band][h] for h in grouping[level]) / fmean(shapes[band])

    return [
        replace(
            period,
            peak_rps={band: rps * shares[band][level] for band, rps in period.peak_rps.items()},
            mean_rps={band: mean_rps(band, level) for band in period.mean_rps},
            hours=hours,
            level=level,
        )
        for level, hours in enumerate(grouping)
    ]


def shape_in(band: Band, period: Period) -> tuple[float, ...]:
    """Its hours' shares of the peak. A mean too high for them draws them all toward the peak."""
    shape, peak_rps = band.week_shares, period.peak_rps[band.name]
    mean_rps, usual = period.busiest_mean_rps(band.name) or 0, fmean(shape)
    if band.trace or usual == 1 or mean_rps <= peak_rps * usual * (1 + MEANS_AGREE):
        return shape
    depth = max(1 - mean_rps / peak_rps, 0) / (1 - usual)
    return tuple(round(1 - (1 - share) * depth, 12) for share in shape)


def level_of_each_hour(grouping: Sequence[Hours]) -> tuple[int, ...]:
    levels = {hour: level for level, hours in enumerate(grouping) for hour in hours}
    return tuple(levels[hour] for hour in WEEK)


def level_changes(grouping: Sequence[Hours]) -> dict[int, tuple[int, int]]:
    """The hours at which the level changes, each with the level before it and its own."""
    levels = level_of_each_hour(grouping)
    return {h: (levels[h - 1], levels[h]) for h in WEEK if levels[h - 1] != levels[h]}


def uncovered_shares(
    scenario: Scenario, quarter: Period, sized: Mapping[str, float], hour: int
) -> dict[str, float]:
    """The bands that cannot wait and that ask more in this hour than `sized`, with what they ask.

    Both are shares of the band's peak.
    """
    waiting = deadlines_of(scenario)
    asked = {b.name: shape_in(b, quarter)[hour] for b in scenario.bands if b.name in sized}
    return {
        name: share
        for name, share in asked.items()
        if name not in waiting and share > sized[name] * SAME_SHARE
    }


def as_fed(band: Band, deadline_hours: float) -> Band:
    """Work that waits, as the engines meet it: its queue has used up most of its deadline."""
    most_ms = deadline_hours * ENGINE_SHARE * MS_PER_HOUR
    limits = band.slo if any(slo.e2e_ms for slo in band.slo) else (*band.slo, Slo(e2e_ms=most_ms))
    held = (
        slo.model_copy(update={"e2e_ms": slo.e2e_ms and min(slo.e2e_ms, most_ms)}) for slo in limits
    )
    return band.model_copy(update={"slo": tuple(held)})


def arrival_shares(band: Band, period: Period, deadline_hours: float) -> tuple[float, ...]:
    """The rate at which work that waits arrives in each hour, as a share of its peak.

    With no profile it may peak at any hour, and only a wait of a day evens that out.
    """
    peak, mean = period.peak_rps[band.name], period.busiest_mean_rps(band.name)
    if band.profile or not (peak and mean) or deadline_hours < HOURS_PER_DAY:
        return shape_in(band, period)
    return (round(mean / peak, 12),) * HOURS_PER_WEEK


def wait_hours(deadline_hours: float) -> float:
    return deadline_hours * (1 - ENGINE_SHARE)


def gpus_for(scenario: Scenario, band: Band, period: Period) -> float:
    """A rough count of the GPUs that the band takes at its peak."""
    if band.measured:
        return period.peak_rps[band.name] * min(m.tp / m.rps_per_replica for m in band.measured)
    inputs, outputs = period.mean_lengths(band)
    decoded = outputs * band.sequences * PROMPT_TOKENS_PER_REPLY_TOKEN
    parameters = scenario.model_of(band).active_parameters
    tokens_per_s = period.peak_rps[band.name] * (inputs * (1 - band.stated_hit_rate) + decoded)
    return tokens_per_s * parameters * GPU_S_PER_PROMPT_TOKEN_AND_PARAMETER


def filling_shares(
    scenario: Scenario, period: Period, grouping: Sequence[Hours], busy_gpus: Sequence[float]
) -> FedShares:
    """How waiting work is fed beside `busy_gpus`. The most urgent takes the troughs first."""
    deadlines, bands = deadlines_of(scenario), {band.name: band for band in scenario.bands}
    gpus, fed = {name: gpus_for(scenario, bands[name], period) for name in deadlines}, {}
    for name in sorted(deadlines, key=lambda name: (deadlines[name], gpus[name])):
        # The rounding gives bands that grow alike the same mix in every quarter.
        in_its_terms = tuple(float(f"{busy / (gpus[name] or 1):.6g}") for busy in busy_gpus)
        arrivals = arrival_shares(bands[name], period, deadlines[name])
        wait, levels = wait_hours(deadlines[name]), level_of_each_hour(grouping)
        fed[name] = filling_rates(arrivals, wait, levels, in_its_terms)
        busy_gpus = [busy + gpus[name] * s for busy, s in zip(busy_gpus, fed[name], strict=True)]
    return fed
