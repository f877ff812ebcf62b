"""All that is known of capacities: upper bounds on every pool, and the loads that have passed.

A bound starts at the pool's ceiling. An estimate from pilots lowers it, and so does a verdict that
goes against a load. Nothing raises it.
"""

from collections import defaultdict
from collections.abc import Iterable

from fleetplan.capacities.bounds import UpperBounds
from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.curve import Curve, spans_in_proportion
from fleetplan.capacities.estimates import Estimates
from fleetplan.capacities.measurement import (
    Capacity,
    capacity_of,
    is_accepted,
    room_in,
)
from fleetplan.capacities.passes import Passes
from fleetplan.capacities.pools import SAME_LOAD, LoadedPool
from fleetplan.capacities.setup import Setup
from fleetplan.capacities.threshold import STEP
from fleetplan.runtime.resources import Runtime
from fleetplan.simulation.pass_rule import Stage
from fleetplan.simulation.streams import Load, scaled
from fleetplan_solvers.fleet import Span


class CapacityTable:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._bounds = runtime, UpperBounds()
        self._estimates = Estimates(self._bounds, runtime)
        self._passes = Passes(self._estimates, runtime)
        self._spans: dict[tuple[Candidate, Load], tuple[Curve, set[int], tuple[Span, ...]]] = {}
        self.held_back: dict[tuple[Candidate, Load], list[LoadedPool]] = defaultdict(list)

    def optimistic_spans(self, candidate: Candidate, demand: Load) -> tuple[Span, ...]:
        """No pool carries more of the demand than these say."""
        state = self._bounds.curve(candidate, demand), self._estimates.sizes(candidate, demand)
        known = self._spans.get((candidate, demand))
        if known is None or known[:2] != state:
            known = self._spans[candidate, demand] = *state, state[0].spans(state[1])
        return known[2]

    def passed_spans(self, candidate: Candidate, demand: Load) -> tuple[Span, ...]:
        """Pools within these have passed a usual run, and have not been refuted since."""
        if candidate.stated_rps:  # What the user measured needs no run.
            return self.optimistic_spans(candidate, demand)
        curve, known = self._bounds.curve(candidate, demand), self._passes.of(candidate, demand)
        return spans_in_proportion(
            (
                passed.size,
                min(passed.per_replica / demand[0][1], curve.share(passed.size) / passed.size),
            )
            for passed in known
            if passed.stage >= Stage.USUAL
        )

    def estimate_anew(self, pools: Iterable[LoadedPool]) -> bool:
        """Run pilots around these pools' sizes. False if all were estimated already."""
        return self._estimates.add_missing(pools)

    def all_pass(self, pools: Iterable[LoadedPool], stage: Stage) -> bool:
        """Whether all carry their loads by this stage of the rule. One that fails is lowered."""
        failures = self._passes.failures_among(pools, stage)
        for pool, part in failures:
            self._lower(pool, part)
        return not failures

    def refute(self, pool: LoadedPool, part: float) -> None:
        """A replay showed that it carries only this part of its load."""
        self._passes.cut_back(pool, part)
        self._lower(pool, part)

    def is_refuted(self, pool: LoadedPool) -> bool:
        """Its own full verdict overrides a bound that other pools gave it."""
        held_back = self.held_back.get((pool.candidate, pool.demand), ())
        if any(pool.is_harder_than(held, 1 / STEP) for held in held_back):
            return True
        most_share = self._bounds.curve(pool.candidate, pool.demand).share(pool.alive)
        return pool.share > most_share * SAME_LOAD and not self._passes.covering(pool, Stage.FULL)

    def setup(self, pool: LoadedPool) -> Setup:
        """The setup with which the pool passed."""
        if pool.candidate.stated_rps:
            return pool.candidate.setups[self.capacity_of_one(pool).setup]
        return pool.candidate.setups[self._passes.likeliest_setup(pool)]

    def passes_with(self, pool: LoadedPool, setup: Setup) -> bool:
        """Whether it passes the full rule with a setup that need not be its best."""
        known = self._passes.covering(pool, Stage.FULL)
        if known and pool.candidate.setups[known.setup].settings == setup.settings:
            return True
        return bool(pool.candidate.stated_rps) or is_accepted(
            pool.simulated_with(setup), self._runtime.store
        )

    def hold_back(self, pool: LoadedPool) -> None:
        """It fails with the setup that it must keep. That says nothing of other demands."""
        self.held_back[pool.candidate, pool.demand].append(pool)
        self._bounds.cap(pool.candidate, pool.demand, pool.size, pool.share / STEP / pool.alive)

    def capacity_of_one(self, pool: LoadedPool) -> Capacity:
        """One replica's, as a multiple of the pool's mix."""
        alone = pool.candidate.simulated(1, pool.mix)
        return capacity_of(alone, self._runtime.store, most=pool.most_worth_trying)

    def room(self, pool: LoadedPool, setup: Setup) -> float:
        """How many times its load a pool that has passed with this setup carries."""
        most = self._bounds.curve(pool.candidate, pool.demand).share(pool.alive) / pool.share
        if pool.candidate.stated_rps:
            return most
        return room_in(pool.simulated_with(setup), most, self._runtime.store)

    def _lower(self, pool: LoadedPool, part: float) -> None:
        per_replica = scaled(pool.demand, pool.share * part / pool.alive)
        self._bounds.add(pool.candidate, pool.size, per_replica)
