"""Where a fleet's GPUs go, and what the margin for the model's error costs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.curve import sizes_around
from fleetplan.capacities.measurement import capacity_of
from fleetplan.capacities.pools import LoadedPool
from fleetplan.catalog.coverage import LOADED_REQUESTS
from fleetplan.finance.futures import usual_rps
from fleetplan.planning.solution import DeployedPool, Deployment
from fleetplan.planning.variations import Planned
from fleetplan.plans.money import MarginCost
from fleetplan.plans.plan import GpuStep
from fleetplan.replay.pool import PoolReplay, RunningPool
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Period
from fleetplan.simulation.pass_rule import Stage
from fleetplan.simulation.streams import Load

LARGEST_SIZE = 16  # The margin takes much the same share of a larger pool.
STEP_NAMES = (
    "mean load",
    "peak",
    "queueing and bursts",
    "model margin",
    "failure cover",
    "whole replicas and nodes",
)

MarginShares = Mapping[object, float]
"""By a pool's identity, the part of it that would not be needed with no margin."""


def margin_shares(deployments: Sequence[Deployment], runtime: Runtime) -> MarginShares:
    """Each pool is simulated with its margin and without, near its largest size."""

    def share_of(pool: LoadedPool) -> float:
        runtime.advance()
        if pool.candidate.stated_rps or pool.candidate.scenario.headroom.performance == 0:
            return 0.0
        size = sizes_around(min(pool.alive, LARGEST_SIZE))[0]
        most = pool.most_worth_trying
        with_margin, without = (
            capacity_of(
                candidate.simulated(size, pool.mix), runtime.store, Stage.PILOT, most
            ).multiple
            for candidate in (pool.candidate, _without_margin(pool.candidate))
        )
        return max(1 - with_margin / without, 0) if without else 0.0

    pools = sorted((p.loaded for fleet in deployments for p in fleet.pools), key=lambda p: p.alive)
    largest = {pool.candidate.identity: pool for pool in pools}
    runtime.begin("Pricing the margin", len(largest))
    return dict(zip(largest, runtime.map(share_of, largest.values()), strict=True))


def gpu_steps(fleet: Deployment, shares: MarginShares, gpus_paid_for: int) -> tuple[GpuStep, ...]:
    """The load's own work first, as if it came evenly; then what each precaution adds."""
    by_pool = [_gpus_by_step(pool, shares, fleet.period) for pool in fleet.pools]
    totals = [round(sum(by_step[n] for by_step in by_pool), 1) for n in range(len(STEP_NAMES) - 1)]
    steps = zip(STEP_NAMES, pairwise([0, *totals, gpus_paid_for]), strict=True)
    return tuple(
        GpuStep(name=name, gpus=round(after - before, 1)) for name, (before, after) in steps
    )


def margin_cost(
    plan: Planned, bare: Planned | None, deployments: Sequence[Deployment]
) -> MarginCost | None:
    """`bare` is planned with no margin. The benchmark is for the widest that a pool has."""
    if not bare:
        return None
    last = plan.horizon.state.forecast_quarters[-1]
    held = (planned.horizon.most_nodes_held(planned.schedule, last) for planned in (plan, bare))
    with_it, without = (sum(nodes.values()) for nodes in held)
    widest = max(_simulated_pools(deployments), key=lambda pool: pool.margin.slowdown)
    return MarginCost(
        total=max(round(plan.total - bare.total), 0),
        last_nodes=with_it - without,
        benchmark=benchmark_for(widest.pool, widest.alive),
    )


def has_a_margin(deployments: Sequence[Deployment]) -> bool:
    return any(pool.margin.slowdown for pool in _simulated_pools(deployments))


def _simulated_pools(deployments: Sequence[Deployment]) -> list[PoolReplay]:
    pools = (pool for deployment in deployments for pool in deployment.pools)
    return [pool.replayed for pool in pools if not pool.loaded.candidate.stated_rps]


def benchmark_for(running: RunningPool, alive: int) -> str:
    """The benchmark to run, at the lengths and operating point that cause the pool's margin."""
    pool = running.simulated(alive)
    rule, point = pool.replica.margins, pool.replica.bare_ceiling.operating_point(pool.load_on_one)
    inputs, outputs = rule.evidence.lengths
    load = f"{max(round(point.sequences), LOADED_REQUESTS):,} requests in flight on a replica"
    if rule.reach and point.saturation > rule.reach.most_saturation:
        load += f", and in open loop at {point.saturation:.0%} of its highest rate"
    if drafts := running.setup.replica.draft_tokens:
        load += f", at a draft length of {drafts}"
    return (
        f"{running.candidate.config} with a token budget of {rule.budget_tokens:,}, at "
        f"{inputs:,.0f} input and {outputs:,.0f} output tokens, with up to {load}"
    )


def _gpus_by_step(pool: DeployedPool, shares: MarginShares, period: Period) -> list[float]:
    """The pool's GPUs up to each step."""
    candidate, alive, running = pool.loaded.candidate, pool.loaded.alive, pool.replayed.pool
    in_slo = candidate.gpus * alive / pool.room
    no_margin = in_slo * (1 - shares[candidate.identity])
    ceiling = _without_margin(candidate).ceiling
    peak = min(candidate.gpus / ceiling.fluid_multiple(_at_peak_rates(running.load)), no_margin)
    usual = _at_mean_rates(running.load, period, candidate.scenario.headroom.demand)
    mean = min(candidate.gpus / ceiling.fluid_multiple(usual), peak) if usual else 0.0
    cover = candidate.gpus * (running.spec.replicas - alive)
    return list(accumulate([mean, peak, no_margin, in_slo, in_slo + cover], max))


@lru_cache(maxsize=256)
def _without_margin(candidate: Candidate) -> Candidate:
    headroom = candidate.scenario.headroom.model_copy(update={"performance": 0.0})
    return replace(candidate, scenario=candidate.scenario.model_copy(update={"headroom": headroom}))


def _at_peak_rates(load: Load) -> Load:
    """A ceiling counts a trace at its mean rate, so its busiest minute is a larger amount."""
    return tuple((s, amount * s.unit_rps * s.request_share / s.mean_rps) for s, amount in load)


def _at_mean_rates(load: Load, period: Period, headroom: float) -> Load:
    means = (
        (stream, amount * usual_rps(period, stream.band.name) / period.peak_rps[stream.band.name])
        for stream, amount in _at_peak_rates(load)
    )
    return tuple((stream, amount / (1 + headroom)) for stream, amount in means if amount)
