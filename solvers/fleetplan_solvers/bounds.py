"""A quick lower bound, from the GPUs that pools need with no regard to packing them into nodes.

It tells which pool sizes can be part of a fleet within a given cost. The rest need neither a place
in the model nor a precise capacity. Demands that share a pool must be neighbours in the problem.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fleetplan_solvers.fleet import Cover, FleetProblem, PoolOption, Span

Floats = NDArray[np.float64]

ROUNDING = 1e-9


class GpuBounds:
    """For each option and number of live replicas, a bound on any fleet that has such a pool."""

    def __init__(
        self, problem: FleetProblem, price_per_gpu: Mapping[str, float], option_prices: bool = True
    ) -> None:
        self.problem = problem
        self._sizes, shares, costs = [], [], []
        for option in problem.options:
            alive, share = _sizes_and_shares(option)
            gpus = option.gpus_per_replica * _fewest_replicas(alive, problem.cover)
            self._sizes.append(alive)
            shares.append(share)
            costs.append(gpus * price_per_gpu[option.node_kind] + option.price * option_prices)
        self._shares, self._costs = shares, costs
        self._alone = {demand: self._pools_of(demand) for demand in problem.demands}
        self._before, self._after = self._cheapest_runs()
        self.lower_bound = float(self._after[0])
        self._through = [self._fleets_through(number) for number in range(len(problem.options))]

    def within(self, most: float) -> FleetProblem:
        """The problem with only the pool sizes that a fleet of at most this cost can have."""
        options = []
        for option, sizes, bounds in zip(
            self.problem.options, self._sizes, self._through, strict=True
        ):
            kept = sizes[np.isfinite(bounds) & (bounds <= most * (1 + ROUNDING))]
            if len(kept) and (spans := _trim(option.spans, kept)):
                options.append(replace(option, spans=spans))
        return replace(self.problem, options=tuple(options))

    def ranked(self, most: float) -> list[tuple[float, PoolOption, int]]:
        """Each option's most promising size with its bound, best first, as far as `most`."""
        best = [
            (float(bounds.min()), option, int(sizes[bounds.argmin()]))
            for option, sizes, bounds in zip(
                self.problem.options, self._sizes, self._through, strict=True
            )
            if bounds.min() <= most * (1 + ROUNDING) and np.isfinite(bounds.min())
        ]
        return sorted(best, key=lambda entry: entry[0])

    def _pools_of(self, demand: str) -> tuple[Floats, Floats]:
        """The share and cost of every pool of this demand alone, by share."""
        own = [n for n, option in enumerate(self.problem.options) if option.demands == (demand,)]
        shares = np.concatenate([np.empty(0), *(self._shares[n] for n in own)])
        costs = np.concatenate([np.empty(0), *(self._costs[n] for n in own)])
        order = np.argsort(shares, kind="stable")
        return shares[order], costs[order]

    def _cost_to_carry(self, demand: str, wanted: Floats) -> Floats:
        """One pool that is large enough; or several smaller ones, at the best rate among those."""
        shares, costs = self._alone[demand]
        first_enough = np.searchsorted(shares, wanted - ROUNDING)
        one_pool = np.append(np.minimum.accumulate(costs[::-1])[::-1], np.inf)[first_enough]
        best_rate = np.insert(np.minimum.accumulate(costs / shares), 0, np.inf)[first_enough]
        with np.errstate(invalid="ignore"):
            several = np.maximum(wanted * best_rate, 2 * costs.min(initial=np.inf))
        return np.where(wanted > ROUNDING, np.minimum(one_pool, several), 0.0)

    def _cheapest_runs(self) -> tuple[Floats, Floats]:
        """The least cost of the demands before each position, and of those from it on."""
        demands = self.problem.demands
        run_cost = np.full((len(demands) + 1,) * 2, np.inf)
        for first, demand in enumerate(demands):
            run_cost[first, first + 1] = self._cost_to_carry(demand, np.ones(1))[0]
        for option, costs in zip(self.problem.options, self._costs, strict=True):
            if len(option.demands) > 1:
                run_cost[self._run(option)] = min(run_cost[self._run(option)], costs.min())
        before, after = np.zeros(len(run_cost)), np.zeros(len(run_cost))
        for count in range(1, len(run_cost)):
            before[count] = (before[:count] + run_cost[:count, count]).min()
            after[-count - 1] = (run_cost[-count - 1, -count:] + after[-count:]).min()
        return before, after

    def _run(self, option: PoolOption) -> tuple[int, int]:
        first = self.problem.demands.index(option.demands[0])
        return first, first + len(option.demands)

    def _fleets_through(self, number: int) -> Floats:
        option, costs = self.problem.options[number], self._costs[number]
        first, stop = self._run(option)
        if len(option.demands) == 1:
            costs = costs + self._cost_to_carry(option.demands[0], 1 - self._shares[number])
        bounds: Floats = self._before[first] + costs + self._after[stop]
        return bounds


def _sizes_and_shares(option: PoolOption) -> tuple[NDArray[np.int64], Floats]:
    ends = [(s.least, s.share_at_least) for s in option.spans]
    ends += [(s.most, s.share_at_most) for s in option.spans]
    sizes = np.concatenate([np.arange(span.least, span.most + 1) for span in option.spans])
    known_sizes, known_shares = zip(*sorted(ends), strict=True)
    return sizes, np.clip(np.interp(sizes, known_sizes, known_shares), ROUNDING, 1)


def _fewest_replicas(alive: NDArray[np.int64], cover: Cover) -> NDArray[np.int64]:
    outside_lost_zones = alive + cover.nodes + cover.replicas
    per_zone = -(-outside_lost_zones // (cover.of_zones - cover.zones))
    return outside_lost_zones + cover.zones * per_zone


def _trim(spans: tuple[Span, ...], sizes: NDArray[np.int64]) -> tuple[Span, ...]:
    trimmed = []
    for span in spans:
        first, stop = np.searchsorted(sizes, (span.least, span.most + 1))
        if first < stop:
            least, most = int(sizes[first]), int(sizes[stop - 1])
            trimmed.append(Span(least, most, span.share_at(least), span.share_at(most)))
    return tuple(trimmed)
