"""A history from series that were saved: vLLM's own counters, or rates of requests."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote
from fleetplan.metrics.answers import Samples
from fleetplan.metrics.history import History, Reading, edge_of
from fleetplan.metrics.measures import EDGE_LABEL, HISTOGRAMS, NAME_LABEL, Measure, metric_names
from fleetplan.metrics.options import MOST_DAYS, MetricsOptions
from fleetplan.metrics.words import EXPORT_FIX
from fleetplan.traffic.formats import EPOCH_RANGE_S
from fleetplan.traffic.trace import PEAK_WINDOW_S
from fleetplan.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

LOOKBACK_S = 300  # for which a query repeats a series' last scrape
GAP_STEPS = 1.5  # Samples that are further apart have lost one between them.
LEAST_CHANGES = 10  # Fewer do not show whether a series is a counter.
MOST_RESET_SHARE = 0.1  # of a counter's changes; a rate falls in half of its own
MOST_STEPS = 20_000_000  # of all series together, with their gaps; each takes time to fill in
# What else a dashboard of vLLM plots.
_NOT_REQUESTS = re.compile(
    r"^up$|(?<![a-z0-9])(tokens?|tok|prompt|latency|ttft|tpot|itl|e2e|p(50|9\d+)|seconds|cache"
    r"|running|waiting|swapped|usage|utili[sz]ation|memory|bytes|bucket|quantile)(?![a-z0-9])",
    re.IGNORECASE,
)


def history_of(series: Sequence[Samples], options: MetricsOptions, file: str) -> History:
    chosen = [
        samples for samples in series if options.admits(samples.labels) and len(samples.values) > 1
    ]
    if not chosen:
        fix = "check --match" if options.match else EXPORT_FIX
        raise InputError(Problem("has no series with values at several times", file, fix=fix))
    names = metric_names({samples.labels.get(NAME_LABEL, "") for samples in chosen})
    if Measure.FINISHED in names:
        return _from_counters(chosen, names, file)
    return _from_rates(chosen, options.rate_per, file)


@dataclass(frozen=True)
class _Steps:
    """The common steps that series are put on, so that they can be added."""

    start_s: float
    end_s: float
    step_s: float

    @classmethod
    def over(cls, series: Sequence[Samples], finest_s: float, file: str) -> "_Steps":
        """Steps of a minute or more, which are a whole number of the finest."""
        if finest_s > SECONDS_PER_HOUR:
            message = (
                f"has {finest_s / SECONDS_PER_HOUR:.3g} hours between values, which hides peaks"
            )
            raise InputError(Problem(message, file, fix="save it with a step of a minute"))
        start_s = math.floor(min(samples.values.index[0] for samples in series))
        end_s = max(samples.values.index[-1] for samples in series)
        if start_s < 0 or end_s > min(start_s + MOST_DAYS * SECONDS_PER_DAY, EPOCH_RANGE_S[1]):
            message = f"has times that are not Unix seconds within {MOST_DAYS} days of each other"
            raise InputError(Problem(message, file, fix="save a shorter range"))
        return cls(start_s, end_s, math.ceil(PEAK_WINDOW_S / finest_s) * finest_s)

    def increases(self, counter: "pd.Series[float]") -> "pd.Series[float]":
        """A counter that falls has started again from zero. What a gap holds is left unknown."""
        times_s, rises = counter.index.to_numpy(), counter.diff().fillna(0)
        totals = rises.where(rises >= 0, counter).cumsum()
        gaps = np.cumsum(np.diff(times_s, prepend=times_s[0]) > GAP_STEPS * _usual_step_s(counter))
        first, last = ((times_s[[0, -1]] - self.start_s) // self.step_s).astype(int)
        edges_s = self.start_s + self.step_s * np.arange(first, last + 2)
        counts = pd.Series(np.diff(np.interp(edges_s, times_s, totals)), edges_s[:-1])
        has_gap = np.diff(np.interp(edges_s, times_s, gaps)) > 0
        return counts.where(~has_gap & (edges_s[:-1] < times_s[-1])).dropna()

    def means(self, values: "pd.Series[float]") -> "pd.Series[float]":
        """A value belongs to the step that ends at its time, or next after it."""
        ends = np.ceil((values.index.to_numpy() - self.start_s) / self.step_s)
        return values.groupby(self.start_s + (ends - 1) * self.step_s).mean()


def _from_counters(series: Sequence[Samples], names: dict[Measure, str], file: str) -> History:
    by_measure = {
        measure: [samples for samples in series if samples.labels.get(NAME_LABEL) == name]
        for measure, name in names.items()
    }
    requests = by_measure[Measure.FINISHED]
    if any(_is_counter(counter.values) is False for counter in requests):
        message = f"{names[Measure.FINISHED]} falls too often to be vLLM's counter"
        raise InputError(Problem(message, file, fix="if it is a rate, give it another name"))
    finest_s = max(_scrape_s(requests), *(_usual_step_s(counter.values) for counter in requests))
    steps = _Steps.over(requests, finest_s, file)
    spans_s = (np.ptp(samples.values.index) for read in by_measure.values() for samples in read)
    if sum(spans_s) / steps.step_s > MOST_STEPS:
        message = f"has series that together span over the limit of {MOST_STEPS:,} steps"
        raise InputError(Problem(message, file, fix="save a shorter range, or fewer series"))
    readings = [
        reading
        for measure in by_measure
        for reading in _readings(measure, by_measure[measure], steps)
    ]
    return History(readings, steps.step_s, steps.start_s, steps.end_s)


def _readings(measure: Measure, series: Sequence[Samples], steps: _Steps) -> Iterator[Reading]:
    read = steps.means if measure is Measure.WAITING else steps.increases
    readings = [Reading(measure, samples.labels, read(samples.values)) for samples in series]
    if measure not in HISTOGRAMS:
        yield from readings
        return
    wholes = {
        _replica(bucket): bucket.values for bucket in readings if edge_of(bucket.labels) == math.inf
    }
    for bucket in readings:
        if _replica(bucket) in wholes:
            yield replace(bucket, values=(wholes[_replica(bucket)] - bucket.values).dropna())


def _from_rates(series: Sequence[Samples], rate_per_s: float | None, file: str) -> History:
    rates = [samples for samples in series if _may_be_requests(samples)]
    if not rates or len({rate.labels.get(NAME_LABEL) for rate in rates}) > 1:
        message = "has neither vllm:request_success_total nor one rate of requests"
        raise InputError(Problem(message, file, fix=EXPORT_FIX))
    if any((rate.values < 0).any() for rate in rates):
        raise InputError(Problem("has a rate below zero", file, fix=EXPORT_FIX))
    if not rate_per_s and any(_is_counter(rate.values) for rate in rates):
        message = "has a series that keeps rising, as a sum of counters does, whose resets are lost"
        fix = f"{EXPORT_FIX}; if it is a rate, say so with --rate-per 1s"
        raise InputError(Problem(message, file, fix=fix))
    steps = _Steps.over(
        rates, float(np.median([_usual_step_s(rate.values) for rate in rates])), file
    )
    readings = []
    for rate in rates:
        rps = steps.means(rate.values) / (rate.per_s or rate_per_s or 1)
        readings.append(Reading(Measure.FINISHED, rate.labels, rps * steps.step_s))
    notes = [
        f"Left out {quote(samples.title)}" for samples in series if not _may_be_requests(samples)
    ]
    if not rate_per_s and not all(rate.per_s for rate in rates):
        notes.append(
            "The file does not say what its figures are, so they are read as requests a second. "
            "If they count requests in a minute, say, add --rate-per 1m"
        )
    notes.append(f"If its rates were taken over more than {steps.step_s:g} s, they hide the peak")
    return History(readings, steps.step_s, steps.start_s - steps.step_s, steps.end_s, notes)


def _may_be_requests(samples: Samples) -> bool:
    return EDGE_LABEL not in samples.labels and not _NOT_REQUESTS.search(samples.title)


def _is_counter(values: "pd.Series[float]") -> bool | None:
    """None if it changes too seldom to tell."""
    changes = values.diff().loc[lambda change: change.abs() > 0]
    return bool((changes < 0).mean() <= MOST_RESET_SHARE) if len(changes) >= LEAST_CHANGES else None


def _usual_step_s(values: "pd.Series[float]") -> float:
    return max(round(float(np.median(np.diff(values.index)))), 1)


def _scrape_s(counters: Sequence[Samples]) -> float:
    """The time between scrapes, as far as the counters show it.

    A query with finer steps repeats each scrape, which would then look like a burst.
    """
    changes_s = [counter.values.index[counter.values.diff() > 0] for counter in counters]
    least_s = min(
        (np.diff(times_s).min() for times_s in changes_s if len(times_s) >= LEAST_CHANGES),
        default=0,
    )
    return min(round(least_s), LOOKBACK_S)


def _replica(reading: Reading) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in reading.labels.items() if pair[0] != EDGE_LABEL)
