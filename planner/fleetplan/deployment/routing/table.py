"""The routing table: which pool takes which of a band's requests, and how it picks a replica."""

from typing import Any

from fleetplan.deployment.arguments import PORT
from fleetplan.deployment.engines.checkpoints import served_name
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.router import deployed_policy, router_name
from fleetplan.deployment.yaml_text import Row
from fleetplan.plans.fleet import Pool
from fleetplan.scenario import Band
from fleetplan.scenario.clock import DAYS
from fleetplan.scenario.levels import deadlines_of
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.units import HOURS_PER_DAY


def routing_table(rollout: Rollout) -> dict[str, Any]:
    controls = rollout.scenario.routing.model_dump(
        exclude={"split_at_input_tokens"}, exclude_none=True
    )
    policies = {deployed_policy(pool) for pool in rollout.period.pools}
    return {
        "period": rollout.period.period,
        "within_a_pool": controls | {"policy": policies.pop() if len(policies) == 1 else "auto"},
        "routes": [route for band in rollout.scenario.bands for route in _routes(rollout, band)],
        **(_day(rollout) if rollout.period.levels else {}),
    }


def queues(rollout: Rollout) -> list[dict[str, Any]]:
    """The rate at which each level is to be fed with the work that waits."""
    levels = rollout.period.levels
    return [
        {
            "band": band,
            "deadline_hours": hours,
            "rps_by_level": Row(level.demand_rps[band] for level in levels),
        }
        for band, hours in deadlines_of(rollout.scenario).items()
        if levels
    ]


def pools_of(rollout: Rollout, band: Band) -> list[Pool]:
    return [pool for pool in rollout.period.pools if pool.bands.get(band.name)]


def priority_of(band: Band, pool: Pool) -> int | None:
    """vLLM refuses a request with a priority unless it schedules by them."""
    return band.priority if pool.engine_args.scheduling_policy == "priority" else None


def _day(rollout: Rollout) -> dict[str, Any]:
    numbers = rollout.level_of_hour
    days = (numbers[n : n + HOURS_PER_DAY] for n in range(0, len(numbers), HOURS_PER_DAY))
    return {
        "time_zone": rollout.scenario.day.time_zone,
        "level_by_hour": dict(zip(DAYS, map(Row, days), strict=True)),
        "queues": queues(rollout),
    }


def _routes(rollout: Rollout, band: Band) -> list[dict[str, Any]]:
    """A band's routes. With levels, each is listed once, with the levels at which it holds."""
    found = [
        (level.level, _route(rollout, band, pool))
        for level in rollout.levels
        for pool in pools_of(level, band)
    ]
    if not rollout.period.levels:
        return [route for _, route in found]
    levels: dict[tuple[tuple[str, Any], ...], list[int]] = {}
    for number, route in found:
        levels.setdefault(tuple(route.items()), []).append(number)
    return [dict(route) | {"levels": Row(numbers)} for route, numbers in levels.items()]


def _route(rollout: Rollout, band: Band, pool: Pool) -> dict[str, Any]:
    least, most = pool.input_ranges.get(band.name, (1, UNLIMITED))
    policy = deployed_policy(pool)
    route = {
        "band": band.name,
        "min_input_tokens": least if least > 1 else None,
        "max_input_tokens": most if most < UNLIMITED else None,
        "share": pool.bands[band.name],
        "pool": pool.name,
        "policy": policy,
        "planned_policy": pool.routing_policy if pool.routing_policy != policy else None,
        "router": f"{router_name(rollout, pool)}:{PORT}",
        "service": f"{rollout.pool_slugs[pool.name]}:{PORT}",
        "model": served_name(pool),
        "priority": priority_of(band, pool),
        "max_model_len": pool.engine_args.max_model_len,
    }
    return {key: value for key, value in route.items() if value is not None}
