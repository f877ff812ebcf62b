"""The order schedule: how many nodes to take from each source, over all periods and futures.

Which numbers of nodes can carry a period is known only in part: some that can, and cuts that rule
others out. Scheduling among the first gives a plan; scheduling within the second, a lower bound.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fleetplan_solvers.cuts import CUT_TOLERANCE, Cut, Nodes, least_nodes_left
from fleetplan_solvers.linear import (
    Expression,
    Solver,
    count_of,
    count_variable,
    new_model,
    solve,
    total,
)
from fleetplan_solvers.racks import racks_for
from fleetplan_solvers.sources import Order, Source

LARGEST_LIMIT = 1000  # solvers' tolerances are absolute, so a budget of millions is scaled down


@dataclass(frozen=True)
class Need:
    """What is known of the nodes that give one grade of service in one period of one future."""

    enough: Sequence[Nodes]
    cuts: Sequence[Cut]
    cost: float = 0  # of what it leaves unserved
    least_cost: float = 0  # of any service that falls short of the grade above


Grades = Sequence[Need]  # from full service down


@dataclass(frozen=True)
class OrderProblem:
    node_kinds: Sequence[str]
    sources: Sequence[Source]
    limits: Mapping[Hashable, float]
    futures: Sequence[tuple[float, Sequence[Grades]]]  # probability, and grades for each period
    excess_costs: Mapping[Hashable, float] = field(default_factory=dict)  # of limits that may give
    # Of a node that comes from nowhere, by period and kind.
    missing_costs: Mapping[tuple[int, str], float] = field(default_factory=dict)

    def as_read(self, relaxed: bool) -> "OrderProblem":
        """A `relaxed` model reads only the cuts, and the other only the known fleets."""

        def trimmed(need: Need) -> Need:
            return replace(need, enough=()) if relaxed else replace(need, cuts=())

        futures = [
            (probability, [list(map(trimmed, grades)) for grades in periods])
            for probability, periods in self.futures
        ]
        return replace(self, futures=futures)

    def linearised(self) -> "OrderProblem":
        """A relaxation: no order has a setup, and every node has its best tier's price."""
        return replace(self, sources=[source.at_its_least() for source in self.sources])


@dataclass(frozen=True)
class Outcome:
    """One future's part of a schedule."""

    counts: list[int]  # by source
    nodes: list[dict[str, int]]  # by period
    grades: list[int]
    missing: list[dict[str, int]]
    excess: dict[Hashable, float]

    def at_hand(self, period: int) -> dict[str, int]:
        """The period's nodes, with those that come from nowhere."""
        return {kind: n + self.missing[period][kind] for kind, n in self.nodes[period].items()}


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
        self.orders: list[list[Order]] = []
        for future in futures:
            self.orders.append([self._order(future, n) for n in range(len(problem.sources))])
        self.counts = [[order.count for order in orders] for orders in self.orders]
        self.missing = [self._missing(future) for future in futures]
        self.excess = [self._excess(future) for future in futures]
        self.grades = [self._grades(future) for future in futures]
        self.minimise_expected_cost(relaxed)
        carry = self.respect_cuts if relaxed else self.hold_a_known_fleet
        for future, (_, periods) in enumerate(problem.futures):
            self.keep_limits(future)
            self.fit_in_racks(future)
            self.pay_for_starts(future)
            for period, needs in enumerate(periods):
                nodes = {
                    kind: self._nodes(future, period, kind)
                    + self.missing[future].get((period, kind), 0)
                    for kind in problem.node_kinds
                }
                carry(f"f{future}_q{period}", needs, self.grades[future][period], nodes)

    def minimise_expected_cost(self, relaxed: bool) -> None:
        """Over futures: probability x (sources, shortfall, missing nodes and excess, at cost)."""
        problem, terms = self.problem, []
        for future, (probability, periods) in enumerate(problem.futures):
            pairs = [
                (charge.cost, n) for order in self.orders[future] for charge, n in order.charges
            ]
            for needs, grades in zip(periods, self.grades[future], strict=True):
                costs = [need.least_cost if relaxed else need.cost for need in needs]
                pairs += zip(costs, grades, strict=True)
            pairs += [(problem.missing_costs[key], n) for key, n in self.missing[future].items()]
            pairs += [(problem.excess_costs[key], n) for key, n in self.excess[future].items()]
            terms += [probability * cost * amount for cost, amount in pairs]
        self.model.setObjective(total(terms))

    def keep_limits(self, future: int) -> None:
        """What the sources use of a limit <= the limit."""
        used: dict[Hashable, list[Expression]] = {key: [] for key in self.problem.limits}
        for charge, times in (pair for order in self.orders[future] for pair in order.charges):
            for key, amount in charge.uses.items():
                used.get(key, []).append(amount * times)
        for key, most in self.problem.limits.items():
            if used[key]:
                scale = LARGEST_LIMIT / max(most, LARGEST_LIMIT)
                self.model += (
                    scale * (total(used[key]) - self.excess[future].get(key, 0)) <= scale * most
                )

    def fit_in_racks(self, future: int) -> None:
        """The racks that hold the nodes of a period <= the limit."""
        sources = list(zip(self.problem.sources, self.counts[future], strict=True))
        for number, (key, most) in enumerate(self.problem.limits.items()):
            nodes: dict[str, Expression] = defaultdict(int)
            patterns: Sequence[Nodes] = ()
            for source, count in sources:
                if source.racking and key in source.racking.limits:
                    nodes[source.node_kind] = nodes[source.node_kind] + count
                    patterns = source.racking.patterns
            if nodes:
                racks = racks_for(self.model, f"f{future}_limit{number}", patterns, nodes)
                self.model += total(racks) - self.excess[future].get(key, 0) <= most

    def pay_for_starts(self, future: int) -> None:
        """Nodes started >= those of a period less those of the period before: a start-up cost."""
        counts = self.counts[future]
        for source, started in zip(self.problem.sources, counts, strict=True):
            if source.rise:
                before, after = source.rise
                self.model += started >= counts[after] - counts[before]

    def hold_a_known_fleet(
        self, name: str, needs: Grades, grades: list[Expression], nodes: Mapping[str, Expression]
    ) -> None:
        """Nodes of each kind >= those of one fleet that is enough for the grade chosen."""
        fleets: list[tuple[Nodes, Expression]] = []
        for grade, need in enumerate(needs):
            names = (f"{name}_grade{grade}_fleet{n}" for n in range(len(need.enough)))
            chosen = [count_variable(self.model, label, 1) for label in names]
            self.model += total(chosen) == grades[grade]
            fleets += zip(need.enough, chosen, strict=True)
        for kind, count in nodes.items():
            self.model += count >= total(fleet[kind] * is_chosen for fleet, is_chosen in fleets)

    def respect_cuts(
        self, name: str, needs: Grades, grades: list[Expression], nodes: Mapping[str, Expression]
    ) -> None:
        """prices x nodes >= a cut's bound, unless a lower grade is chosen, or some kind has more
        nodes than the cut covers.

        Where the smallest fleets that are left are few, choosing one of them is a tighter model.
        """
        if left := least_nodes_left([need.cuts for need in needs], list(nodes)):
            optimistic = [
                replace(need, enough=smallest) for need, smallest in zip(needs, left, strict=True)
            ]
            self.hold_a_known_fleet(name, optimistic, grades, nodes)
            return
        cuts = [
            (grade, cut) for grade, need in enumerate(needs) for cut in need.cuts if cut.bound > 0
        ]
        for number, (grade, cut) in enumerate(cuts):
            escapes = grades[grade + 1 :]
            for position, (kind, most) in enumerate(cut.most.items()):
                escapes.append(count_variable(self.model, f"{name}_cut{number}_t{position}", 1))
                self.model += nodes[kind] >= (most + 1) * escapes[-1]
            cost = total(price / cut.bound * nodes[kind] for kind, price in cut.prices.items())
            self.model += cost + total(escapes) >= 1 - CUT_TOLERANCE

    def read(self) -> Schedule:
        outcomes = [self._outcome(future) for future in range(len(self.problem.futures))]
        return Schedule(float(self.model.objective.valueOrDefault()), outcomes)

    def _outcome(self, future: int) -> Outcome:
        kinds, periods = self.problem.node_kinds, range(len(self.grades[future]))
        missing, excess = self.missing[future], self.excess[future]
        # A source that is free and bears on nothing is not in the model, and has no value.
        pairs = zip(self.problem.sources, self.counts[future], strict=True)
        counts = [max(count_of(count), source.held) for source, count in pairs]
        for number, source in enumerate(self.problem.sources):
            if source.rise:  # A solver that stops within its gap may leave needless starts.
                counts[number] = max(counts[source.rise[1]] - counts[source.rise[0]], 0)
        return Outcome(
            counts=counts,
            nodes=[{k: count_of(self._nodes(future, n, k)) for k in kinds} for n in periods],
            grades=[
                [count_of(grade) for grade in choices].index(1) for choices in self.grades[future]
            ],
            missing=[{k: count_of(missing.get((n, k), 0)) for k in kinds} for n in periods],
            excess={k: v.varValue for k, v in excess.items() if (v.varValue or 0) > CUT_TOLERANCE},
        )

    def _nodes(self, future: int, period: int, kind: str) -> Expression:
        return total(
            count
            for source, count in zip(self.problem.sources, self.counts[future], strict=True)
            if source.node_kind == kind and period in source.periods
        )

    def _order(self, future: int, number: int) -> Order:
        """A shared one is made once."""
        source = self.problem.sources[number]
        if source.shared and future:
            return self.orders[0][number]
        return Order(self.model, f"f{future}_source{number}", source)

    def _grades(self, future: int) -> list[list[Expression]]:
        """Each period is served at exactly one grade."""
        grades = []
        for period, needs in enumerate(self.problem.futures[future][1]):
            names = (f"f{future}_q{period}_grade{grade}" for grade in range(len(needs)))
            grades.append([count_variable(self.model, name, 1) for name in names])
            self.model += total(grades[-1]) == 1
        return grades

    def _missing(self, future: int) -> dict[tuple[int, str], Expression]:
        return {
            key: count_variable(self.model, f"f{future}_missing{number}")
            for number, key in enumerate(self.problem.missing_costs)
        }

    def _excess(self, future: int) -> dict[Hashable, Expression]:
        return {
            key: self.model.add_variable(f"f{future}_excess{number}", 0)
            for number, key in enumerate(self.problem.excess_costs)
        }
