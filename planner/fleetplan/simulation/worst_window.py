"""Finding the window of a replay in which a percentile is at its worst, in one pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fleetplan.simulation.kernel.state import Floats
from fleetplan.simulation.tally import Limit, percentile_of

KEPT_BITS = 14  # Over a whole log, values are rounded up by at most 0.012%, so that few differ.


@dataclass(frozen=True)
class Readings:
    """One metric's values in order of time. A value of weight 3 stands for three."""

    limit: Limit
    seconds: Floats
    """When each value arrived, in whole seconds."""
    values: Floats
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        columns = zip(*((p.seconds, p.values, p.weights) for p in parts), strict=True)
        return cls(parts[0].limit, *map(np.concatenate, columns))

    def between(self, first: int, stop: int | None) -> "Readings":
        """A copy, which lets go of the rest."""
        columns = self.seconds, self.values, self.weights
        return Readings(self.limit, *(column[first:stop].copy() for column in columns))

    @property
    def misses(self) -> float:
        most = 0 if self.limit.percentile is None else self.limit.value
        return float(self.weights.sum(where=self.values > most))

    @cached_property
    def statistic(self) -> float:
        """What the limit is on: their percentile, or their mean for an error rate."""
        if not len(self.values):
            return math.nan
        if self.limit.percentile is None:
            return self.misses / float(self.weights.sum())
        return percentile_of(self.values, self.limit.percentile, self.weights)


class WorstWindow:
    """A window may start at any second. It is lengthened until it holds `least_weight`."""

    def __init__(self, limit: Limit, length_s: float, least_weight: float) -> None:
        self._limit, self._length_s, self._least_weight = limit, length_s, least_weight
        self._open = Readings(limit, *np.zeros((3, 0)))
        self._worst: Readings | None = None

    def add(self, later: Readings) -> None:
        """Their seconds must come after those added before."""
        if not len(later.values):
            return
        readings = Readings.joined([self._open, later])
        if math.isinf(self._length_s):
            self._open = _condensed(readings)
            return
        # A plan from the cache need not load numba.
        from fleetplan.simulation.kernel.sweep import sweep

        columns = readings.seconds, readings.values, readings.weights
        shape = float(self._length_s), float(self._least_weight)
        while True:
            # If any window's percentile is above a value, so is that of the one with most above it.
            threshold, usual_share = self._to_beat
            first, stop, share, last_first = sweep(*columns, *shape, threshold)
            if share <= usual_share or not self._keep_if_worse(readings.between(first, stop)):
                break
        self._open = readings.between(last_first, None)

    def finish(self) -> Readings:
        """The worst window. The last one runs on to the end, and has all values if they are few."""
        self._keep_if_worse(self._open)
        return self._worst or self._open

    @property
    def _to_beat(self) -> tuple[float, float]:
        """A value, and the share above it that a window must exceed to be the worst."""
        if self._worst is None:
            return 0.0, -1.0
        if self._limit.percentile is None:
            return 0.0, self._worst.statistic
        return self._worst.statistic, self._limit.allowance

    def _keep_if_worse(self, window: Readings) -> bool:
        is_worse = self._worst is None or window.statistic > self._worst.statistic
        if is_worse:
            self._worst = window
        return is_worse


def _condensed(readings: Readings) -> Readings:
    """Equal values become one, and their times are lost."""
    fractions, exponents = np.frexp(readings.values)
    rounded = np.ldexp(np.ceil(np.ldexp(fractions, KEPT_BITS)), exponents - KEPT_BITS)
    values, positions = np.unique(rounded, return_inverse=True)
    weights = np.bincount(positions, readings.weights).astype(float)
    return replace(readings, seconds=np.zeros(len(values)), values=values, weights=weights)
