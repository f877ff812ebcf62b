"""How many times its load each pool of a written fleet carries, by the rules that make a plan.

A load must pass the planner's confidence bound, and then a replay on another seed.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from fleetplan.capacities.measurement import capacity_of
from fleetplan.capacities.pools import MIX_DIGITS
from fleetplan.capacities.threshold import LEAST_MULTIPLE, STEP, highest_value
from fleetplan.inputs.section import Section
from fleetplan.plans.failures import cover_of, replicas_alive, states_of
from fleetplan.plans.fleet import Check, State
from fleetplan.plans.words import refusal_words
from fleetplan.replay.fleet import RunningFleet
from fleetplan.replay.pool import CONFIRMATION_SEED, PoolReplay, RunningPool, replay_state
from fleetplan.runtime.resources import Runtime
from fleetplan.simulation.streams import scaled


class PoolReach(Section):
    pool: str
    bands: tuple[str, ...]
    replicas: int
    """The replicas that are alive."""
    multiple: float
    level: int | None = None
    """Where the quarter has levels, the one that these figures are of."""
    refusals: tuple[str, ...] = ()
    """The requests that it refuses at that multiple, in words."""


def pool_reaches(
    by_level: Sequence[RunningFleet], state: State, runtime: Runtime
) -> list[PoolReach]:
    """Each pool at the level where it has the least room, with the bands that it ever serves."""
    by_pool: dict[str, list[PoolReach]] = defaultdict(list)
    for fleet in by_level:
        for reach in _reaches(fleet, state, runtime):
            by_pool[reach.pool].append(reach)
    return list(map(_tightest, by_pool.values()))


def _tightest(reaches: list[PoolReach]) -> PoolReach:
    bands = tuple(dict.fromkeys(band for reach in reaches for band in reach.bands))
    return min(reaches, key=lambda reach: reach.multiple).model_copy(update={"bands": bands})


def _reaches(fleet: RunningFleet, state: State, runtime: Runtime) -> list[PoolReach]:
    def reach(pool: RunningPool) -> PoolReach:
        replicas, cover = pool.spec.replicas, cover_of(pool.candidate.scenario.resilience)
        if state == "degraded":
            replicas = replicas_alive(pool.spec.name, fleet.filled.placement, cover)
        checks_at = cache(partial(_checks_at, pool, state, replicas, runtime))
        multiple = 0.0
        if replicas and pool.setup.fit.fits:
            accepted = capacity_of([pool.simulated(replicas).sliced()], runtime.store).multiple
            stated = _stated_multiple(pool, replicas)
            accepted = min(accepted, stated)
            # A pool that has passed its own load carries that, whatever the grid of loads gave.
            is_planned = 0 < accepted < 1 <= stated and _all_pass(checks_at(1))
            multiple = 1.0 if is_planned else _highest_replayed(checks_at, accepted)
        runtime.advance()
        return PoolReach(
            pool=pool.spec.name,
            bands=tuple(stream.band.name for stream, _ in pool.load),
            replicas=replicas,
            multiple=multiple,
            level=fleet.period.level,
            refusals=tuple(refusal_words(checks_at(multiple) if multiple else ())),
        )

    runtime.begin(f"Loading the fleet, {state}", len(fleet.pools))
    return runtime.map(reach, fleet.pools)


def _stated_multiple(pool: RunningPool, replicas: int) -> float:
    """A plan counts on no more than the user measured, whatever a larger pool might gain."""
    if not (stated_rps := pool.candidate.stated_rps):
        return math.inf
    ((stream, amount),) = pool.load
    return round(stated_rps * replicas / (stream.unit_rps * amount), MIX_DIGITS)


def part_that_passes_a_replay(failed: PoolReplay, runtime: Runtime) -> float:
    """The part of its load that passes, after the failure that is covered."""
    state = states_of(failed.pool.candidate.scenario.resilience)[-1]
    return _highest_replayed(
        partial(_checks_at, failed.pool, state, failed.alive, runtime), 1 / STEP
    )


def _checks_at(
    pool: RunningPool, state: State, replicas: int, runtime: Runtime, multiple: float
) -> list[Check]:
    loaded = replace(pool, load=scaled(pool.load, multiple))
    return replay_state(loaded, state, replicas, runtime, CONFIRMATION_SEED)[0]


def _highest_replayed(checks_at: Callable[[float], list[Check]], most: float) -> float:
    if not most:
        return 0.0
    return highest_value(
        lambda multiple: _all_pass(checks_at(multiple)), most * LEAST_MULTIPLE, most, most
    )


def _all_pass(checks: list[Check]) -> bool:
    return all(check.passed for check in checks)
