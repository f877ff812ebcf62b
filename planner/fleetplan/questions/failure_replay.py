"""What a failure does to a fleet that was planned with less cover than the scenario asks for."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.capacities.candidates import Candidates
from fleetplan.inputs.section import Section
from fleetplan.plans.failures import cover_of, replicas_alive
from fleetplan.plans.fleet import Check
from fleetplan.plans.level_demand import planned_levels
from fleetplan.plans.plan import Plan
from fleetplan.replay.pool import FIRST_FREE_SEED, RunningPool, replay_state, run_pool
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Resilience, periods


class Failure(Section):
    """The option's fleet, replayed at each quarter's levels under the failure that it gave up."""

    resilience: Resilience
    """What fails."""
    failing_periods: tuple[str, ...]
    """The quarters in which a limit is then missed."""
    failing_bands: tuple[str, ...]
    worst: Check
    """The one furthest over its limit, or nearest to it."""
    replicas: int
    replicas_left: int
    """In the pool and quarter of that check."""
    lasts_s: float | None
    """With cold spares, until one serves. Otherwise it lasts until the repair."""


class _DamagedPool(NamedTuple):
    pool: RunningPool
    left: int


def failure_of(plan: Plan | None, asked: Resilience, runtime: Runtime) -> Failure | None:
    """Replay the failure. None where the fleet keeps as many replicas as it was planned to."""
    if not (plan and plan.cost) or _covers(plan.scenario.resilience, asked):
        return None
    failure = asked.model_copy(update={"spare": "hot"})
    if not (pools := list(_damaged_pools(plan, failure, runtime))):
        return None

    def replayed(damaged: _DamagedPool) -> list[tuple[Check, _DamagedPool]]:
        checks, _ = replay_state(damaged.pool, "degraded", damaged.left, runtime, FIRST_FREE_SEED)
        runtime.advance()
        return [(check, damaged) for check in checks]

    runtime.begin("Replaying a failure", len(pools))
    results = [result for found in runtime.map(replayed, pools) for result in found]
    check, worst = max(results, key=lambda result: _severity(result[0]))
    missed = [result for result, _ in results if not result.passed]
    return Failure(
        resilience=failure,
        failing_periods=tuple(dict.fromkeys(miss.period for miss in missed)),
        failing_bands=tuple(dict.fromkeys(miss.band for miss in missed)),
        worst=check,
        replicas=worst.pool.spec.replicas,
        replicas_left=worst.left,
        lasts_s=_until_a_spare_serves_s(plan, failure, check.period),
    )


def _covers(planned: Resilience, asked: Resilience) -> bool:
    has, other = cover_of(planned), cover_of(asked)
    has_the_spares = 0 < other.idle_nodes <= has.idle_nodes and other.nodes <= has.nodes
    return has == other or has_the_spares


def _damaged_pools(plan: Plan, failure: Resilience, runtime: Runtime) -> Iterator[_DamagedPool]:
    candidates = Candidates(plan.scenario)
    quarters = zip(periods(plan.scenario), plan.periods, strict=True)
    levels = (level for pair in quarters for level in planned_levels(plan.scenario, *pair))
    for period, planned in zip(levels, plan.by_level, strict=True):
        for pool in planned.pools:
            left = replicas_alive(pool.name, planned.placement, cover_of(failure))
            if left < pool.replicas_alive and (
                running := run_pool(candidates, period, pool, runtime)
            ):
                yield _DamagedPool(running, left)


def _severity(check: Check) -> tuple[bool, float]:
    if check.value is None:
        return not check.passed, 0.0 if check.passed else math.inf
    return not check.passed, check.value / check.limit if check.limit else check.value


def _until_a_spare_serves_s(plan: Plan, failure: Resilience, period: str) -> float | None:
    has_enough = failure.lose != "zone" and failure.count <= plan.scenario.resilience.count
    cold_start_s = next(
        quarter.cold_start_s for quarter in plan.periods if quarter.period == period
    )
    return cold_start_s if has_enough else None
