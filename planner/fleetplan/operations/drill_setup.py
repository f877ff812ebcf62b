"""One pool set up for a drill: its clock, its size, and its requests at the peak."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fleetplan.operations.events import Event, fewest_serving
from fleetplan.replay.pool import RunningPool
from fleetplan.simulation import Server
from fleetplan.simulation.arrivals import steady_requests
from fleetplan.simulation.kernel.state import Floats, Records
from fleetplan.simulation.playback import Playback
from fleetplan.simulation.pool import LARGEST_SIMULATED_POOL
from fleetplan.simulation.run_lengths import replay_requests
from fleetplan.simulation.streams import Load, scaled
from fleetplan.simulation.tally import limits_of
from fleetplan.simulation.timeline import Crowd, Outage
from fleetplan.simulation.user_streams import simulates_cache, user_streams
from fleetplan.traffic.trace import busiest_minute
from fleetplan.units import SECONDS_PER_MINUTE

STEPS_S = (1, 2, 5, 10, 15, 20, 30, 45)  # and whole minutes
STEPS = 60  # With those before the event, they fill a line of the terminal.
LEAD_STEPS = 4
WARM_UP_S = 60
WARM_UP_S_PER_TOKEN = 0.4  # of the mean reply: some eight lifetimes at a slow 50 ms a token
# A simulated cache must outlast a few of its sessions' pauses. A log's are not known here.
WARM_UP_PAUSES = 4
CACHE_WARM_UP_S = 1800
REQUESTS_PER_POOL = 2**21  # over all its runs, unless the fewest runs need more
REQUESTS_IN_A_SLICE = 2**20  # A pool with more in one run is sliced.
MOST_REQUESTS_IN_A_RUN = 2**22
FEWEST_RUNS = 5  # for a standard error
MOST_RUNS = 64
ALLOWED_MISSES = 600  # over all runs, so that each step's percentile rests on ten
LARGEST_POOL_NEVER_SLICED = 16
STRICTEST_ALLOWANCE = 0.001  # A stricter limit gets no further runs.
FEWEST_DRAWN = 1024  # so that rounding hardly changes a slow band's rate


@dataclass(frozen=True)
class Clock:
    """Whole seconds from `start_s`, in steps."""

    step_s: int
    steps: int

    @classmethod
    def until(cls, end_s: float) -> "Clock":
        minutes_s = SECONDS_PER_MINUTE * math.ceil(end_s / SECONDS_PER_MINUTE / STEPS)
        step_s = next((step_s for step_s in STEPS_S if step_s * STEPS >= end_s), minutes_s)
        return cls(step_s, LEAD_STEPS + math.ceil(end_s / step_s))

    @property
    def start_s(self) -> int:
        return -LEAD_STEPS * self.step_s

    @property
    def seconds(self) -> int:
        return self.steps * self.step_s

    @property
    def edges_s(self) -> Floats:
        return self.start_s + self.step_s * np.arange(self.steps + 1.0)

    def between(self, start_s: float, stop_s: float) -> slice:
        """Where these times lie in an array with an entry for each second."""
        return slice(math.ceil(start_s) - self.start_s, math.ceil(stop_s) - self.start_s)


@dataclass(frozen=True)
class PoolDrill:
    """A pool and its outages. `replicas` and `load` are those of a slice, if the pool is large."""

    pool: RunningPool
    event: Event
    clock: Clock
    replicas: int
    load: Load
    outages: list[Outage]

    @cached_property
    def server(self) -> Server:
        """The engine, with the margin that the peak earns when the fewest replicas serve it."""
        fewest = fewest_serving(self.replicas, self.outages) or self.replicas
        return self.pool.setup.pool(fewest, self.load).server

    @cached_property
    def span_s(self) -> tuple[float, float]:
        """Traffic runs before and after the clock, so each timed request meets a busy pool."""
        tokens = max(stream.mean_output_tokens for stream, _ in self.load)
        margin_s = WARM_UP_S + WARM_UP_S_PER_TOKEN * tokens
        pauses_s = [WARM_UP_PAUSES * stream.think_s for _, stream, _ in user_streams(self.load)]
        filling_s = max(pauses_s, default=CACHE_WARM_UP_S) if simulates_cache(self.load) else 0
        return self.clock.start_s - margin_s - filling_s, self.clock.edges_s[-1] + margin_s / 4

    @property
    def requests_per_run(self) -> float:
        event = self.event
        extra_s = (event.factor - 1) * event.duration_s if event.kind == "spike" else 0
        whole_traces = replay_requests(self.load)
        return max(_rps(self.load) * (self.span_s[1] - self.span_s[0] + extra_s), whole_traces)

    @property
    def is_affordable(self) -> bool:
        return self.requests_per_run <= MOST_REQUESTS_IN_A_RUN

    @property
    def runs(self) -> int:
        wanted = max(
            ALLOWED_MISSES
            / max(limit.allowance, STRICTEST_ALLOWANCE)
            / (stream.mean_rps * amount * self.clock.seconds)
            for stream, amount in self.load
            for limit in limits_of(stream.band)
        )
        affordable = min(REQUESTS_PER_POOL / self.requests_per_run, MOST_RUNS)
        return max(math.ceil(min(wanted, affordable)), FEWEST_RUNS)

    def requests(self, seed: int) -> Records:
        return _at_peak(self.load, *self.span_s, seed)

    def crowd(self, has_event: bool) -> Crowd:
        if not has_event or self.event.kind != "spike":
            return Crowd(self.load, *self.span_s)
        spike = scaled(self.load, self.event.factor - 1)
        return Crowd(self.load, *self.span_s, spike, self.event.duration_s)

    def with_spike(self, requests: Records, seed: int) -> Records:
        extra = _at_peak(scaled(self.load, self.event.factor - 1), 0, self.event.duration_s, seed)
        merged = np.concatenate([requests, extra], dtype=requests.dtype)
        return merged.take(np.argsort(merged["arrival_s"], kind="stable"))


def pool_drill(pool: RunningPool, event: Event, clock: Clock, outages: list[Outage]) -> PoolDrill:
    """The whole pool, or the slice of a large one whose losses are most in proportion."""
    whole = PoolDrill(pool, event, clock, pool.spec.replicas, pool.load, outages)
    affordable = int(whole.replicas * REQUESTS_IN_A_SLICE / whole.requests_per_run)
    most = min(max(affordable, LARGEST_POOL_NEVER_SLICED), LARGEST_SIMULATED_POOL)
    if most >= whole.replicas:
        return whole

    def distortion(drill: PoolDrill) -> float:
        return abs(_rps(drill.load) / drill.replicas - _rps(whole.load) / whole.replicas)

    return min((_sliced(whole, kept) for kept in range(most, most // 2, -1)), key=distortion)


def _sliced(drill: PoolDrill, kept: int) -> PoolDrill:
    """Losses are rounded up, and each survivor carries what it does in the whole pool."""
    left, outages, cut = fewest_serving(drill.replicas, drill.outages), [], 0
    most_lost = kept - 1 if left else kept
    for outage in drill.outages:
        size = min(math.ceil(len(outage.replicas) * kept / drill.replicas), most_lost)
        cut = min(cut + size, kept)
        outages.append(replace(outage, replicas=range(cut - size, cut)))
    share = fewest_serving(kept, outages) / left if left else 0
    load = scaled(drill.load, share or kept / drill.replicas)
    return replace(drill, replicas=kept, load=load, outages=outages)


def _rps(load: Load) -> float:
    return sum(stream.mean_rps * amount for stream, amount in load)


def _at_peak(load: Load, start_s: float, stop_s: float, seed: int) -> Records:
    if any(stream.trace for stream, _ in load):
        return _around_busiest_minute(load, start_s, stop_s, seed)
    count = max(math.ceil(_rps(load) * (stop_s - start_s)), FEWEST_DRAWN)
    requests = steady_requests(load, range(count), seed)
    requests["arrival_s"] += start_s
    return requests[requests["arrival_s"] < stop_s]


def _around_busiest_minute(load: Load, start_s: float, stop_s: float, seed: int) -> Records:
    """That minute begins at 0, and the trace is repeated as far as it must be."""
    playback = Playback(load, 1, seed)
    peak_s = busiest_minute(playback.between(0, playback.lap_s)["arrival_s"], playback.lap_s)[0]
    requests = playback.between(peak_s + start_s, peak_s + stop_s)
    requests["arrival_s"] -= peak_s
    return requests
