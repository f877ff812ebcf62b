"""Running one pool through a drill several times, and counting by the second."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fleetplan.operations.drill_setup import Clock, PoolDrill
from fleetplan.replay.checks import missed_requests
from fleetplan.simulation.kernel.state import BIN_TOPS_S, NOBODY, Floats, Records
from fleetplan.simulation.limit_values import gap_ms, statistic
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.tally import Limit, limits_of
from fleetplan.simulation.timeline import Timeline, run_timeline
from fleetplan.units import MS_PER_S

SEEDS_PER_DRILL = 1000  # two for each run


@dataclass
class LimitRecord:
    """One limit's counts. Each list has an entry for each run."""

    limit: Limit
    misses: list[Floats] = field(default_factory=list)
    samples: list[Floats] = field(default_factory=list)
    usual_misses: list[Floats] = field(default_factory=list)  # that are not put down to the event
    by_step: list[list[Floats]] = field(default_factory=list)  # values, or a histogram of gaps

    def values(self) -> list[float | None]:
        steps = zip(*self.by_step, strict=True)
        if self.limit.metric == "itl_ms":
            return [gap_ms(np.sum(gaps, axis=0), self.limit) for gaps in steps]
        return [statistic(np.concatenate(values), self.limit.percentile) for values in steps]


@dataclass
class BandRecord:
    limits: list[LimitRecord]
    missed: Floats  # by the second
    fates: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(("sent", "served", "retried", "refused"), 0)
    )


def run_drill(
    drill: PoolDrill, settled_replicas: int, seed: int
) -> tuple[list[BandRecord], list[Records]]:
    """The bands' records and each run's gauges.

    A trace has its bad minutes, and a slice misses more than its pool. Those are also served with
    no event, on `settled_replicas`, to tell such misses from what the event does.
    """
    clock, gauges = drill.clock, []
    records = [
        BandRecord(list(map(LimitRecord, limits_of(stream.band))), np.zeros(clock.seconds))
        for stream, _ in drill.load
    ]
    metrics = {record.limit.metric for band in records for record in band.limits}
    gap_bands = len(records) if "itl_ms" in metrics else 0
    is_sliced = drill.replicas < drill.pool.spec.replicas
    needs_control = is_sliced or any(stream.trace for stream, _ in drill.load)
    serve = partial(run_timeline, drill.server, edges_s=clock.edges_s, gap_bands=gap_bands)
    for run_seed in range(seed * SEEDS_PER_DRILL, seed * SEEDS_PER_DRILL + 2 * drill.runs, 2):
        requests, control = drill.requests(run_seed), None
        if needs_control:
            crowd = drill.crowd(has_event=False)
            calm = serve(settled_replicas, requests, [], seed=run_seed, crowd=crowd)
            control = _Counter(drill, calm)
        if drill.event.kind == "spike":
            requests = drill.with_spike(requests, run_seed + 1)
        crowd = drill.crowd(has_event=True)
        drilled = serve(drill.replicas, requests, drill.outages, seed=run_seed, crowd=crowd)
        _record(records, _Counter(drill, drilled), control)
        gauges.append(drilled.gauges)
    return records, gauges


class _Counter:
    """Counts the requests of one run by the second."""

    def __init__(self, drill: PoolDrill, timeline: Timeline) -> None:
        self.timeline, self.sample = timeline, Sample(drill.load, (timeline.run,))
        self.requests, self._clock = timeline.run.requests, drill.clock
        self._second = _second_of(timeline, drill.clock)
        self.on_clock = (self._second >= 0) & (self._second < drill.clock.seconds)

    def count(self, chosen: NDArray[np.bool_]) -> Floats:
        """How many of the chosen requests fall in each second."""
        seconds = self._second[chosen & self.on_clock]
        return np.bincount(seconds, minlength=self._clock.seconds).astype(float)

    def tally(self, band: int, limit: Limit) -> tuple[Floats, Floats, list[Floats]]:
        """Misses and samples by the second, and what each step's percentile is taken from."""
        if limit.metric == "itl_ms":
            return self._tally_gaps(band, limit)
        values = self.sample.values(band, limit.metric)
        has_value = ~np.isnan(values) & self.on_clock
        steps = self._second[has_value] // self._clock.step_s
        order = np.argsort(steps, kind="stable")
        cuts = np.searchsorted(steps[order], np.arange(1, self._clock.steps))
        misses = self.count(values > (0 if limit.metric == "error_rate" else limit.value))
        return misses, self.count(has_value), np.split(values[has_value][order], cuts)

    def _tally_gaps(self, band: int, limit: Limit) -> tuple[Floats, Floats, list[Floats]]:
        """Gaps are known by the step. A refused request misses all of its gaps, as in a replay."""
        step_s, counts = self._clock.step_s, self.timeline.run.gaps[:, band].astype(np.float32)
        refused = (self.sample.values(band, "error_rate") == 1) & self.on_clock
        lost_gaps = self.requests["output_tokens"][refused] - 1
        counts[:, -1] += np.bincount(self._second[refused] // step_s, lost_gaps, len(counts))
        too_long = counts[:, limit.value < BIN_TOPS_S * MS_PER_S]
        misses, samples = (
            np.repeat(gaps.sum(axis=1, dtype=float) / step_s, step_s) for gaps in (too_long, counts)
        )
        return misses, samples, list(counts)


def _second_of(timeline: Timeline, clock: Clock) -> NDArray[np.int64]:
    """The second in which each request arrived. An earlier one that the event lost counts at 0."""
    arrival_s = timeline.run.requests["arrival_s"]
    counted_s = np.where(timeline.retried, np.maximum(arrival_s, 0), arrival_s)
    return np.floor(counted_s).astype(np.int64) - clock.start_s


def _record(records: list[BandRecord], drilled: _Counter, control: _Counter | None) -> None:
    ended, retried = np.isfinite(drilled.requests["finished_s"]), drilled.timeline.retried
    missed = missed_requests(drilled.sample)
    fates = {
        "sent": drilled.on_clock,
        "served": ended & ~retried,
        "retried": ended & retried,
        "refused": drilled.requests["engine"] == NOBODY,
    }
    for band, record in enumerate(records):
        is_of_band = drilled.requests["band"] == band
        record.missed += drilled.count(is_of_band & missed)
        for fate, chosen in fates.items():
            record.fates[fate] += int(drilled.count(is_of_band & chosen).sum())
        for limit in record.limits:
            misses, samples, by_step = drilled.tally(band, limit.limit)
            limit.misses.append(misses)
            limit.samples.append(samples)
            limit.by_step.append(by_step)
            allowed = limit.limit.allowance * samples
            limit.usual_misses.append(control.tally(band, limit.limit)[0] if control else allowed)
