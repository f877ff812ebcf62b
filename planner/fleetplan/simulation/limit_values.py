"""The figure that a limit is on, read from served requests."""

import math

import numpy as np

from fleetplan.simulation.kernel.state import BIN_TOPS_S, Floats
from fleetplan.simulation.log_replay import LogSample
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.tally import Limit, percentile_of
from fleetplan.simulation.worst_window import Readings
from fleetplan.units import MS_PER_S


def value_of(sample: Sample, band: int, limit: Limit) -> float | None:
    if isinstance(sample, LogSample) and limit.metric != "mean_reply_ms":
        return finite(Readings.joined(sample.worst_windows(band, limit)).statistic)
    if limit.metric == "itl_ms":
        return gap_ms(sample.gap_counts(band).sum(axis=0), limit)
    values = sample.values(band, limit.metric)
    return statistic(values[~np.isnan(values)], limit.percentile)


def gap_ms(counts: Floats, limit: Limit) -> float | None:
    """The limit's percentile of a histogram of token gaps."""
    beyond = counts.sum() - counts.cumsum()
    position = int(np.argmax(beyond <= limit.allowance * counts.sum()))
    is_known = counts.any() and position < len(counts) - 1
    return float(BIN_TOPS_S[position] * MS_PER_S) if is_known else None


def statistic(values: Floats, percentile: float | None) -> float | None:
    if not len(values):
        return None
    return finite(float(values.mean()) if percentile is None else percentile_of(values, percentile))


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
