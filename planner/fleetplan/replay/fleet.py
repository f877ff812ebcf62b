"""Replaying a plan or a written fleet on seeds that the planner never uses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ConfigDict, Field

from fleetplan.capacities.candidates import Candidates, quality_fault
from fleetplan.capacities.groups import decode_alike
from fleetplan.capacities.measurement import capacity_of, most_worth_trying
from fleetplan.capacities.pools import mix_of
from fleetplan.capacities.setup import Setup
from fleetplan.finance.site_limits import broken_site_limits
from fleetplan.inputs.section import Section
from fleetplan.plans.cautions import policy_cautions, replay_notes
from fleetplan.plans.failures import cover_of, replicas_alive
from fleetplan.plans.fleet import Check, Layout, PoolSpec
from fleetplan.plans.fleet_defaults import FilledFleet, fill_in
from fleetplan.plans.fleet_file import FleetFile
from fleetplan.replay.pool import (
    FIRST_FREE_SEED,
    RunningPool,
    failed_checks,
    replay_pools,
    run_pool,
)
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Band, Period
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.simulation.pass_rule import Stage
from fleetplan.simulation.streams import Load

LARGEST_POOL_TUNED = 16  # engine arguments that suit this many replicas suit more
SHARE_TOLERANCE = 1e-6  # so that written shares, such as thirds, may sum to just under 1


class VerifiedFleet(Section):
    """A fleet as it was replayed, with all that was left out filled in."""

    period: str
    level: int | None = None
    hours: tuple[int, ...] = ()
    """The level's hours of the week, where the period has levels."""
    pools: tuple[PoolSpec, ...]
    placement: tuple[Layout, ...]


class Verification(Section):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    passed: bool = Field(alias="pass")
    seed: int
    checks: tuple[Check, ...]
    faults: tuple[str, ...]
    """What is wrong apart from the checks."""
    notes: tuple[str, ...]
    fleets: tuple[VerifiedFleet, ...]


@dataclass(frozen=True)
class RunningFleet:
    period: Period
    filled: FilledFleet
    pools: list[RunningPool]


def start_fleet(
    candidates: Candidates, period: Period, fleet: FleetFile, runtime: Runtime
) -> RunningFleet:
    filled = fill_in(fleet, candidates.scenario)
    pools = [_tuned(candidates, period, spec, filled, runtime) for spec in filled.pools]
    return RunningFleet(period, filled, [pool for pool in pools if pool])


def verify_fleets(
    candidates: Candidates,
    fleets: Sequence[tuple[Period, FleetFile]],
    runtime: Runtime,
    seed: int = 0,
    length: float = 1,
    faults: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Verification:
    running = list(start_fleets(candidates, fleets, runtime))
    jobs = [(pool, fleet.filled.placement) for fleet in running for pool in fleet.pools]
    runtime.begin("Replaying the fleet", len(jobs))
    replays = iter(replay_pools(jobs, runtime, FIRST_FREE_SEED + seed, length))
    found = [
        (fleet, check) for fleet in running for _ in fleet.pools for check in next(replays).checks
    ]
    found += [(fleet, check) for fleet in running for check in unserved(candidates, fleet)]
    checks = [check.model_copy(update={"level": fleet.period.level}) for fleet, check in found]
    faults = [*faults, *(fault for fleet in running for fault in fleet_faults(candidates, fleet))]
    notes = [*notes, *(note for fleet in running for note in fleet.filled.notes)]
    undeployable = policy_cautions(pool.spec for fleet in running for pool in fleet.pools)
    return Verification(
        passed=not faults and all(check.passed for check in checks),
        seed=seed,
        checks=tuple(checks),
        faults=tuple(dict.fromkeys(faults)),
        notes=tuple(dict.fromkeys([*notes, *replay_notes(checks), *undeployable])),
        fleets=tuple(
            VerifiedFleet(
                period=fleet.period.name,
                level=fleet.period.level,
                hours=() if fleet.period.level is None else fleet.period.hours,
                pools=tuple(pool.spec for pool in fleet.pools),
                placement=tuple(fleet.filled.placement),
            )
            for fleet in running
        ),
    )


def joined(parts: Sequence[Verification]) -> Verification:
    """Of replays on one seed."""
    return Verification(
        passed=all(part.passed for part in parts),
        seed=parts[0].seed,
        checks=tuple(check for part in parts for check in part.checks),
        faults=tuple(dict.fromkeys(fault for part in parts for fault in part.faults)),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        fleets=tuple(fleet for part in parts for fleet in part.fleets),
    )


def start_fleets(
    candidates: Candidates, fleets: Sequence[tuple[Period, FleetFile]], runtime: Runtime
) -> Iterator[RunningFleet]:
    """What is filled in for a pool at one level of a quarter holds at the others too."""
    chosen: dict[tuple[str, str | None], dict[str, object]] = {}
    for period, fleet in fleets:
        pools = (
            pool.model_copy(update=chosen.get((period.name, pool.name))) for pool in fleet.pools
        )
        kept = fleet.model_copy(update={"pools": tuple(pools)})
        yield (running := start_fleet(candidates, period, kept, runtime))
        for spec in (pool.spec for pool in running.pools):
            settings = {"engine_args": spec.engine_args, "routing_policy": spec.routing_policy}
            chosen[period.name, spec.name] = dict(settings)


def _tuned(
    candidates: Candidates, period: Period, spec: PoolSpec, filled: FilledFleet, runtime: Runtime
) -> RunningPool | None:
    """A token budget, draft length or policy that is left out is chosen as the planner would."""
    pool = run_pool(candidates, period, spec, runtime)
    if pool is None:
        return None
    scenario, candidate = candidates.scenario, pool.candidate
    if spec.routing_policy not in (None, pool.setup.policy):
        filled.notes.append(
            f"{spec.name} runs under the scenario's routing.policy, {pool.setup.policy}, "
            f"in place of its own {spec.routing_policy}"
        )
    has_budget = any(
        source.max_num_batched_tokens for source in (spec.engine_args, scenario.engine)
    )
    policies = (pool.setup.policy,) if spec.routing_policy else candidate.policies
    args = spec.engine_args
    has_drafts = args.num_speculative_tokens is not None or len(candidate.draft_lengths) == 1
    is_set = has_budget and has_drafts
    budgets = [pool.setup] if is_set else candidate.setups_within(args)
    if not budgets or (is_set and (len(policies) == 1 or not pool.setup.fit.fits)):
        return pool
    setups = [setup.routed_by(policy) for policy in policies for setup in budgets]
    alive = replicas_alive(spec.name, filled.placement, cover_of(scenario.resilience))
    best = _best_setup(setups, pool.load, alive or 1, runtime)
    if len(policies) > 1:
        filled.notes.append(f"{spec.name} is given the routing_policy {best.policy}")
    if not has_drafts:
        drafts = best.args.num_speculative_tokens
        filled.notes.append(f"{spec.name} is given a num_speculative_tokens of {drafts}")
        args = args.model_copy(update={"num_speculative_tokens": drafts})
    if not has_budget:
        budget = max(best.args.max_num_batched_tokens or 0, args.max_num_seqs or 0)
        filled.notes.append(f"{spec.name} is given a max_num_batched_tokens of {budget}")
        args = args.model_copy(update={"max_num_batched_tokens": budget})
    chosen = {"engine_args": args, "routing_policy": best.policy}
    return run_pool(candidates, period, spec.model_copy(update=chosen), runtime)


def _best_setup(setups: Sequence[Setup], load: Load, alive: int, runtime: Runtime) -> Setup:
    size, mix = min(alive, LARGEST_POOL_TUNED), mix_of(load)
    most = most_worth_trying(mix, load[0][1] * size / alive)
    pools = [setup.pool(size, mix) for setup in setups]
    return setups[capacity_of(pools, runtime.store, Stage.USUAL, most).setup]


def unserved(candidates: Candidates, fleet: RunningFleet) -> Iterator[Check]:
    for stream, _ in candidates.traffic.load(fleet.period):
        band = stream.band.name
        parts = [
            (*pool.input_ranges.get(band, (1, UNLIMITED)), pool.bands.get(band, 0))
            for pool in fleet.filled.pools
        ]
        edges = {1, *(most + 1 for _, most, _ in parts if most < stream.longest_tokens)}
        served = min(sum(s for least, most, s in parts if least <= edge <= most) for edge in edges)
        if served < 1 - SHARE_TOLERANCE:
            lengths = " at some lengths" if len(edges) > 1 else ""
            note = f"{1 - served:.0%} of it has no pool{lengths}"
            yield from failed_checks([stream], fleet.period.name, "healthy", None, note)


def _beam_faults(spec: PoolSpec, bands: list[Band]) -> Iterator[str]:
    if not any(band.searches_beams for band in bands):
        return
    if not decode_alike(bands):
        yield f"{spec.name} mixes beam search with other traffic, which is not modelled"
    if not spec.engine_args.enable_prefix_caching:
        yield f"{spec.name} needs enable_prefix_caching for its beam search"
    if spec.engine_args.num_speculative_tokens:
        yield f"{spec.name} cannot draft tokens for its beam search"


def fleet_faults(candidates: Candidates, fleet: RunningFleet) -> Iterator[str]:
    scenario, placement = candidates.scenario, fleet.filled.placement
    nodes: Counter[str] = Counter()
    for layout in placement:
        nodes[layout.node_type] += layout.count
    yield from broken_site_limits(scenario, fleet.period.name, nodes)
    spares = cover_of(scenario.resilience).idle_nodes
    for pool in fleet.pools:
        idle = [lay for lay in placement if not any(lay.replicas.values())]
        if sum(lay.count for lay in idle if lay.node_type == pool.spec.node_type) < spares:
            yield f"{pool.spec.node_type} has too few idle nodes for cold spares"
        context, promised = pool.setup.fit.max_model_len, scenario.engine.max_model_len or 0
        if pool.candidate.has_longest_band and context < promised:
            yield f"{pool.spec.name} has a context of {context:,}, and {promised:,} is promised"
        yield from _beam_faults(pool.spec, [stream.band for stream, _ in pool.load])
        for band in (stream.band for stream, _ in pool.load):
            if fault := quality_fault(band, pool.setup.replica.precision):
                yield fault
            if band.samples > 1 and not pool.spec.engine_args.enable_prefix_caching:
                yield f"{band.name}'s samples share their prompt only with enable_prefix_caching"
            if band.precisions and pool.spec.precision not in band.precisions:
                yield f"{band.name} does not allow {pool.spec.precision}"
