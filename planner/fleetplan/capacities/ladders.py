"""How a pool's setups are arranged: by routing policy, then by draft length, then by token budget.

A ladder is the run of setups that differ only in their budget, from the smallest up.
"""

import math
from collections.abc import Sequence
from itertools import groupby

from fleetplan.simulation import Server
from fleetplan.simulation.pool import SimulatedPool

Pools = Sequence[SimulatedPool]


def ladder_of(pools: Pools, setup: int) -> range:
    return next(ladder for ladder in ladders_beside(pools, setup) if setup in ladder)


def ladders_beside(pools: Pools, setup: int) -> list[range]:
    """All the ladders under this setup's policy, from the shortest draft up."""
    routed_alike = (
        n for n in range(len(pools)) if _bare(pools, n).policy == _bare(pools, setup).policy
    )
    runs = [list(run) for _, run in groupby(routed_alike, lambda n: _bare(pools, n).drafts.tokens)]
    return [range(run[0], run[-1] + 1) for run in runs]


def nearest_budget(pools: Pools, ladder: range, tokens: int) -> int:
    return min(ladder, key=lambda n: abs(math.log(_bare(pools, n).max_num_batched_tokens / tokens)))


def nearest_setup(pools: Pools, like: Server) -> int:
    """The setup with the nearest budget, and with that policy and draft length if any has them."""
    first = next((n for n in range(len(pools)) if _bare(pools, n).policy == like.policy), 0)
    ladders = ladders_beside(pools, first)
    same = (
        ladder
        for ladder in ladders
        if _bare(pools, ladder.start).drafts.tokens == like.drafts.tokens
    )
    return nearest_budget(pools, next(same, ladders[0]), like.max_num_batched_tokens)


def _bare(pools: Pools, setup: int) -> Server:
    return pools[setup].replica.bare
