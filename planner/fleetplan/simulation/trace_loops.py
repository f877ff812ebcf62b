"""Traces that repeat without end, and where each starts on the clock of a replay."""

from dataclasses import dataclass

import numpy as np

from fleetplan.simulation.kernel.state import Floats
from fleetplan.simulation.session_copies import JITTER_NEIGHBOURS, room_to_move_s
from fleetplan.simulation.streams import Load, Stream
from fleetplan.traffic.trace import Requests, Trace


@dataclass(frozen=True)
class Loop:
    """A trace that starts at `start_s`, and has always repeated."""

    trace: Trace
    start_s: float

    def position_at(self, time_s: float) -> int:
        lap, rest_s = divmod(time_s - self.start_s, self.trace.span_s)
        return int(lap) * len(self.trace) + self.trace.position_at(rest_s)

    def between(self, first: int, stop: int) -> Requests:
        laps, positions = np.divmod(np.arange(first, stop), len(self.trace))
        times_s, inputs, outputs = self.trace[positions]
        return Requests(times_s + (self.start_s + laps * self.trace.span_s), inputs, outputs)

    def jitters_s(self, first: int, stop: int) -> Floats:
        reach = JITTER_NEIGHBOURS
        return room_to_move_s(self.between(first - reach, stop + reach).arrival_s)


def loops_of(load: Load) -> dict[Stream, Loop]:
    """Traces recorded at the same time stay as they were. Others are made to peak together."""
    traces = {stream: stream.trace for stream, _ in load if stream.trace}
    starts_s = {stream: trace.start_s for stream, trace in traces.items()}
    overlap = all(t.start_s + t.span_s > max(starts_s.values()) for t in traces.values())
    if len({trace.clock for trace in traces.values()}) > 1 or not overlap:
        starts_s = {stream: -trace.peak_start_s for stream, trace in traces.items()}
        starts_s |= _in_step(traces)
    first_s = min(starts_s.values(), default=0.0)
    return {stream: Loop(trace, starts_s[stream] - first_s) for stream, trace in traces.items()}


def _in_step(traces: dict[Stream, Trace]) -> dict[Stream, float]:
    """The bands of a log with sessions go by its busiest one, so that turns keep their order."""
    by_peak = sorted(traces.values(), key=lambda trace: trace.peak_rps)
    starts_s = {trace.tree.digest: -trace.peak_start_s for trace in by_peak if trace.tree}
    return {stream: starts_s[trace.tree.digest] for stream, trace in traces.items() if trace.tree}
