"""Set partitioning by dynamic programming, against listing every partition."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fleetplan_solvers.partitions import partitions_of


def listed(demands, groups):
    """Sets of groups that hold each demand once: their masks add up, with no bit carried."""
    choices = (combination for n in range(demands + 1) for combination in combinations(groups, n))
    return [
        choice
        for choice in choices
        if sum(choice) == 2**demands - 1 and sum(g.bit_count() for g in choice) == demands
    ]


@given(st.dictionaries(st.integers(1, 31), st.integers(1, 99), min_size=1, max_size=14))
def test_the_least_costs_are_those_of_the_listed_partitions(costs):
    groups, every = tuple(costs), listed(5, costs)
    partitions, group_costs = partitions_of(5, groups), np.array(list(costs.values()), float)
    totals = {nodes_taken: sum(map(costs.get, nodes_taken)) for nodes_taken in every}
    chosen = partitions.cheapest(group_costs)
    if every:
        assert totals[tuple(groups[n] for n in sorted(chosen))] == min(totals.values())
    else:
        assert chosen is None
    beside = [
        min((t - costs[g] for o, t in totals.items() if g in o), default=math.inf) for g in groups
    ]
    assert partitions.least_costs_beside(group_costs).tolist() == pytest.approx(beside)


def test_five_demands_have_the_fifth_bell_number_of_paths():
    partitions, paths = partitions_of(5, tuple(range(1, 32))), [1]
    for steps in partitions.steps_into[1:]:
        paths.append(sum(paths[source] for source in partitions.source[steps]))
    assert paths[-1] == 52
