"""Pools that run on from one level of a quarter to another, and so keep their name and arguments.

An autoscaler can then follow the levels by adding and removing replicas. A pool stays the same pool
while one of its bands has no demand, or while work that waits comes and goes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.pools import LoadedPool
from fleetplan.capacities.setup import Setup
from fleetplan.scenario.levels import deadlines_of
from fleetplan.search.state import ChosenFleet
from fleetplan.simulation.streams import Load


@dataclass(frozen=True)
class Family:
    """What one deployed pool is at each level of a quarter."""

    quarter: str
    widest: Candidate
    """It serves every stream that any of the pools does."""
    pools: tuple[LoadedPool, ...]

    @property
    def largest(self) -> LoadedPool:
        return max(self.pools, key=lambda pool: pool.alive)

    def setups_like(self, best: Setup) -> dict[LoadedPool, Setup]:
        """One set of arguments for all: of those that suit the widest, the nearest to `best`."""

        def likeness(setup: Setup) -> tuple[bool, bool, int]:
            budget = setup.args.max_num_batched_tokens == best.args.max_num_batched_tokens
            same = [key for key, value in setup.args if value == getattr(best.args, key)]
            return budget, setup.policy == best.policy, len(same)

        shared = max(self.widest.setups, key=likeness)
        return {
            pool: pool.candidate.setup(shared.args).routed_by(shared.policy) for pool in self.pools
        }


def families_of(chosen: Sequence[ChosenFleet]) -> list[Family]:
    by_quarter: dict[str, list[ChosenFleet]] = defaultdict(list)
    for fleet in chosen:
        if fleet.period.level is not None:
            by_quarter[fleet.period.name].append(fleet)
    found = (family for pair in by_quarter.items() for family in _families(*pair))
    return [family for family in found if len(family.pools) > 1]


def _families(quarter: str, levels: Sequence[ChosenFleet]) -> Iterator[Family]:
    """Each takes at most one pool from a level."""
    left = [level.pools for level in levels]
    while candidates := [pool.candidate for pools in left for pool in pools]:
        widest, members = max(candidates, key=lambda candidate: len(candidate.streams)), []
        for level, pools in zip(levels, left, strict=True):
            if alike := [pool for pool in pools if _continues(pool.candidate, widest, level.load)]:
                members.append(max(alike, key=lambda pool: len(pool.demand)))
                pools.remove(members[-1])
        yield Family(quarter, widest, tuple(members))


def _continues(candidate: Candidate, widest: Candidate, load: Load) -> bool:
    waiting, streams = deadlines_of(candidate.scenario), set(candidate.streams)
    needed = {s for s, _ in load if s in widest.streams and s.band.name not in waiting}
    return candidate.config is widest.config and needed <= streams <= set(widest.streams)
