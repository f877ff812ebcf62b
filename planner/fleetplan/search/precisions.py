"""Choosing among variants, by branch and bound.

Each gets a first fleet, and then a rough search that shows its cost. Only the cheapest is proved.
The others are searched until their bounds show that they cannot win.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from fleetplan.plans.words import money
from fleetplan.search.goal import candidates_in
from fleetplan.search.greedy import place_anew
from fleetplan.search.horizon import Horizon
from fleetplan.search.order_model import rough_bound
from fleetplan.search.orders import OrderResult, find_orders
from fleetplan.search.state import SearchState
from fleetplan.search.tolerances import (
    ANY_GAP,
    BETTER,
    FIXED_CHARGES_GAP,
    ROUGH_GAP,
    RUNNER_UP_GAP,
    Tolerances,
    is_within,
)
from fleetplan.search.variants import Variant, precisions_in, variants_of


class PrecisionSearch:
    def __init__(self, state: SearchState, running: frozenset[object]) -> None:
        """`running` is the pools that run today. Their precision wins a tie."""
        self.state, self.variants, self._running = state, variants_of(state.scenario), running
        self.horizons = {v: Horizon(state, v) for v in self.variants if v.can_be_planned}
        self.results = {v: OrderResult(horizon, None, 0.0) for v, horizon in self.horizons.items()}
        self._gaps_attempted: dict[Variant, float] = {}
        self.met_the_deadline = False
        self._tolerances = Tolerances.of(state.runtime)
        self.eligible = sorted(
            (v for v in self.horizons if not v.ruled_out), key=self._likelihood_rank
        )
        """The variants that may be chosen, the likeliest to win first."""
        state.runtime.standing = None

    @property
    def cost(self) -> float:
        return min((self.results[variant].cost for variant in self.eligible), default=math.inf)

    @property
    def lower_bound(self) -> float:
        return min(self.results[variant].lower_bound for variant in self.eligible)

    def bound_on_the_base(self) -> float:
        """A lower bound on what the base future costs, whatever the others do."""
        return min(rough_bound(self.horizons[variant], [(0, 1.0)]) for variant in self.eligible)

    def solve(self) -> dict[Variant, OrderResult]:
        """The variants that are cheapest. There are none if no fleet exists."""
        for variant, gap in self._next_searches():
            if gap < self._gaps_attempted.get(variant, math.inf):
                self._search(variant, gap, outlasts_deadline=math.isinf(self.cost))
        self.met_the_deadline |= self.state.runtime.is_out_of_time
        most = self.cost * (1 + BETTER)
        eligible = ((v, result) for v, result in self.results.items() if not v.ruled_out)
        return {
            variant: result
            for variant, result in eligible
            if result.schedule and result.cost <= most
        }

    def forget_refuted(self, chosen: Variant) -> None:
        """Every schedule that may rest on a refuted fleet is dropped. Bounds still hold."""
        dropped = self.state.drop_refuted_fleets()
        for load, fleet in dropped:
            if point := self.horizons[chosen].points.get(load):
                place_anew(point, fleet)
        for variant, result in self.results.items():
            if any(all(map(variant.admits, candidates_in(fleet))) for _, fleet in dropped):
                self.results[variant] = replace(result, schedule=None)
            if not self.results[variant].schedule:  # One that was given up may now be needed.
                self._gaps_attempted.pop(variant, None)
        self._search(chosen, ANY_GAP, outlasts_deadline=True)

    def _next_searches(self) -> Iterator[tuple[Variant, float]]:
        """Each variant to search with its gap, the most useful first in case time runs out."""
        for likeliest in self.eligible[:1]:
            yield from ((likeliest, ANY_GAP), (likeliest, ROUGH_GAP))
        yield from self._rough_searches(self.eligible)
        while rivals := [variant for variant in self.eligible if self._is_a_rival(variant)]:
            variant = min(rivals, key=lambda variant: self.results[variant].cost)
            yield variant, self._deciding_gap(variant)
        yield from self._rough_searches([variant for variant in self.horizons if variant.ruled_out])

    def _rough_searches(self, variants: list[Variant]) -> Iterator[tuple[Variant, float]]:
        yield from ((variant, ANY_GAP) for variant in variants)
        for variant in variants:
            if not (horizon := self.horizons[variant]).is_large:
                yield variant, FIXED_CHARGES_GAP if horizon.is_slow_to_prove else RUNNER_UP_GAP

    def _is_a_rival(self, variant: Variant) -> bool:
        """Whether it may beat the best, and a further search could tell.

        The precision that runs today wins a tie, so it is a rival until it is shown to be dearer.
        """
        result = self.results[variant]
        if self._deciding_gap(variant) >= self._gaps_attempted[variant]:
            return False
        if self._runs_today(variant) and result.cost > self.cost:
            return result.lower_bound <= self.cost * (1 + BETTER)
        gap = self._tolerances.order_gap(result.horizon.is_large or result.horizon.is_slow_to_prove)
        return not is_within(gap, self.cost, result.lower_bound)

    def _deciding_gap(self, variant: Variant) -> float:
        """Proved to within this, its bound reaches the best cost. Only 0 would reveal a tie."""
        if self._runs_today(variant) or math.isinf(cost := self.results[variant].cost):
            return 0.0
        return 1 - self.cost / cost if cost else 0.0

    def _search(self, variant: Variant, gap: float, outlasts_deadline: bool) -> None:
        runtime, known, horizon = self.state.runtime, self.results[variant], self.horizons[variant]
        self._gaps_attempted[variant] = gap
        is_late = runtime.is_out_of_time and not outlasts_deadline
        is_close = known.schedule and is_within(gap, known.cost, known.lower_bound)
        if math.isinf(known.lower_bound) or is_close or (is_late and known.lower_bound):
            return
        stage = "Finding a fleet" if gap == ANY_GAP else "Looking for cheaper fleets"
        runtime.begin(f"{stage} in {variant.name}", sum(map(len, horizon.snapshots)))
        tolerances = Tolerances(self._tolerances.asked_gap, gap, outlasts_deadline)
        found = in_one_precision(horizon, tolerances)
        best = min(found, known, key=lambda result: result.cost)
        bound = min(max(found.lower_bound, known.lower_bound), best.cost)
        self.results[variant] = replace(best, lower_bound=bound)
        runtime.standing = self._standing()

    def _standing(self) -> str | None:
        """The gap is known once every variant has a bound."""
        if math.isinf(self.cost):
            return None
        words = f"best so far {self.state.scenario.currency} {money(self.cost)}"
        return f"{words}, gap {1 - self.lower_bound / self.cost:.1%}" if self.lower_bound else words

    def _likelihood_rank(self, variant: Variant) -> float:
        """A wide variant goes last, since it starts from the fleets of the plain ones."""
        return math.inf if variant.is_wide else self.horizons[variant].last_quarters_bound()

    def _runs_today(self, variant: Variant) -> bool:
        candidates = self.horizons[variant].base_points[0].demands if self._running else ()
        return any(candidate.identity in self._running for candidate in candidates)


def in_one_precision(
    horizon: Horizon, tolerances: Tolerances, to_beat: float = math.inf
) -> OrderResult:
    """A band keeps one precision: where the best fleets give it several, branch on them."""
    result = find_orders(horizon, tolerances)
    if result.schedule is None or result.lower_bound >= to_beat:
        return replace(result, schedule=None)
    used = precisions_in(reversed(horizon.base_fleets(result.schedule)))
    if not (band := next((band for band, names in used.items() if len(names) > 1), None)):
        return replace(result, horizon=horizon.narrowed(used))
    best, bounds = replace(result, schedule=None), []
    for name in dict.fromkeys([*used[band], *sorted(horizon.variant.allowed[band])]):
        is_close = is_within(tolerances.acceptable_gap, best.cost, result.lower_bound)
        if best.schedule and (is_close or horizon.state.runtime.is_out_of_time):
            bounds.append(result.lower_bound)
            break
        branch = horizon.narrowed({band: [name]})
        found = in_one_precision(branch, tolerances, min(to_beat, best.cost))
        bounds.append(found.lower_bound)
        best = min(best, found, key=lambda result: result.cost)
    return replace(best, lower_bound=max(min(bounds), result.lower_bound))
