"""Requests that share a timestamp because the logger's clock is coarse, not because they burst."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetplan.traffic.trace import CHUNK_REQUESTS, CLOCK_DECIMALS

LEAST_TIED_SHARE = 0.01
FINEST_TICK_S = 0.005  # It is shorter than an engine step, so a finer one changes nothing.
USUAL_TICK_S = 1  # Whole seconds are a clock's, however even the traffic.
LONGEST_TICK_S = 5  # Mooncake's is 3 s. Longer whole gaps may as well be a job's.
TICK_QUANTILE = 0.05  # One stray timestamp would set the least gap.
SEED = 0


def spread_ties(
    arrival_s: NDArray[np.float64], columns: list[NDArray[Any]], stated_s: float | None
) -> list[str]:
    """In place: spread tied times if the clock is coarse. `order_ties` must have run."""
    tick_s = _detect_tick_s(arrival_s) if stated_s is None else stated_s
    if not tick_s:
        return []
    if stated_s is None and (tick_s > LONGEST_TICK_S or _is_paced(arrival_s, tick_s)):
        return [
            f"its requests come together every {tick_s:g} s, and are kept so. If that is only the "
            f"tick of its clock, set tick_s to {tick_s:g}, which takes a smaller fleet"
        ]
    _spread(arrival_s, columns, tick_s)
    return [
        f"its clock ticks every {tick_s:g} s. Each tick's requests are spread over it at random; "
        "if they truly came at once, set tick_s to 0"
    ]


def order_ties(arrival_s: NDArray[np.float64], columns: list[NDArray[Any]]) -> None:
    """In place: sort each timestamp's requests by the first two columns, so that the outcome
    does not depend on the order of the log's rows."""
    for chunk in _chunks(arrival_s):
        times = arrival_s[chunk]
        same = np.diff(times) == 0
        tied = chunk.start + np.flatnonzero(np.append(same, False) | np.append(False, same))
        order = tied[np.lexsort((columns[1][tied], columns[0][tied], arrival_s[tied]))]
        for column in columns:
            column[tied] = column[order]


def middle(column: NDArray[Any]) -> NDArray[Any]:
    """As much of a long log as it takes to judge its clock."""
    first = max(0, (len(column) - CHUNK_REQUESTS) // 2)
    return column[first : first + CHUNK_REQUESTS]


def whole_step_s(gaps_s: NDArray[np.float64]) -> float:
    """The step of which these gaps, all above 0, are whole multiples; or 0."""
    step_s = float(f"{np.quantile(gaps_s, TICK_QUANTILE, method='lower'):.3g}")
    # A clock's gaps are whole ticks. Bursts on a fine clock have gaps of any size.
    off_step = np.abs(gaps_s / step_s - np.rint(gaps_s / step_s))
    return step_s if np.median(off_step) < TICK_QUANTILE else 0


def _detect_tick_s(arrival_s: NDArray[np.float64]) -> float:
    gaps = np.diff(middle(arrival_s))
    steps = gaps[gaps > 0]
    if not steps.size or 1 - steps.size / gaps.size < LEAST_TIED_SHARE:
        return 0
    tick_s = whole_step_s(steps)
    return tick_s if tick_s >= FINEST_TICK_S else 0


def _is_paced(arrival_s: NDArray[np.float64], tick_s: float) -> bool:
    """Whether a job sends batches of one size. The ticks of a clock catch varying numbers."""
    sizes = np.unique(middle(arrival_s), return_counts=True)[1][1:-1]
    return tick_s > USUAL_TICK_S and sizes.size > 1 and not np.ptp(sizes)


def _spread(arrival_s: NDArray[np.float64], columns: list[NDArray[Any]], tick_s: float) -> None:
    """In place: move each request to a random time in its tick, as in a Poisson stream."""
    random = np.random.default_rng(SEED)
    for chunk in list(_chunks(arrival_s)):
        times = arrival_s[chunk]
        next_chunk = arrival_s[chunk.stop] if chunk.stop < len(arrival_s) else np.inf
        following = np.append(times, next_chunk)[np.searchsorted(times, times, "right")]
        offsets = random.random(len(times)) * np.minimum(tick_s, following - times)
        times += np.floor(offsets * 10**CLOCK_DECIMALS) / 10**CLOCK_DECIMALS
        times.round(CLOCK_DECIMALS, out=times)
        order = np.argsort(times, kind="stable")
        times.sort()
        for column in columns:
            column[chunk] = column[chunk][order]


def _chunks(arrival_s: NDArray[np.float64]) -> Iterator[slice]:
    """Cut between timestamps only."""
    starts = np.unique(np.searchsorted(arrival_s, arrival_s[::CHUNK_REQUESTS])).tolist()
    return (slice(start, stop) for start, stop in pairwise([*starts, len(arrival_s)]))
