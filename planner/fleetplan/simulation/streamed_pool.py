"""Serving more requests than memory holds, a stretch at a time."""

from bisect import bisect_left

import numpy as np

from fleetplan.simulation.kernel.state import BINS, NOBODY, RETRYING, Floats, Records
from fleetplan.simulation.routed_pool import RoutedPool
from fleetplan.simulation.runs import Run


class StreamedPool:
    """It holds the requests from the oldest unfinished one on."""

    def __init__(self, routed: RoutedPool, gap_bands: int) -> None:
        self._routed, self.server, self.engines = routed, routed.server, routed.engines
        self._retrying = np.zeros(0, np.int64)
        self.gap_bands = gap_bands

    def serve(self, requests: Records, until_s: float) -> tuple[Records, Floats]:
        """Route requests that come after all so far, and run until then.

        Returns the requests that were refused for good meanwhile, and the token gaps by band.
        """
        gaps, first = np.zeros((self.gap_bands, BINS)), len(self._routed.requests)
        self._routed.serve(requests, gaps, until_s)
        sent = self._routed.requests
        offered = np.concatenate(
            [self._retrying, first + np.flatnonzero(sent["engine"][first:] < 0)]
        )
        engines = sent["engine"][offered]
        self._retrying = offered[engines == RETRYING]
        return sent[offered[engines == NOBODY]], gaps

    def release(self, now_s: float) -> Run:
        """Let go of the whole seconds of arrivals that have all ended, in order of arrival."""
        requests = self._routed.requests
        unfinished = np.flatnonzero(requests["finished_s"] >= now_s)  # Engines may still hold them.
        running = unfinished[requests["engine"][unfinished] != NOBODY]
        times_s = requests["arrival_s"]
        count = bisect_left(times_s, np.floor(times_s[running[0]] if len(running) else now_s))
        self._retrying -= count
        return Run(self.server, self._routed.release(count), self.engines, np.zeros(0))
