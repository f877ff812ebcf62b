"""Keeping every pool at its need while GPUs pass from one pool to another.

A new replica cannot load until the old one has left its GPUs, so for some minutes only the replicas
of both levels run. That is enough if one level also carries the other's neighbouring hour.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from fleetplan.capacities.candidate import Candidate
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
from fleetplan.search.state import ChosenFleet
from fleetplan.simulation.streams import Load


def covering_shares(
    horizon: Horizon, chosen: Sequence[ChosenFleet]
) -> dict[tuple[int, str], FedShares]:
    """By future and quarter: raised demand for levels where a handover leaves a pool short."""
    found: dict[tuple[int, str], FedShares] = {}
    for number, quarter in enumerate(horizon.periods[0]):
        levels = [chosen[snapshot] for snapshot in horizon.supply.snapshots_of(number)]
        if raised := _raised(horizon, quarter, levels):
            for future in range(len(horizon.futures)):
                key = future, quarter.name
                found[key] = {**horizon.state.fed_shares.get(key, {}), **raised}
    return found


def shared_pools(horizon: Horizon) -> dict[Load, set[Candidate]]:
    """By load: the candidates that serve every band that cannot wait, and so hand nothing over."""
    waiting, found = deadlines_of(horizon.state.scenario), {}
    for point in horizon.base_points:
        urgent = {stream for stream, _ in point.load if stream.band.name not in waiting}
        found[point.load] = {
            candidate
            for candidate in point.demands
            if urgent.issubset(candidate.streams) or urgent.isdisjoint(candidate.streams)
        }
    return found


def _raised(horizon: Horizon, quarter: Period, levels: Sequence[ChosenFleet]) -> FedShares:
    """At each such change, the level that needs the less work added for it is raised."""
    scenario, raised = horizon.state.scenario, set[str]()
    gpus = {band.name: gpus_for(scenario, band, quarter) for band in scenario.bands}
    shares = {
        band: [level.period.peak_rps[band] / peak_rps for level in levels]
        for band, peak_rps in quarter.peak_rps.items()
        if peak_rps
    }

    def lacking(level: int, hour: int) -> dict[str, float]:
        return uncovered_shares(scenario, {band: by[level] for band, by in shares.items()}, hour)

    def added_gpus(side: tuple[int, int]) -> float:
        needed = lacking(*side).items()
        return sum(gpus[band] * (share - shares[band][side[0]]) for band, share in needed)

    for hour, (before, after) in level_changes(horizon.supply.grouping).items():
        if _passes_gpus(horizon, levels[before], levels[after]):
            level, neighbour = min((before, hour), (after, hour - 1), key=added_gpus)
            for band, share in lacking(level, neighbour).items():
                shares[band][level] = share
                raised.add(band)
    return {band: shares[band] for band in sorted(raised)}


def _passes_gpus(horizon: Horizon, before: ChosenFleet, after: ChosenFleet) -> bool:
    """Whether the nodes of both levels cannot hold the pools of both at once."""
    scenario, spares = horizon.state.scenario, horizon.base_points[0].cover.idle_nodes
    common = set(_urgent_bands(scenario, before.load)) & set(_urgent_bands(scenario, after.load))
    for node_type in scenario.node_types:
        first, second = (
            _pool_gpus(scenario, fleet, node_type.name, common) for fleet in (before, after)
        )
        nodes = max(fleet.nodes.get(node_type.name, 0) for fleet in (before, after))
        if (first | second).total() > max(nodes - spares, 0) * node_type.gpus:
            return True
    return False


def _pool_gpus(
    scenario: Scenario, chosen: ChosenFleet, node_type: str, common: set[str]
) -> Counter[object]:
    """A pool stays the same pool while a band that only one of the levels has comes or goes."""
    gpus: Counter[object] = Counter()
    for candidate, placed, pool in zip(
        candidates_in(chosen.fleet), chosen.fleet.pools, chosen.pools, strict=True
    ):
        if candidate.node_type == node_type and (
            bands := frozenset(_urgent_bands(scenario, pool.demand))
        ):
            gpus[candidate.config, bands & common or bands] += placed.replicas * candidate.gpus
    return gpus


def _urgent_bands(scenario: Scenario, load: Load) -> Iterator[str]:
    waiting = deadlines_of(scenario)
    return (stream.band.name for stream, _ in load if stream.band.name not in waiting)
