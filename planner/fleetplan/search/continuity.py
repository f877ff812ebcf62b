"""Keeping the same pools at every level of a quarter, so that an autoscaler can follow the day.

The cheapest fleets of two levels may group the bands differently, or differ in TP. To go from one
to the other, every replica would restart at once, and nothing would serve for minutes.
"""

from collections.abc import Container, Sequence

from fleetplan.capacities.candidate import Candidate
from fleetplan.scenario.levels import deadlines_of
from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.goal import candidates_in
from fleetplan.search.horizon import Horizon
from fleetplan.simulation.streams import Load, Stream
from fleetplan_solvers.fleet import Fleet


def continuing(point: DemandPoint, fleet: Fleet) -> set[Candidate]:
    """Of this point's candidates, those that need no restart of another level's fleet.

    They have the same configuration and bands, but for work that waits and bands that either level
    lacks. A group of bands may also take a node type that it does not use in that fleet.
    """
    pools, waiting = candidates_in(fleet), deadlines_of(point.state.scenario)
    served = {stream for pool in pools for stream in pool.streams}
    common = {s for s, _ in point.load if s in served and s.band.name not in waiting}
    running = [(_among(pool, common), pool) for pool in pools]

    def continues(candidate: Candidate) -> bool:
        streams = _among(candidate, common)
        peers = [pool for theirs, pool in running if theirs == streams]
        configs = [peer.config for peer in peers if peer.node_type == candidate.node_type]
        return not streams or (bool(peers) and (not configs or candidate.config in configs))

    return set(filter(continues, point.demands))


def pools_to_keep(horizon: Horizon, fleets: Sequence[Fleet]) -> dict[Load, set[Candidate]]:
    """Each load's candidates that continue its quarter's largest fleet. Empty if all fleets do."""
    points, kept, is_kept = horizon.base_points, dict[Load, set[Candidate]](), True
    for snapshots in map(horizon.supply.snapshots_of, horizon.supply.quarters):
        largest = max((fleets[number] for number in snapshots), key=lambda fleet: fleet.gpus_used)
        for number in snapshots:
            allowed = continuing(points[number], largest)
            kept.setdefault(points[number].load, set()).update(allowed)
            is_kept &= allowed.issuperset(candidates_in(fleets[number]))
    return {} if is_kept else kept


def _among(candidate: Candidate, streams: Container[Stream]) -> frozenset[Stream]:
    return frozenset(stream for stream in candidate.streams if stream in streams)
