"""The requests of a load with traces, a stretch of time at a time.

Every trace repeats without end, so a short one lasts as long as it is needed. What a logged request
becomes depends on its position and the seed alone, and not on where the stretches are cut.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fleetplan.simulation.arrivals import draw, merge
from fleetplan.simulation.kernel.state import Floats, Records
from fleetplan.simulation.session_copies import (
    JITTER,
    JITTER_S,
    SHIFT,
    THINNING,
    session_copies,
)
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.trace_loops import Loop, loops_of
from fleetplan.traffic.prefix_tree import Turns
from fleetplan.traffic.trace import Requests
from fleetplan.traffic.windows import OUTPUT_WEIGHT

LONGEST_SHIFT_S = 900  # An independent copy moves past any burst, but not from day into night.
STRETCH_REQUESTS = 2**16  # They take 6 MB. Half or twice as many measured slower.
LEAST_STRETCH_ROWS = 2000  # With fewer, the many copies of a small log are slow to make.
BURST_S = 10  # about as long as a request lives, so work within it piles up


@dataclass(frozen=True)
class _CopyGroup:
    """Copies of a trace that start together, in a stretch of time."""

    copies: range
    loop: Loop
    start_s: float
    stop_s: float

    @property
    def positions(self) -> tuple[int, int]:
        """The range of the requests that a move could bring into the stretch."""
        position_at = self.loop.position_at
        return position_at(self.start_s - JITTER_S), position_at(self.stop_s + JITTER_S)

    def requests(
        self, stream: Stream, amount: float, moves_s: Floats, ranks: Floats
    ) -> tuple[Requests, tuple[NDArray[np.intp], ...]]:
        """Also gives each one's copy and row. All but the first copy move; the last is thinned."""
        first, stop = self.positions
        logged = self.loop.between(first, stop)
        times_s = np.tile(logged.arrival_s, (len(self.copies), 1))
        times_s[1:] += moves_s
        kept = (self.start_s <= times_s) & (times_s < self.stop_s)
        is_drawn = ranks < amount - self.copies[-1]
        if amount < 1:  # However thin the stream becomes, it keeps its first request.
            is_drawn |= np.arange(first, stop) == stream.first_position
        kept[-1] &= is_drawn
        places = kept.nonzero()
        return logged.at(places[1])._replace(arrival_s=times_s[kept]), places


class Playback:
    def __init__(self, load: Load, least_count: int, seed: int) -> None:
        """A drawn stream is raised to `least_count` requests a lap, so that it can be judged."""
        self.load, self._least_count, self.seed = load, least_count, seed
        self._loops = loops_of(load)
        self._places = {stream: place for place, (stream, _) in enumerate(load)}
        self._sessions = session_copies(load, seed)
        self.lap_s = lap_s(load)

    def stretches(self, start_s: float, stop_s: float) -> Iterator[tuple[Records, float]]:
        """Runs of requests, each with its end, which is a whole second unless it is the last."""
        while start_s < stop_s:
            ends_s = [self._end_of_stretch(stream, amount, start_s) for stream, amount in self.load]
            end_s = min(math.floor(min(ends_s)) + 1, stop_s)
            yield self.between(start_s, end_s), end_s
            start_s = end_s

    def between(self, start_s: float, stop_s: float) -> Records:
        return merge(
            [
                (self._overlaid if stream.trace else self._drawn)(stream, amount, start_s, stop_s)
                for stream, amount in self.load
            ]
        )

    def busiest_start_s(self, length_s: float) -> float:
        """When the stretch with the most work starts. Work that is bunched counts for more."""
        times_s = np.arange(0, self.lap_s, BURST_S)
        work = np.zeros(len(times_s))
        for stream, amount in self.load:
            if loop := self._loops.get(stream):
                steps = (times_s - loop.start_s) % loop.trace.span_s // BURST_S
                work += amount * _work_by_step(stream)[steps.astype(np.int64)]
        totals, count = np.append(0, (work**2).cumsum()), math.ceil(length_s / BURST_S)
        return float(times_s[(totals[count:] - totals[:-count]).argmax()])

    def time_in_log(self, stream: Stream, time_s: float) -> float:
        """Counted from the start of the stream's log, or of the replay if it is drawn."""
        loop = self._loops.get(stream)
        return (time_s - loop.start_s) % loop.trace.span_s if loop else time_s

    def _end_of_stretch(self, stream: Stream, amount: float, start_s: float) -> float:
        count = STRETCH_REQUESTS / len(self.load)
        if not (loop := self._loops.get(stream)):
            return start_s + count / self._drawn_rps(stream, amount)
        last = loop.position_at(start_s) + max(round(count / max(amount, 1)), LEAST_STRETCH_ROWS)
        return max(float(loop.between(last, last + 1).arrival_s[0]), start_s)

    def _drawn_rps(self, stream: Stream, amount: float) -> float:
        return max(stream.mean_rps * amount, self._least_count / self.lap_s)

    def _drawn(self, stream: Stream, amount: float, start_s: float, stop_s: float) -> Records:
        rps = self._drawn_rps(stream, amount)
        before, after = math.ceil(rps * start_s), math.ceil(rps * stop_s)
        seed = self.seed, self._places[stream], abs(before)
        requests = draw(stream, after - before, stop_s - start_s, *seed)
        requests["arrival_s"] += start_s
        return requests

    def _overlaid(self, stream: Stream, amount: float, start_s: float, stop_s: float) -> Records:
        """The trace itself, then moved copies of it. The last is thinned to make up the amount."""
        copies = range(math.ceil(amount))
        if stream.band.trace_copies == "in-phase":
            groups = [(copies, self._loops[stream])]
        else:
            groups = [(range(n, n + 1), self._shifted(stream, n)) for n in copies]
        copy = self._whole_sessions if stream in self._sessions else self._copies
        parts = [copy(stream, amount, _CopyGroup(*group, start_s, stop_s)) for group in groups]
        turns = [turns for _, turns in parts if turns is not None]
        logged = Requests.joined(logged for logged, _ in parts)
        return stream.requests_of(logged, np.concatenate(turns) if turns else None)

    def _shifted(self, stream: Stream, copy: int) -> Loop:
        loop = self._loops[stream]
        if not copy:
            return loop
        if sessions := self._sessions.get(stream):
            share = sessions.shift_share(copy)
        else:
            share = float(self._uniform(stream, copy, SHIFT, 0, 1)[0])
        return Loop(loop.trace, loop.start_s + share * min(loop.trace.span_s, LONGEST_SHIFT_S))

    def _copies(self, stream: Stream, amount: float, group: _CopyGroup) -> tuple[Requests, None]:
        """Each request is kept, dropped or moved by itself."""
        copies, (first, stop) = group.copies, group.positions
        moves_s = np.zeros((len(copies) - 1, stop - first))
        if len(copies) > 1:
            moves = np.array([self._uniform(stream, n, JITTER, first, stop) for n in copies[1:]])
            moves_s = (2 * moves - 1) * group.loop.jitters_s(first, stop)
        ranks = self._uniform(stream, copies[-1], THINNING, first, stop)
        return group.requests(stream, amount, moves_s, ranks)[0], None

    def _whole_sessions(
        self, stream: Stream, amount: float, group: _CopyGroup
    ) -> tuple[Requests, Turns]:
        """The turns of a session are kept, dropped or moved together."""
        copier, copies, trace = self._sessions[stream], np.array(group.copies), group.loop.trace
        laps, positions = np.divmod(np.arange(*group.positions), len(trace))
        turns = copier.tree.turns.take(trace.whole_rows(positions))
        sessions = turns["session"]
        moves_s = copier.moves_s(copies[1:, np.newaxis], laps, sessions)
        ranks = copier.ranks(copies[-1], laps, sessions)
        logged, (places, rows) = group.requests(stream, amount, moves_s, ranks)
        turns = turns.take(rows)
        turns["session"] = copier.numbers(copies[places], laps[rows], sessions[rows])
        return logged, turns

    def _uniform(self, stream: Stream, copy: int, purpose: int, first: int, stop: int) -> Floats:
        """One number for each of these positions."""
        bits = np.random.PCG64([self.seed, self._places[stream], copy, purpose])
        return np.random.Generator(bits.advance(first)).random(stop - first)


def traced_requests(load: Load, seed: int) -> Records:
    """One lap of every trace, scaled by its amount, with the other streams drawn alongside."""
    playback = Playback(load, 1, seed)
    return playback.between(0, playback.lap_s)


def lap_s(load: Load) -> float:
    """How long it takes to play each of its traces once."""
    return max((loop.start_s + loop.trace.span_s for loop in loops_of(load).values()), default=0.0)


@lru_cache(maxsize=64)
def _work_by_step(stream: Stream) -> Floats:
    assert stream.trace
    requests = stream.requests_of(stream.trace[:])
    steps = (requests["arrival_s"] // BURST_S).astype(np.int64)
    work = requests["prompt_tokens"] + OUTPUT_WEIGHT * requests["output_tokens"]
    return np.bincount(steps, work, math.ceil(stream.trace.span_s / BURST_S) + 1).astype(float)
