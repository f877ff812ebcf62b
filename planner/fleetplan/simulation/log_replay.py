"""Replaying logs of any length, and judging each limit in its worst window."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.state import REQUEST, Floats, Records
from fleetplan.simulation.logbook import Logbook, least_in_a_window
from fleetplan.simulation.playback import Playback, lap_s
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.routed_pool import NO_REQUESTS, RoutedPool
from fleetplan.simulation.run_lengths import mean_rps
from fleetplan.simulation.runs import Run
from fleetplan.simulation.sample import LIFETIMES_TO_SETTLE, Sample, sum_fates
from fleetplan.simulation.streamed_pool import StreamedPool
from fleetplan.simulation.streams import Load
from fleetplan.simulation.tally import Limit, gap_bands, window_s
from fleetplan.simulation.user_streams import simulates_cache
from fleetplan.simulation.worst_window import Readings
from fleetplan.traffic.excerpts import LEAD_IN_S

SHORTEST_REPLAY_S = 600  # A queue that grows by 1% of the load is then 6 s long.
ENOUGH_REQUESTS = 2**17  # These show a growing queue, however soon they come.
MOST_REPEATED_REQUESTS = 2**22
LONGEST_QUEUE = 2**19  # A replay is given up with this many waiting, before they fill the memory.
LEAST_WINDOWS_IN_A_LAP = 3  # With fewer, one window costs nearly as much as the lap.
GAP_STEP_S = 10  # Token gaps are counted by steps of this length, since no request owns them.


@dataclass(frozen=True)
class LogReplay:
    playback: Playback
    run: Run
    """A random part of the requests, if they are many."""
    fates: Records
    windows: dict[tuple[int, Limit], Readings]
    """The worst, by band and limit."""
    minutes: dict[tuple[int, Limit], Readings]
    lifetime_s: float
    """How long the slowest band's requests ran on average."""
    was_given_up: bool
    is_one_window: bool = False


@dataclass(frozen=True)
class LogSample(Sample):
    """Replays of one load. Each is a batch, and gives each limit its own worst window."""

    replays: tuple[LogReplay, ...] = ()

    @classmethod
    def of(cls, replays: Sequence[LogReplay]) -> "LogSample":
        runs = tuple(replay.run for replay in replays)
        return cls(replays[0].playback.load, runs, replays=tuple(replays))

    @property
    def requests(self) -> int:
        return int(self.fates["sent"].sum())

    @cached_property
    def fates(self) -> Records:
        return sum_fates([replay.fates for replay in self.replays])

    @cached_property
    def queue_grows(self) -> bool:
        return any(replay.was_given_up for replay in self.replays) or super().queue_grows

    def worst_windows(self, band: int, limit: Limit) -> list[Readings]:
        return [replay.windows[band, limit] for replay in self.replays]

    def worst_minutes(self, band: int, limit: Limit) -> list[Readings]:
        return [replay.minutes[band, limit] for replay in self.replays]

    def _count(self, band: int, limit: Limit) -> tuple[Floats, Floats]:
        if limit.metric == "mean_reply_ms":
            return super()._count(band, limit)
        windows = self.worst_windows(band, limit)
        counts = np.array([window.weights.sum() for window in windows])
        if self.replays[0].is_one_window:  # In the whole log, it would run on until it is full.
            counts = counts.clip(min=least_in_a_window(limit))
        return np.array([window.misses for window in windows]), counts


def replay_log(
    server: Server,
    replicas: int,
    playback: Playback,
    keeps_minutes: bool = True,
    lost_share: float = 0,
) -> LogReplay:
    """One lap, or as many as it takes for the queues of a short log to settle."""
    load, rps = playback.load, mean_rps(playback.load)
    read_rps = sum(stream.mean_rps * max(amount, 1) for stream, amount in load)
    laps = math.ceil(min(SHORTEST_REPLAY_S, ENOUGH_REQUESTS / rps) / playback.lap_s)
    start_s, stop_s = 0.0, laps * playback.lap_s
    pool = StreamedPool(
        RoutedPool(server, replicas, playback.seed, load, lost_share), gap_bands(load)
    )
    logbook = Logbook(load, ENOUGH_REQUESTS / (rps * stop_s), keeps_minutes)
    while (keeps_up := _play(playback, start_s, stop_s, pool, logbook)) and stop_s < min(
        LIFETIMES_TO_SETTLE * logbook.lifetime_s, MOST_REPEATED_REQUESTS / read_rps
    ):
        start_s, stop_s = stop_s, 2 * stop_s
    return _finish(playback, stop_s, pool, logbook, keeps_up)


def has_windows(simulated: SimulatedPool) -> bool:
    """Whether its logs are so long that one window is worth replaying alone."""
    length_s = _filling_s(simulated) + _window_and_lead_in_s(simulated.load)
    return lap_s(simulated.load) >= LEAST_WINDOWS_IN_A_LAP * length_s


def replay_busiest_window(simulated: SimulatedPool, playback: Playback) -> LogReplay:
    """It starts idle, so if it misses a limit, the whole log does. Caches are filled beforehand."""
    load, length_s = playback.load, _window_and_lead_in_s(playback.load)
    start_s = playback.busiest_start_s(length_s)
    cold_s = max(start_s - _filling_s(simulated), 0)
    server, replicas = simulated.server, simulated.replicas
    routed = RoutedPool(server, replicas, playback.seed, load, simulated.lost_share, cold_s)
    pool = StreamedPool(routed, gap_bands(load))
    for requests, end_s in playback.stretches(cold_s, start_s):
        pool.serve(requests, end_s)
        pool.release(end_s)
    logbook = Logbook(load, ENOUGH_REQUESTS / (mean_rps(load) * length_s), keeps_minutes=False)
    keeps_up = _play(playback, start_s, start_s + length_s, pool, logbook)
    replayed = _finish(playback, start_s + length_s, pool, logbook, keeps_up)
    return replace(replayed, is_one_window=True)


def _filling_s(simulated: SimulatedPool) -> float:
    """After this long, new tokens have pushed out all that the caches held, whatever that was."""
    if not simulates_cache(simulated.load):
        return 0.0
    server = simulated.replica.bare
    held = max(server.tokens_in(server.kv_blocks), server.host_blocks * server.block_tokens)
    per_s = sum(s.mean_rps * amount * s.mean_new_tokens for s, amount in simulated.load_on_one)
    return held / per_s


def _window_and_lead_in_s(load: Load) -> float:
    return LEAD_IN_S + max(window_s(stream.band) for stream, _ in load)


def _play(
    playback: Playback, start_s: float, stop_s: float, pool: StreamedPool, logbook: Logbook
) -> bool:
    """Serve this stretch of the log. False if the queue grew so long that it was given up."""
    for requests, end_s in playback.stretches(start_s, stop_s):
        _serve(pool, requests, end_s, logbook)
        if pool.engines["waiting"].sum() > LONGEST_QUEUE:
            return False
    return True


def _finish(
    playback: Playback, stop_s: float, pool: StreamedPool, logbook: Logbook, keeps_up: bool
) -> LogReplay:
    logbook.add_gaps(stop_s, *pool.serve(NO_REQUESTS, math.inf))
    logbook.add(pool.release(math.inf))
    return LogReplay(
        playback=playback,
        run=Run(pool.server, np.concatenate(logbook.kept).view(REQUEST), pool.engines, np.zeros(0)),
        fates=logbook.fates,
        windows={key: window.finish() for key, window in logbook.windows.items()},
        minutes={key: window.finish() for key, window in logbook.minutes.items()},
        lifetime_s=logbook.lifetime_s,
        was_given_up=not keeps_up,
    )


def _serve(pool: StreamedPool, requests: Records, end_s: float, logbook: Logbook) -> None:
    if not pool.gap_bands or not len(requests):
        logbook.add_gaps(end_s, *pool.serve(requests, end_s))
    else:
        times_s = requests["arrival_s"]
        firsts = np.unique(times_s // GAP_STEP_S, return_index=True)[1]
        steps_s = pairwise([*times_s[firsts].tolist(), end_s])
        for part, (start_s, until_s) in zip(np.split(requests, firsts[1:]), steps_s, strict=True):
            logbook.add_gaps(start_s, *pool.serve(part, until_s))
    logbook.add(pool.release(end_s))
