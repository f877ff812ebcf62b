"""Which requests of a log the acceptance benchmark sends.

A benchmark tool gives one percentile for a whole run, in which quiet minutes would hide a bad peak.
So the run is made of the windows in which the plan is nearest to its limits.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.deployment.benchmark.durations import LONGEST_RUN_S
from fleetplan.plans.fleet import Check
from fleetplan.reports.latency_rows import share_of_limit
from fleetplan.simulation.kernel.state import REQUEST, Records
from fleetplan.simulation.log_replay import SHORTEST_REPLAY_S
from fleetplan.simulation.playback import Playback, traced_requests
from fleetplan.simulation.streams import Load, unabridged
from fleetplan.traffic.excerpts import LEAD_IN_S
from fleetplan.traffic.windows import Window, merged

LONGEST_UNCUT_S = 2 * LONGEST_RUN_S


def logged_parts(
    load: Load, checks: Sequence[Check], seed: int, warm_up_s: float = 0
) -> tuple[list[Records], float]:
    """Each band's requests, and how long those after the warm-up take."""
    requests = _logged_requests(load, checks, seed, warm_up_s)
    parts = [requests[requests["band"] == number] for number in range(len(load))]
    return parts, max(float(requests["arrival_s"][-1]) - warm_up_s, 1.0)


def _logged_requests(
    load: Load, checks: Sequence[Check], seed: int, warm_up_s: float = 0
) -> Records:
    """The requests, timed from the start of the warm-up. `checks` are those of the pool."""
    playback = Playback(unabridged(load), 1, seed)
    requests = _joined(playback, merged(_windows(playback, checks)))
    if not len(requests):
        requests = traced_requests(load, seed)
    if np.ptp(requests["arrival_s"]) > LONGEST_UNCUT_S:
        requests = _busiest_hour(requests)
    start_s = float(requests["arrival_s"][0]) - warm_up_s
    if warm_up_s:
        earlier = playback.between(start_s, start_s + warm_up_s)
        requests = np.concatenate([earlier, requests], dtype=REQUEST)
    requests["arrival_s"] -= start_s
    return requests


def _windows(playback: Playback, checks: Sequence[Check]) -> Iterator[Window]:
    """A short log is repeated, as in the plan. A band that is judged over hours has no window."""
    if playback.lap_s < SHORTEST_REPLAY_S:
        yield Window(0, playback.lap_s * math.ceil(SHORTEST_REPLAY_S / playback.lap_s))
        return
    for stream, _ in playback.load:
        of_band = (check for check in checks if check.band == stream.band.name)
        tightest = max(of_band, key=share_of_limit, default=None)
        if not tightest or not tightest.worst_window_s:
            continue
        start_s, end_s = tightest.worst_window_s
        shift_s = -playback.time_in_log(stream, 0) % stream.trace.span_s if stream.trace else 0
        if end_s - start_s <= LONGEST_UNCUT_S:
            yield Window(start_s + shift_s - LEAD_IN_S, end_s + shift_s)


def _joined(playback: Playback, windows: list[Window]) -> Records:
    """The windows follow one another with no pause."""
    parts, clock_s = [np.zeros(0, REQUEST)], min((start_s for start_s, _ in windows), default=0)
    for start_s, end_s in windows:
        parts.append(playback.between(start_s, end_s))
        parts[-1]["arrival_s"] += clock_s - start_s
        clock_s += end_s - start_s
    return np.concatenate(parts, dtype=REQUEST)


def _busiest_hour(requests: Records) -> Records:
    times_s = requests["arrival_s"]
    ends = np.searchsorted(times_s, times_s + LONGEST_RUN_S)
    start = int(np.argmax(ends - np.arange(len(ends))))
    return requests[start : ends[start]]
