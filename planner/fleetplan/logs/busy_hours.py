"""How busy each hour of a log is, against its busiest.

A level replays a band's whole trace, thinned to the level's share. So an hour's share must cover it
in every way that it can be busy: in requests and in tokens, for seconds and for minutes.
"""

from dataclasses import dataclass

import numpy as np

from fleetplan.arrays import Floats
from fleetplan.traffic.reader import Log
from fleetplan.traffic.rows import Mask
from fleetplan.traffic.trace import PEAK_WINDOW_S, Requests, busiest_minute
from fleetplan.traffic.windows import BURSTS_S, WINDOW_S
from fleetplan.units import SECONDS_PER_HOUR

WINDOWS_S = np.array([*BURSTS_S, WINDOW_S])
MINUTE = BURSTS_S.index(PEAK_WINDOW_S)
MEASURES = 3  # requests, prompt tokens and reply tokens
# A thinned trace bunches by chance too. So under a minute, a window counts only if it is this many
# standard deviations above its hour's busiest minute, which takes ten requests or more.
CHANCE_DEVIATIONS = 3


@dataclass(frozen=True)
class BusyHours:
    most: Floats
    """By hour, length of window and measure: the most that a window held."""
    beyond_chance: Floats
    """The same, less `CHANCE_DEVIATIONS` standard deviations."""
    peak_rps: Floats
    """By hour: the rate of its busiest minute, wherever that starts."""

    @property
    def shares(self) -> Floats:
        """For each hour, its highest share of the log's peak, in any window and any measure."""
        steady = WINDOWS_S[:, np.newaxis] * self.most[:, [MINUTE]] / PEAK_WINDOW_S
        counts = (self.beyond_chance > steady) | (WINDOWS_S[:, np.newaxis] >= PEAK_WINDOW_S)
        counted = np.where(counts, self.most, 0).reshape(len(self.most), -1)
        figures = np.column_stack([counted, self.peak_rps])
        highest = np.append(self.most.max(axis=0), self.peak_rps.max())
        return np.asarray((figures[:, highest > 0] / highest[highest > 0]).max(axis=1))

    @property
    def bursts(self) -> Floats:
        """The most beyond chance that a window under a minute held, by its length and measure."""
        return np.asarray(self.beyond_chance.max(axis=0)[:MINUTE])

    @property
    def steady(self) -> Floats:
        """What those windows hold at the rate of the busiest minute."""
        return np.outer(WINDOWS_S[:MINUTE], self.most.max(axis=0)[MINUTE] / PEAK_WINDOW_S)


def busy_hours(log: Log, mask: Mask, starts_s: Floats) -> BusyHours:
    """Measure the hours that begin at `starts_s`. No more than an hour of the log is copied."""
    inside, across, peak_rps = [], [], []
    for start_s in starts_s:
        requests = _requests(log, mask, start_s, SECONDS_PER_HOUR)
        inside.append(_most(requests, SECONDS_PER_HOUR))
        peak_rps.append(busiest_minute(requests.arrival_s, SECONDS_PER_HOUR)[1])
        across.append(_most(_requests(log, mask, start_s - WINDOW_S, 2 * WINDOW_S), 2 * WINDOW_S))
    (most, sure), (whole, whole_sure) = (np.stack(each, axis=1) for each in (inside, across))
    # A burst that the turn of the hour cuts in two raises both hours, in proportion to their parts.
    parts = np.maximum(most[:-1], most[1:])
    factors = np.divide(whole[1:], parts, out=np.ones_like(parts), where=parts > 0)
    cut = np.where(factors > 1, whole_sure[1:], 0)
    raised = most * _at_either_end(factors).clip(min=1)
    return BusyHours(raised, np.maximum(sure, _at_either_end(cut)), np.array(peak_rps))


def _at_either_end(by_boundary: Floats) -> Floats:
    """For each hour, the higher of the figures at its start and at its end."""
    padded = np.pad(by_boundary, [(1, 1), (0, 0), (0, 0)])
    return np.maximum(padded[:-1], padded[1:])


def _requests(log: Log, mask: Mask, start_s: float, length_s: int) -> Requests:
    """Those in a stretch of the log, timed from its start."""
    first, stop = np.searchsorted(log.arrival_s, [start_s, start_s + length_s])
    rows = first + np.flatnonzero(mask[first:stop])
    return Requests(log.arrival_s[rows] - start_s, log.input_tokens[rows], log.output_tokens[rows])


def _most(requests: Requests, length_s: int) -> Floats:
    """The most that any window held, and the same less chance, by its length and measure."""
    seconds = requests.arrival_s.astype(np.intp).clip(max=length_s - 1)
    amounts = np.array([np.ones(len(seconds)), requests.input_tokens, requests.output_tokens])

    def running(rows: Floats) -> Floats:
        by_second = [np.bincount(seconds + 1, row, length_s + 1) for row in rows]
        return np.cumsum(by_second, axis=1, dtype=float)

    totals, squares, most, beyond_chance = running(amounts), running(amounts**2), [], []
    for window_s in WINDOWS_S:
        held = totals[:, window_s:] - totals[:, :-window_s]
        deviation = np.sqrt(squares[:, window_s:] - squares[:, :-window_s])
        most.append(held.max(axis=1))
        beyond_chance.append((held - CHANCE_DEVIATIONS * deviation).max(axis=1).clip(min=0))
    return np.array([most, beyond_chance])
