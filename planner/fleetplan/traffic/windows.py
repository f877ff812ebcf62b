"""The windows of a long log that a search simulates, in place of all of it.

They are only a way to search. A fleet is replayed on the whole log, and a window in which it fails
joins them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.traffic.trace import Requests, Trace

MOST_SEARCHED_WHOLE = 200_000  # A search can replay this many requests hundreds of times.
EXCERPT_REQUESTS = 100_000  # It leaves room for the windows that join later.
WINDOW_S = 300  # Queues take minutes to fill, so no window is shorter.
BURSTS_S = (2, 10, 60)  # From a cron job's to a rush of users.
BUSIEST_OVERALL = 7  # A week has a peak a day.
SPREAD_WINDOWS = 47  # A prime, so that they do not all fall at one time of day.
# A decoded token costs several prefilled ones. The ratio depends on the model and the load, so the
# busiest window of each kind of token is a candidate too.
OUTPUT_WEIGHT = 4


class Window(NamedTuple):
    """On the log's clock."""

    start_s: float
    end_s: float


class _Tokens(NamedTuple):
    """Tokens by the second, for the seconds that have any."""

    seconds: NDArray[np.float64]
    inputs: NDArray[np.float64]
    outputs: NDArray[np.float64]

    @property
    def work(self) -> NDArray[np.float64]:
        return self.inputs + OUTPUT_WEIGHT * self.outputs


def is_searched_whole(traces: Iterable[Trace]) -> bool:
    return sum(map(len, traces)) <= MOST_SEARCHED_WHOLE


def busiest_windows(traces: Sequence[Trace], length_s: float = WINDOW_S) -> list[Window]:
    """Of traces on one clock: each one's heaviest, and then others for as long as there is room."""
    by_band = [_by_second(_chunk_tokens(trace)) for trace in traces]
    whole = _by_second(by_band)

    def heaviest(load: _Tokens, tokens: NDArray[np.float64], within_s: float = length_s) -> Window:
        totals = np.append(0, tokens.cumsum())
        sums = totals[np.searchsorted(load.seconds, load.seconds + within_s)] - totals[:-1]
        start_s = float(load.seconds[sums.argmax()]) - max(length_s - within_s, 0) // 2
        return Window(start_s, start_s + length_s)

    def candidates() -> Iterator[Window]:
        for load in (whole, *by_band):
            yield from (heaviest(load, load.work, burst_s) for burst_s in BURSTS_S)
        yield from (heaviest(whole, tokens) for tokens in (whole.inputs, whole.outputs))
        work = whole.work
        for _ in range(BUSIEST_OVERALL):
            yield (window := heaviest(whole, work))
            work[slice(*np.searchsorted(whole.seconds, window))] = 0

    windows = merged(heaviest(load, load.work) for load in (whole, *by_band))
    for window in candidates():
        if requests_in(traces, windows) >= EXCERPT_REQUESTS:
            break
        windows = merged([*windows, window])
    return windows


def spread_windows(traces: Sequence[Trace]) -> list[Window]:
    """A fair sample, for percentiles that are judged over quiet hours and busy ones together."""
    start_s, end_s = _extent(traces)
    step_s = (end_s - start_s) / SPREAD_WINDOWS
    length_s = step_s * EXCERPT_REQUESTS / sum(map(len, traces))
    starts_s = (start_s + step_s * number for number in range(SPREAD_WINDOWS))
    windows = [Window(start_s, start_s + length_s) for start_s in starts_s]
    missed = (trace for trace in traces if not requests_in([trace], windows))
    peaks_s = [trace.start_s + trace.peak_start_s for trace in missed]
    return merged([*windows, *(Window(peak_s - 1, peak_s + 1) for peak_s in peaks_s)])


def merged(windows: Iterable[Window]) -> list[Window]:
    """In order of time, with none overlapping."""
    joined: list[Window] = []
    for window in sorted(windows):
        if joined and window.start_s <= joined[-1].end_s:
            joined[-1] = Window(joined[-1].start_s, max(joined[-1].end_s, window.end_s))
        else:
            joined.append(window)
    return joined


def requests_in(traces: Iterable[Trace], windows: Sequence[Window]) -> int:
    parts = (_part(trace, window) for trace in traces for window in windows)
    return sum(part.stop - part.start for part in parts)


def excerpt(trace: Trace, windows: Sequence[Window]) -> Trace:
    """Its requests in the windows, which follow one another with no pause."""
    parts, clock_s, peak_start_s = [], 0.0, 0.0
    for window in windows:
        part, shift_s = trace[_part(trace, window)], clock_s + trace.start_s - window.start_s
        parts.append(part._replace(arrival_s=part.arrival_s + shift_s))
        if window.start_s <= trace.start_s + trace.peak_start_s:
            peak_start_s = min(trace.peak_start_s + shift_s, clock_s + _length_s(window))
        clock_s += _length_s(window)
    log = Requests.joined(parts)
    rows = np.arange(len(log.arrival_s), dtype=np.int32)
    if trace.tree:
        tree_rows = [trace.whole_rows(_part(trace, window)) for window in windows]
        trace = replace(trace, tree_rows=np.concatenate(tree_rows))
    return replace(trace, log=log, rows=rows, start_s=0, span_s=clock_s, peak_start_s=peak_start_s)


def _length_s(window: Window) -> float:
    return window.end_s - window.start_s


def _extent(traces: Sequence[Trace]) -> Window:
    return Window(min(t.start_s for t in traces), max(t.start_s + t.span_s for t in traces))


def _part(trace: Trace, window: Window) -> slice:
    return slice(*(trace.position_at(edge_s - trace.start_s) for edge_s in window))


def _chunk_tokens(trace: Trace) -> Iterator[_Tokens]:
    for times_s, inputs, outputs in trace.chunks():
        seconds = np.floor(times_s + trace.start_s)
        yield _summed(_Tokens(seconds, inputs.astype(float), outputs.astype(float)))


def _by_second(loads: Iterable[_Tokens]) -> _Tokens:
    seconds, inputs, outputs = map(np.concatenate, zip(*loads, strict=True))
    order = np.argsort(seconds, kind="stable")
    return _summed(_Tokens(seconds[order], inputs[order], outputs[order]))


def _summed(load: _Tokens) -> _Tokens:
    firsts = np.flatnonzero(np.diff(load.seconds, prepend=-np.inf))
    return _Tokens(load.seconds[firsts], *(np.add.reduceat(tokens, firsts) for tokens in load[1:]))
