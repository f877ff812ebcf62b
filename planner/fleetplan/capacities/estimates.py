"""Capacities estimated from pilots, each of which lowers the upper bounds."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from fleetplan.capacities.bounds import UpperBounds
from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.config import Config
from fleetplan.capacities.curve import SIZES, sizes_around
from fleetplan.capacities.ladders import nearest_setup
from fleetplan.capacities.measurement import (
    ESTIMATE_STEP,
    Capacity,
    estimate_capacity,
)
from fleetplan.capacities.pools import ByMix, LoadedPool
from fleetplan.runtime.resources import Runtime
from fleetplan.simulation.streams import Load, scaled


@dataclass
class _BySize:
    """The estimates of one candidate, with one mix of its streams."""

    capacities: dict[int, Capacity] = field(default_factory=dict)
    most_tried: dict[int, float] = field(default_factory=dict)
    """The multiple of the mix at which an estimate was cut off. It is infinite if it was not."""

    def guess(self, size: int) -> Capacity | None:
        """The estimate at the nearest size, scaled to this one."""
        sizes = (known for known, found in self.capacities.items() if found.multiple)
        if not (nearest := min(sizes, key=lambda known: abs(math.log(known / size)), default=0)):
            return None
        multiple, setup, _ = self.capacities[nearest]
        return Capacity(multiple * size / nearest / ESTIMATE_STEP, setup)


class Estimates:
    def __init__(self, bounds: UpperBounds, runtime: Runtime) -> None:
        self._bounds, self._runtime, self._known = bounds, runtime, ByMix(_BySize)
        self._shared_pools: dict[Config, list[LoadedPool]] = defaultdict(list)
        """The pools of several streams that have been estimated, in order."""

    def sizes(self, candidate: Candidate, demand: Load) -> set[int]:
        """The sizes that need no further estimate for this demand."""
        if candidate.stated_rps:
            return set(SIZES)
        most_tried = self._known.of(candidate, demand).most_tried
        return {size for size, most in most_tried.items() if most >= demand[0][1]}

    def guess(self, pool: LoadedPool, size: int) -> Capacity | None:
        """A capacity at this size from the estimates of the pool's mix, if there are any."""
        return self._known.of(pool.candidate, pool.demand).guess(size)

    def add_missing(self, pools: Iterable[LoadedPool]) -> bool:
        """Run pilots around these pools' sizes. False if all were estimated already.

        Only the larger size is run at first, since its bound may make the other needless.
        """
        jobs = {
            (pool.candidate, pool.demand): (pool, missing[0])
            for pool in pools
            if (missing := self._missing_sizes(pool))
        }
        results = self._runtime.map(lambda job: self._estimate(*job), jobs.values())
        for (pool, size), found in zip(jobs.values(), results, strict=True):
            self._note(pool, size, found)
        return bool(jobs)

    def _missing_sizes(self, pool: LoadedPool) -> list[int]:
        estimated = self.sizes(pool.candidate, pool.demand)
        return [size for size in sizes_around(pool.alive) if size not in estimated]

    def _estimate(self, pool: LoadedPool, size: int) -> Capacity:
        guess = self.guess(pool, size) or self._guess_from_another_mix(pool, size)
        pools = pool.candidate.simulated(size, pool.mix)
        return estimate_capacity(pools, self._runtime.store, pool.most_worth_trying, guess)

    def _note(self, pool: LoadedPool, size: int, found: Capacity) -> None:
        known, most = self._known.of(pool.candidate, pool.demand), pool.most_worth_trying
        known.capacities[size] = found
        known.most_tried[size] = most if found.multiple >= most else math.inf
        if len(pool.mix) > 1:
            self._shared_pools[pool.candidate.config].append(pool)
        if found.multiple < most:
            per_replica = scaled(pool.mix, found.multiple / size)
            self._bounds.add(pool.candidate, math.inf if found.at_any_size else size, per_replica)

    def _guess_from_another_mix(self, pool: LoadedPool, size: int) -> Capacity | None:
        """A new mix starts at the setup, and the share of the ceiling, of the most similar."""
        candidate, streams = pool.candidate, set(pool.candidate.streams)
        latest_first = reversed(self._shared_pools[candidate.config])
        like = min(
            latest_first, key=lambda p: len(streams ^ set(p.candidate.streams)), default=None
        )
        if len(streams) == 1 or not like or not (guess := self.guess(like, size)):
            return None
        ratio = candidate.ceiling.multiple(pool.mix) / like.candidate.ceiling.multiple(like.mix)
        server = like.candidate.setups[guess.setup].simulated.bare
        setup = nearest_setup(candidate.simulated(1, pool.mix), server)
        return Capacity(guess.multiple * ratio, setup)
