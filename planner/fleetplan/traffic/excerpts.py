"""What the search simulates of each band's log. Logs on one clock are cut alike."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fleetplan.traffic.lead_ins import warm_excerpt
from fleetplan.traffic.trace import Trace
from fleetplan.traffic.windows import (
    EXCERPT_REQUESTS,
    WINDOW_S,
    Window,
    busiest_windows,
    excerpt,
    is_searched_whole,
    merged,
    requests_in,
    spread_windows,
)

LEAD_IN_S = 60  # A window that joins brings the requests that filled its queues.
MOST_JOINING_REQUESTS = 10 * EXCERPT_REQUESTS  # A rare band's window may be most of the log.


@dataclass(frozen=True)
class Excerpts:
    traces: Mapping[str, Trace]
    """Whole, by band."""
    windows: Mapping[str, list[Window]]
    """By clock, for the logs that are too long to search whole."""
    _made: dict[str, Trace] = field(default_factory=dict, init=False)

    @classmethod
    def choose(cls, traces: Mapping[str, Trace], windows_s: Mapping[str, float]) -> "Excerpts":
        """`windows_s` is the length over which each band is judged, which may be infinite."""
        windows = {}
        for clock in {trace.clock for trace in traces.values()}:
            on_clock = {band: trace for band, trace in traces.items() if trace.clock == clock}
            if is_searched_whole(on_clock.values()):
                continue
            if lengths_s := [
                windows_s[band] for band in on_clock if math.isfinite(windows_s[band])
            ]:
                windows[clock] = busiest_windows(list(on_clock.values()), max(WINDOW_S, *lengths_s))
            else:
                windows[clock] = spread_windows(list(on_clock.values()))
        return cls(traces, windows)

    def of(self, band: str) -> Trace | None:
        """None for a band whose log is searched whole, or which has none."""
        trace = self.traces.get(band)
        if trace is None or trace.clock not in self.windows:
            return None
        if band not in self._made:
            windows = self.windows[trace.clock]
            peers = (other for other in self.traces.values() if other.clock == trace.clock)
            trees = list({peer.tree: None for peer in peers if peer.tree})
            made = warm_excerpt(trace, windows, trees) if trees else excerpt(trace, windows)
            self._made.setdefault(band, made)
        return self._made[band]

    def joined_by(self, failed: Iterable[tuple[str, tuple[float, float]]]) -> "Excerpts | None":
        """With these bands' windows too, each in seconds into its log. None if they add nothing."""
        windows = dict(self.windows)
        for band, (start_s, end_s) in failed:
            trace = self.traces.get(band)
            if trace is None or trace.clock not in windows:
                continue
            window = Window(trace.start_s + start_s - LEAD_IN_S, trace.start_s + end_s)
            peers = (other for other in self.traces.values() if other.clock == trace.clock)
            if requests_in(peers, [window]) <= MOST_JOINING_REQUESTS:
                windows[trace.clock] = merged([*windows[trace.clock], window])
        return None if windows == self.windows else Excerpts(self.traces, windows)
