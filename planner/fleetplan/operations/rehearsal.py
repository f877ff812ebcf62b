"""Running one pool through a drill several times, and counting by the second."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fleetplan.operations.staging import Clock, Stage
from fleetplan.replay.checks import missed_requests
from fleetplan.simulation.kernel.state import BIN_TOPS_S, NOBODY, Floats, Records
from fleetplan.simulation.readings import gap_ms, statistic
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.tally import Limit, limits_of
from fleetplan.simulation.timeline import Timeline, forget_prefixes, run_timeline
from fleetplan.units import MS_PER_S

SEEDS_PER_DRILL = 1000  # two for each run


@dataclass
class LimitRecord:
    """Each list has an entry for each run."""

    limit: Limit
    misses: list[Floats] = field(default_factory=list)
    samples: list[Floats] = field(default_factory=list)
    usual_misses: list[Floats] = field(default_factory=list)  # that are not put down to the event
    by_step: list[list[Floats]] = field(default_factory=list)  # values, or a histogram of gaps

    def values(self) -> list[float | None]:
        steps = zip(*self.by_step, strict=True)
        if self.limit.metric == "itl_ms":
            return [gap_ms(np.sum(own, axis=0), self.limit) for own in steps]
        return [statistic(np.concatenate(own), self.limit.percentile) for own in steps]


@dataclass
class BandRecord:
    limits: list[LimitRecord]
    missed: Floats  # by the second
    fates: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(("sent", "served", "retried", "refused"), 0)
    )


def rehearse(
    stage: Stage, settled_replicas: int, seed: int
) -> tuple[list[BandRecord], list[Records]]:
    """The bands' records and each run's gauges.

    A trace has its bad minutes, and a slice misses more than its pool. Those are also served with
    no event, on `settled_replicas`, to tell such misses from what the event does.
    """
    server, clock, gauges = stage.server, stage.clock, []
    records = [
        BandRecord([LimitRecord(own) for own in limits_of(stream.band)], np.zeros(clock.seconds))
        for stream, _ in stage.load
    ]
    gap_bands = len(records) * any(r.limit.metric == "itl_ms" for b in records for r in b.limits)
    for run_seed in range(seed * SEEDS_PER_DRILL, seed * SEEDS_PER_DRILL + 2 * stage.runs, 2):
        requests, settled = stage.requests(run_seed), None
        if stage.replicas < stage.pool.spec.replicas or any(s.trace for s, _ in stage.load):
            calm = run_timeline(
                server,
                settled_replicas,
                requests,
                [],
                clock.edges_s,
                gap_bands,
                run_seed,
                stage.crowd(has_event=False),
            )
            settled = _Reading(stage, calm)
        if stage.event.kind == "spike":
            requests = stage.with_spike(requests, run_seed + 1)
        for outage in stage.outages:
            forget_prefixes(server, stage.replicas, requests, outage, run_seed + 1)
        drilled = run_timeline(
            server,
            stage.replicas,
            requests,
            stage.outages,
            clock.edges_s,
            gap_bands,
            run_seed,
            stage.crowd(has_event=True),
        )
        _record(records, _Reading(stage, drilled), settled)
        gauges.append(drilled.gauges)
    return records, gauges


class _Reading:
    def __init__(self, stage: Stage, timeline: Timeline) -> None:
        self.timeline, self.sample = timeline, Sample(stage.load, (timeline.run,))
        self.requests, self._clock = timeline.run.requests, stage.clock
        self._second = _second_of(timeline, stage.clock)
        self.on_clock = (self._second >= 0) & (self._second < stage.clock.seconds)

    def count(self, chosen: NDArray[np.bool_]) -> Floats:
        """By the second."""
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
            np.repeat(own.sum(axis=1, dtype=float) / step_s, step_s) for own in (too_long, counts)
        )
        return misses, samples, list(counts)


def _second_of(timeline: Timeline, clock: Clock) -> NDArray[np.int64]:
    """Of its arrival; but one that came before the event and was lost in it counts there."""
    arrival_s = timeline.run.requests["arrival_s"]
    counted_s = np.where(timeline.retried, np.maximum(arrival_s, 0), arrival_s)
    return np.floor(counted_s).astype(np.int64) - clock.start_s


def _record(records: list[BandRecord], drilled: _Reading, settled: _Reading | None) -> None:
    ended, retried = np.isfinite(drilled.requests["finished_s"]), drilled.timeline.retried
    missed = missed_requests(drilled.sample)
    fates = {
        "sent": drilled.on_clock,
        "served": ended & ~retried,
        "retried": ended & retried,
        "refused": drilled.requests["engine"] == NOBODY,
    }
    for band, record in enumerate(records):
        own = drilled.requests["band"] == band
        record.missed += drilled.count(own & missed)
        for fate, chosen in fates.items():
            record.fates[fate] += int(drilled.count(own & chosen).sum())
        for limit in record.limits:
            misses, samples, by_step = drilled.tally(band, limit.limit)
            limit.misses.append(misses)
            limit.samples.append(samples)
            limit.by_step.append(by_step)
            allowed = limit.limit.allowance * samples
            limit.usual_misses.append(settled.tally(band, limit.limit)[0] if settled else allowed)
