"""What a fleet must survive, what is left of it afterwards, and how often worse happens."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from fleetplan.plans.fleet import Layout, State
from fleetplan.scenario import Resilience
from fleetplan.units import GB, GIB, HOURS_PER_DAY, HOURS_PER_YEAR, THOUSAND
from fleetplan_solvers.fleet import Cover


def cover_of(resilience: Resilience) -> Cover:
    lost = {resilience.lose if resilience.spare == "hot" else "cold": resilience.count}
    return Cover(
        nodes=lost.get("node", 0) + resilience.upgrade_nodes,
        replicas=lost.get("gpu", 0),
        zones=lost.get("zone", 0),
        of_zones=resilience.zones,
        idle_nodes=lost.get("cold", 0),
    )


def failure_alone(resilience: Resilience) -> Cover:
    """What goes silent at once: a node where nothing is covered, and no node of an upgrade."""
    lose = "node" if resilience.lose == "none" else resilience.lose
    return cover_of(
        resilience.model_copy(update={"lose": lose, "spare": "hot", "upgrade_nodes": 0})
    )


def routers_per_pool(resilience: Resilience) -> int:
    """One outlives the failure that the plan covers, or else a router's own restart."""
    return 1 + (resilience.count if resilience.lose in ("node", "zone") else 1)


def states_of(resilience: Resilience) -> list[State]:
    """The last is the one that a fleet is sized for."""
    cover = cover_of(resilience)
    return ["healthy", "degraded"] if cover.nodes or cover.replicas or cover.zones else ["healthy"]


def replicas_alive(pool: str, placement: Sequence[Layout], cover: Cover) -> int:
    """The replicas that are left after the losses that are worst for this pool."""
    zones = {layout.zone for layout in placement}
    left = []
    for dark in combinations(zones, min(cover.zones, len(zones))):
        lit = [layout for layout in placement if layout.zone not in dark]
        standing = sum(layout.replicas_of(pool) for layout in lit)
        left.append(standing - sum(densest_nodes(pool, lit, cover.nodes)))
    return max(min(left) - cover.replicas, 0)


def densest_nodes(pool: str, placement: Sequence[Layout], count: int) -> list[int]:
    """The pool's replicas on each of the `count` nodes that hold most of them.

    Of a replica's several nodes only one counts, since losing a second takes nothing more.
    """
    held = [
        layout.replicas.get(pool, 0)
        for layout in placement
        for _ in range(min(layout.node_sets, count))
    ]
    return sorted(held, reverse=True)[:count]


def uncovered_hours_per_year(resilience: Resilience, nodes: int) -> float:
    """Nodes fail independently, so the number down at any time is binomial."""
    from scipy.special import bdtrc  # It is slow to load, and `report` and `diff` do without it.

    down_per_up = (
        resilience.failures_per_1000_node_days / THOUSAND * resilience.repair_hours / HOURS_PER_DAY
    )
    covered = resilience.count if resilience.lose in ("node", "zone") else 0
    if nodes <= covered:
        return 0.0
    return HOURS_PER_YEAR * float(bdtrc(covered, nodes, down_per_up / (1 + down_per_up)))


def fullest_node_gib(placement: Sequence[Layout], replica_gib: Mapping[str, float]) -> float:
    """The most weights that one node holds, given those of a replica of each pool."""
    return max(
        (
            sum(replica_gib.get(pool, 0) * count for pool, count in layout.replicas.items())
            / layout.nodes_per_replica
            for layout in placement
        ),
        default=0,
    )


def loading_s(resilience: Resilience, weights_gib: float) -> float:
    """The time from a node's start until it has read these weights and serves."""
    reading_s = weights_gib * GIB / GB / resilience.storage_gb_per_s
    return resilience.startup_s + reading_s
