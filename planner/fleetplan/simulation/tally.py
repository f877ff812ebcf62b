"""Counting a band's misses of each limit, with confidence bounds by batch means."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from fleetplan.scenario import Band
from fleetplan.simulation.kernel.state import Floats
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.user_streams import UserStream
from fleetplan.units import MS_PER_S

Metric = Literal["ttft_ms", "tpot_ms", "itl_ms", "e2e_ms", "error_rate", "mean_reply_ms"]
LATENCY_METRICS: tuple[Metric, ...] = ("ttft_ms", "tpot_ms", "itl_ms", "e2e_ms")


@dataclass(frozen=True)
class Limit:
    metric: Metric
    percentile: float | None
    value: float

    @property
    def allowance(self) -> float:
        """The share of requests, or of token gaps, that may miss.

        A mean is tallied as each reply's part of the limit, and may reach the whole.
        """
        if self.metric == "mean_reply_ms":
            return 1.0
        return self.value if self.percentile is None else round(1 - self.percentile / 100, 12)


def limits_of(band: Band) -> Iterator[Limit]:
    for slo in band.slo:
        for metric in LATENCY_METRICS:
            if (value := getattr(slo, metric)) is not None:
                yield Limit(metric, slo.percentile, value)
        if slo.error_rate is not None:
            yield Limit("error_rate", None, slo.error_rate)


def limits_on(stream: Stream) -> Iterator[Limit]:
    """Users who are kept waiting ask less, so their mean wait is limited too."""
    yield from limits_of(stream.band)
    if isinstance(stream, UserStream) and stream.cycle:
        yield Limit("mean_reply_ms", None, round(stream.cycle.slowest_reply_s * MS_PER_S, 1))


def window_s(band: Band) -> float:
    """The length of a log over which its percentiles must hold."""
    return math.inf if band.slo_window_s == "all" else band.slo_window_s


def gap_bands(load: Load) -> int:
    """Counting token gaps is slow, so it is done for no band unless one has a limit on them."""
    return len(load) if any(slo.itl_ms for stream, _ in load for slo in stream.band.slo) else 0


@dataclass(frozen=True)
class Tally:
    """Misses and samples in batches that are as good as independent."""

    stream: Stream
    limit: Limit
    misses: Floats
    samples: Floats

    @cached_property
    def share(self) -> float:
        return float(self.misses.sum() / max(self.samples.sum(), 1))

    def error(self, confidence: float) -> float:
        """How far the true share may lie to one side of `share`. One batch is an exact replay."""
        if not self._variance:
            return 0.0
        return _student_t(len(self.misses) - 1, confidence) * math.sqrt(self._variance)

    @property
    def episodes(self) -> float:
        """So many independent misses would tell the share as well as these, which may bunch."""
        return self.share**2 / self._variance if self._variance else float(self.misses.sum())

    @cached_property
    def _variance(self) -> float:
        """The variance of `share`, by the method of batch means."""
        batches = len(self.misses)
        if batches == 1 or not self.share:
            return 0.0
        residuals = (self.misses - self.share * self.samples) / self.samples.mean()
        return float(residuals @ residuals) / (batches - 1) / batches

    def over_allowance(self, share: float) -> float:
        if self.limit.allowance:
            return share / self.limit.allowance
        return math.inf if share > 0 else 0.0

    @property
    def excess(self) -> float:
        """Positive when more miss than may."""
        return self.share - self.limit.allowance


@cache
def _student_t(degrees: int, confidence: float) -> float:
    return float(stdtrit(degrees, confidence))


def percentile_of(values: Floats, percentile: float, weights: Floats | None = None) -> float:
    """The least value that all but the allowance stay within, so it agrees with the tally."""
    count = len(values) if weights is None else round(weights.sum())
    rank = max(count - 1 - math.floor(count * round(1 - percentile / 100, 12) + 1e-9), 0)
    if weights is None or count == len(values):
        return float(np.partition(values, rank)[rank])
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weights[order].cumsum(), rank, "right")]])
