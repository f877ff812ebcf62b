"""Writing one quarter of a plan from its replayed fleets and its lots."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from fleetplan.finance.accounts import Taken, band_costs, period_cost
from fleetplan.finance.futures import usual_rps
from fleetplan.finance.held_capital import held_capital
from fleetplan.finance.racks import nodes_on_site, rack_loads
from fleetplan.finance.supply import Supply
from fleetplan.finance.volume import as_served
from fleetplan.planning.grouping_cost import grouping_cost
from fleetplan.planning.margins import benchmark_for
from fleetplan.planning.solution import DeployedPool, Deployment, fullest
from fleetplan.plans.by_level import total_gpus
from fleetplan.plans.detection import cold_start_s
from fleetplan.plans.failures import uncovered_hours_per_year
from fleetplan.plans.fleet import Pool, StatedCapacity
from fleetplan.plans.plan import Level, PlannedPeriod
from fleetplan.replay.pool import PoolReplay
from fleetplan.scenario import NodeType, Period, Scenario
from fleetplan.scenario.electricity import gpus_kw, node_kw, types_drawing_power


def planned_period(
    supply: Supply, taken: Taken, number: int, period: Period, by_level: Sequence[Deployment]
) -> PlannedPeriod:
    scenario, types = supply.scenario, {t.name: t for t in supply.scenario.node_types}
    serving = [(lot, count) for lot, count in taken if number in lot.serves]
    levels = [_level(serving, number, deployment, types) for deployment in by_level]
    top = levels[by_level.index(fullest(by_level))]
    cost, gpus_used = period_cost(scenario, taken, number), sum(pool.gpus for pool in top.pools)
    weights = _band_weights(by_level, supply.usual_prices(number))
    amortised, capital = cost.amortised_parts.total, held_capital(scenario, number)
    served = as_served(scenario, period, top.checks)
    has_levels = by_level[0].period.level is not None
    return PlannedPeriod(
        period=period.name,
        fiscal_year=period.fiscal_year,
        cost=cost,
        demand_rps=period.peak_rps,
        demand_users=_users(period),
        capacity_rps=_least_capacity_rps(period, levels) if has_levels else top.capacity_rps,
        nodes=top.nodes,
        gpus_used=gpus_used,
        gpus_free=total_gpus(scenario, top.nodes) - gpus_used,
        utilisation=_utilisation(scenario, by_level, levels),
        site_kw=round(sum(lot.site_kw * count for lot, count in serving), 3),
        kw=round(sum(_node_kw(scenario, types[name]) * n for name, n in top.nodes.items()), 3),
        racks=rack_loads(scenario, nodes_on_site(serving)),
        uncovered_hours_per_year=_uncovered_hours_per_year(scenario, by_level),
        cold_start_s=_cold_start_s(scenario, levels, serving),
        band_costs=band_costs(scenario, served, amortised, capital, weights),
        held_capital=capital,
        pools=top.pools,
        placement=top.placement,
        checks=top.checks,
        levels=tuple(levels) if has_levels else (),
        grouping_cost=grouping_cost(scenario, period, by_level, serving, amortised),
    )


def _level(serving: Taken, number: int, deployment: Deployment, types: Iterable[str]) -> Level:
    period = deployment.period
    lots = [(lot, count) for lot, count in serving if lot.serves_at(number, period.level or 0)]
    checks = (check for pool in deployment.pools for check in pool.replayed.checks)
    return Level(
        hours=period.hours,
        demand_rps=period.peak_rps,
        demand_users=_users(period),
        capacity_rps=_capacity_rps(deployment),
        nodes=_nodes(lots, types),
        hourly_nodes=_nodes([(lot, n) for lot, n in lots if lot.level is not None], types),
        pools=tuple(map(_pool, deployment.pools)),
        placement=deployment.placement,
        checks=tuple(check.model_copy(update={"level": period.level}) for check in checks),
    )


def _nodes(taken: Taken, types: Iterable[str]) -> dict[str, int]:
    nodes = {name: sum(n for lot, n in taken if lot.node_type.name == name) for name in types}
    return {name: count for name, count in nodes.items() if count}


def _users(period: Period) -> dict[str, float]:
    return {band: round(users, 6) for band, users in period.users.items()}


def _least_capacity_rps(period: Period, levels: Sequence[Level]) -> dict[str, float]:
    """The peak to which each band could grow, in its present shape, before some level is full."""
    room: dict[str, list[float]] = defaultdict(list)
    for level in levels:
        for band, rps in level.capacity_rps.items():
            room[band].append(rps / level.demand_rps[band])
    return {
        band: float(f"{period.peak_rps[band] * min(multiples):.4g}")
        for band, multiples in room.items()
    }


def _utilisation(
    scenario: Scenario, by_level: Sequence[Deployment], levels: Sequence[Level]
) -> float:
    busy = paid_for = 0.0
    for deployment, level in zip(by_level, levels, strict=True):
        served = as_served(scenario, deployment.period, level.checks)
        busy += served.share_of_time * _busy_gpus(deployment, served)
        paid_for += served.share_of_time * total_gpus(scenario, level.nodes)
    return round(busy / (paid_for or 1), 4)


def _cold_start_s(scenario: Scenario, levels: Sequence[Level], serving: Taken) -> float | None:
    """A spare cannot stand in for an hourly node, so another such node must be asked for."""
    starts_s = [cold_start_s(scenario.resilience, level.placement, level.pools) for level in levels]
    hired_s = [scenario.resilience.reschedule_s + lot.lead_s for lot, _ in serving if lot.lead_s]
    return max([*filter(None, starts_s), *hired_s]) if any(starts_s) else None


def _uncovered_hours_per_year(scenario: Scenario, by_level: Sequence[Deployment]) -> float:
    hours = 0.0
    for fleet in by_level:
        busy_nodes = sum(layout.count for layout in fleet.placement if layout.replicas)
        hours += fleet.period.share_of_time * uncovered_hours_per_year(
            scenario.resilience, busy_nodes
        )
    return round(hours, 4)


def _pool(pool: DeployedPool) -> Pool:
    replayed, candidate, stated = pool.replayed, pool.loaded.candidate, None
    margin = replayed.margin
    has_own_margin = margin.slowdown > margin.shared and not candidate.stated_rps
    if candidate.stated_rps:
        stated = StatedCapacity(
            rps_per_replica=candidate.stated_rps,
            predicted_rps_per_replica=pool.predicted_rps_per_replica or 0,
        )
    return Pool(
        **dict(replayed.pool.spec),
        model=candidate.config.replica.model.name,
        weights=candidate.config.replica.precision.weights,
        kv_cache=candidate.config.replica.precision.kv_cache,
        replicas_alive=replayed.alive,
        evidence="user-stated" if stated else margin.evidence,
        missing_evidence=None if stated else margin.missing,
        margin=0 if stated else margin.slowdown,
        shared_margin=0 if stated else margin.shared,
        benchmark=benchmark_for(replayed.pool, replayed.alive) if has_own_margin else None,
        stated=stated,
        limited_by=replayed.limited_by,
        memory=replayed.pool.setup.fit,
        nodes_per_replica=candidate.config.replica.nodes,
    )


def _capacity_rps(deployment: Deployment) -> dict[str, float]:
    """A band that is routed by length grows only as far as its tightest part."""
    by_stream: dict[tuple[str, str], float] = defaultdict(float)
    for pool in deployment.pools:
        for stream, amount in pool.loaded.demand:
            share = pool.loaded.share * pool.room
            by_stream[stream.band.name, stream.name] += share * amount * stream.unit_rps
    return {
        band: float(f"{min(rps for (name, _), rps in by_stream.items() if name == band):.4g}")
        for band, _ in by_stream
    }


def _work_shares(replayed: PoolReplay) -> dict[str, float]:
    """Each band's part of a pool, by the time that its requests would take there."""
    pool = replayed.pool
    ceiling = pool.setup.simulated.ceiling
    work: dict[str, float] = defaultdict(float)
    for stream, amount in pool.load:
        work[stream.band.name] += 1 / ceiling.multiple(((stream, amount),))
    return {band: time_s / sum(work.values()) for band, time_s in work.items()}


def _band_weights(
    by_level: Sequence[Deployment], node_prices: dict[str, float]
) -> dict[str, float]:
    weights: dict[str, float] = defaultdict(float)
    for deployment in by_level:
        for replayed in (pool.replayed for pool in deployment.pools):
            node_type = replayed.pool.candidate.config.node_type
            price = replayed.pool.spec.gpus / node_type.gpus * node_prices[node_type.name]
            for band, share in _work_shares(replayed).items():
                weights[band] += price * share * deployment.period.share_of_time
    return weights


def _busy_gpus(deployment: Deployment, period: Period) -> float:
    """The GPUs that mean demand would fill, if each carried all that its SLO allows."""
    busy = 0.0
    for pool in deployment.pools:
        candidate = pool.loaded.candidate
        gpus = pool.loaded.alive * candidate.gpus / pool.room
        for band, share in _work_shares(pool.replayed).items():
            sized_for_rps = period.peak_rps[band] * (1 + candidate.scenario.headroom.demand)
            busy += gpus * share * usual_rps(period, band) / sized_for_rps
    return busy


def _node_kw(scenario: Scenario, node_type: NodeType) -> float:
    """No draw is assumed for a type that is only rented, so its GPUs' rating stands in."""
    if node_type.power_kw is None and node_type not in types_drawing_power(scenario):
        return gpus_kw(scenario, node_type)
    return node_kw(scenario, node_type)
