"""The cheapest orders for one variant: quarters are solved apart, and a small model joins them.

The order model proposes numbers of nodes that no cut yet rules out. Each quarter then either finds
a fleet on those nodes or adds a cut, until the best schedule of known fleets meets the bound.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from fleetplan.planning.candidates import Candidates
from fleetplan.planning.capacities import Capacities
from fleetplan.planning.finding import find_fleet
from fleetplan.planning.futures import cost_of_serving_nothing, futures_of, in_future, multiplied
from fleetplan.planning.goal import BETTER, Goal
from fleetplan.planning.quarter import Quarter
from fleetplan.planning.supply import Supply
from fleetplan.planning.variants import Variant
from fleetplan.scenario import Period, periods
from fleetplan_solvers.fleet import Fleet
from fleetplan_solvers.linear import Solver
from fleetplan_solvers.orders import Need, Nodes, OrderProblem, Schedule, solve_orders

ROUNDS_FOR_A_PROOF = 6  # after these, and for large fleets, SLOW_PROOF_GAP is near enough
SLOW_PROOF_GAP = 0.01
MOST_ROUNDS = 60
LARGE_ORDER_GAP = 1e-3
BRANCHES_FOR_A_BOUND = {False: 20, True: 2000}  # in a first try, and in a proof
MOST_GPUS_PER_NEEDED_GPU = 32  # no order of weaker or scattered GPUs would be larger

Weights = Sequence[tuple[int, float]]  # futures by position, with their probabilities


@dataclass(frozen=True)
class Solution:
    schedule: Schedule | None
    lower_bound: float

    @property
    def cost(self) -> float:
        return self.schedule.expected_cost if self.schedule else math.inf


class Horizon:
    def __init__(
        self,
        candidates: Candidates,
        capacities: Capacities,
        supply: Supply,
        variant: Variant,
        multiple: float = 1,
    ) -> None:
        """For a `multiple` of the scenario's traffic."""
        self.candidates, self.capacities = candidates, capacities
        self.supply, self.variant = supply, variant
        self.scenario, self.effort = candidates.scenario, capacities.effort
        self.futures = futures_of(self.scenario)
        self.weights: Weights = [(n, future.probability) for n, future in enumerate(self.futures)]
        forecast = [multiplied(period, multiple) for period in periods(self.scenario)]
        self.periods = [in_future(future, forecast) for future in self.futures]
        self._by_load: dict[Hashable, Quarter] = {}
        self._solved: set[Hashable] = set()
        self.slack = 0.0  # a schedule within this share of the best will do

    @cached_property
    def quarters(self) -> list[list[Quarter]]:
        """By future."""
        return [[self.quarter(p, n) for n, p in enumerate(own)] for own in self.periods]

    @property
    def is_large(self) -> bool:
        return any(quarter.fleets and quarter.is_large for quarter in self.quarters[0])

    def quarter(self, period: Period, number: int) -> Quarter:
        """Quarters with the same load share what is found."""
        load = self.candidates.traffic.load(period, self.variant.by_length)
        if load not in self._by_load:
            prices = self.supply.usual_prices(number)
            self._by_load[load] = Quarter(
                self.candidates, self.capacities, load, self.variant, prices
            )
        return self._by_load[load]

    def usual_goal(self, number: int, limited: bool = True) -> Goal:
        most = self.supply.most_nodes(number) if limited else {}
        return Goal(self.supply.usual_prices(number), most)

    def promise(self) -> float:
        """A bound on the last quarter's cost, before anything is simulated."""
        last = self.supply.quarters[-1]
        return self.quarter(self.periods[0][last], last).quick_bound(self.usual_goal(last))

    def solve(self, prove: bool) -> Solution:
        """Without `prove`: a good schedule and a loose bound, quickly."""
        if not self.find_fleets(prove, limited=True):
            return Solution(None, math.inf)
        return self.schedule(self.weights, prove)

    def find_fleets(self, prove: bool, limited: bool) -> bool:
        """The largest loads go first, since their capacities bound the smaller ones'."""
        places = [(f, n) for f in range(len(self.futures)) for n in self.supply.quarters]
        places.sort(key=lambda at: -sum(self.periods[at[0]][at[1]].peak_rps.values()))
        for future, number in places:
            quarter, goal = (
                self.quarters[future][number],
                self.usual_goal(number, limited and not future),
            )
            self._solve_once(quarter, goal, prove)
            self.effort.advance()
            if not quarter.best_known(goal):
                return False
        return True

    def schedule(
        self,
        weights: Weights,
        prove: bool = True,
        fixed: Mapping[int, int] | None = None,
        excess_costs: Mapping[Hashable, float] | None = None,
        missing_cost: float | None = None,
    ) -> Solution:
        """For these futures. `fixed` gives the counts of lots that are already decided.

        With costs for excess and for missing nodes, it shows what the limits lack.
        """
        solver = self.order_solver()
        bounder = replace(solver, most_branches=BRANCHES_FOR_A_BOUND[prove])
        for rounds in count():
            problem = self.order_problem(weights, fixed or {}, excess_costs or {})
            if missing_cost:
                problem = _with_missing_nodes(problem, missing_cost)
            proposal, bound = solve_orders(problem, bounder, relaxed=True)
            if bound == math.inf:
                return Solution(None, bound)
            best = Solution(solve_orders(problem, solver, relaxed=False)[0], bound)
            if best.schedule and (not prove or self._is_near_enough(best, rounds)):
                break
            if not proposal or not self._try(proposal, weights):
                break
        return best

    def order_solver(self) -> Solver:
        gap = LARGE_ORDER_GAP if self.is_large else BETTER / 10
        return Solver(self.effort.options.solver, gap=gap)

    def fleet(self, number: int, nodes: Nodes) -> Fleet:
        """The base future's fleet on these nodes, which a schedule has vouched for."""
        fleet = self.quarters[0][number].best_known(Goal(self.supply.usual_prices(number), nodes))
        assert fleet is not None
        return fleet

    def keep_to(self, precisions: Mapping[str, Iterable[str]]) -> None:
        """Hold each band to the precision chosen for it, in the base future and in what follows."""
        self.variant = self.variant.narrowed(precisions)
        for quarter in self.quarters[0]:
            quarter.keep_to(self.variant)

    def forget_refuted(self) -> None:
        """After a capacity is corrected, the same goals have other answers."""
        self._solved.clear()
        for quarter in self._by_load.values():
            quarter.drop_refuted_fleets()

    def order_problem(
        self, weights: Weights, fixed: Mapping[int, int], excess_costs: Mapping[Hashable, float]
    ) -> OrderProblem:
        most_gpus = max(f.gpus_used for own in self.quarters for q in own for f in q.fleets)
        sources = self.supply.sources(most_gpus * MOST_GPUS_PER_NEEDED_GPU)
        for number, ordered in fixed.items():
            sources[number] = replace(sources[number], held=ordered, most=ordered)
        return OrderProblem(
            [node_type.name for node_type in self.scenario.node_types],
            sources,
            self.supply.limits,
            [(p, [self._need(future, n) for n in self.supply.quarters]) for future, p in weights],
            excess_costs,
        )

    def _need(self, future: int, number: int) -> Need:
        quarter = self.quarters[future][number]
        enough = list({tuple(n.values()): n for n in map(quarter.nodes, quarter.fleets)}.values())
        if not future or not quarter.load or not self.scenario.finance.shortfall_price:
            return Need(enough, quarter.cuts)
        # A missing node is taken to lose its share, by price, of the fleet that survives a failure.
        prices = self.supply.usual_prices(number)
        cheapest = min(sum(prices[name] * n for name, n in nodes.items()) for nodes in enough)
        everything = cost_of_serving_nothing(self.scenario, self.periods[future][number], number)
        spare = quarter.cover.nodes + quarter.cover.idle_nodes
        costs = {n: everything * p / max(cheapest - spare * p, p) for n, p in prices.items()}
        return Need(enough, quarter.cuts, costs)

    def _is_near_enough(self, best: Solution, rounds: int) -> bool:
        gap = self.effort.options.gap
        if gap is None:
            is_slow = rounds >= ROUNDS_FOR_A_PROOF or self.is_large
            gap = SLOW_PROOF_GAP * is_slow
        is_closed = best.lower_bound >= best.cost * (1 - max(gap, self.slack) - 2 * BETTER)
        if self.supply.is_plain_rent and len(self.futures) == 1:
            return True  # the quarters do not bear on one another, and each has had its search
        return is_closed or rounds >= MOST_ROUNDS or self.effort.is_out_of_time

    def _try(self, proposal: Schedule, weights: Weights) -> bool:
        """Put each quarter's proposed nodes to the test. False if nothing new was asked."""
        asked = len(self._solved)
        for (future, _), outcome in zip(weights, proposal.outcomes, strict=True):
            for number in reversed(self.supply.quarters):
                missing = outcome.missing[number]
                nodes = {
                    name: n + missing.get(name, 0) for name, n in outcome.nodes[number].items()
                }
                self._test(self.quarters[future][number], number, nodes)
        return len(self._solved) > asked

    def _test(self, quarter: Quarter, number: int, nodes: Nodes) -> None:
        """Find the fewest nodes of each type that do, given the proposed nodes of the others."""
        for name in sorted(nodes, key=lambda name: -nodes[name]):
            if quarter.best_known(Goal(quarter.usual_prices, nodes)):
                return
            prices = {other: float(other == name) for other in nodes}
            others = {other: most for other, most in nodes.items() if other != name}
            self._solve_once(quarter, Goal(prices, others), prove=True)

    def _solve_once(self, quarter: Quarter, goal: Goal, prove: bool) -> None:
        prices = tuple(round(p / max(goal.prices.values()), 9) for p in goal.prices.values())
        key = quarter, prices, tuple(goal.most.items()), self.slack
        if not {(key, True), (key, prove)} & self._solved:
            self._solved.add((key, prove))
            find_fleet(quarter, goal, prove, self.slack)


def _with_missing_nodes(problem: OrderProblem, cost: float) -> OrderProblem:
    costs = dict.fromkeys(problem.node_kinds, cost)
    futures = [
        (probability, [replace(need, missing_node_costs=costs) for need in needs])
        for probability, needs in problem.futures
    ]
    return replace(problem, futures=futures)
