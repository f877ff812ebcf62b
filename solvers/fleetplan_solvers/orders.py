"""The order schedule: how many nodes to take from each source, over all periods and futures.

Which numbers of nodes can carry a period is known only in part: some that can, and cuts that rule
others out. Scheduling among the first gives a plan; scheduling within the second, a lower bound.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from fleetplan_solvers.linear import (
    Expression,
    Solver,
    count_of,
    count_variable,
    new_model,
    solve,
    total,
)

Nodes = Mapping[str, int]

ROUNDING = 1e-7


@dataclass(frozen=True)
class Source:
    """Nodes of one kind that serve in a range of periods."""

    node_kind: str
    periods: range
    cost: float  # of one node, over the horizon
    most: int
    least_if_any: int = 1
    held: int = 0  # already committed
    shared: bool = False  # to be decided before the future is known
    uses: Mapping[Hashable, float] = field(default_factory=dict)  # of each limit, for one node


@dataclass(frozen=True)
class Cut:
    """No fleet within `most` nodes costs less than `bound` at these prices."""

    prices: Mapping[str, float]
    most: Nodes
    bound: float


@dataclass(frozen=True)
class Need:
    """What is known of the nodes that carry one period of one future."""

    enough: Sequence[Nodes]
    cuts: Sequence[Cut]
    missing_node_costs: Mapping[str, float] = field(default_factory=dict)  # where it may fall short


@dataclass(frozen=True)
class OrderProblem:
    node_kinds: Sequence[str]
    sources: Sequence[Source]
    limits: Mapping[Hashable, float]
    futures: Sequence[tuple[float, Sequence[Need]]]  # probability, and a need for each period
    excess_costs: Mapping[Hashable, float] = field(default_factory=dict)  # of limits that may give


@dataclass(frozen=True)
class Outcome:
    """One future's part of a schedule."""

    counts: list[int]  # by source
    nodes: list[dict[str, int]]  # by period
    missing: list[dict[str, int]]
    excess: dict[Hashable, float]


@dataclass(frozen=True)
class Schedule:
    expected_cost: float
    outcomes: list[Outcome]


def solve_orders(
    problem: OrderProblem, solver: Solver, relaxed: bool
) -> tuple[Schedule | None, float]:
    """The best schedule found, and a lower bound on its cost: infinite if there is none."""
    formulation = OrderFormulation(problem, relaxed)
    outcome = solve(formulation.model, solver)
    return formulation.read() if outcome.found else None, outcome.lower_bound


class OrderFormulation:
    def __init__(self, problem: OrderProblem, relaxed: bool) -> None:
        self.problem, self.model = problem, new_model("orders")
        futures = range(len(problem.futures))
        self.counts: list[list[Expression]] = []
        for future in futures:
            self.counts.append([self._count(future, n) for n in range(len(problem.sources))])
        self.missing = [self._missing(future) for future in futures]
        self.excess = [self._excess(future) for future in futures]
        self.minimise_expected_cost()
        for future, (_, needs) in enumerate(problem.futures):
            self.keep_limits(future)
            for period, need in enumerate(needs):
                nodes = {
                    kind: self._nodes(future, period, kind)
                    + self.missing[future][period].get(kind, 0)
                    for kind in problem.node_kinds
                }
                carry = self.respect_cuts if relaxed else self.hold_a_known_fleet
                carry(f"f{future}_q{period}", need, nodes)

    def minimise_expected_cost(self) -> None:
        """Over futures: probability x (sources, missing nodes and excess, at their costs)."""
        problem, terms = self.problem, []
        for future, (probability, needs) in enumerate(problem.futures):
            costs = [source.cost for source in problem.sources]
            pairs = list(zip(costs, self.counts[future], strict=True))
            for need, missing in zip(needs, self.missing[future], strict=True):
                pairs += [(need.missing_node_costs[kind], n) for kind, n in missing.items()]
            pairs += [(problem.excess_costs[key], n) for key, n in self.excess[future].items()]
            terms += [probability * cost * amount for cost, amount in pairs]
        self.model.setObjective(total(terms))

    def keep_limits(self, future: int) -> None:
        """What the sources use of a limit <= the limit."""
        used: dict[Hashable, list[Expression]] = {key: [] for key in self.problem.limits}
        for source, count in zip(self.problem.sources, self.counts[future], strict=True):
            for key, amount in source.uses.items():
                used.get(key, []).append(amount * count)
        for key, most in self.problem.limits.items():
            if used[key]:
                self.model += total(used[key]) <= most + self.excess[future].get(key, 0)

    def hold_a_known_fleet(self, name: str, need: Need, nodes: Mapping[str, Expression]) -> None:
        """Nodes of each kind >= those of one fleet that is known to be enough."""
        chosen = [
            count_variable(self.model, f"{name}_fleet{n}", 1) for n in range(len(need.enough))
        ]
        self.model += total(chosen) == 1
        for kind, count in nodes.items():
            fleets = zip(need.enough, chosen, strict=True)
            self.model += count >= total(fleet[kind] * is_chosen for fleet, is_chosen in fleets)

    def respect_cuts(self, name: str, need: Need, nodes: Mapping[str, Expression]) -> None:
        """prices x nodes >= a cut's bound, unless some kind has more nodes than the cut covers."""
        for number, cut in enumerate(need.cuts):
            escapes = []
            for position, (kind, most) in enumerate(cut.most.items()):
                escapes.append(count_variable(self.model, f"{name}_cut{number}_t{position}", 1))
                self.model += nodes[kind] >= (most + 1) * escapes[-1]
            if math.isinf(cut.bound):
                self.model += total(escapes) >= 1
            elif cut.bound > 0:
                cost = total(price / cut.bound * nodes[kind] for kind, price in cut.prices.items())
                self.model += cost + total(escapes) >= 1 - ROUNDING

    def read(self) -> Schedule:
        outcomes = [
            Outcome(
                counts=[count_of(count) for count in self.counts[future]],
                nodes=[
                    {k: count_of(self._nodes(future, period, k)) for k in self.problem.node_kinds}
                    for period in range(len(needs))
                ],
                missing=[{k: count_of(n) for k, n in own.items()} for own in self.missing[future]],
                excess={
                    key: excess.varValue
                    for key, excess in self.excess[future].items()
                    if (excess.varValue or 0) > ROUNDING
                },
            )
            for future, (_, needs) in enumerate(self.problem.futures)
        ]
        return Schedule(float(self.model.objective.valueOrDefault()), outcomes)

    def _nodes(self, future: int, period: int, kind: str) -> Expression:
        return total(
            count
            for source, count in zip(self.problem.sources, self.counts[future], strict=True)
            if source.node_kind == kind and period in source.periods
        )

    def _count(self, future: int, number: int) -> Expression:
        """An order is nothing, or between its least and its most; a shared one is made once."""
        source, name = self.problem.sources[number], f"f{future}_source{number}"
        if source.shared and future:
            return self.counts[0][number]
        count = count_variable(self.model, name, source.most, source.held)
        if source.least_if_any > 1:
            placed = count_variable(self.model, f"{name}_placed", 1)
            self.model += count >= source.least_if_any * placed
            self.model += count <= source.most * placed
        return count

    def _missing(self, future: int) -> list[dict[str, Expression]]:
        return [
            {
                kind: count_variable(self.model, f"f{future}_q{period}_missing_t{position}")
                for position, kind in enumerate(need.missing_node_costs)
            }
            for period, need in enumerate(self.problem.futures[future][1])
        ]

    def _excess(self, future: int) -> dict[Hashable, Expression]:
        return {
            key: self.model.add_variable(f"f{future}_excess{number}", 0)
            for number, key in enumerate(self.problem.excess_costs)
        }
