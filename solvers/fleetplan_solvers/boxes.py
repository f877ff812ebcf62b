"""Which numbers of nodes are worth a search. A box is an upper limit on the nodes of each kind."""

import math
from dataclasses import dataclass

import numpy as np

from fleetplan_solvers.bounds import cheapest_chains
from fleetplan_solvers.fleet import FleetProblem
from fleetplan_solvers.sizes import ROUNDING, Floats, Sizes

MOST_BOXES = 200_000


@dataclass(frozen=True)
class Allowance:
    """The nodes that a problem's limits, budget and cutoff leave."""

    most: Floats  # of each kind; may be infinite
    purses: list[tuple[Floats, float]]  # prices, and the most that the nodes may cost at them

    @classmethod
    def of(cls, problem: FleetProblem) -> "Allowance":
        kinds, purses = problem.node_kinds, []
        if problem.max_objective is not None:
            purses.append((np.array([kind.price for kind in kinds]), problem.max_objective))
        if budget := problem.budget:
            purses.append((np.array([budget.prices[kind.name] for kind in kinds]), budget.most))
        limits = np.array([math.inf if k.max_nodes is None else k.max_nodes for k in kinds], float)
        alone = cls(limits, purses)
        most = [alone._room(np.zeros((1, len(kinds))), n)[0] for n in range(len(kinds))]
        return cls(np.array(most), purses)

    def most_value(self, values: Floats) -> float:
        """An upper bound on what the allowed nodes are worth, at these values for each."""
        worth = float(np.where(values > 0, self.most, 0) @ values)
        for prices, left in self.purses:
            filled = 0.0
            for kind in sorted(np.flatnonzero(values), key=lambda n: prices[n] / values[n]):
                count = min(self.most[kind], left / prices[kind] if prices[kind] else math.inf)
                filled += count * values[kind]
                left -= count * prices[kind] if prices[kind] else 0
            worth = min(worth, filled)
        return worth

    def largest_boxes(self, fewest_nodes: int) -> Floats | None:
        """Every allowed box is inside one of these. None if there are too many.

        A kind has no nodes, or at least `fewest_nodes`.
        """
        *others, widest = np.argsort(self.most, kind="stable")
        if np.isinf(self.most).any():
            return None
        boxes = np.zeros((1, len(self.most)))
        for kind in others:
            is_free = not any(prices[kind] for prices, _ in self.purses)
            counts = [self.most[kind]] if is_free else np.arange(self.most[kind] + 1)
            if len(boxes) * len(counts) > MOST_BOXES:
                return None
            room = self._room(boxes, kind).repeat(len(counts))
            boxes = boxes.repeat(len(counts), axis=0)
            boxes[:, kind] = np.resize(counts, len(boxes))
            boxes = boxes[boxes[:, kind] <= room]
        boxes[:, widest] = self._room(boxes, widest)
        boxes[boxes < fewest_nodes] = 0
        is_full = [
            self._room(boxes, kind) < np.maximum(boxes[:, kind] + 1, fewest_nodes)
            for kind in range(len(self.most))
        ]
        return np.unique(boxes[np.all(is_full, axis=0)], axis=0)

    def _room(self, boxes: Floats, kind: int) -> Floats:
        """The most nodes of one kind, beside each box's nodes of the others."""
        room = np.full(len(boxes), self.most[kind])
        for prices, most in self.purses:
            if prices[kind]:
                left = most - boxes @ prices + boxes[:, kind] * prices[kind]
                room = np.minimum(room, np.floor(left / prices[kind] + ROUNDING))
        return room.clip(min=0)


@dataclass(frozen=True)
class Floors:
    """In every fleet, the GPUs of the live replicas times `weights[n]` reach `least[n]`.

    The weights are those at which some run of demands is served as cheaply on every kind.
    """

    problem: FleetProblem
    weights: Floats  # by floor and kind
    least: Floats

    @classmethod
    def of(cls, sizes: Sizes) -> "Floors":
        rates, kinds = gpus_per_share(sizes), len(sizes.problem.node_kinds)
        even = 1 / rates[np.isfinite(rates).any(axis=2)]
        weights = np.concatenate([even / even.max(axis=1, keepdims=True), np.eye(kinds)])
        costs = np.where(np.isinf(rates), 0, rates)[:, :, None] * weights
        run_costs = np.where(np.isinf(rates)[:, :, None], np.inf, costs).min(axis=3)
        return cls(sizes.problem, weights, cheapest_chains(run_costs)[-1])

    @property
    def node_weights(self) -> Floats:
        return self.weights * [kind.gpus for kind in self.problem.node_kinds]

    def tightest(self, allowance: Allowance) -> Floats:
        """The weights at which the allowed nodes leave least to spare."""
        worth = np.array([allowance.most_value(values) for values in self.node_weights])
        weights: Floats = self.weights[(self.least / np.maximum(worth, ROUNDING)).argmax()]
        return weights

    def fullness(self, boxes: Floats) -> Floats:
        """For each box, the least share of its surviving GPUs that a fleet needs."""
        cover = self.problem.cover
        surviving = np.maximum(boxes - cover.nodes - cover.idle_nodes, 0) @ self.node_weights.T
        fullness: Floats = (self.least / np.maximum(surviving, ROUNDING)).max(axis=1)
        return fullness


def gpus_per_share(sizes: Sizes) -> Floats:
    """The fewest live GPUs for a whole run of demands, pro rata: by first, stop and kind."""
    ends = len(sizes.problem.demands) + 1
    rates = np.full((ends, ends, len(sizes.problem.node_kinds)), np.inf)
    live_gpus = sizes.least * sizes.replica_gpus / np.maximum(sizes.share, ROUNDING)
    np.minimum.at(rates, (sizes.first, sizes.stop, sizes.kind), live_gpus)
    return rates
