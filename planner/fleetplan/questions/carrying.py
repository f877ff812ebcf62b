"""How many times its load each pool of a written fleet carries, by the rules that make a plan.

A load must pass the planner's confidence bound, and then a replay on another seed.
"""

from dataclasses import replace

from fleetplan.inputs.section import Section
from fleetplan.planning.reach import LEAST_MULTIPLE
from fleetplan.plans.failures import cover_of, replicas_alive
from fleetplan.plans.fleet import State
from fleetplan.pools.effort import Effort
from fleetplan.pools.measure import STEP, bound_capacity, measure_capacity
from fleetplan.pools.replay import CONFIRMATION_SEED, RunningPool, replay_state
from fleetplan.pools.verification import RunningFleet
from fleetplan.simulation.sampling import slice_of
from fleetplan.simulation.streams import identity_of, scaled
from fleetplan.simulation.verdict import LARGEST_SIMULATED_POOL


class PoolReach(Section):
    pool: str
    bands: tuple[str, ...]
    replicas: int
    """That are alive."""
    multiple: float


def pool_reaches(fleet: RunningFleet, state: State, effort: Effort) -> list[PoolReach]:
    def reach(pool: RunningPool) -> PoolReach:
        replicas, cover = pool.spec.replicas, cover_of(pool.kind.scenario.resilience)
        if state == "degraded":
            replicas = replicas_alive(pool.spec.name, fleet.filled.placement, cover)
        multiple = _confirmed(pool, state, replicas, effort) if pool.setup.fit.fits else 0.0
        effort.advance()
        bands = tuple(stream.band.name for stream, _ in pool.load)
        return PoolReach(pool=pool.spec.name, bands=bands, replicas=replicas, multiple=multiple)

    effort.begin(f"Loading the fleet, {state}", len(fleet.pools))
    return effort.map(reach, fleet.pools)


def _confirmed(pool: RunningPool, state: State, replicas: int, effort: Effort) -> float:
    def passes(multiple: float) -> bool:
        loaded = replace(pool, load=scaled(pool.load, multiple))
        checks, _ = replay_state(loaded, state, replicas, effort, CONFIRMATION_SEED)
        return all(check.passed for check in checks)

    multiple, cut = _accepted(pool, replicas, effort) if replicas else 0.0, STEP
    if 0 < multiple < 1 and passes(1):
        return 1.0  # as a plan's own pools do, whose capacities were interpolated
    least = multiple * LEAST_MULTIPLE
    while multiple > least and not passes(multiple):
        multiple, cut = multiple / cut, cut**2
    return multiple if multiple > least else 0.0


def _accepted(pool: RunningPool, replicas: int, effort: Effort) -> float:
    size, load = slice_of(replicas, pool.load, LARGEST_SIMULATED_POOL)
    servers = [pool.setup.server]

    def simulate() -> float:
        return measure_capacity(servers, size, load, bound_capacity(servers, size, load)).multiple

    traffic = identity_of(load)
    return float(effort.store.remember(("reach", pool.setup.identity, traffic, size), simulate))
