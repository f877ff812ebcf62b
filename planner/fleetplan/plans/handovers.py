"""What each pool needs while GPUs pass from one pool to another, and where it still lacks that."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fleetplan.plans.failures import loading_s
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import Level, PlannedPeriod
from fleetplan.scenario import Period, Scenario
from fleetplan.scenario.horizon import period_named
from fleetplan.scenario.levels import deadlines_of, level_changes, uncovered_shares
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK, SECONDS_PER_MINUTE


def replicas_needed(
    scenario: Scenario, quarter: Period, period: PlannedPeriod, pool: Pool, hour: int
) -> int:
    """The fewest replicas on which any level carries this pool's demand of that hour."""
    waiting, needed = deadlines_of(scenario), [pool.replicas_alive]
    urgent = {band: share for band, share in pool.bands.items() if band not in waiting}
    sized = next(
        level.demand_rps for level in period.levels if hour % HOURS_PER_WEEK in level.hours
    )
    lighter = (
        other for other in period.levels if all(other.demand_rps[b] <= sized[b] for b in urgent)
    )
    for level in lighter if urgent else ():
        peer = next((other for other in level.pools if other.name == pool.name), None)
        carried = {
            band: _share_of_peak(period, level, band) * peer.bands.get(band, 0) / share
            if peer
            else 0
            for band, share in urgent.items()
        }
        if not uncovered_shares(scenario, quarter, carried, hour):
            needed.append(peer.replicas_alive if peer else 0)
    return min(needed)


def handover_cautions(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    """The planner leaves a pool short only where the scenario's limits allow no other fleet."""
    changes = (
        (period, *change)
        for period in periods
        if period.levels
        for change in _short_changes(scenario, period_named(scenario, period.period), period)
    )
    for period, hour, level in changes:
        gib = max(p.memory.weights_gib * p.replica_gpus / p.nodes_per_replica for p in level.pools)
        if minutes := round(loading_s(scenario.resilience, gib) / SECONDS_PER_MINUTE):
            yield (
                f"at {hour % HOURS_PER_DAY:02}:00 in {period.period}, GPUs pass from one pool to "
                "another, and the nodes that can be had leave no room to start the new replicas "
                f"early. One pool is short for {minutes} minutes or more; `fleetplan export` gives "
                "all the times"
            )
            return


def _short_changes(
    scenario: Scenario, quarter: Period, period: PlannedPeriod
) -> Iterator[tuple[int, Level]]:
    grouping = [level.hours for level in period.levels]
    for hour, pair in level_changes(grouping).items():
        before, after = (period.levels[number] for number in pair)
        if (
            _passes_gpus(scenario, before, after)
            and _is_short(scenario, quarter, period, before, after, hour - 1)
            and _is_short(scenario, quarter, period, after, before, hour)
        ):
            yield hour, after


def _is_short(
    scenario: Scenario,
    quarter: Period,
    period: PlannedPeriod,
    level: Level,
    other: Level,
    hour: int,
) -> bool:
    """Whether an hour of one level needs more of some pool than the other level runs."""
    running = {pool.name: pool.replicas for pool in other.pools}
    return any(
        running.get(pool.name, 0) < replicas_needed(scenario, quarter, period, pool, hour)
        for pool in _urgent_pools(scenario, level)
    )


def _passes_gpus(scenario: Scenario, before: Level, after: Level) -> bool:
    """Whether the nodes of both levels cannot hold the pools of both at once."""
    for node_type in scenario.node_types:
        gpus: Counter[str] = Counter()
        for level in (before, after):
            pools = (p for p in _urgent_pools(scenario, level) if p.node_type == node_type.name)
            gpus |= Counter({pool.name: pool.gpus for pool in pools})
        nodes = max(level.nodes.get(node_type.name, 0) for level in (before, after))
        if gpus.total() > nodes * node_type.gpus:
            return True
    return False


def _urgent_pools(scenario: Scenario, level: Level) -> list[Pool]:
    waiting = deadlines_of(scenario).keys()
    return [pool for pool in level.pools if pool.bands.keys() - waiting]


def _share_of_peak(period: PlannedPeriod, level: Level, band: str) -> float:
    return level.demand_rps.get(band, 0) / period.demand_rps[band]
