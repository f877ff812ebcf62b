"""Replicas of several nodes beside narrow ones, against a search over every fleet of real nodes."""

import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from fleetplan_solvers.branch_and_bound import refined_bound
from fleetplan_solvers.fleet import Cover, FleetProblem, NodeKind, PoolOption, Span
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.placement import solve_fleet
from fleetplan_solvers.presolve import Presolve
from fleetplan_solvers.relaxation import Relaxation

NODE_GPUS, MOST_NODES = 2, 11
SHARES_PER_GPU = {"a": 0.25, "b": 0.6, "ab": 0.09}
COVERS = {
    "none": Cover(),
    "gpu": Cover(replicas=1),
    "node": Cover(nodes=1),
    "node and upgrade": Cover(nodes=2),
    "gpu and upgrade": Cover(nodes=1, replicas=1),
    "zone": Cover(zones=1, of_zones=2),
    "cold": Cover(idle_nodes=1),
    "cold and upgrade": Cover(nodes=1, idle_nodes=1),
}


def random_problem(seed, cover):
    """The first demand has only wide pools of its own, as a model that fits no node has."""
    random, options = np.random.default_rng(seed), []
    for demands, sizes in [("a", [4]), ("a", [6]), ("b", [1, 2]), ("ab", [1, 4, 6])]:
        size = int(random.choice(sizes))
        slope = size * random.uniform(0.5, 1.5) * SHARES_PER_GPU[demands]
        spans = tuple(Span(n, n, slope * n**1.1, slope * n**1.1) for n in range(1, 23))
        options.append(PoolOption(len(options), "pair", size, tuple(demands), spans))
    kinds = (NodeKind("pair", NODE_GPUS, 1, MOST_NODES),)
    return FleetProblem(kinds, tuple(options), ("a", "b"), cover)


def is_served(problem, blocks):
    """A block is (zone, nodes, replicas by pool). It stands only while all its nodes do."""
    cover, shares = problem.cover, Counter()
    block_of_node = [n for n, (_, nodes, _) in enumerate(blocks) for _ in range(nodes)]
    losses = list(itertools.combinations(block_of_node, min(cover.nodes, len(block_of_node))))
    for pool in problem.options:
        alive = -cover.replicas + min(
            sum(
                held.get(pool.key, 0)
                for n, (zone, _, held) in enumerate(blocks)
                if n not in hit and zone not in dark
            )
            for dark in itertools.combinations(range(cover.of_zones), cover.zones)
            for hit in losses
        )
        shares["".join(pool.demands)] += pool.spans[alive - 1].share_at_least if alive > 0 else 0
    return shares["ab"] >= 1 or min(shares["a"], shares["b"]) >= 1


def fleets_of(nodes, kinds):
    """Every choice of blocks that takes exactly these nodes."""
    if not nodes:
        yield []
    for n, kind in enumerate(kinds):
        if kind[1] <= nodes:
            yield from ([kind, *rest] for rest in fleets_of(nodes - kind[1], kinds[n:]))


def fewest_nodes(problem):
    kinds = []
    for size in {pool.gpus_per_replica for pool in problem.options}:
        keys = [pool.key for pool in problem.options if pool.gpus_per_replica == size]
        for held in itertools.combinations_with_replacement(keys, max(NODE_GPUS // size, 1)):
            nodes = max(size // NODE_GPUS, 1)
            kinds += [(zone, nodes, Counter(held)) for zone in range(problem.cover.of_zones)]
    idle = problem.cover.idle_nodes
    for nodes in range(1, MOST_NODES - idle + 1):
        if any(is_served(problem, blocks) for blocks in fleets_of(nodes, kinds)):
            return nodes + idle
    return math.inf


def blocks_of(problem, fleet):
    for layout in fleet.layouts:
        gpus = sum(problem.options[key].gpus_per_replica * n for key, n in layout.replicas.items())
        assert gpus <= NODE_GPUS * layout.nodes_per_replica
        assert layout.count % layout.nodes_per_replica == 0
        for _ in range(layout.count // layout.nodes_per_replica):
            yield layout.zone, layout.nodes_per_replica, layout.replicas


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("seed", range(5))
def test_the_program_the_presolve_and_the_bounds_agree_with_exhaustive_search(seed, cover):
    problem = random_problem(seed, COVERS[cover])
    expected = fewest_nodes(problem)
    fleet, bound = solve_fleet(problem, Solver())
    assert bound == pytest.approx(expected)
    too_few = replace(problem, max_objective=min(expected - 0.5, MOST_NODES))
    assert Presolve().find(too_few, Solver())[1] is None
    if fleet:
        within = replace(problem, max_objective=expected)
        for found in (fleet, Presolve().find(within, Solver())[1]):
            assert found.nodes("pair") == expected
            assert is_served(problem, list(blocks_of(problem, found)))
        assert 0 < Relaxation.of(within).lower_bound() <= expected + 1e-6
        assert refined_bound(replace(problem, max_objective=20), math.inf)[0] <= expected + 1e-6


@pytest.mark.parametrize(
    ("cover", "nodes"),
    [
        (Cover(), 12),
        (Cover(nodes=1), 16),  # One node takes a replica of four.
        (Cover(nodes=2), 20),  # Two nodes take two.
        (Cover(idle_nodes=1), 13),  # The replica restarts on its other nodes and the spare.
        (Cover(zones=1, of_zones=3), 20),  # Five replicas, as 2 + 2 + 1.
    ],
)
def test_three_live_replicas_of_four_nodes(cover, nodes):
    pool = PoolOption("p", "hgx", 32, ("a",), (Span(3, 3, 1, 1),))
    problem = FleetProblem((NodeKind("hgx", 8, 1),), (pool,), ("a",), cover)
    assert solve_fleet(problem, Solver())[0].nodes("hgx") == nodes
    assert Relaxation.of(problem).lower_bound() == pytest.approx(nodes)
