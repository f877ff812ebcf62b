"""Which node counts, one for each kind, could hold a fleet that beats the best so far."""

import math
from dataclasses import dataclass

import numpy as np

from fleetplan_solvers.fleet import FleetProblem
from fleetplan_solvers.partitions import Floats
from fleetplan_solvers.sizes import ROUNDING, Sizes

MOST_COUNTS = 200_000  # They are held as the rows of one array.


@dataclass(frozen=True)
class Allowance:
    """The nodes that a problem's limits, budget and cutoff leave."""

    most: Floats  # of each kind; may be infinite
    budgets: list[tuple[Floats, float]]
    """Constraints: prices, and the most that the nodes may cost at them."""

    @classmethod
    def of(cls, problem: FleetProblem) -> "Allowance":
        kinds, budgets = problem.node_kinds, []
        if problem.max_objective is not None:
            budgets.append((np.array([kind.price for kind in kinds]), problem.max_objective))
        if budget := problem.budget:
            budgets.append((np.array([budget.prices[kind.name] for kind in kinds]), budget.most))
        limits = np.array([math.inf if k.max_nodes is None else k.max_nodes for k in kinds], float)
        alone = cls(limits, budgets)
        most = [alone._room(np.zeros((1, len(kinds))), n)[0] for n in range(len(kinds))]
        return cls(np.array(most), budgets)

    def most_value(self, values: Floats) -> float:
        """An upper bound on what the allowed nodes are worth, at these values for each."""
        worth = float(np.where(values > 0, self.most, 0) @ values)
        for prices, left in self.budgets:
            filled = 0.0
            for kind in sorted(np.flatnonzero(values), key=lambda n: prices[n] / values[n]):
                count = min(self.most[kind], left / prices[kind] if prices[kind] else math.inf)
                filled += count * values[kind]
                left -= count * prices[kind] if prices[kind] else 0
            worth = min(worth, filled)
        return worth

    def largest_counts(self, fewest_nodes: int) -> Floats | None:
        """All allowed node counts lie at or below one of these. None if there are too many.

        A kind has no nodes, or at least `fewest_nodes`.
        """
        *others, widest = np.argsort(self.most, kind="stable")
        if np.isinf(self.most).any():
            return None
        counts = np.zeros((1, len(self.most)))
        for kind in others:
            is_free = not any(prices[kind] for prices, _ in self.budgets)
            tried = [self.most[kind]] if is_free else np.arange(self.most[kind] + 1)
            if len(counts) * len(tried) > MOST_COUNTS:
                return None
            room = self._room(counts, kind).repeat(len(tried))
            counts = counts.repeat(len(tried), axis=0)
            counts[:, kind] = np.resize(tried, len(counts))
            counts = counts[counts[:, kind] <= room]
        counts[:, widest] = self._room(counts, widest)
        counts[counts < fewest_nodes] = 0
        is_full = [
            self._room(counts, kind) < np.maximum(counts[:, kind] + 1, fewest_nodes)
            for kind in range(len(self.most))
        ]
        return np.unique(counts[np.all(is_full, axis=0)], axis=0)

    def _room(self, counts: Floats, kind: int) -> Floats:
        """The most nodes of one kind, beside each row's nodes of the others."""
        room = np.full(len(counts), self.most[kind])
        for prices, most in self.budgets:
            if prices[kind]:
                left = most - counts @ prices + counts[:, kind] * prices[kind]
                room = np.minimum(room, np.floor(left / prices[kind] + ROUNDING))
        return room.clip(min=0)


@dataclass(frozen=True)
class GpuFloors:
    """In every fleet, the GPUs of the live replicas times `weights[n]` reach `least[n]`.

    The weights are those at which some group is served as cheaply on every kind.
    """

    problem: FleetProblem
    weights: Floats  # by floor and kind
    least: Floats

    @classmethod
    def of(cls, sizes: Sizes) -> "GpuFloors":
        rates, kinds = gpus_per_share(sizes), len(sizes.problem.node_kinds)
        even = 1 / rates[np.isfinite(rates).any(axis=1)]
        weights = np.concatenate([even / even.max(axis=1, keepdims=True), np.eye(kinds)])
        costs = np.where(np.isinf(rates), 0, rates)[:, None] * weights
        group_costs = np.where(np.isinf(rates)[:, None], np.inf, costs).min(axis=2)
        return cls(sizes.problem, weights, sizes.partitions.least_costs(group_costs)[-1])

    @property
    def node_weights(self) -> Floats:
        return self.weights * [kind.gpus for kind in self.problem.node_kinds]

    def tightest(self, allowance: Allowance) -> Floats:
        """The weights at which the allowed nodes leave least to spare."""
        worth = np.array([allowance.most_value(values) for values in self.node_weights])
        weights: Floats = self.weights[(self.least / np.maximum(worth, ROUNDING)).argmax()]
        return weights

    def fullness(self, counts: Floats) -> Floats:
        """For each row of node counts, the least share of the surviving GPUs that a fleet needs."""
        cover = self.problem.cover
        working = counts - cover.idle_nodes
        left = working - cover.nodes - np.ceil(working * cover.zones / cover.of_zones)
        surviving = np.maximum(left, 0) @ self.node_weights.T
        fullness: Floats = (self.least / np.maximum(surviving, ROUNDING)).max(axis=1)
        return fullness


def gpus_per_share(sizes: Sizes) -> Floats:
    """The fewest live GPUs for the whole of a group, pro rata: by group and kind."""
    rates = np.full((len(sizes.partitions.groups), len(sizes.problem.node_kinds)), np.inf)
    live_gpus = sizes.least * sizes.replica_gpus / np.maximum(sizes.share, ROUNDING)
    np.minimum.at(rates, (sizes.group, sizes.kind), live_gpus)
    return rates
