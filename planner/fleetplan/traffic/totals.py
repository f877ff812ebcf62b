"""Tables of totals by day, hour or minute, which look like logs and hold no requests."""

import numpy as np

from fleetplan.errors import InputError, Problem
from fleetplan.traffic.rows import NEARLY_ALL, Rows, Tokens, share
from fleetplan.traffic.ticks import middle, whole_step_s
from fleetplan.units import SECONDS_PER_HOUR

SHORTEST_PERIOD_S = 10
LEAST_PERIODS = 3
MOST_ROWS_A_PERIOD = 20  # Totals have one for each model or tenant, and a job sends more.
SMALL_REQUEST_TOKENS = 2048  # Hourly sums with a lower median would be too little traffic to plan.
LARGE_REQUEST_TOKENS = 8192  # Sums of a few requests reach this median.
LARGE_REPLY_TOKENS = 1000
LONGEST_REPLY_TOKENS = 65_536  # No real replies reach this median.


def refuse_totals(rows: Rows, file: str) -> None:
    """Totals show in their figures: a few large rows at each of some evenly spaced times."""
    inputs, outputs = middle(rows.inputs), middle(rows.outputs)
    prompt, reply = np.median(inputs), np.median(outputs)
    if reply > LONGEST_REPLY_TOKENS:
        raise totals_error(file, f"has a median output of {reply:,.0f} tokens")
    times = np.unique(middle(rows.arrival_s))
    if len(times) < LEAST_PERIODS or not np.ptp(inputs):
        return
    period_s = whole_step_s(np.diff(times))
    is_sparse = len(inputs) <= MOST_ROWS_A_PERIOD * len(times)
    is_hourly = period_s >= SECONDS_PER_HOUR and is_sparse and prompt > SMALL_REQUEST_TOKENS
    is_large = prompt > LARGE_REQUEST_TOKENS and reply > LARGE_REPLY_TOKENS
    if is_hourly or (period_s >= SHORTEST_PERIOD_S and is_large):
        sign = f"has rows every {period_s:,.0f} s, with a median input of {prompt:,.0f} tokens"
        raise totals_error(file, sign)


def counts_requests(counts: Tokens) -> bool:
    """Whether a column such as `count` holds several requests a row, and not the row's number."""
    return bool(counts.max() > 1) and share(np.diff(counts) == 1) < NEARLY_ALL


def totals_error(file: str, sign: str) -> InputError:
    fix = (
        "export one row for each request, or state the demand as a band's peak_rps and lengths. "
        "If each row is one request, give --counts per-request (in a scenario, the trace's counts)"
    )
    return InputError(Problem(f"{sign}, so its rows are totals and not requests", file, fix=fix))
