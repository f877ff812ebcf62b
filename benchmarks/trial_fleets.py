"""Placing pools on nodes so that they outlive the failure, and writing the fleet down."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ortools.sat.python import cp_model

from fleetplan.replay.pool import RunningPool
from fleetplan.scenario import NodeType, Scenario

Node = tuple[NodeType, dict[int, int]]  # with its replicas, by the position of their pool

MOST_PLACING_S = 10  # so that one hard placement cannot hold up the whole study


class Sized(NamedTuple):
    pool: RunningPool
    alive: int
    """Replicas that must be left after the failure."""
    share: float = 1.0


@dataclass(frozen=True)
class TrialFleet:
    pools: Sequence[Sized]
    nodes: Sequence[Node]

    def document(self) -> dict[str, Any]:
        """As `verify --fleet` reads it."""
        pools = [
            pool.spec.model_dump(exclude_none=True)
            | {
                "name": f"pool-{n}",
                "replicas": sum(held.get(n, 0) for _, held in self.nodes),
                "bands": dict.fromkeys(pool.spec.bands, share),
            }
            for n, (pool, _, share) in enumerate(self.pools)
        ]
        placement = [
            {"node_type": t.name, "count": 1, "replicas": {f"pool-{n}": c for n, c in held.items()}}
            for t, held in self.nodes
        ]
        return {"pools": pools, "placement": placement}


def lost(scenario: Scenario, what: str) -> int:
    return scenario.resilience.count if scenario.resilience.lose == what else 0


def fewest_replicas(scenario: Scenario, alive: int, nodes: int) -> float:
    """Spread as evenly as can be."""
    if nodes <= (down := lost(scenario, "node")):
        return math.inf
    return alive + lost(scenario, "gpu") + down * math.ceil(alive / (nodes - down))


def on_nodes(
    scenario: Scenario, pools: Sequence[Sized], counts: Sequence[int]
) -> TrialFleet | None:
    """None if the pools cannot be placed on so many nodes of each type."""
    nodes = []
    for node_type, available in zip(scenario.node_types, counts, strict=True):
        if (placed := _on_type(scenario, pools, node_type, available)) is None:
            return None
        nodes += placed
    return TrialFleet(pools, nodes)


def on_fewest_nodes(scenario: Scenario, pools: Sequence[Sized]) -> TrialFleet:
    nodes = []
    for node_type in scenario.node_types:
        tries = (_on_type(scenario, pools, node_type, available) for available in itertools.count())
        nodes += next(placed for placed in tries if placed is not None)
    return TrialFleet(pools, nodes)


def _on_type(
    scenario: Scenario, pools: Sequence[Sized], node_type: NodeType, nodes: int
) -> list[Node] | None:
    of_type = {n: p for n, p in enumerate(pools) if p.pool.spec.node_type == node_type.name}
    needs = tuple((p.pool.spec.tp, p.alive + lost(scenario, "gpu")) for p in of_type.values())
    placed = _place(needs, nodes, node_type.gpus, lost(scenario, "node"))
    return placed and [(node_type, dict(zip(of_type, held, strict=True))) for held in placed]


@cache
def _place(
    needs: tuple[tuple[int, int], ...], nodes: int, gpus: int, down: int
) -> list[list[int]] | None:
    """Each node's replicas of each pool, from the pools' widths and the replicas that must live."""
    if not needs:
        return []
    if sum(width * alive for width, alive in needs) > (nodes - down) * gpus:
        return None
    model = cp_model.CpModel()
    held = [[model.new_int_var(0, gpus // w, "") for w, _ in needs] for _ in range(nodes)]
    for pool, (_, alive) in enumerate(needs):
        most = model.new_int_var(0, gpus, "")
        model.add(sum(node[pool] for node in held) - down * most == alive)
        for node in held:
            model.add(node[pool] <= most)
    for node in held:
        model.add(sum(count * width for count, (width, _) in zip(node, needs, strict=True)) <= gpus)
    # Nodes are alike, so only one order of them need be tried.
    ranks = [sum(count * (gpus + 1) ** n for n, count in enumerate(node)) for node in held]
    for earlier, later in itertools.pairwise(ranks):
        model.add(earlier >= later)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = MOST_PLACING_S
    if (status := solver.solve(model)) == cp_model.INFEASIBLE:
        return None
    if status == cp_model.UNKNOWN:
        raise TimeoutError(f"could not tell whether {needs} fit on {nodes} nodes")
    return [[solver.value(count) for count in node] for node in held]
