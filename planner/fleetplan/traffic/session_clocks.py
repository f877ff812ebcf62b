"""Logs whose times start again from 0 in each session, and so show no traffic as they stand."""

import numpy as np
from numpy.typing import NDArray

from fleetplan.errors import InputError, Problem
from fleetplan.scenario.limits import LONGEST_LOG_DAYS
from fleetplan.traffic.ambiguities import no_sessions, question
from fleetplan.traffic.rows import NEARLY_ALL, NO_KEY, Rows, share
from fleetplan.units import SECONDS_PER_DAY

SEED = 0
LEAST_SESSIONS = 10  # Fewer may well start together by chance, on a coarse clock.


def start_sessions(rows: Rows, gap_s: float | None, file: str) -> list[str]:
    """Starts sessions that each have their own clock at random times, `gap_s` apart on average."""
    if gap_s == 0 or (gap_s is None and rows.arrival_s.min() > 0):
        return []
    keys = _clock_keys(rows)
    if gap_s is None:
        if keys.size and _all_start_at_zero(rows, keys):
            message = "has times that start from 0 in each session. When do the sessions start?"
            answers = {
                "SECONDS": "to start them so far apart on average",
                "0": "if they truly began at once",
            }
            raise question(file, message, "session_gap_s", answers)
        return []
    if not keys.size:
        raise no_sessions(file, "session_gap_s")
    sessions, session_of = np.unique(keys, return_inverse=True)
    if gap_s * len(sessions) > LONGEST_LOG_DAYS * SECONDS_PER_DAY:
        message = f"would last over the limit of {LONGEST_LOG_DAYS} days"
        raise InputError(Problem(message, file, fix="give a smaller --session-gap-s"))
    starts_s = np.random.default_rng(SEED).uniform(0, gap_s * len(sessions), len(sessions))
    rows.arrival_s += starts_s[session_of]
    return [f"its {len(sessions):,} sessions start at random times, {gap_s:g} s apart on average"]


def _clock_keys(rows: Rows) -> NDArray[np.uint64]:
    """The sessions, told by their column or else by where the file's times go back to 0."""
    times = rows.arrival_s
    steps_back = np.append(False, times[1:] < times[:-1])
    if rows.sessions.size and _all_start_at_zero(rows, rows.sessions):
        return rows.sessions
    if share(times[steps_back] == 0) >= NEARLY_ALL:
        return np.cumsum(steps_back, dtype=np.uint64) + np.uint64(1)
    return rows.sessions


def _all_start_at_zero(rows: Rows, keys: NDArray[np.uint64]) -> bool:
    at_zero = np.unique(keys[(rows.arrival_s == 0) & (keys != NO_KEY)])
    if len(at_zero) < LEAST_SESSIONS:
        return False
    # A job that sends for every user at fixed times starts them together too, and keeps them so.
    _, requests = np.unique(rows.arrival_s, return_counts=True)
    stay_together = np.median(requests) >= NEARLY_ALL * len(at_zero)
    return len(at_zero) >= NEARLY_ALL * len(np.unique(keys)) and not stay_together
