"""Cuts: what rules out numbers of nodes, what they leave, and where to look for another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from fleetplan_solvers.linear import Solver, new_model, solve, total

Nodes = Mapping[str, int]

CUT_TOLERANCE = 1e-7  # the solvers' own, for a constraint
MOST_MIXES = 100  # of kinds of nodes, listed for one period
LEAST_WEIGHT = 0.02  # a kind that is free would be used without measure


@dataclass(frozen=True)
class Cut:
    """No fleet within `most` nodes costs less than `bound` at these prices."""

    prices: Mapping[str, float]
    most: Nodes
    bound: float

    def rules_out(self, nodes: Nodes) -> bool:
        cost = sum(price * nodes[kind] for kind, price in self.prices.items())
        is_covered = all(nodes[kind] <= most for kind, most in self.most.items())
        return is_covered and cost < self.bound * (1 - CUT_TOLERANCE)

    def bound_at(self, prices: Mapping[str, float], most: Nodes) -> float:
        """What it says of the fleets within other limits, at other prices."""
        if any(most.get(kind, math.inf) > covered for kind, covered in self.most.items()):
            return 0.0
        if math.isinf(self.bound):
            return self.bound
        return self.bound * min(
            prices[kind] / price for kind, price in self.prices.items() if price
        )

    def fewest_to_escape(self, kind: str, others: Nodes) -> float:
        """The fewest nodes of this kind that it allows beside the others. It may be infinite."""
        short = self.bound * (1 - CUT_TOLERANCE) - sum(
            self.prices[k] * n for k, n in others.items()
        )
        if short <= 0 or any(n > self.most.get(k, n) for k, n in others.items()):
            return 0
        price = self.prices[kind]
        by_cost = math.ceil(short / price) if price and short < math.inf else math.inf
        return min(by_cost, self.most.get(kind, math.inf) + 1)


def least_nodes_left(
    grades: Sequence[Sequence[Cut]], kinds: Sequence[str]
) -> list[list[Nodes]] | None:
    """For each grade, the smallest fleets that no cut rules out. None if they are too many.

    A grade's cuts hold for those before it too. A fleet is listed only at its first grade.
    """
    escapes = {k: [cut.fewest_to_escape(k, {}) for cuts in grades for cut in cuts] for k in kinds}
    reach = {k: int(max(filter(math.isfinite, counts), default=0)) for k, counts in escapes.items()}
    *others, last = sorted(kinds, key=reach.__getitem__)
    if math.prod(reach[kind] + 1 for kind in others) > MOST_MIXES:
        return None
    mixes = list(product(*(range(reach[kind] + 1) for kind in others)))
    above: dict[tuple[int, ...], float] = dict.fromkeys(mixes, math.inf)
    left: list[list[Nodes]] = []
    for grade in range(len(grades)):
        cuts = [cut for at_grade in grades[grade:] for cut in at_grade]
        named = {mix: dict(zip(others, mix, strict=True)) for mix in mixes}
        fewest = {
            mix: max((cut.fewest_to_escape(last, nodes) for cut in cuts), default=0)
            for mix, nodes in named.items()
        }
        left.append(
            [
                named[mix] | {last: int(count)}
                for mix, count in fewest.items()
                if count < min([above[mix], *(fewest[fewer] for fewer in _one_fewer(mix))])
            ]
        )
        above = fewest
    return left


def _one_fewer(mix: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [(*mix[:n], count - 1, *mix[n + 1 :]) for n, count in enumerate(mix) if count]


def separating_prices(
    nodes: Nodes, fleets: Sequence[Nodes], usual: Mapping[str, float], solver: Solver
) -> tuple[dict[str, float], float]:
    """Prices that put `nodes` furthest below the cheapest of the fleets, and the share it is below.

    Each is a weight times the usual price, and the weights sum to 1.
    """
    model, dearest = new_model("separation"), max(usual.values())
    weights = {k: model.add_variable(f"weight{n}", LEAST_WEIGHT) for n, k in enumerate(usual)}
    cheapest = model.add_variable("cheapest", 0)
    proposed, *others = (
        total(weight * usual[kind] / dearest * counts[kind] for kind, weight in weights.items())
        for counts in (nodes, *fleets)
    )
    model.setObjective(proposed - cheapest)
    model += total(weights.values()) == 1
    for cost in others:
        model += cheapest <= cost
    if not solve(model, solver).found or not cheapest.varValue:
        return dict(usual), 0.0
    prices = {kind: weight.varValue * usual[kind] for kind, weight in weights.items()}
    return prices, 1 - proposed.valueOrDefault() / cheapest.varValue
