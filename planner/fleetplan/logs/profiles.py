"""The profiles of a log's bands."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from fleetplan.arrays import Floats
from fleetplan.logs.busy_hours import BusyHours, busy_hours
from fleetplan.scenario import Edges
from fleetplan.traffic.profiles import A_MONDAY_S, HourlyProfile, hourly_profile, is_a_day_or_more
from fleetplan.traffic.reader import Log
from fleetplan.traffic.traces import within
from fleetplan.units import HOURS_PER_DAY, SECONDS_PER_HOUR

LEAST_IDLE_DAYS = 3  # An hour that is silent on fewer may only be missing from the log.
# Bands with one profile are replayed as they were logged. Those with their own are made to peak
# together within each level, which costs about this much, so they must save more.
LEAST_SAVING_APART = 0.1


def log_profiles(
    log: Log, bands: Mapping[str, Edges | None], time_zone: str
) -> dict[str, HourlyProfile]:
    """Each band's profile, if the log lasts a day. With no dates, hours count from its start."""
    if not is_a_day_or_more(log.span_s):
        return {}
    zone, first_s = (time_zone if log.is_dated else "UTC"), float(log.arrival_s[0])
    shift_s = 0.0 if log.is_dated else A_MONDAY_S - first_s
    starts_s = _known_hours(log, _start_of_day_s(first_s, zone) if log.is_dated else first_s)
    measured = [busy_hours(log, within(log, edges), starts_s) for edges in bands.values()]
    shares = [band.shares for band in measured]
    if len(measured) > 1:
        whole = busy_hours(log, within(log, None), starts_s)
        together = np.max([whole.shares, *shares], axis=0)
        # The turns of a session keep their order in a replay, so their bands cannot be moved apart.
        if log.tree or _burst_together(measured, whole) or not _save_apart(measured, together):
            shares = [together] * len(measured)
    profiles = (
        hourly_profile(zip(starts_s + shift_s, band, strict=True), SECONDS_PER_HOUR, zone)
        for band in shares
    )
    return {name: profile for name, profile in zip(bands, profiles, strict=True) if profile}


def _start_of_day_s(time_s: float, time_zone: str) -> float:
    moment = datetime.fromtimestamp(time_s, ZoneInfo(time_zone))
    return moment.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()


def _known_hours(log: Log, origin_s: float) -> Floats:
    """The starts of the hours that have a request.

    With enough days, the silent hours of those days count too.
    """
    hours, row = [], 0
    while row < len(log.arrival_s):
        hours.append((log.arrival_s[row] - origin_s) // SECONDS_PER_HOUR)
        end_s = origin_s + (hours[-1] + 1) * SECONDS_PER_HOUR
        row = max(int(np.searchsorted(log.arrival_s, end_s)), row + 1)
    known, days = np.unique(hours), np.unique(np.array(hours) // HOURS_PER_DAY)
    if len(days) >= LEAST_IDLE_DAYS:
        whole_days = np.add.outer(days * HOURS_PER_DAY, range(HOURS_PER_DAY)).ravel()
        known = whole_days[(known[0] <= whole_days) & (whole_days <= known[-1])]
    return np.asarray(origin_s + known * SECONDS_PER_HOUR)


def _burst_together(bands: Sequence[BusyHours], whole: BusyHours) -> bool:
    """Whether the log has a burst above any one band's on top of the others' busiest minutes."""
    excess = np.max([band.bursts - band.steady for band in bands], axis=0).clip(min=0)
    return bool((whole.bursts > sum(band.steady for band in bands) + excess).any())


def _save_apart(bands: Sequence[BusyHours], together: Floats) -> bool:
    """Whether the bands' own profiles are enough lighter than the one that covers them all."""
    tokens = [band.steady[0, 1:].sum() for band in bands]
    apart = np.average([band.shares.mean() for band in bands], weights=tokens)
    return bool(apart < (1 - LEAST_SAVING_APART) * together.mean())
