"""Filling in what a fleet file leaves out: shares, nodes and placement. Each choice is noted."""

import math
from collections import Counter
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

from fleetplan.errors import InputError, Problem
from fleetplan.plans.failures import cover_of
from fleetplan.plans.fleet import Layout, PoolSpec
from fleetplan.plans.fleet_file import SHARE_ROUNDING, FleetFile, WrittenPool
from fleetplan.plans.words import counted
from fleetplan.scenario import NodeType, Scenario

MOST_REPLICAS_PLACED = 200_000  # one by one; a larger fleet must bring its placement


@dataclass
class FilledFleet:
    pools: list[PoolSpec] = field(default_factory=list)
    placement: list[Layout] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def fill_in(fleet: FleetFile, scenario: Scenario) -> FilledFleet:
    filled = FilledFleet()
    for pool in fleet.pools:
        shares = {band: _share(fleet, pool, band) for band in pool.bands}
        filled.pools.append(PoolSpec(**dict(pool) | {"bands": shares}))
        filled.notes += [
            f"{pool.name} is given {share:.0%} of {band}, in proportion to its GPUs"
            for band, share in shares.items()
            if pool.bands[band] is None and share < 1
        ]
    for node_type in scenario.node_types:
        stated = None if fleet.nodes is None else fleet.nodes.get(node_type.name, 0)
        if fleet.placement is None:
            layouts = _place(scenario, node_type, stated, filled)
        else:
            layouts = [layout for layout in fleet.placement if layout.node_type == node_type.name]
        idle = max((stated or 0) - sum(layout.count for layout in layouts), 0)
        layouts.append(Layout(node_type=node_type.name, count=idle, replicas={}))
        filled.placement += [layout for layout in layouts if layout.count]
    return filled


def _share(fleet: FleetFile, pool: WrittenPool, band: str) -> float:
    """Stated shares that all but sum to 1 are made to; pools with none divide the rest."""
    part = pool.input_ranges.get(band)
    peers = [
        pool for pool in fleet.pools if band in pool.bands and pool.input_ranges.get(band) == part
    ]
    stated = sum(peer.bands[band] or 0 for peer in peers)
    open_gpus = sum(peer.gpus for peer in peers if peer.bands[band] is None)
    if (share := pool.bands[band]) is None:
        return max(1 - stated, 0) * pool.gpus / open_gpus
    return share / stated if 1e-9 < abs(stated - 1) <= 2 * SHARE_ROUNDING else share


def _place(
    scenario: Scenario, node_type: NodeType, stated: int | None, filled: FilledFleet
) -> list[Layout]:
    """Place replicas on the stated nodes, or on the fewest that hold them through a failure."""
    pools = [pool for pool in filled.pools if pool.node_type == node_type.name]
    if not pools:
        return []
    if sum(pool.replicas for pool in pools) > MOST_REPLICAS_PLACED:
        raise InputError(Problem("are too many to place", field="pools", fix="add a placement"))
    cover, gpus = cover_of(scenario.resilience), sum(pool.gpus for pool in pools)
    narrow = [pool for pool in pools if pool.replica_gpus <= node_type.gpus]
    wide = [
        layout
        for pool in pools
        if pool not in narrow
        for layout in _alone(pool, node_type, cover.of_zones)
    ]
    taken = sum(layout.count for layout in wide)
    fewest = math.ceil(gpus / node_type.gpus)
    if narrow:
        fewest = max(fewest, taken + max(cover.nodes + 1, cover.of_zones))
    count = fewest if stated is None else max(stated - cover.idle_nodes, 0)
    while count < taken or (nodes := _spread(narrow, node_type.gpus, count - taken)) is None:
        if stated is not None:
            message = f"{counted(count, 'working node')} cannot hold replicas that take {gpus} GPUs"
            fix = "add nodes, or leave them out to have them counted"
            raise InputError(Problem(message, field=f"nodes.{node_type.name}", fix=fix))
        count += 1 + count // 100
    filled.notes.append(
        f"the replicas on {node_type.name} are spread evenly over {counted(count, 'node')}"
        + (", the fewest that will do" if stated is None else "")
    )
    alike = Counter((n % cover.of_zones, tuple(held.items())) for n, held in enumerate(nodes))
    alike[0, ()] += cover.idle_nodes
    return wide + [
        Layout(node_type=node_type.name, count=same, replicas=dict(held), zone=zone)
        for (zone, held), same in alike.items()
    ]


def _alone(pool: PoolSpec, node_type: NodeType, zones: int) -> list[Layout]:
    """Replicas that take several nodes share none, and are dealt round the zones whole."""
    nodes = pool.parallelism.nodes(node_type.gpus)
    return [
        Layout(
            node_type=node_type.name,
            count=nodes * len(range(zone, pool.replicas, zones)),
            replicas={pool.name: 1},
            zone=zone,
            nodes_per_replica=nodes,
        )
        for zone in range(zones)
    ]


def _spread(pools: list[PoolSpec], gpus: int, count: int) -> list[Counter[str]] | None:
    """The widest replicas first, each on a node with the fewest of its pool and the most room."""
    nodes: list[Counter[str]] = [Counter() for _ in range(count)]
    used = [0] * count
    for pool in sorted(pools, key=lambda pool: -pool.replica_gpus):
        width = pool.replica_gpus
        open_nodes = [(0, used[n], n) for n in range(count) if used[n] + width <= gpus]
        heapify(open_nodes)
        for _ in range(pool.replicas):
            if not open_nodes:
                return None
            n = heappop(open_nodes)[-1]
            nodes[n][pool.name] += 1
            used[n] += width
            if used[n] + width <= gpus:
                heappush(open_nodes, (nodes[n][pool.name], used[n], n))
    return nodes
