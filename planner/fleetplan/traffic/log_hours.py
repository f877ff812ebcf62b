"""The part of a log that falls in given hours of the week."""

from collections.abc import Container, Mapping
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from fleetplan.traffic.profiles import A_MONDAY_S, is_a_day_or_more
from fleetplan.traffic.trace import CLOCK_DECIMALS, Trace, busiest_minute
from fleetplan.units import HOURS_PER_DAY

SLOT_S = 900  # Every time zone's hours begin on a quarter of an hour.


def shows_its_hours(trace: Trace) -> bool:
    """A day or more with no dates counts from midnight on Monday, as its drafted profile does."""
    return _is_dated(trace) or is_a_day_or_more(trace.span_s)


def log_during(log: Mapping[str, Trace], hours: Container[int], time_zone: str) -> dict[str, Trace]:
    """By band. One with no request in those hours is left out."""
    parts = {band: _during(trace, hours, time_zone) for band, trace in log.items()}
    return {band: part for band, part in parts.items() if part}


def _during(trace: Trace, hours: Container[int], time_zone: str) -> Trace | None:
    arrival_s = trace.log.arrival_s[trace.rows]
    shift_s, zone = (0.0, time_zone) if _is_dated(trace) else (A_MONDAY_S - trace.start_s, "UTC")
    slots, slot_of_row = np.unique((arrival_s + shift_s) // SLOT_S, return_inverse=True)
    moments = (datetime.fromtimestamp(slot * SLOT_S, ZoneInfo(zone)) for slot in slots)
    is_inside = np.array([at.weekday() * HOURS_PER_DAY + at.hour in hours for at in moments])
    if not (kept := is_inside[slot_of_row]).any():
        return None
    peak_start_s, peak_rps = busiest_minute(arrival_s[kept], trace.span_s)
    peak_start_s = round(peak_start_s - trace.start_s, CLOCK_DECIMALS)
    return replace(trace, rows=trace.rows[kept], peak_rps=peak_rps, peak_start_s=peak_start_s)


def _is_dated(trace: Trace) -> bool:
    return trace.clock == "utc"
