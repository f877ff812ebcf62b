"""Keeping every pool at its need while GPUs pass from one pool to another.

A new replica cannot load until the old one has left its GPUs, so for some minutes only the replicas
of both levels run. That is enough if one level also carries the other's neighbouring hour.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.config import Config
from fleetplan.scenario import Period, Scenario
from fleetplan.scenario.levels import (
    FedShares,
    deadlines_of,
    gpus_for,
    level_changes,
    uncovered_shares,
)
from fleetplan.search.goal import candidates_in
from fleetplan.search.horizon import Horizon
from fleetplan.search.state import ChosenFleet, SearchState
from fleetplan.simulation.streams import Load
from fleetplan.units import HOURS_PER_WEEK

FleetsByQuarter = Mapping[int, Sequence[ChosenFleet]]
"""By a quarter's position, the fleet of each of its levels."""


class Raises(NamedTuple):
    shares: dict[tuple[int, str], FedShares]
    """By future and quarter, the demand of every level. Empty if no pool is short."""
    hours: set[int]
    """The raised levels' hours that lie next to a handover."""


class _Side(NamedTuple):
    """One of the two levels of a change."""

    level: int
    hour: int
    """Its own, next to the change."""


class _Pool(NamedTuple):
    config: Config
    bands: frozenset[str]


def by_quarter(horizon: Horizon, chosen: Sequence[ChosenFleet]) -> FleetsByQuarter:
    supply = horizon.supply
    return {number: [chosen[n] for n in supply.snapshots_of(number)] for number in supply.quarters}


def raises_for(horizon: Horizon, fleets: FleetsByQuarter) -> Raises:
    """Raised demand for the levels where a handover leaves a pool short."""
    found = Raises({}, set())
    for number, levels in fleets.items() if horizon.state.scenario.resilience.startup_s else ():
        quarter = horizon.periods[0][number]
        raised, hours = _raised(horizon, quarter, levels)
        found.hours.update(hours)
        for future in range(len(horizon.futures)) if raised else ():
            key = future, quarter.name
            found.shares[key] = {**horizon.state.fed_shares.get(key, {}), **raised}
    return found


def in_shared_pools(horizon: Horizon) -> SearchState:
    """Bands that cannot wait share a pool wherever they can, and so hand nothing over."""
    scenario, kept = horizon.state.scenario, dict[tuple[str, Load], set[Candidate]]()
    waiting = deadlines_of(scenario)
    for point in horizon.base_points:
        urgent = {
            candidate: frozenset(s for s in candidate.streams if s.band.name not in waiting)
            for candidate in point.demands
        }
        groups = set(urgent.values())
        smaller = {group for group in groups if group and any(group < other for other in groups)}
        kept[horizon.variant.name, point.load] = {c for c in urgent if urgent[c] not in smaller}
    return horizon.state.revised(kept_pools=kept)


def with_handover_levels(state: SearchState, hours: set[int]) -> SearchState | None:
    """These hours leave their levels, so that hourly nodes need cover only them.

    None if no node is rented by the hour, or if `day.levels` allows no further level.
    """
    parts = [
        (level, part)
        for level, whole in enumerate(state.supply.grouping)
        for is_beside in (True, False)
        if (part := tuple(hour for hour in whole if (hour in hours) == is_beside))
    ]
    scenario = state.scenario
    if not (scenario.has_hourly_offers and state.supply.levels < len(parts) <= scenario.day.levels):
        return None
    fed = {
        key: {band: [shares[level] for level, _ in parts] for band, shares in by_band.items()}
        for key, by_band in state.fed_shares.items()
    }
    return state.regrouped([part for _, part in parts]).revised(fed_shares=fed)


def _raised(
    horizon: Horizon, quarter: Period, levels: Sequence[ChosenFleet]
) -> tuple[FedShares, set[int]]:
    """At each such change, the level that needs the less work added for it is raised."""
    scenario, raised, hours = horizon.state.scenario, set[str](), set[int]()
    gpus = {band.name: gpus_for(scenario, band, quarter) for band in scenario.bands}
    shares = {
        band: [level.period.peak_rps[band] / peak_rps for level in levels]
        for band, peak_rps in quarter.peak_rps.items()
        if peak_rps
    }

    def lacking(side: _Side, other: _Side) -> dict[str, float]:
        """A pool that is as large as in the other level carries that level's hour already."""
        bands = _bands_in_smaller_pools(scenario, levels[side.level], levels[other.level])
        sized = {band: shares[band][side.level] for band in bands}
        return uncovered_shares(scenario, quarter, sized, other.hour)

    def added_work(sides: tuple[_Side, _Side]) -> float:
        level = sides[0].level
        added = sum(gpus[band] * (to - shares[band][level]) for band, to in lacking(*sides).items())
        return added * len(levels[level].period.hours) if scenario.has_hourly_offers else added

    for hour, (before, after) in level_changes(horizon.supply.grouping).items():
        if _passes_gpus(horizon, levels[before], levels[after]):
            first, second = _Side(before, (hour - 1) % HOURS_PER_WEEK), _Side(after, hour)
            side, other = min((first, second), (second, first), key=added_work)
            hours.add(side.hour)
            for band, share in lacking(side, other).items():
                shares[band][side.level] = share
                raised.add(band)
    return {band: shares[band] for band in sorted(raised)}, hours


def _bands_in_smaller_pools(
    scenario: Scenario, chosen: ChosenFleet, other: ChosenFleet
) -> set[str]:
    """The bands of the other level's pools that have fewer GPUs in this one."""
    bands = set[str]()
    for node_type in scenario.node_types:
        gpus, other_gpus = _gpus_of_both(scenario, chosen, other, node_type.name)
        bands.update(band for pool in other_gpus - gpus for band in pool.bands)
    only_there = set(_urgent_bands(scenario, other.load)) - set(
        _urgent_bands(scenario, chosen.load)
    )
    return bands | only_there


def _passes_gpus(horizon: Horizon, before: ChosenFleet, after: ChosenFleet) -> bool:
    """Whether the nodes of both levels cannot hold the pools of both at once."""
    scenario, spares = horizon.state.scenario, horizon.base_points[0].cover.idle_nodes
    for node_type in scenario.node_types:
        first, second = _gpus_of_both(scenario, before, after, node_type.name)
        nodes = max(fleet.nodes.get(node_type.name, 0) for fleet in (before, after))
        if (first | second).total() > max(nodes - spares, 0) * node_type.gpus:
            return True
    return False


def _gpus_of_both(
    scenario: Scenario, first: ChosenFleet, second: ChosenFleet, node_type: str
) -> list[Counter[_Pool]]:
    common = set(_urgent_bands(scenario, first.load)) & set(_urgent_bands(scenario, second.load))
    return [_pool_gpus(scenario, fleet, node_type, common) for fleet in (first, second)]


def _pool_gpus(
    scenario: Scenario, chosen: ChosenFleet, node_type: str, common: set[str]
) -> Counter[_Pool]:
    """A pool stays the same pool while a band that only one of the levels has comes or goes."""
    gpus: Counter[_Pool] = Counter()
    for candidate, placed, pool in zip(
        candidates_in(chosen.fleet), chosen.fleet.pools, chosen.pools, strict=True
    ):
        if candidate.node_type == node_type and (
            bands := frozenset(_urgent_bands(scenario, pool.demand))
        ):
            gpus[_Pool(candidate.config, bands & common or bands)] += (
                placed.replicas * candidate.gpus
            )
    return gpus


def _urgent_bands(scenario: Scenario, load: Load) -> Iterator[str]:
    waiting = deadlines_of(scenario)
    return (stream.band.name for stream, _ in load if stream.band.name not in waiting)
