"""Judging a band from its drill: when it was back inside its SLO, and whether that will do."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fleetplan.operations.drill_result import Account, DrilledBand, LimitTimeline
from fleetplan.operations.drill_runs import BandRecord, LimitRecord
from fleetplan.operations.drill_setup import PoolDrill
from fleetplan.plans.words import limit_words
from fleetplan.replay.checks import rounded
from fleetplan.simulation.kernel.state import Floats

CONFIDENCE = 0.99  # over the runs: an excess of misses that is less sure is taken for noise
QUIET_SHARE = 0.2  # of a stretch, at its end, that must show no excess for it to count as over


@dataclass(frozen=True)
class SteadyVerdicts:
    """Whether a band meets its SLO for good, on all the replicas and on those that are left."""

    healthy: bool
    degraded: bool


def drilled_band(
    name: str, record: BandRecord, drill: PoolDrill, ends_s: float, steady: SteadyVerdicts
) -> DrilledBand:
    each_s = [_recovered_s(limit, drill, ends_s, steady) for limit in record.limits]
    recovered_s = latest(each_s)
    end_s = drill.clock.edges_s[-1]
    incident = drill.clock.between(0, end_s if recovered_s is None else recovered_s)
    reason = _why_it_fails(record, drill, ends_s, steady, recovered_s)
    return DrilledBand(
        band=name,
        passed=reason is None,
        reason=reason,
        recovered_s=recovered_s,
        requests=Account(
            **record.fates,
            missed=int(record.missed.sum()),
            missed_before_recovery=int(record.missed[incident].sum()),
        ),
        limits=tuple(_timeline(limit, drill, ends_s, recovered_s) for limit in record.limits),
    )


def latest(times_s: list[float | None]) -> float | None:
    """The last of the times, or None if any is unknown."""
    known_s = [time_s for time_s in times_s if time_s is not None]
    return max(known_s, default=0) if len(known_s) == len(times_s) else None


def seconds_of_excess(excess: Floats) -> int:
    """When the running total of the excess peaks, or 0 if that peak is noise.

    `excess` has a row for each run, and a column for each second.
    """
    totals = excess.cumsum(axis=1)
    peak = int(totals.sum(axis=0).argmax())
    return peak + 1 if _is_positive(totals[:, peak]) else 0


def _is_positive(by_run: Floats) -> bool:
    """Whether the mean is above 0, by a one-sided t-test."""
    error = by_run.std(ddof=1) / np.sqrt(len(by_run))
    return bool(by_run.mean() > stdtrit(len(by_run) - 1, CONFIDENCE) * error)


def _excess(record: LimitRecord) -> Floats:
    """Misses less the usual ones and less the allowance, so that the total falls in calm times."""
    extra: Floats = np.subtract(record.misses, record.usual_misses)
    return extra - record.limit.allowance * np.array(record.samples)


def _recovered_s(
    record: LimitRecord, drill: PoolDrill, ends_s: float, steady: SteadyVerdicts
) -> float | None:
    if not steady.healthy:
        return None
    excess, end_s = _excess(record), drill.clock.edges_s[-1]
    if drill.event.kind == "failure" and steady.degraded:
        seconds = seconds_of_excess(excess[:, drill.clock.between(0, max(ends_s, 1))])
        if seconds <= (1 - QUIET_SHARE) * ends_s:
            return seconds
    seconds = seconds_of_excess(excess[:, drill.clock.between(0, end_s)])
    if seconds > end_s - QUIET_SHARE * (end_s - ends_s):
        return None
    return seconds if steady.degraded else max(seconds, round(ends_s))


def _why_it_fails(
    record: BandRecord,
    drill: PoolDrill,
    ends_s: float,
    steady: SteadyVerdicts,
    recovered_s: float | None,
) -> str | None:
    kind, during = drill.event.kind, drill.clock.between(0, ends_s)
    may_wait = kind == "failure" and drill.pool.candidate.scenario.resilience.spare == "cold"
    if not steady.healthy:
        return "misses its SLO even with nothing wrong"
    if not steady.degraded and not may_wait:
        return "misses its SLO on the replicas that are left"
    for counts in record.limits if kind != "failure" else ():
        limit, share = counts.limit, _miss_share(counts, during) or 0
        added = np.subtract(counts.misses, counts.usual_misses)[:, during].sum(axis=1)
        if share > limit.allowance and (kind == "spike" or _is_positive(added)):
            return (
                f"misses its {limit_words(limit.metric, limit.percentile)} during the "
                f"{kind}: {share:.1%} are beyond the limit, and {limit.allowance:.1%} may be"
            )
    return "is still outside its SLO when the drill ends" if recovered_s is None else None


def _miss_share(record: LimitRecord, seconds: slice) -> float | None:
    samples = np.array(record.samples)[:, seconds].sum()
    return float(np.array(record.misses)[:, seconds].sum() / samples) if samples else None


def _timeline(
    record: LimitRecord, drill: PoolDrill, ends_s: float, recovered_s: float | None
) -> LimitTimeline:
    limit, clock, after = record.limit, drill.clock, None
    misses, samples = (
        np.reshape(by_second, (-1, clock.steps, clock.step_s)).sum(axis=2).T
        for by_second in (record.misses, record.samples)
    )
    if recovered_s is not None:
        stop_s = ends_s if recovered_s < round(ends_s) else clock.edges_s[-1]
        after = _miss_share(record, clock.between(recovered_s, stop_s))
    return LimitTimeline(
        metric=limit.metric,
        percentile=limit.percentile,
        limit=limit.value,
        values=tuple(map(rounded, record.values())),
        miss_shares=tuple(
            rounded(in_step.sum() / total) if total else None
            for in_step, total in zip(misses, samples.sum(axis=1), strict=True)
        ),
        broken=tuple(map(_is_positive, misses - limit.allowance * samples)),
        miss_share_after_recovery=rounded(after),
    )
