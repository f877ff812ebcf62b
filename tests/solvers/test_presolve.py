"""The bounds and the presolve, against the whole mixed-integer program."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fleetplan_solvers.branch_and_bound import refined_bound
from fleetplan_solvers.fleet import Budget, Cover, FleetProblem, NodeKind, PoolOption, Span
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.placement import solve_fleet
from fleetplan_solvers.presolve import Presolve, pools_that_fit
from fleetplan_solvers.relaxation import Relaxation
from fleetplan_solvers.sizes import Sizes

COVERS = [
    Cover(nodes=1),
    Cover(),
    Cover(nodes=1),
    Cover(nodes=2),
    Cover(replicas=1, nodes=1),
    Cover(zones=1, of_zones=2),
    Cover(idle_nodes=1),
    Cover(zones=1, of_zones=3),
]


def random_problem(seed):
    """Three demands on three kinds of node, with convex capacities and some limits."""
    random = np.random.default_rng(seed)
    kinds = tuple(
        NodeKind(name, gpus, round(gpus * random.uniform(2, 3), 2), limit)
        for name, gpus, limit in [
            ("big", 8, None),
            ("mid", 4, random.integers(2, 6)),
            ("odd", 6, 3),
        ]
    )
    options = []
    for demands in ["a", "a", "a", "b", "b", "c", "c", "ab", "ab", "ac", "ac", "bc", "abc", "abc"]:
        kind = kinds[random.integers(3)] if options and demands == options[-1].key[0] else kinds[0]
        size = int(random.choice([n for n in (1, 2, 3, 4, 8) if kind.gpus % n == 0]))
        slope = size * random.uniform(0.07, 0.16) / len(demands)
        shares = [slope * n**1.15 for n in range(1, 60)]
        enough = next(n for n, share in enumerate(shares, 1) if share >= 1)
        sizes = range(1, enough + 1)
        spans = tuple(Span(n, n, shares[n - 1], shares[n - 1]) for n in sizes)
        options.append(PoolOption((demands, len(options)), kind.name, size, tuple(demands), spans))
    return FleetProblem(kinds, tuple(options), tuple("abc"), COVERS[seed % len(COVERS)])


def objective(problem, fleet):
    nodes = sum(kind.price * fleet.nodes(kind.name) for kind in problem.node_kinds)
    pools = sum(pool.option.price for pool in fleet.pools)
    return nodes + pools + problem.price_per_gpu_used * fleet.gpus_used


def searched(problem, start):
    search, best = Presolve(), start
    while fleet := search.find(replace(problem, max_objective=best - 1e-3), Solver())[1]:
        best = objective(problem, fleet)
    assert not search.stopped
    return best


@pytest.mark.parametrize("seed", range(16))
def test_the_search_reaches_the_optimum_and_no_bound_passes_it(seed):
    problem = random_problem(seed)
    optimum = objective(problem, solve_fleet(problem, Solver())[0])
    assert searched(problem, 1.4 * optimum) == pytest.approx(optimum)
    within = replace(problem, max_objective=1.2 * optimum)
    refined, _ = refined_bound(within, enough=math.inf)
    assert 0.5 * optimum < Relaxation.of(within).lower_bound() <= optimum + 1e-6
    assert 0.5 * optimum < refined <= optimum + 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_nodes_are_too_few_only_if_they_hold_no_fleet(seed):
    problem = random_problem(seed)
    fleet = solve_fleet(problem, Solver())[0]

    def on_its_nodes(share):
        kinds = (replace(k, max_nodes=int(fleet.nodes(k.name) * share)) for k in problem.node_kinds)
        return replace(problem, node_kinds=tuple(kinds))

    assert pools_that_fit(on_its_nodes(1))
    assert pools_that_fit(on_its_nodes(0.5)) == []


@pytest.mark.parametrize("seed", range(5))
def test_ties_are_broken_as_the_whole_program_breaks_them(seed):
    problem = random_problem(seed)
    prices = {kind.name: kind.price for kind in problem.node_kinds}
    budget = Budget(prices, 1.15 * solve_fleet(problem, Solver())[1])
    tie = replace(
        problem,
        node_kinds=tuple(replace(kind, price=0) for kind in problem.node_kinds),
        options=tuple(replace(o, price=200 * (n % 2)) for n, o in enumerate(problem.options)),
        price_per_gpu_used=1,
        budget=budget,
    )
    assert searched(tie, 1000) == objective(tie, solve_fleet(tie, Solver())[0])


def test_a_binding_limit_raises_the_bound_to_the_cost_of_the_mix():
    spans = (Span(1, 1000, 0.001, 1),)
    kinds = NodeKind("cheap", 1, 1, max_nodes=600), NodeKind("dear", 1, 2)
    options = tuple(PoolOption(kind.name, kind.name, 1, ("a",), spans) for kind in kinds)
    relaxed = Relaxation.of(FleetProblem(kinds, options, ("a",), Cover()))
    assert relaxed.lower_bound() == pytest.approx(600 + 2 * 400, rel=0.005)


def test_a_million_replicas_take_few_rows_and_lose_no_size():
    option = PoolOption("p", "hgx", 1, ("a",), (Span(1, 10**6, 1e-6, 1),))
    sizes = Sizes.of(FleetProblem((NodeKind("hgx", 8, 1),), (option,), ("a",), Cover()))
    assert len(sizes) < 5000
    assert (sizes.least[1:] == sizes.most[:-1] + 1).all()
    assert (sizes.least[0], sizes.least[-1], sizes.most[-1]) == (1, 10**6, 10**6)
