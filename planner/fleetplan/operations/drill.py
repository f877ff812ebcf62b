"""A fleet through a failure, a spike or a rolling upgrade, at its peak."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.capacities.candidates import Candidates
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import raise_problems
from fleetplan.operations.drill_result import Drill, DrilledPool
from fleetplan.operations.drill_runs import run_drill
from fleetplan.operations.drill_setup import Clock, PoolDrill, pool_drill
from fleetplan.operations.events import Event, Incident, fewest_serving, incident_of
from fleetplan.operations.recovery import SteadyVerdicts, drilled_band, latest
from fleetplan.plans.fleet import Check, State
from fleetplan.replay.fleet import RunningFleet, fleet_faults, unserved
from fleetplan.replay.pool import FIRST_FREE_SEED, RunningPool, replay_state
from fleetplan.runtime.resources import Runtime
from fleetplan.simulation.kernel.state import Records
from fleetplan.simulation.user_streams import simulates_cache
from fleetplan.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

LONGEST_EVENT_S = SECONDS_PER_DAY
TAILS_S = (300, 1200, 4800)  # watched after the event, each in turn while a band has not recovered


def drill_fleet(
    candidates: Candidates,
    fleet: RunningFleet,
    event: Event,
    runtime: Runtime,
    seed: int = 0,
    notes: Sequence[str] = (),
) -> Drill:
    incident = incident_of(event, fleet, candidates.scenario.resilience)
    starting = [pool for pool in fleet.pools if pool.setup.fit.fits]
    for attempt in _attempts(starting, event, incident):
        clock, drills = attempt
        pools = _drill_pools(drills, incident, runtime, FIRST_FREE_SEED + seed)
        if not any(map(_may_yet_recover, pools)):
            break
    faults = tuple(dict.fromkeys(_faults(candidates, fleet)))
    bands = [band for pool in pools for band in pool.bands]
    return Drill(
        passed=not faults and all(band.passed for band in bands),
        period=fleet.period.name,
        level=fleet.period.level,
        hours=() if fleet.period.level is None else fleet.period.hours,
        seed=seed,
        event=event,
        title=incident.title,
        moments=incident.moments,
        event_ends_s=round(incident.ends_s),
        whole_upgrade_s=incident.whole_upgrade_s,
        recovered_s=None if faults else latest([band.recovered_s for band in bands]),
        step_s=clock.step_s,
        times_s=tuple(clock.edges_s[:-1]),
        pools=tuple(pools),
        faults=faults,
        notes=(*notes, *fleet.filled.notes, *_slice_notes(pools), *_trace_notes(starting)),
    )


def _attempts(
    pools: list[RunningPool], event: Event, incident: Incident
) -> list[tuple[Clock, list[PoolDrill]]]:
    """Ever longer drills, as far as they can be afforded."""
    if incident.ends_s > LONGEST_EVENT_S:
        fix = "check resilience.startup_s, reschedule_s and storage_gb_per_s"
        hours = incident.ends_s / SECONDS_PER_HOUR
        raise InputError(Problem(f"the event lasts {hours:,.0f} hours", fix=fix))
    attempts = [
        (
            clock,
            [pool_drill(pool, event, clock, incident.outages[pool.spec.name]) for pool in pools],
        )
        for clock in (Clock.until(incident.ends_s + tail_s) for tail_s in TAILS_S)
    ]
    raise_problems(
        Problem(
            f"a drill of {drill.pool.spec.name} takes {drill.requests_per_run:,.0f} requests",
            fix="check its rates, or shorten the event",
        )
        for drill in attempts[0][1]
        if not drill.is_affordable
    )
    return [each for each in attempts if all(drill.is_affordable for drill in each[1])]


def _drill_pools(
    drills: list[PoolDrill], incident: Incident, runtime: Runtime, seed: int
) -> list[DrilledPool]:
    def drill_one(drill: PoolDrill) -> DrilledPool:
        pool, replicas = drill.pool, drill.pool.spec.replicas
        left = fewest_serving(replicas, incident.outages[pool.spec.name])
        checks = _steady_checks(pool, left, runtime, seed)
        holds = all(check.passed for check in checks)
        settled = fewest_serving(drill.replicas, drill.outages) if holds else drill.replicas
        records, gauges = run_drill(drill, settled, seed)
        names = [stream.band.name for stream, _ in pool.load]
        runtime.advance()
        return DrilledPool(
            pool=pool.spec.name,
            replicas=replicas,
            routing_policy=pool.setup.policy,
            simulated_replicas=drill.replicas,
            fewest_replicas=left,
            runs=len(gauges),
            replicas_serving=_mean(gauges, "replicas"),
            queued_requests=_mean(gauges, "queued_requests"),
            cache_share=_mean(gauges, "cache_share"),
            uncached_share=_mean(gauges, "uncached_share") if simulates_cache(pool.load) else (),
            bands=tuple(
                drilled_band(name, record, drill, incident.ends_s, _steady(checks, name))
                for name, record in zip(names, records, strict=True)
            ),
            checks=tuple(checks),
        )

    runtime.begin("Running the drill", len(drills))
    return runtime.map(drill_one, drills)


def _steady_checks(pool: RunningPool, left: int, runtime: Runtime, seed: int) -> list[Check]:
    sizes: dict[State, int] = {"healthy": pool.spec.replicas}
    if left < pool.spec.replicas:
        sizes["degraded"] = left
    return [
        check
        for state, replicas in sizes.items()
        for check in replay_state(pool, state, replicas, runtime, seed)[0]
    ]


def _steady(checks: Sequence[Check], band: str) -> SteadyVerdicts:
    failed = {check.state for check in checks if check.band == band and not check.passed}
    return SteadyVerdicts("healthy" not in failed, not failed)


def _may_yet_recover(pool: DrilledPool) -> bool:
    return any(b.recovered_s is None and _steady(pool.checks, b.band).healthy for b in pool.bands)


def _mean(gauges: list[Records], name: str) -> tuple[float, ...]:
    return tuple(np.mean([run[name] for run in gauges], axis=0).round(4))


def _faults(candidates: Candidates, fleet: RunningFleet) -> Iterator[str]:
    yield from (f"{check.band}: {check.note}" for check in unserved(candidates, fleet))
    yield from fleet_faults(candidates, fleet)
    for pool in fleet.pools:
        if not pool.setup.fit.fits:
            yield f"{pool.spec.name} does not start: {pool.setup.fit.reason}"


def _trace_notes(pools: list[RunningPool]) -> Iterator[str]:
    for pool in pools:
        if any(stream.trace for stream, _ in pool.load):
            yield (
                f"{pool.spec.name} replays a trace from its busiest minute; the SLO is judged over "
                "several minutes, so its bursts may break a limit for a moment with nothing wrong"
            )


def _slice_notes(pools: list[DrilledPool]) -> Iterator[str]:
    for pool in pools:
        if pool.simulated_replicas < pool.replicas:
            yield (
                f"{pool.pool} is drilled on {pool.simulated_replicas} of its {pool.replicas:,} "
                "replicas, with survivors as loaded: the counts are for those, and they absorb "
                "bursts less well than the whole pool"
            )
