"""Serving a load for long enough to judge it, and tallying what came out."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fleetplan.simulation.arrivals import steady_requests, traced_requests
from fleetplan.simulation.runs import MS_PER_S, Run, run_open_loop
from fleetplan.simulation.server import Server
from fleetplan.simulation.state import BIN_TOPS_S, Floats, Records
from fleetplan.simulation.streams import Load, Stream, scaled
from fleetplan.simulation.tally import Limit, Metric, Tally, limits_of

# A steady run is cut into slices: a warm-up, the batches, and a tail that meets no later arrivals.
WARM_UP_SLICES, BATCHES, TAIL_SLICES = 2, 10, 1
SLICES = WARM_UP_SLICES + BATCHES + TAIL_SLICES
LIFETIMES_PER_SLICE = 2  # a slice outlasts a mean request this often, so batches hardly correlate
ALLOWED_MISSES = 300  # in a run: the share of misses is then known to about a tenth of itself
ALLOWED_MISSES_OF_A_RARE_BAND = 30
LEAST_REQUESTS, MOST_REQUESTS = 2**14, 2**20
LEAST_REPLAYS, MOST_REPLAYS = 4, 32  # of a trace that is scaled, and so varies with the seed
LONGEST_REPLAY = 2**22  # requests, at 88 bytes each; only demand itself makes one longer
LEAST_REQUESTS_TO_SHOW_GROWTH = 200
LONE_REQUESTS, LONE_GAP_S = 1000, 86_400
USUAL_TPOT_LIMIT_MS, BUSY_SHARE_OF_TPOT_LIMIT = 60, 0.85  # only a first guess at a run's length
MOSTLY = 0.5
ENOUGH_EPISODES = 50  # of misses, for batch means to be trusted; at 15 they were not
NEAR = 2 / 3  # of the way from the median to the limit
STEADY_RISE = 0.9  # a correlation with time that ten batches reach by chance once in 5,000 runs
GROWTH_IN_LATENCY = 1.05  # from the first batches to the last


@dataclass(frozen=True)
class Sample:
    """One steady run, or several replays of traces."""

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

    def column(self, name: str) -> Floats:
        """A field, or a latency, of the requests that count. It may be shared: do not change it."""
        if name in self._columns:
            return self._columns[name]
        fields = self.runs[0].requests.dtype.names or ()
        runs = (replace(run, requests=run.requests[self.judged]) for run in self.runs)
        column = np.concatenate(
            [run.requests[name] if name in fields else getattr(run, name) for run in runs]
        )
        if self.is_steady:  # the replays of a trace may be too long to keep
            self._columns[name] = column
        return column

    def values(self, band: int, metric: Metric) -> Floats:
        """NaN for the requests of other bands, and for those that have no such value."""
        if metric == "error_rate":
            values = np.isinf(self.column("finished_s")).astype(float)
        else:
            overhead_ms = self.load[band][0].band.ttft_overhead_ms * (metric != "tpot_ms")
            values = self.column(metric) + overhead_ms
        return values if len(self.load) == 1 else np.where(self._bands == band, values, np.nan)

    def gap_counts(self, band: int) -> Floats:
        """By batch and bin. A refused request counts each of its gaps in the last bin."""
        if self.is_steady:
            counts = self.runs[0].gaps[WARM_UP_SLICES:-TAIL_SLICES, band].copy()
        else:
            counts = np.array([run.gaps[0, band] for run in self.runs])
        refused = self.values(band, "error_rate") == 1
        counts[:, -1] += self._by_batch(refused * (self.column("output_tokens") - 1))
        return counts

    @property
    def tallies(self) -> list[Tally]:
        return [tally for _, tally in self._banded_tallies]

    @cached_property
    def _banded_tallies(self) -> list[tuple[int, Tally]]:
        return [
            (band, Tally(stream, limit, *self._count(band, limit)))
            for band, (stream, _) in enumerate(self.load)
            for limit in limits_of(stream.band)
        ]

    @cached_property
    def queue_grows(self) -> bool:
        """The queue never empties in the last part of a run, or latency rises all through it."""
        if any(_never_drains(run, self.judged) for run in self.runs):
            return True
        if not self.is_steady:
            return False
        e2e_ms = self.column("e2e_ms")
        served = np.isfinite(e2e_ms)
        means = self._by_batch(np.where(served, e2e_ms, 0)) / np.maximum(self._by_batch(served), 1)
        if means[-3:].mean() <= GROWTH_IN_LATENCY * means[:3].mean():
            return False
        return bool(np.corrcoef(np.arange(BATCHES), means)[0, 1] > STEADY_RISE)

    @cached_property
    def may_hide_misses(self) -> bool:
        """Near saturation, misses come in rare, long episodes, of which a run may meet none.

        The sign is a latency near its limit, with too few episodes to tell the error.
        """
        for band, tally in self._banded_tallies if self.is_steady else ():
            if tally.limit.metric == "itl_ms" or tally.episodes >= ENOUGH_EPISODES:
                continue
            values = self.values(band, tally.limit.metric)
            if len(values := values[~np.isnan(values)]):
                near = np.median(values) * (1 - NEAR) + tally.limit.value * NEAR
                if np.mean(values > near) > tally.limit.allowance / 2:
                    return True
        return False

    @property
    def has_stray_misses(self) -> bool:
        """Too few to measure. At the edge of its capacity, they may be all that a pool shows."""
        return self.is_steady and any(0 < t.episodes < ENOUGH_EPISODES for t in self.tallies)

    @property
    def mostly_queues(self) -> bool:
        run = self.runs[0]
        return self.is_steady and _had_to_queue(run, run.requests[self.judged]).mean() > MOSTLY

    def requests_to_settle(self) -> float:
        """How long a steady run must be for its slowest band's requests to be short beside it."""
        requests, e2e_ms = self.runs[0].requests, self.column("e2e_ms")
        served = np.isfinite(e2e_ms)
        totals_ms = np.bincount(self._bands, np.where(served, e2e_ms, 0))
        means_ms = totals_ms / np.maximum(np.bincount(self._bands, served), 1)
        rps = len(requests) / requests["arrival_s"][-1]
        return float(rps * means_ms.max() / MS_PER_S * LIFETIMES_PER_SLICE * SLICES)

    def _count(self, band: int, limit: Limit) -> tuple[Floats, Floats]:
        if limit.metric == "itl_ms":
            counts = self.gap_counts(band)
            return counts[:, limit.value < BIN_TOPS_S * MS_PER_S].sum(axis=1), counts.sum(axis=1)
        values = self.values(band, limit.metric)
        most = 0 if limit.metric == "error_rate" else limit.value
        return self._by_batch(values > most), self._by_batch(~np.isnan(values))

    @cached_property
    def _bands(self) -> np.typing.NDArray[np.int64]:
        return self.column("band").astype(np.int64)

    def _by_batch(self, values: np.typing.ArrayLike) -> Floats:
        column = np.asarray(values)
        if self.is_steady:
            starts = len(column) * np.arange(BATCHES) // BATCHES
        else:
            starts = np.cumsum([0] + [len(run.requests) for run in self.runs[:-1]])
        return np.add.reduceat(column, starts, dtype=float)


def _never_drains(run: Run, judged: slice) -> bool:
    """Whether every request of the last quarter waited longer than the step that it came in."""
    requests = run.requests[judged]
    if len(requests) < LEAST_REQUESTS_TO_SHOW_GROWTH:
        return False
    last = requests[-len(requests) // 4 :]
    return bool(np.isfinite(last["admitted_s"]).any() and _had_to_queue(run, last).all())


def _had_to_queue(run: Run, requests: Records) -> np.typing.NDArray[np.bool_]:
    """Longer than the step that each came in would explain."""
    waits_s = requests["admitted_s"] - requests["arrival_s"]
    prefill_step_s = run.engines["prefill_s"].sum() / max(run.engines["prefill_steps"].sum(), 1)
    queued: np.typing.NDArray[np.bool_] = waits_s > 2 * prefill_step_s
    return queued


def has_trace(load: Load) -> bool:
    return any(stream.trace for stream, _ in load)


def replay_requests(load: Load) -> tuple[float, float]:
    """In one replay of its traces: their own requests, and those drawn for as long as they last."""
    spans_s = [s.trace.arrival_s[-1] - s.trace.arrival_s[0] for s, _ in load if s.trace]
    drawn_rps = sum(stream.mean_rps * amount for stream, amount in load if not stream.trace)
    traced = sum(len(stream.typical) * amount for stream, amount in load if stream.trace)
    return traced, drawn_rps * float(max(spans_s, default=0))


def requests_needed(load: Load) -> int:
    """Enough to know each band's share of misses. A power of two, so that runs share requests."""
    total_rps = sum(stream.mean_rps * amount for stream, amount in load)
    needs = [
        max(
            ALLOWED_MISSES,
            ALLOWED_MISSES_OF_A_RARE_BAND * total_rps / (stream.mean_rps * amount),
        )
        / _least_allowance(stream)
        for stream, amount in load
    ]
    return whole_run(max(needs))


def likely_requests_to_settle(load: Load) -> float:
    """Before any run, from how long replies take in a busy pool."""
    rps = sum(stream.mean_rps * amount for stream, amount in load)
    limits_ms = [slo.tpot_ms for stream, _ in load for slo in stream.band.slo if slo.tpot_ms]
    tpot_s = BUSY_SHARE_OF_TPOT_LIMIT * min([*limits_ms, USUAL_TPOT_LIMIT_MS]) / MS_PER_S
    lifetime_s = tpot_s * max(stream.mean_output_tokens for stream, _ in load)
    return rps * lifetime_s * LIFETIMES_PER_SLICE * SLICES


def whole_run(requests: float) -> int:
    return int(2 ** math.ceil(math.log2(min(max(requests, LEAST_REQUESTS), MOST_REQUESTS))))


def _least_allowance(stream: Stream) -> float:
    allowances = [limit.allowance for limit in limits_of(stream.band)]
    # A limit that allows no miss at all is sampled like a 99.9th percentile.
    return min((allowance or 0.001 for allowance in allowances), default=1.0)


def take_sample(server: Server, replicas: int, load: Load, effort: float, seed: int) -> Sample:
    """Serve `effort` times the requests needed."""
    count = round(requests_needed(load) * effort)
    gap_bands = len(load) * any(slo.itl_ms for stream, _ in load for slo in stream.band.slo)
    rare_count = ALLOWED_MISSES_OF_A_RARE_BAND / min(_least_allowance(s) for s, _ in load)
    if not has_trace(load):
        least_share = min(rare_count / MOST_REQUESTS, 1 / SLICES / len(load))
        requests = steady_requests(load, count, least_share, seed)
        return Sample(load, (run_open_loop(server, replicas, requests, gap_bands, SLICES),), True)
    replays = _replays(load, count, effort)
    least_count = math.ceil(rare_count / MOST_REPLAYS)
    return Sample(
        load,
        tuple(
            run_open_loop(
                server, replicas, traced_requests(load, least_count, seed * 1000 + n), gap_bands
            )
            for n in range(replays)
        ),
    )


def sample_alone(server: Server, stream: Stream) -> Sample:
    """Typical requests, each with a replica to itself."""
    typical = stream.typical[np.argsort(stream.typical["prompt_tokens"], kind="stable")]
    requests = typical[(np.arange(LONE_REQUESTS) * 2 + 1) * len(typical) // (2 * LONE_REQUESTS)]
    requests["arrival_s"] = np.arange(LONE_REQUESTS) * LONE_GAP_S
    gap_bands = int(any(slo.itl_ms for slo in stream.band.slo))
    return Sample(((stream, 1.0),), (run_open_loop(server, 1, requests, gap_bands),))


def _replays(load: Load, count: int, effort: float) -> int:
    if effort < 1 or all(stream.trace and amount == 1 for stream, amount in load):
        return 1
    per_replay, _ = replay_requests(load)
    wanted = np.clip(count / per_replay, LEAST_REPLAYS * effort, MOST_REPLAYS * effort)
    return math.ceil(min(wanted, max(2 * MOST_REQUESTS / per_replay, LEAST_REPLAYS)))


def slice_of(replicas: int, load: Load, most_replicas: int) -> tuple[int, Load]:
    """Fewer replicas, each as loaded. That errs on the safe side: small pools absorb less."""
    kept = max(min(replicas, most_replicas), 1)
    return kept, load if kept == replicas else scaled(load, kept / replicas)
