"""A quarter's levels as one fleet, for the settings that cannot change with the hour."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import PlannedPeriod

Number = TypeVar("Number", int, float)


def whole_day(period: PlannedPeriod) -> PlannedPeriod:
    """Every pool with all its bands and its most replicas, and the checks of all levels.

    No placement holds them all, so it has none.
    """
    by_name: dict[str, list[Pool]] = {}
    for pool in (pool for level in period.by_level for pool in as_served(level).pools):
        by_name.setdefault(pool.name, []).append(pool)
    update = {
        "pools": tuple(map(_largest, by_name.values())),
        "nodes": _highest(level.nodes for level in period.levels),
        "checks": tuple(check for level in period.levels for check in level.checks),
        "placement": (),
    }
    return period.model_copy(update=update)


def as_served(level: PlannedPeriod) -> PlannedPeriod:
    """The level, with each pool's bands cut to those that send it something there."""

    def served(pool: Pool) -> Pool:
        sent = {
            band: share for band, share in pool.bands.items() if share and level.demand_rps[band]
        }
        return pool.model_copy(update={"bands": sent or pool.bands})

    return level.model_copy(update={"pools": tuple(map(served, level.pools))})


def _largest(pools: Sequence[Pool]) -> Pool:
    update = {
        "bands": _highest(pool.bands for pool in pools),
        "input_ranges": {
            band: lengths for pool in pools for band, lengths in pool.input_ranges.items()
        },
        "replicas_alive": max(pool.replicas_alive for pool in pools),
        "margin": max(pool.margin for pool in pools),
    }
    return max(pools, key=lambda pool: pool.replicas).model_copy(update=update)


def _highest(tables: Iterable[Mapping[str, Number]]) -> dict[str, Number]:
    most: dict[str, Number] = {}
    for table in tables:
        most |= {key: max(value, most.get(key, value)) for key, value in table.items()}
    return most
