"""Hill climbing over a pool's setups, for the one that passes the highest load.

The pool is given once for each setup, as `ladders.py` has them. A setup need only be tried just
above the best load so far, so most cost one run.
"""

import math
from collections.abc import Sequence

from fleetplan.capacities.ladders import Pools, ladder_of, ladders_beside
from fleetplan.capacities.threshold import STEP, USUAL_SLOPE, highest_passing
from fleetplan.simulation.pass_rule import Stage, miss_ratio
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.units import MS_PER_S

CLEARLY_WORSE = 2  # times the miss ratio: about 3.5% of capacity
FEW_PROMPTS = 10  # A reply that can sit out more than these averages their stalls away.


class Climb:
    """Loads are powers of `step`, as multiples of the pools' own, from `least` to `most`."""

    def __init__(self, pools: Pools, stage: Stage, step: float, least: float, most: float) -> None:
        self._pools, self._stage, self._step, self._most = pools, stage, step, most
        self._per_policy = ladders_beside(pools, 0)[-1].stop
        self._ratios: dict[tuple[int, int], float] = {}
        self._power = math.floor(math.log(least, step)) - 1
        self._best: int | None = None

    def run(self, likeliest: int, start: float) -> tuple[float, int]:
        """The highest multiple that passes, or 0, and its setup.

        It climbs over the budgets of each draft length, and then over those of each other policy,
        whose peak may be at another budget. Policies are all alike for one replica.
        """
        is_alone, first = self._pools[0].replicas == 1, self._power_of(start)
        if is_alone:
            likeliest %= self._per_policy
        self._power = min(self._power, first - 1)
        self._over_budgets(likeliest, first)
        for ladder in ladders_beside(self._pools, likeliest):
            if likeliest not in ladder and not self._is_done():
                self._over_ladder(ladder, first)
        incumbent = likeliest if self._best is None else self._best
        for rival in range(incumbent % self._per_policy, len(self._pools), self._per_policy):
            if rival != incumbent and not is_alone:
                self._over_budgets(rival, first)
        return (0.0, likeliest) if self._best is None else (self._step**self._power, self._best)

    def _over_ladder(self, ladder: range, first: int) -> None:
        """Another draft length has its own best budget, so pilots say where to start."""
        if self._best is None:
            self._over_budgets(ladder[len(ladder) // 2], first)
        elif hopeful := [setup for setup in ladder if self._untried_powers(setup)]:
            multiple = self._step ** (self._power + 1)
            start = most_promising([pool.scaled(multiple) for pool in self._pools], hopeful)
            self._over_budgets(start, first)

    def _over_budgets(self, likeliest: int, first: int) -> None:
        ladder, tries_all = ladder_of(self._pools, likeliest), _may_have_two_peaks(self._pools[-1])
        for setups in (range(likeliest, ladder.stop), range(likeliest - 1, ladder.start - 1, -1)):
            for setup in setups:
                if self._is_done():
                    return
                is_better = self._improves(setup, first if self._best is None else None)
                is_start = setup == likeliest
                if not (is_better or is_start or tries_all or self._may_lead_on(setup, setups)):
                    break

    def _improves(self, setup: int, guess: int | None) -> bool:
        powers = self._untried_powers(setup)
        found = highest_passing(
            lambda power: self._ratio_at(setup, power),
            powers,
            powers.start if guess is None else guess,
            slope_of(self._step),
        )
        if found is not None:
            self._power, self._best = found, setup
        return found is not None

    def _may_lead_on(self, setup: int, setups: range) -> bool:
        """Whether the budgets beyond one that did no better are still worth a try.

        Budgets too large to bind all do alike, so a level stretch ends only the way up.
        """
        if self._best is None:
            return True
        if not (powers := self._untried_powers(setup)):
            return False
        ratio, before, to_beat = (
            self._ratio_at(other, powers.start)
            for other in (setup, setup - setups.step, self._best)
        )
        if ratio < before:
            return True
        may_be_noise = setups.step < 0 or (self._stage is Stage.PILOT and ratio != to_beat)
        return may_be_noise and ratio <= CLEARLY_WORSE * to_beat

    def _is_done(self) -> bool:
        return self._best is not None and self._step**self._power >= self._most

    def _untried_powers(self, setup: int) -> range:
        return range(self._power + 1, self._power_of(self._pools[setup].ceiling) + 1)

    def _power_of(self, multiple: float) -> int:
        return math.ceil(math.log(min(multiple, self._most), self._step))

    def _ratio_at(self, setup: int, power: int) -> float:
        if (setup, power) not in self._ratios:
            pool = self._pools[setup].scaled(self._step**power)
            self._ratios[setup, power] = miss_ratio(pool, self._stage)
        return self._ratios[setup, power]


def most_promising(pools: Pools, setups: Sequence[int]) -> int:
    """The one whose pilot misses least. Of equals, the largest budget, which is best measured."""
    return min(reversed(setups), key=lambda setup: miss_ratio(pools[setup], Stage.PILOT))


def slope_of(step: float) -> float:
    return USUAL_SLOPE * math.log(step, STEP)


def _may_have_two_peaks(largest: SimulatedPool) -> bool:
    """Where a few long steps break a limit, it pays to make them either short or rare."""
    server, streams = largest.replica.idle, [stream for stream, _ in largest.load]
    token_ms = server.time.by_tokens_s[-1] * MS_PER_S / server.max_num_batched_tokens
    stalled_ms = FEW_PROMPTS * token_ms * max(stream.mean_input_tokens for stream in streams)
    return any(
        slo.itl_ms or stalled_ms > (slo.tpot_ms or math.inf) * stream.mean_output_tokens
        for stream in streams
        for slo in stream.band.slo
    )
