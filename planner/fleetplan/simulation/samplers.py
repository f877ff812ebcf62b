"""Samples of one pool on one seed. A longer one extends the last, and does not start again.

A sample's `length` is a multiple of the requests that its load usually needs.
"""

import math

import numpy as np

from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.log_replay import (
    SHORTEST_REPLAY_S,
    LogReplay,
    LogSample,
    has_windows,
    replay_busiest_window,
    replay_log,
)
from fleetplan.simulation.miss_ratios import fails_surely
from fleetplan.simulation.playback import Playback, lap_s
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.run_lengths import (
    LONGEST_REPLAY,
    MOST_REQUESTS,
    likely_requests_to_settle,
    replay_requests,
    requests_needed,
    requests_of_a_rare_band,
    whole_run,
)
from fleetplan.simulation.runs import run_open_loop
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.steady_run import SteadyRun
from fleetplan.simulation.streams import Stream
from fleetplan.simulation.tally import gap_bands
from fleetplan.simulation.user_streams import simulates_cache
from fleetplan.units import SECONDS_PER_DAY

PILOT_LENGTH = 1 / 8
LONGEST_SETTLING = 2**17  # requests; a pool that needs more is simulated with fewer replicas
SETTLING_SHARE = 0.85  # of those requests, which such a smaller pool is sized to need
LEAST_REPLAYS = 4  # of a log that is scaled, and so varies with the seed
MOST_REPLAYS = 32
SEEDS_PER_SAMPLE = 1000  # One is for each replay.
LONE_REQUESTS = 1000  # They come a day apart, so that none meets another.


class SteadySampler:
    """For drawn traffic. A run goes on until its queues have settled, unless it fails before."""

    def __init__(self, pool: SimulatedPool, seed: int) -> None:
        self._run, self._seed = SteadyRun(pool, seed), seed
        self._needed = requests_needed(pool.load)
        self._to_settle = likely_requests_to_settle(pool.load)

    def pilot(self) -> Sample:
        return self.sample(PILOT_LENGTH)

    def sample(self, length: float) -> Sample:
        part = min(length, 1)
        while True:
            self._slice_to_settle()
            count = whole_run(max(self._needed * length / part, self._to_settle))
            sample = self._run.sample(round(count * part))
            self._to_settle = sample.requests_to_settle()
            is_longest = count == MOST_REQUESTS and not self._can_be_sliced
            if self._to_settle <= count or is_longest or fails_surely(sample):
                return sample

    @property
    def _can_be_sliced(self) -> bool:
        """Among fewer replicas, a request would find its prefix more often."""
        return self._run.pool.replicas > 1 and not simulates_cache(self._run.pool.load)

    def _slice_to_settle(self) -> None:
        pool, longest = self._run.pool, max(self._needed, LONGEST_SETTLING)
        if self._to_settle > longest and self._can_be_sliced:
            kept = max(int(pool.replicas * longest / self._to_settle * SETTLING_SHARE), 1)
            self._to_settle *= kept / pool.replicas
            self._run = SteadyRun(pool.sliced(kept), self._seed)


class LogSampler:
    """For traffic with logs. A longer sample has more replays."""

    def __init__(self, pool: SimulatedPool, seed: int, keeps_minutes: bool) -> None:
        self._pool, self._keeps_minutes = pool, keeps_minutes
        self._windows, self._replays = list[LogReplay](), list[LogReplay]()
        # A pool's share of a log is the same requests on every seed, so that a fleet which passes
        # its own log once always does. Where whole sessions land is chance, and it matters.
        is_as_logged = all(stream.trace and amount <= 1 for stream, amount in pool.load)
        is_as_logged = is_as_logged and not simulates_cache(pool.load)
        self._is_exact = is_as_logged and all(amount == 1 for _, amount in pool.load)
        self._first_seed = 0 if is_as_logged else seed * SEEDS_PER_SAMPLE

    def pilot(self) -> Sample:
        return self._first_windows(1) or self._first_replays(1)

    def busiest_windows(self) -> Sample | None:
        """One from each usual replay, which fails if it does. None if the log is too short."""
        return self._first_windows(self._replays_for(1))

    def sample(self, length: float) -> Sample:
        return self._first_replays(self._replays_for(length))

    def _first_windows(self, count: int) -> Sample | None:
        if not has_windows(self._pool):
            return None
        for number in range(len(self._windows), count):
            self._windows.append(replay_busiest_window(self._pool, self._playback(number)))
        return LogSample.of(self._windows[:count])

    def _first_replays(self, count: int) -> Sample:
        pool, keeps_minutes = self._pool, self._keeps_minutes
        for number in range(len(self._replays), count):
            playback = self._playback(number)
            replayed = replay_log(
                pool.server, pool.replicas, playback, keeps_minutes, pool.lost_share
            )
            self._replays.append(replayed)
        return LogSample.of(self._replays[:count])

    def _playback(self, number: int) -> Playback:
        least_count = math.ceil(requests_of_a_rare_band(self._pool.load) / MOST_REPLAYS)
        return Playback(self._pool.load, least_count, self._first_seed + number)

    def _replays_for(self, length: float) -> int:
        load = self._pool.load
        if length < 1 or self._is_exact:
            return 1
        per_replay = replay_requests(load) * max(SHORTEST_REPLAY_S / lap_s(load), 1)
        wanted = length * np.clip(requests_needed(load) / per_replay, LEAST_REPLAYS, MOST_REPLAYS)
        fewest = min(LEAST_REPLAYS, LEAST_REPLAYS * LONGEST_REPLAY / per_replay)
        return math.ceil(min(wanted, max(2 * MOST_REQUESTS / per_replay, fewest)))


def sampler_of(
    pool: SimulatedPool, seed: int, keeps_minutes: bool = False
) -> SteadySampler | LogSampler:
    """A log's worst minutes are only shown, so a search need not keep them."""
    has_log = any(stream.trace for stream, _ in pool.load)
    return LogSampler(pool, seed, keeps_minutes) if has_log else SteadySampler(pool, seed)


def sample_alone(server: Server, stream: Stream) -> Sample:
    """Typical requests, each with a replica to itself."""
    typical = stream.typical[np.argsort(stream.typical["prompt_tokens"], kind="stable")]
    requests = typical[(np.arange(LONE_REQUESTS) * 2 + 1) * len(typical) // (2 * LONE_REQUESTS)]
    requests["arrival_s"] = np.arange(LONE_REQUESTS) * SECONDS_PER_DAY
    load = ((stream, 1.0),)
    return Sample(load, (run_open_loop(server, 1, requests, gap_bands(load)),))
