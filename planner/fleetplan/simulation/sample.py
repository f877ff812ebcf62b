"""Served requests, and what they show: misses, a growing queue, and how far to trust them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fleetplan.simulation.kernel.session_state import FAILURE_PERIOD_S
from fleetplan.simulation.kernel.state import BIN_TOPS_S, Floats, Records
from fleetplan.simulation.runs import Run
from fleetplan.simulation.streams import Load
from fleetplan.simulation.tally import Limit, Metric, Tally, limits_on
from fleetplan.simulation.user_streams import is_closed, simulates_cache, user_streams
from fleetplan.units import MS_PER_S

# A steady run is cut into slices: a warm-up, the batches, and a tail that meets no later arrivals.
WARM_UP_SLICES = 2
BATCHES = 10
TAIL_SLICES = 1
SLICES = WARM_UP_SLICES + BATCHES + TAIL_SLICES
LIFETIMES_PER_SLICE = 2  # of a mean request, so that batches hardly correlate
LIFETIMES_TO_SETTLE = LIFETIMES_PER_SLICE * SLICES
LEAST_REQUESTS_TO_SHOW_GROWTH = 200
ENOUGH_EPISODES = 50  # of misses, for batch means to be trusted; at 15 they were not
NEAR_LIMIT = 2 / 3  # of the way from the median to the limit
STEADY_RISE = 0.9  # a correlation with time that ten batches reach by chance once in 5,000 runs
GROWTH_IN_LATENCY = 1.05  # from the first batches to the last
LEAST_FAILURES = 4  # in a run with a simulated cache, where they are repeated
END_BATCHES = 3  # at each end of a run, whose mean latencies are compared
THRASHING = 2  # times the usual mean latency

FATES = np.dtype([("sent", "i8"), ("refused", "i8"), ("too_long", "i8")])


@dataclass(frozen=True)
class Sample:
    """One steady run, or runs whose requests all count."""

    load: Load
    runs: tuple[Run, ...]
    is_steady: bool = False
    _columns: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def judged(self) -> slice:
        """The requests of each run that count."""
        if not self.is_steady:
            return slice(None)
        count = len(self.runs[0].requests)
        return slice(count * WARM_UP_SLICES // SLICES, count * (SLICES - TAIL_SLICES) // SLICES)

    @property
    def requests(self) -> int:
        """How many were simulated."""
        return sum(len(run.requests) for run in self.runs)

    @property
    def kept_share(self) -> float:
        """The share of the simulated requests that `runs` holds."""
        return sum(len(run.requests) for run in self.runs) / self.requests

    def refused_share(self, band: int | None = None) -> float:
        """Of one band's requests, or of all."""
        counts = self.fates if band is None else self.fates[band : band + 1]
        return float(counts["refused"].sum() / max(counts["sent"].sum(), 1))

    @cached_property
    def fates(self) -> Records:
        """For each band, how many requests were sent, refused, and too long for the context."""
        fates, refused = np.zeros(len(self.load), FATES), np.isinf(self.column("finished_s"))
        fates["sent"] = np.bincount(self._bands, minlength=len(fates))
        if refused.any():
            tokens = self.column("prompt_tokens") + self.column("output_tokens")
            too_long = tokens > self.runs[0].server.max_model_len
            fates["refused"] = np.bincount(self._bands[refused], minlength=len(fates))
            fates["too_long"] = np.bincount(self._bands[too_long], minlength=len(fates))
        return fates

    def column(self, name: str) -> Floats:
        """A field, or a latency, of the requests that count. It may be shared: do not change it."""
        if name in self._columns:
            return self._columns[name]
        fields = self.runs[0].requests.dtype.names or ()
        runs = (replace(run, requests=run.requests[self.judged]) for run in self.runs)
        column = np.concatenate(
            [run.requests[name] if name in fields else getattr(run, name) for run in runs]
        )
        self._columns[name] = column
        return column

    def values(self, band: int, metric: Metric) -> Floats:
        """One for each request. It is NaN in other bands, and where there is no such value."""
        if metric == "error_rate":
            values = np.isinf(self.column("finished_s")).astype(float)
        elif metric == "mean_reply_ms":  # The other limits count the refusals.
            values = np.nan_to_num(self.values(band, "e2e_ms"), nan=np.nan, posinf=np.nan)
        elif metric == "ttft_ms" and self.load[band][0].band.searches_beams:  # Nothing streams.
            values = self.values(band, "e2e_ms")
        elif metric == "tpot_ms":
            values = self.column(metric)
        else:
            values = self.column(metric) + self.load[band][0].band.ttft_overhead_ms
        return values if len(self.load) == 1 else np.where(self._bands == band, values, np.nan)

    def gap_counts(self, band: int) -> Floats:
        """By batch and bin. A refused request counts each of its gaps in the last bin."""
        if self.is_steady:
            counts = self.runs[0].gaps[WARM_UP_SLICES:-TAIL_SLICES, band].copy()
        else:
            counts = np.array([run.gaps[0, band] for run in self.runs])
        refused = self.values(band, "error_rate") == 1
        counts[:, -1] += self._by_batch(np.where(refused, self.column("output_tokens") - 1, 0))
        return counts

    @property
    def tallies(self) -> list[Tally]:
        return [tally for _, tally in self._banded_tallies]

    @cached_property
    def _banded_tallies(self) -> list[tuple[int, Tally]]:
        return [
            (band, Tally(stream, limit, *self._count(band, limit)))
            for band, (stream, _) in enumerate(self.load)
            for limit in limits_on(stream)
        ]

    @cached_property
    def queue_grows(self) -> bool:
        """The queue never empties in the last part of a run, or latency rises all through it."""
        if not self._is_closed and any(_never_drains(run, self.judged) for run in self.runs):
            return True
        if not self.is_steady:
            return False
        means = self.mean_replies_ms
        first_ms, last_ms = means[:END_BATCHES].mean(), means[-END_BATCHES:].mean()
        if last_ms <= GROWTH_IN_LATENCY * first_ms:
            return False
        if self.may_thrash and means[-1] > THRASHING * first_ms:
            return True
        return bool(np.corrcoef(np.arange(BATCHES), means)[0, 1] > STEADY_RISE)

    @cached_property
    def mean_replies_ms(self) -> Floats:
        """The mean end-to-end latency in each batch."""
        served = np.isfinite(e2e_ms := self.column("e2e_ms"))
        return self._by_batch(np.where(served, e2e_ms, 0)) / np.maximum(self._by_batch(served), 1)

    @property
    def may_thrash(self) -> bool:
        """A replica that evicts its sessions' contexts slows, gathers more, and evicts them all.

        That may take hours to begin, and then it does not end.
        """
        return self.is_steady and simulates_cache(self.load)

    @cached_property
    def may_hide_misses(self) -> bool:
        """Near saturation, misses come in rare, long episodes, of which a run may meet none.

        The sign is a latency near its limit, with too few episodes to tell the error.
        """
        if not self.is_steady:
            return False
        for band, tally in self._banded_tallies:
            is_by_request = tally.limit.metric not in ("itl_ms", "mean_reply_ms")
            if not is_by_request or tally.episodes >= ENOUGH_EPISODES:
                continue
            values = self.values(band, tally.limit.metric)
            if len(values := values[~np.isnan(values)]):
                near = np.median(values) * (1 - NEAR_LIMIT) + tally.limit.value * NEAR_LIMIT
                if np.mean(values > near) > tally.limit.allowance / 2:
                    return True
        return False

    @property
    def has_few_bursts(self) -> bool:
        """Whether bursts are too few to show their misses. Each has about CV squared requests."""
        return self.is_steady and any(
            t.samples.sum() * t.limit.allowance < ENOUGH_EPISODES * t.stream.band.arrival_cv**2
            for t in self.tallies
            if t.stream.band.arrival_cv > 1
        )

    @property
    def has_stray_misses(self) -> bool:
        """Whether misses are too few to measure. A pool at its edge may show no more."""
        return self.is_steady and any(0 < t.episodes < ENOUGH_EPISODES for t in self.tallies)

    @property
    def mostly_queues(self) -> bool:
        run, is_open = self.runs[0], self.is_steady and not self._is_closed
        return is_open and _had_to_queue(run, run.requests[self.judged]).mean() > 1 / 2

    def requests_to_settle(self) -> float:
        """How long a steady run must be for its slowest band's requests to be short beside it."""
        requests, e2e_ms = self.runs[0].requests, self.column("e2e_ms")
        served = np.isfinite(e2e_ms)
        bands = (served & (self._bands == band) for band in range(len(self.load)))
        slowest_ms = max(e2e_ms.sum(where=mask) / max(np.count_nonzero(mask), 1) for mask in bands)
        rps = len(requests) / requests["arrival_s"][-1]
        return float(
            rps * max(slowest_ms / MS_PER_S * LIFETIMES_TO_SETTLE, seconds_for_users(self.load))
        )

    def _count(self, band: int, limit: Limit) -> tuple[Floats, Floats]:
        if limit.metric == "itl_ms":
            counts = self.gap_counts(band)
            return counts[:, limit.value < BIN_TOPS_S * MS_PER_S].sum(axis=1), counts.sum(axis=1)
        values = self.values(band, limit.metric)
        if limit.metric == "mean_reply_ms":
            parts = np.nan_to_num(values / limit.value)
            return self._by_batch(parts), self._by_batch(~np.isnan(values))
        most = 0 if limit.metric == "error_rate" else limit.value
        return self._by_batch(values > most), self._by_batch(~np.isnan(values))

    @property
    def _is_closed(self) -> bool:
        """A queue of users may never empty, and still not grow."""
        return all(is_closed(stream) for stream, _ in self.load)

    @cached_property
    def _bands(self) -> NDArray[np.int64]:
        if len(self.load) == 1:
            return np.zeros(len(self.column("finished_s")), np.int64)
        return self.column("band").astype(np.int64)

    def _by_batch(self, values: ArrayLike) -> Floats:
        column = np.asarray(values)
        if self.is_steady:
            starts = len(column) * np.arange(BATCHES) // BATCHES
        else:
            starts = np.cumsum([0] + [len(run.requests) for run in self.runs[:-1]])
        return np.add.reduceat(column, starts, dtype=float)


def seconds_for_users(load: Load) -> float:
    """The shortest steady run. Those who start out waiting for a reply must ask in its warm-up.

    A cache settles once it has outlasted a few pauses, and the run must meet a few failures.
    """
    needs_s = [0.0]
    for _, stream, _ in user_streams(load):
        needs_s.append((stream.slowest_cycle_s - stream.think_s) * SLICES / WARM_UP_SLICES)
        if stream.band.simulates_cache:
            needs_s += (
                LIFETIMES_TO_SETTLE * stream.slowest_cycle_s,
                LEAST_FAILURES * FAILURE_PERIOD_S,
            )
    return max(needs_s)


def sum_fates(parts: list[Records]) -> Records:
    counts: Records = np.sum([part.view("i8") for part in parts], axis=0)
    return counts.view(FATES)


def _never_drains(run: Run, judged: slice) -> bool:
    """Whether every request of the last quarter waited longer than the step that it came in."""
    requests = run.requests[judged]
    if len(requests) < LEAST_REQUESTS_TO_SHOW_GROWTH:
        return False
    last = requests[-len(requests) // 4 :]
    return bool(np.isfinite(last["admitted_s"]).any() and _had_to_queue(run, last).all())


def _had_to_queue(run: Run, requests: Records) -> NDArray[np.bool_]:
    """Whether each waited longer than the step that it came in would explain."""
    waits_s = requests["admitted_s"] - requests["arrival_s"]
    prefill_step_s = run.engines["prefill_s"].sum() / max(run.engines["prefill_steps"].sum(), 1)
    queued: NDArray[np.bool_] = waits_s > 2 * prefill_step_s
    return queued
