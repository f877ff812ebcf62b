"""Finding by simulation the highest load that a pool passes, and the setup that does it.

Each function takes the same pool once for each setup, in the order of `Candidate.setups`.
"""

import math
from functools import partial
from typing import NamedTuple

from fleetplan.capacities.hill_climb import Climb, most_promising, slope_of
from fleetplan.capacities.ladders import Pools, ladder_of, ladders_beside, nearest_budget
from fleetplan.capacities.threshold import STEP, highest_passing
from fleetplan.runtime.store import Store
from fleetplan.simulation.pass_rule import Stage, fails_alone, miss_ratio, planner_accepts
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.run_lengths import MOST_REQUESTS, mean_rps, replay_requests
from fleetplan.simulation.streams import Load
from fleetplan.simulation.user_streams import simulates_cache

ESTIMATE_STEP = STEP**3  # A pilot tells a capacity no better than this.
ROOM_STEP = STEP**2  # The room in a pool is only shown, and nothing rests on it.
USUAL_SHARE_OF_CEILING = 0.89  # where the search for an estimate starts
LEAST_SHARE_OF_USUAL = 2**-15  # A pool that fails at so little of a usual load fails at any.
LIKELIEST_BUDGET = 1024  # tokens: the best more often than any other
MOST_TRIED_FOR_ROOM = 2**18  # Beyond twice its demand, a log is multiplied to this many requests.


class Capacity(NamedTuple):
    multiple: float
    """The capacity, as a multiple of the load that was asked about."""
    setup: int
    """The position of the setup that reached it."""
    at_any_size: bool = False
    """If not, a larger pool may absorb the bursts that this one cannot."""


def most_worth_trying(mix: Load, wanted: float) -> float:
    """A replay grows with its load, and a long, quiet log would take minutes to fill a replica.

    Twice the `wanted` multiple is always tried, rounded up so that quarters share the result.
    """
    if not (requests := replay_requests(mix)):
        return math.inf
    return max(MOST_TRIED_FOR_ROOM / requests, 2.0 ** math.ceil(math.log2(2 * wanted)))


def estimate_capacity(
    pools: Pools, store: Store, most: float = math.inf, guess: Capacity | None = None
) -> Capacity:
    """An upper bound, from pilots alone. It is cut off at the `most` that is tried."""
    inputs = "estimate", [pool.key for pool in pools], most, guess
    found = store.remember(inputs, lambda: _estimate(pools, most, guess or _guess(pools), store))
    return Capacity(*found)


def passing_part(pools: Pools, stage: Stage, likeliest: int, store: Store) -> Capacity:
    """All of the load if it passes this stage. Otherwise the most that does, to within 1%."""
    inputs = "part", [pool.key for pool in pools], stage, likeliest
    return Capacity(
        *store.remember(inputs, lambda: _climb(pools, stage, likeliest, STEP, most=1, start=1))
    )


def is_accepted(pool: SimulatedPool, store: Store) -> bool:
    return bool(store.remember(("accepted", pool.key), lambda: planner_accepts(pool)))


def better_measured(pools: Pools, likeliest: int, store: Store) -> int | None:
    """A setup that is accepted, and rests on more evidence than the likeliest.

    Speculation, and a budget that nobody has measured, are kept only where the pool needs them.
    """
    plain, ladder = ladders_beside(pools, likeliest)[0], ladder_of(pools, likeliest)
    hopeful = [n for n in plain if not pools[n].replica.bare.drafts.tokens and plain != ladder]
    if hopeful := [setup for setup in hopeful if pools[setup].ceiling >= 1]:
        inputs = "promising", [pools[setup].key for setup in hopeful]
        place = store.remember(inputs, lambda: hopeful.index(most_promising(pools, hopeful)))
        if is_accepted(pools[hopeful[place]], store):
            return int(hopeful[place])
    first = next((n for n in ladder if pools[n].replica.margins.has_measured_budget), 0)
    return first if first > likeliest and is_accepted(pools[first], store) else None


def capacity_of(
    pools: Pools, store: Store, stage: Stage = Stage.FULL, most: float = math.inf
) -> Capacity:
    """The capacity to within 1%. Each stage starts from the result of the one before."""
    found = estimate_capacity(pools, store, most)
    for step in range(min(stage, Stage.USUAL), stage + 1):
        if found.multiple:
            loaded = [pool.scaled(found.multiple) for pool in pools]
            part = passing_part(loaded, Stage(step), found.setup, store)
            found = Capacity(found.multiple * part.multiple, part.setup)
    return found


def room_in(pool: SimulatedPool, most: float, store: Store) -> float:
    """How many times its load a pool that has passed carries, given an upper bound on that.

    One step is taken off what usual runs pass, since the longer runs would take about as much.
    """
    most = min(most, most_worth_trying(pool.load, 1))
    powers = range(2, math.floor(math.log(max(most, 1), ROOM_STEP)) + 1)

    # Usual runs are too short to show thrashing, which may take far more off than a step.
    is_drawn = not replay_requests(pool.load)
    stage = Stage.FULL if is_drawn and simulates_cache(pool.load) else Stage.USUAL

    def ratio_at(power: int) -> float:
        return miss_ratio(pool.scaled(ROOM_STEP**power), stage)

    def highest() -> int | None:
        return highest_passing(ratio_at, powers, powers.stop - 2, slope_of(ROOM_STEP))

    return float(ROOM_STEP ** ((store.remember(("room", pool.key, powers), highest) or 1) - 1))


def _estimate(pools: Pools, most: float, guess: Capacity, store: Store) -> Capacity:
    ladders = ladders_beside(pools, len(pools) - 1)
    if all(_fails_alone(pools[ladder[-1]], store) for ladder in ladders):
        return Capacity(0.0, 0, at_any_size=True)
    found = _climb(pools, Stage.PILOT, guess.setup, ESTIMATE_STEP, most, guess.multiple)
    # The next step failed, so the capacity is below that.
    ends = (end for ladder in ladders for end in (ladder[0], ladder[-1]))
    ceiling = max(pools[setup].ceiling for setup in (found.setup, *ends))
    return found._replace(multiple=min(found.multiple * ESTIMATE_STEP / STEP, ceiling))


def _fails_alone(pool: SimulatedPool, store: Store) -> bool:
    """The answer holds for every size and mix that has the stream."""
    replica = pool.replica
    return any(
        store.remember(("alone", replica.key, s.shape), partial(fails_alone, replica.idle, s))
        for s, _ in pool.load
    )


def _climb(
    pools: Pools, stage: Stage, likeliest: int, step: float, most: float, start: float
) -> Capacity:
    least = _guess(pools).multiple * LEAST_SHARE_OF_USUAL
    return Capacity(*Climb(pools, stage, step, least, most).run(likeliest, start))


def _guess(pools: Pools) -> Capacity:
    """Where capacities usually are; or lower, if a replay would be long there."""
    likeliest = (
        nearest_budget(pools, ladder, LIKELIEST_BUDGET) for ladder in ladders_beside(pools, 0)
    )
    setup = max(likeliest, key=lambda n: pools[n].ceiling)
    load, usual = pools[setup].load, pools[setup].ceiling * USUAL_SHARE_OF_CEILING
    if requests := replay_requests(load):
        # The ceiling is for a log's mean rate, and the pool must carry its peak.
        peak_rps = sum(stream.unit_rps * stream.request_share * amount for stream, amount in load)
        usual = min(usual * min(mean_rps(load) / peak_rps, 1), MOST_REQUESTS / requests)
    return Capacity(usual, setup)
