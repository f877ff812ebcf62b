"""Replaying a written fleet, healthy and after the worst failure for each pool."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.pools import mix_of
from fleetplan.capacities.setup import Setup
from fleetplan.capacities.threshold import STEP
from fleetplan.plans.failures import cover_of, replicas_alive, states_of
from fleetplan.plans.fleet import Bottleneck, Check, EngineArgs, Layout, PoolSpec, State, Throughput
from fleetplan.replay.bottleneck import bottleneck_of
from fleetplan.replay.checks import checks_of
from fleetplan.replay.stated import stated_slowdown
from fleetplan.replica import Margin
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Period
from fleetplan.simulation.pass_rule import PLANNER_SEED, replay
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.samplers import sampler_of
from fleetplan.simulation.streams import Load, Stream, scaled
from fleetplan.simulation.tally import limits_on
from fleetplan_solvers.sizes import ROUNDING

CONFIRMATION_SEED = PLANNER_SEED + 1
FIRST_FREE_SEED = CONFIRMATION_SEED + 1
HUGE_LOG_REQUESTS = 5_000_000  # A second replay of so many takes ten seconds or more.
ONE_REPLAY = 0.5  # Any length below 1 is one replay of a log.
POOL_RATES = ("prefill_tokens_per_s", "decode_tokens_per_s", "goodput_rps")


@dataclass(frozen=True)
class RunningPool:
    period: str
    spec: PoolSpec
    candidate: Candidate
    setup: Setup
    load: Load

    def simulated(self, replicas: int) -> SimulatedPool:
        return self.setup.pool(replicas, self.load, is_healthy=replicas == self.spec.replicas)


@dataclass(frozen=True)
class PoolReplay:
    pool: RunningPool
    alive: int
    checks: tuple[Check, ...]
    limited_by: Bottleneck | None

    @property
    def margin(self) -> Margin:
        """The margin after the worst failure that is covered."""
        return self.pool.simulated(self.alive or 1).margin

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def run_pool(
    candidates: Candidates, period: Period, spec: PoolSpec, runtime: Runtime
) -> RunningPool | None:
    """None if no request reaches it in this period. A policy that the scenario names wins."""
    traffic = candidates.traffic
    streams = [
        traffic.stream(period, band, spec.input_ranges.get(band))
        for band, share in spec.bands.items()
        if share and traffic.peak_rps(period, band)
    ]
    ordered = traffic.in_order((s, traffic.amount(period, s)) for s in streams if s.request_share)
    if not (streams := [stream for stream, _ in ordered]):
        return None
    config = candidates.config(spec, traffic.model_of(streams[0].band))
    candidate = candidates.candidate_for(config, tuple(streams), traffic.load(period))
    args = candidate.completed(spec.engine_args)
    is_stated = candidate.stated_rps and candidate.fit(args).fits
    setup = candidate.setup(args, stated_slowdown(candidate, args, runtime) if is_stated else None)
    load = tuple(
        (_as_served(stream, args), traffic.amount(period, stream) * spec.bands[stream.band.name])
        for stream in streams
    )
    if spec.routing_policy and candidate.scenario.routing.policy == "auto":
        setup = setup.routed_by(spec.routing_policy)
    chosen = {"engine_args": args, "routing_policy": setup.policy}
    return RunningPool(period.name, spec.model_copy(update=chosen), candidate, setup, load)


def replay_pools(
    pools: Sequence[tuple[RunningPool, Sequence[Layout]]],
    runtime: Runtime,
    seed: int,
    length: float = 1,
) -> list[PoolReplay]:
    """Each pool with its period's placement. `length` multiplies the requests simulated."""

    def replay_one(job: tuple[RunningPool, Sequence[Layout]]) -> PoolReplay:
        pool, placement = job
        states = states_of(resilience := pool.candidate.scenario.resilience)
        alive = replicas_alive(pool.spec.name, placement, cover_of(resilience))
        fewest = alive if len(states) > 1 else pool.spec.replicas
        checks, limited_by = replay_state(pool, states[-1], fewest, runtime, seed, length)
        if len(states) > 1:
            checks = [*_healthy_checks(pool, checks, runtime, seed, length), *checks]
        runtime.advance()
        return PoolReplay(pool, alive, tuple(checks), limited_by)

    return runtime.map(replay_one, pools)


def _healthy_checks(
    pool: RunningPool, degraded: list[Check], runtime: Runtime, seed: int, length: float
) -> list[Check]:
    """A pool that passes with fewer replicas has shown the harder case, so this one may be short.

    A huge log is replayed whole only once, unless the verdict needs more.
    """
    has_passed = all(check.passed for check in degraded)

    def checks_of(healthy: RunningPool) -> list[Check]:
        replicas = healthy.spec.replicas
        return replay_state(healthy, "healthy", replicas, runtime, seed, length, has_passed)[0]

    if sum(len(stream.whole_trace or ()) for stream, _ in pool.load) > HUGE_LOG_REQUESTS:
        excerpts = tuple((replace(s, whole_trace=None), amount) for s, amount in pool.load)
        checks = checks_of(replace(pool, load=excerpts))
        if all(check.passed for check in checks) or not has_passed:
            keys = {"is_of_excerpt": True, "worst_window_s": None}
            return [check.model_copy(update=keys) for check in checks]
    return checks_of(pool)


def replay_state(
    pool: RunningPool,
    state: State,
    replicas: int,
    runtime: Runtime,
    seed: int,
    length: float = 1,
    is_easier_case: bool = False,
) -> tuple[list[Check], Bottleneck | None]:
    """The checks, and what limits the pool unless this is the easier case of one that passed."""
    if not pool.setup.fit.fits or not replicas:
        note = pool.setup.fit.reason or "no replica is left"
        streams = [stream for stream, _ in pool.load]
        return list(failed_checks(streams, pool.period, state, pool.spec.name, note)), None

    # A slice is first tried at a rounded load, so that one run serves many quarters.
    exact = pool.simulated(replicas).sliced()
    for part in [_rounded_up(exact), exact] if exact.replicas < replicas else [exact]:
        found = _replayed(part, pool.setup, runtime, seed, length, is_easier_case)
        place = {"period": pool.period, "state": state, "pool": pool.spec.name}
        checks = [Check.model_validate(check | place) for check in found["checks"]]
        if all(check.passed for check in checks):
            break
    factor = pool.load[0][1] / part.load[0][1]
    return [_for_whole_pool(check, replicas, factor) for check in checks], found["limited_by"]


def _replayed(
    part: SimulatedPool,
    setup: Setup,
    runtime: Runtime,
    seed: int,
    length: float,
    is_easier_case: bool,
) -> Any:
    whole = part.unabridged()

    def simulate() -> dict[str, Any]:
        sample = replay(whole, seed, length, until_clear=not is_easier_case)
        checks = [check.model_dump(mode="json") for check in checks_of(sample, part.replicas)]
        if is_easier_case:
            return {"checks": checks, "limited_by": None}
        if whole.load != part.load:
            sample = sampler_of(part, seed).sample(ONE_REPLAY)
        return {"checks": checks, "limited_by": bottleneck_of(sample, setup)}

    names = [stream.name for stream, _ in part.load]
    inputs = "replay", names, whole.key, part.key, seed, length, is_easier_case
    return runtime.store.remember(inputs, simulate)


def _rounded_up(pool: SimulatedPool) -> SimulatedPool:
    first = STEP ** math.ceil(math.log(pool.load[0][1], STEP) - ROUNDING)
    return replace(pool, load=scaled(mix_of(pool.load), first))


def _for_whole_pool(check: Check, replicas: int, factor: float) -> Check:
    assert check.activity
    rates = {name: round(getattr(check.activity, name) * factor, 4) for name in POOL_RATES}
    activity = check.activity.model_copy(update={"replicas": replicas, **rates})
    users = check.users and Throughput(
        **{key: round(figure * factor, 4) for key, figure in check.users}
    )
    return check.model_copy(update={"activity": activity, "users": users})


def failed_checks(
    streams: Sequence[Stream], period: str, state: State, pool: str | None, note: str
) -> Iterator[Check]:
    """The checks of traffic that is not served at all."""
    for stream in streams:
        for limit in limits_on(stream):
            yield Check(
                period=period,
                state=state,
                band=stream.band.name,
                pool=pool,
                metric=limit.metric,
                percentile=limit.percentile,
                value=None,
                limit=limit.value,
                passed=False,
                note=note,
            )


def _as_served(stream: Stream, args: EngineArgs) -> Stream:
    """A fleet may turn off what the band counts on."""
    off: dict[str, float] = {} if args.scheduling_policy == "priority" else {"priority": 0}
    if not args.enable_prefix_caching:
        off |= {"prefix_hit_rate": 0.0, "shared_prefix_tokens": 0}
    turns_off_cache = "prefix_hit_rate" in off and stream.band.simulates_cache
    if not turns_off_cache and not any(getattr(stream.band, key) for key in off):
        return stream
    return replace(stream, band=stream.band.model_copy(update=off))
