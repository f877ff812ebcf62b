"""Confirming and replaying the fleets that a search has chosen, and measuring their room."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from fleetplan.capacities.pools import LoadedPool
from fleetplan.capacities.setup import Setup
from fleetplan.capacities.table import CapacityTable
from fleetplan.planning.families import Family
from fleetplan.planning.pool_specs import PoolNames, write_placement, write_pools
from fleetplan.planning.solution import DeployedPool, Deployment
from fleetplan.replay.pool import CONFIRMATION_SEED, replay_pools, run_pool
from fleetplan.runtime.resources import Runtime
from fleetplan.search.state import ChosenFleet, SearchState
from fleetplan.simulation.pass_rule import Stage

MOST_HOLDS = 3  # Each adds a replica to a pool, and another round to the repair loop.

SharedSetups = Mapping[tuple[str, LoadedPool], Setup]
"""The key has the quarter, since the same pool may keep other arguments in another quarter."""


def confirm(
    state: SearchState, chosen: Sequence[ChosenFleet], families: Sequence[Family]
) -> SharedSetups | None:
    """The setups that the families share. None unless every pool passes the full rule."""
    members = {pool for family in families for pool in family.pools}
    smaller = members - {family.largest for family in families}
    pools = (pool for fleet in chosen for pool in fleet.pools if pool not in smaller)
    if not state.table.all_pass(pools, Stage.FULL):
        return None
    return _shared_setups(state.table, families, state.runtime)


def _shared_setups(
    table: CapacityTable, families: Sequence[Family], runtime: Runtime
) -> SharedSetups | None:
    """A pool that fails with its family's setup needs more replicas.

    If a few more have not helped, it keeps its own setup and stands apart.
    """
    found = runtime.map(partial(_passing_setups, table), families)
    pairs = list(zip(families, found, strict=True))
    failed = {pool: None for family, setups in pairs for pool in family.pools if pool not in setups}
    short = [p for p in failed if len(table.held_back[p.candidate, p.demand]) < MOST_HOLDS]
    for pool in short:
        table.hold_back(pool)
    if short or not table.all_pass(failed, Stage.FULL):
        return None
    return {(family.quarter, pool): setups[pool] for family, setups in pairs for pool in setups}


def _passing_setups(table: CapacityTable, family: Family) -> dict[LoadedPool, Setup]:
    """The largest pool's setup, or a failing pool's if more pass with it, for those that pass."""

    def passing(model: LoadedPool) -> dict[LoadedPool, Setup]:
        setups = family.setups_like(table.setup(model))
        return {pool: setup for pool, setup in setups.items() if table.passes_with(pool, setup)}

    first = passing(family.largest)
    failed = sorted((pool for pool in family.pools if pool not in first), key=lambda p: -p.alive)
    return max([first, *map(passing, failed[:1])], key=len)


def deploy(
    state: SearchState,
    chosen: Sequence[ChosenFleet],
    families: Sequence[Family],
    shared: SharedSetups,
) -> tuple[Deployment, ...]:
    """Write each fleet down as a user would run it, and replay that."""
    names, jobs, written = PoolNames(families), [], []
    for fleet in chosen:
        period = fleet.period
        setups = [shared.get((period.name, p)) or state.table.setup(p) for p in fleet.pools]
        specs = write_pools(fleet, setups, names)
        placement = tuple(write_placement(fleet, specs))
        pools = [run_pool(state.candidates, period, spec, state.runtime) for spec in specs]
        jobs += [(pool, placement) for pool in pools if pool]
        written.append((fleet, setups, placement))
    state.runtime.begin("Replaying the fleet", len(jobs))
    replays = iter(replay_pools(jobs, state.runtime, CONFIRMATION_SEED))
    return tuple(
        Deployment(fleet.period, tuple(map(DeployedPool, fleet.pools, setups, replays)), placement)
        for fleet, setups, placement in written
    )


def with_room(state: SearchState, deployments: Sequence[Deployment]) -> tuple[Deployment, ...]:
    """The search only asked whether each pool carries its load. A plan also says how much more."""
    table, runtime = state.table, state.runtime

    def measured(pool: DeployedPool) -> DeployedPool:
        runtime.advance()
        if pool.loaded.candidate.stated_rps:
            rps = table.capacity_of_one(pool.loaded).multiple * pool.loaded.mix[0][0].unit_rps
            pool = replace(pool, predicted_rps_per_replica=round(rps, 4))
        elif runtime.is_out_of_time:
            return pool
        return replace(pool, room=table.room(pool.loaded, pool.setup))

    pools = [pool for deployment in deployments for pool in deployment.pools]
    runtime.begin("Measuring the room in each pool", len(pools))
    done = iter(runtime.map(measured, pools))
    return tuple(replace(d, pools=tuple(islice(done, len(d.pools)))) for d in deployments)
