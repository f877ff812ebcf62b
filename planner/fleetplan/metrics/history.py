"""Metrics over time, in the one form that a server and a file are both read into."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fleetplan.metrics.measures import EDGE_LABEL, Measure
from fleetplan.units import SECONDS_PER_HOUR


@dataclass(frozen=True)
class Reading:
    measure: Measure
    labels: Mapping[str, str]
    values: "pd.Series[float]"
    """What was counted in each step, by the Unix time at which it starts; of `WAITING`, the level
    at its end. A step with no data is left out."""


@dataclass(frozen=True)
class History:
    readings: Sequence[Reading]
    step_s: float
    """The step of the measures of demand. The others may have steps of up to an hour."""
    start_s: float
    end_s: float
    notes: Sequence[str] = ()

    def split(self, labels: Sequence[str]) -> dict[tuple[str, ...], "History"]:
        """A history for each set of values of these labels. A missing label counts as empty."""
        groups = defaultdict(list)
        for reading in self.readings:
            groups[tuple(reading.labels.get(label, "") for label in labels)].append(reading)
        return {values: replace(self, readings=groups[values]) for values in sorted(groups)}

    def by_step(self, measure: Measure) -> "pd.Series[float]":
        """The measure in each step, added up over the replicas."""
        parts = [reading.values for reading in self.readings if reading.measure is measure]
        return pd.concat(parts).groupby(level=0).sum() if parts else pd.Series(dtype=float)

    def by_hour(self, measure: Measure) -> "pd.Series[float]":
        """The measure in each hour, by the hour's number since 1970."""
        counts = self.by_step(measure)
        return counts.groupby(counts.index.to_numpy() // SECONDS_PER_HOUR).sum()

    def by_edge(self, histogram: Measure) -> dict[float, float]:
        """How many were over each edge, in all. Prometheus 2 writes `1` where 3 writes `1.0`."""
        counts: dict[float, float] = defaultdict(float)
        for reading in self.readings:
            if reading.measure is histogram:
                counts[edge_of(reading.labels)] += reading.values.sum()
        return counts


def edge_of(labels: Mapping[str, str]) -> float:
    """A bucket's upper edge. It is infinite for the last bucket, and for any other series."""
    try:
        return float(labels.get(EDGE_LABEL, "inf"))
    except ValueError:
        return float("inf")
