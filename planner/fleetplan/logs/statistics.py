"""What one band of a log looks like. Nothing here copies more than the band's times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetplan.scenario import Edges
from fleetplan.traffic.reader import Log
from fleetplan.traffic.rows import Mask
from fleetplan.traffic.trace import CHUNK_REQUESTS, busiest_minute
from fleetplan.units import SECONDS_PER_HOUR

PERCENTILES = (50, 95, 99)
SAMPLED_REQUESTS = 1_000_000  # quantiles of a larger band come from about this many
# Burstiness is measured this near the peak, so that nights do not count.
STEADY_S = 3 * SECONDS_PER_HOUR


@dataclass(frozen=True)
class BandStatistics:
    name: str
    edges: Edges | None
    requests: int
    request_share: float
    token_share: float
    input_tokens: dict[str, int]
    output_tokens: dict[str, int]
    total_tokens: dict[str, int]
    """Quantiles of input plus output, request by request."""
    length_correlation: float | None
    """That between the logarithms of input and output."""
    mean_rps: float
    peak_rps: float
    peak_start_s: float
    """When the busiest 60 s begin, on the log's clock."""
    arrival_cv: float | None
    prefix_reuse: float | None
    """What a cache that forgets nothing would hit. With no hashes or ids, what the log states."""


def describe(log: Log, name: str, edges: Edges | None, mask: Mask) -> BandStatistics:
    requests, sample = int(np.count_nonzero(mask)), sample_rows(mask)
    inputs, outputs = log.input_tokens[sample], log.output_tokens[sample]
    arrival_s = log.arrival_s if mask.all() else log.arrival_s[mask]
    peak_start_s, peak_rps = busiest_minute(arrival_s, log.span_s)
    first, last = np.searchsorted(arrival_s, [peak_start_s - STEADY_S, peak_start_s + STEADY_S])
    gaps = np.diff(arrival_s[first:last][:SAMPLED_REQUESTS])
    totals = log.input_tokens + log.output_tokens
    return BandStatistics(
        name=name,
        edges=edges,
        requests=requests,
        request_share=requests / len(mask),
        token_share=float(totals.sum(where=mask, dtype=np.int64) / totals.sum(dtype=np.int64)),
        input_tokens=_quantiles(log.input_tokens, sample, mask),
        output_tokens=_quantiles(log.output_tokens, sample, mask),
        total_tokens=_quantiles(totals, sample, mask),
        length_correlation=_correlation(inputs, outputs),
        mean_rps=min(requests / log.span_s, peak_rps),
        peak_rps=peak_rps,
        peak_start_s=peak_start_s,
        arrival_cv=float(gaps.std() / gaps.mean()) if gaps.size > 1 and gaps.any() else None,
        prefix_reuse=_prefix_reuse(log, mask),
    )


def sample_rows(mask: Mask) -> NDArray[np.intp]:
    """All the rows, or a seeded random part of very many."""
    share, random, parts = SAMPLED_REQUESTS / np.count_nonzero(mask), np.random.default_rng(0), []
    for first in range(0, len(mask), CHUNK_REQUESTS):
        rows = first + np.flatnonzero(mask[first : first + CHUNK_REQUESTS])
        parts.append(rows[random.random(len(rows)) < share])
    return np.concatenate(parts)


def _prefix_reuse(log: Log, mask: Mask) -> float | None:
    if not log.tree and not log.cached_tokens.any():
        return None
    reused = log.tree.turns["reused_tokens"] if log.tree else log.cached_tokens
    return float(reused.sum(where=mask) / log.input_tokens.sum(where=mask))


def _quantiles(tokens: NDArray[np.int32], sample: NDArray[np.intp], mask: Mask) -> dict[str, int]:
    values = np.percentile(tokens[sample], PERCENTILES, method="inverted_cdf")
    quantiles = {f"p{p}": int(value) for p, value in zip(PERCENTILES, values, strict=True)}
    return quantiles | {"max": int(tokens.max(where=mask, initial=0))}


def _correlation(inputs: NDArray[np.int32], outputs: NDArray[np.int32]) -> float | None:
    if not np.ptp(inputs) or not np.ptp(outputs):
        return None
    return float(np.corrcoef(np.log(inputs), np.log(outputs))[0, 1])
