"""A run of drawn requests at a steady rate, which can be extended."""

import math

import numpy as np

from fleetplan.simulation.arrivals import steady_requests, with_rare_raised
from fleetplan.simulation.kernel.state import BINS, REQUEST, Floats
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.routed_pool import NO_REQUESTS, RoutedPool
from fleetplan.simulation.run_lengths import MOST_REQUESTS, mean_rps, requests_of_a_rare_band
from fleetplan.simulation.runs import Run
from fleetplan.simulation.sample import SLICES, Sample
from fleetplan.simulation.tally import gap_bands
from fleetplan.simulation.user_streams import user_streams

FEWEST_IN_A_STRETCH = 64  # requests, so that a run does not end in many tiny stretches


class SteadyRun:
    """Its engines stand where the last request arrived. A sample drains a copy of them."""

    def __init__(self, pool: SimulatedPool, seed: int) -> None:
        self.pool, self._seed = pool, seed
        rare_share = requests_of_a_rare_band(pool.load) / MOST_REQUESTS
        self._load = with_rare_raised(pool.load, min(rare_share, 1 / SLICES / len(pool.load)))
        self._routed = RoutedPool(pool.server, pool.replicas, seed, self._load, pool.lost_share)
        self._gaps = np.zeros((SLICES, gap_bands(pool.load), BINS))
        self._has_users = bool(user_streams(pool.load))
        self._sample: Sample | None = None
        self._drawn, self._unsent, self._now_s = 0, NO_REQUESTS, 0.0

    def sample(self, count: int) -> Sample:
        """Of at least `count` requests. Only users may send a few more than were asked for."""
        if self._sample is None or count > len(self._routed.requests):
            self._extend(count)
            drained = self._routed.drained(self._gaps[-1].copy())
            run = Run(self.pool.server, drained.requests, drained.engines, self._gaps)
            self._sample = Sample(self.pool.load, (run,), is_steady=True)
        return self._sample

    def _extend(self, count: int) -> None:
        first = len(self._routed.requests)
        if count > self._drawn:
            self._draw(count - self._drawn)
        if not self._gaps.size:
            self._serve(count, self._gaps[0])
            return
        # Token gaps are counted by slice, so the earlier slices are merged into longer ones.
        earlier, self._gaps = self._gaps, np.zeros_like(self._gaps)
        np.add.at(self._gaps, np.arange(SLICES) * first // count, earlier)
        for number in range(SLICES):
            self._serve(count * (number + 1) // SLICES, self._gaps[number])

    def _draw(self, count: int) -> None:
        """Draw so many more requests, less those that users will send."""
        numbers, self._drawn = range(self._drawn, self._drawn + count), self._drawn + count
        requests = steady_requests(self._load, numbers, self._seed)
        if len(self._unsent):
            requests = np.concatenate([self._unsent, requests], dtype=REQUEST)
        self._unsent = requests

    def _serve(self, count: int, gaps: Floats) -> None:
        """Serve until so many have been sent in all."""
        while (missing := count - len(self._routed.requests)) > 0:
            due, until_s = self._next_stretch(missing) if self._has_users else (missing, -math.inf)
            self._routed.serve(self._unsent[:due], gaps, until_s)
            self._unsent = self._unsent[due:]

    def _next_stretch(self, missing: int) -> tuple[int, float]:
        """Its timed requests, and its end. Users may ask far faster than they are promised."""
        promised_rps = mean_rps(self._load)
        rps = max(len(self._routed.requests) / (self._now_s or 1), promised_rps)
        doubling_s = self._now_s + FEWEST_IN_A_STRETCH / promised_rps
        self._now_s += min(max(missing, FEWEST_IN_A_STRETCH) / rps, doubling_s)
        while self._drawn < self._now_s * promised_rps:
            self._draw(self._drawn)
        return int(np.searchsorted(self._unsent["arrival_s"], self._now_s)), self._now_s
