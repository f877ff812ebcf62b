"""Judging pools at their own loads, and remembering the loads that have passed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.curve import sizes_around
from fleetplan.capacities.estimates import Estimates
from fleetplan.capacities.measurement import better_measured, passing_part
from fleetplan.capacities.pools import SAME_LOAD, ByMix, LoadedPool
from fleetplan.runtime.resources import Runtime
from fleetplan.simulation.pass_rule import Stage
from fleetplan.simulation.streams import Load

FAR_SHORT = 0.5  # A pool that carries less of its load than this was misjudged by its pilots.

Failure = tuple[LoadedPool, float]  # with the part of its load that passes


class Pass(NamedTuple):
    """It holds for larger pools too, and for lighter loads."""

    size: int
    per_replica: float
    setup: int
    stage: Stage

    def covers(self, pool: LoadedPool) -> bool:
        return self.size <= pool.size and pool.per_replica <= self.per_replica * SAME_LOAD


class Passes:
    def __init__(self, estimates: Estimates, runtime: Runtime) -> None:
        self._estimates, self._runtime, self._known = estimates, runtime, ByMix(list[Pass])

    def of(self, candidate: Candidate, demand: Load) -> Sequence[Pass]:
        return self._known.of(candidate, demand)

    def covering(self, pool: LoadedPool, stage: Stage) -> Pass | None:
        """The best of those that cover the pool at this stage or a later one."""
        known = self.of(pool.candidate, pool.demand)
        covering = (passed for passed in known if passed.stage >= stage and passed.covers(pool))
        return max(covering, key=lambda passed: (passed.stage, passed.size), default=None)

    def likeliest_setup(self, pool: LoadedPool) -> int:
        """The setup with which it passed; or else that of the nearest size, passed or estimated."""
        if passed := self.covering(pool, Stage.WINDOWS):
            return passed.setup
        judged = [passed for passed in self.of(pool.candidate, pool.demand) if passed.per_replica]
        nearest = min(reversed(judged), key=lambda p: abs(p.size - pool.size), default=None)
        found = nearest or self._estimates.guess(pool, pool.size)
        return found.setup if found else 0

    def failures_among(self, pools: Iterable[LoadedPool], stage: Stage) -> list[Failure]:
        """A mix is judged from its heaviest load down, so that one pass may do for several."""
        due: dict[tuple[Candidate, Load], list[LoadedPool]] = defaultdict(list)
        for pool in sorted(pools, key=lambda pool: (-pool.per_replica, pool.size)):
            if not pool.candidate.stated_rps and not self.covering(pool, stage):
                due[pool.candidate, pool.mix].append(pool)
        by_mix = self._runtime.map(partial(self._judge_in_turn, stage=stage), due.values())
        return [failure for failures in by_mix for failure in failures]

    def cut_back(self, pool: LoadedPool, part: float) -> None:
        """No pass may any longer vouch for more than this part of the pool's load."""
        known = self._known.of(pool.candidate, pool.demand)
        for number, passed in enumerate(known):
            if passed.size <= pool.size and passed.per_replica > pool.per_replica * part:
                known[number] = passed._replace(per_replica=pool.per_replica * part)

    def _judge_in_turn(self, pools: Sequence[LoadedPool], stage: Stage) -> list[Failure]:
        """A pool that an earlier failure refutes is not run."""
        failures: list[Failure] = []
        for pool in pools:
            if not any(pool.is_harder_than(*failure) for failure in failures):
                failures += self._judge(pool, stage)
        return failures

    def _judge(self, pool: LoadedPool, last_stage: Stage) -> list[Failure]:
        for stage in (Stage.WINDOWS, last_stage):
            if self.covering(pool, stage) or (part := self._run(pool, stage)) >= 1:
                continue
            # The solver would go on to try each larger size in turn, so a stride is taken for it.
            larger = replace(pool, alive=sizes_around(pool.alive + 1)[0])
            takes_a_stride = part < FAR_SHORT and larger.alive > pool.alive
            if takes_a_stride and (more := self._run(larger, stage)) < 1:
                return [(pool, part), (larger, more)]
            return [(pool, part)]
        return []

    def _run(self, pool: LoadedPool, stage: Stage) -> float:
        """The part of its load that passes, which is noted."""
        pools, likeliest, store = pool.simulated(), self.likeliest_setup(pool), self._runtime.store
        safer = better_measured(pools, likeliest, store) if stage is Stage.FULL else None
        if safer is not None:
            part, setup = 1.0, safer
        else:
            part, setup, _ = passing_part(pools, stage, likeliest, store)
        passed = Pass(pool.size, pool.per_replica * part, setup, stage)
        self._known.of(pool.candidate, pool.demand).append(passed)
        return part
