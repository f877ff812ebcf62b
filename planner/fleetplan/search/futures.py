"""What each future costs under the plan's orders, and under orders for the base future alone."""

from collections import Counter
from functools import partial

from fleetplan.finance.futures import requests_in
from fleetplan.plans.risk import FutureOutcome, FutureRisk, Risk
from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.fleet import find_fleet
from fleetplan.search.goal import Goal
from fleetplan.search.horizon import Horizon
from fleetplan.search.orders import benders
from fleetplan.search.state import ChosenFleet
from fleetplan.search.tolerances import ANY_GAP, BETTER, Tolerances, is_within
from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.orders import Outcome, Schedule


class RiskAssessment:
    def __init__(self, horizon: Horizon, schedule: Schedule) -> None:
        self._horizon, self._schedule = horizon, schedule
        self._runtime, self._tolerances = (
            horizon.state.runtime,
            Tolerances.of(horizon.state.runtime),
        )
        self._fleets: dict[int, ChosenFleet] = {}

    @property
    def fleets(self) -> list[ChosenFleet]:
        """The fleets that the figures of `risk` rest on."""
        return list(self._fleets.values())

    def risk(self, lower_bound: float) -> Risk:
        """`lower_bound` is on the expected cost."""
        horizon = self._horizon
        self._runtime.begin("Trying the orders in each future", len(horizon.futures))
        hedged, unhedged = self._schedule.outcomes[0], self._best_for(0, None)
        if self._priced(0, unhedged).cost >= self._priced(0, hedged).cost * (1 - BETTER):
            unhedged = hedged
        futures = [self._in_future(*weight, hedged, unhedged) for weight in horizon.weights]
        expected = sum(future.probability * future.planned.cost for future in futures)
        return Risk(
            expected_cost=expected,
            lower_bound=expected if is_within(0, expected, lower_bound) else max(lower_bound, 0),
            base_only_expected_cost=sum(f.probability * f.base_only.cost for f in futures),
            futures=tuple(futures),
        )

    def _in_future(
        self, future: int, probability: float, hedged: Outcome, unhedged: Outcome
    ) -> FutureRisk:
        planned = self._priced(future, self._schedule.outcomes[future])
        if future:  # An unlikely future's later orders weigh too little to have been settled.
            planned = min(planned, self._adapted(future, hedged), key=lambda outcome: outcome.cost)
            is_same = self._placed_now(unhedged) == self._placed_now(hedged)
            base_only = planned if is_same else self._adapted(future, unhedged)
            least = min(planned.cost, base_only.cost, self._adapted(future, None).cost)
        else:
            base_only = self._priced(future, unhedged)
            least = base_only.cost
        self._runtime.advance()
        return FutureRisk(
            name=self._horizon.futures[future].name,
            probability=probability,
            planned=planned.model_copy(update={"regret": planned.cost - least}),
            base_only=base_only.model_copy(update={"regret": base_only.cost - least}),
        )

    def _placed_now(self, outcome: Outcome) -> dict[int, int]:
        lots = enumerate(self._horizon.supply.lots)
        return {number: outcome.counts[number] for number, lot in lots if lot.is_first_stage}

    def _best_for(self, future: int, after: Outcome | None) -> Outcome:
        """The best orders that begin as `after` does, or else with the future known at once."""
        fixed = self._placed_now(after) if after else {}
        schedule = benders(self._horizon, [(future, 1.0)], self._tolerances, fixed).schedule
        assert schedule  # The base's orders will do, or more can be rented.
        return schedule.outcomes[0]

    def _adapted(self, future: int, after: Outcome | None) -> FutureOutcome:
        return self._priced(future, self._best_for(future, after))

    def _priced(self, future: int, outcome: Outcome) -> FutureOutcome:
        horizon = self._horizon
        cost, unserved_by_quarter = horizon.supply.cost_of(outcome.counts), Counter[str]()
        for number, period in enumerate(horizon.snapshots[future]):
            shortfall, nodes = horizon.shortfall(future, number), outcome.nodes[number]
            served, points = 1.0, shortfall.points_that_serve_all()
            if outcome.grades[number]:
                served, points = shortfall.most_served(partial(self._is_carried_by, nodes))
            self._rely_on(points, nodes)
            unserved = shortfall.unserved_requests(served)
            cost += unserved * shortfall.price_of_a_request
            unserved_by_quarter.update({period.name: unserved})
        shares = (
            unserved_by_quarter[p.name] / (requests_in(p) or 1) for p in horizon.periods[future]
        )
        return FutureOutcome(
            cost=cost,
            regret=0,
            unserved_requests=unserved_by_quarter.total(),
            worst_unserved_share=max(shares),
        )

    def _is_carried_by(self, nodes: Nodes, point: DemandPoint) -> bool:
        """Past the deadline only known fleets count, which errs on the side of a shortfall."""
        if not point.known_fleet_on(nodes) and not self._runtime.is_out_of_time:
            tolerances = Tolerances(self._tolerances.asked_gap, ANY_GAP, outlasts_deadline=False)
            find_fleet(point, Goal(point.usual_prices, nodes), tolerances)
        return bool(point.known_fleet_on(nodes))

    def _rely_on(self, points: list[DemandPoint], nodes: Nodes) -> None:
        """Note the first known fleet of these demand points that fits on the nodes."""
        for point in points:
            if fleet := point.known_fleet_on(nodes):
                chosen = ChosenFleet(point.period, point.load, fleet, nodes)
                self._fleets.setdefault(id(fleet), chosen)
                return


def base_lower_bound(risk: Risk, bound_on_the_base_alone: float) -> float:
    """No orders that do as well in the other futures cost less in the base.

    It never shows a narrower gap than that of the expected cost, which is what is minimised.
    """
    base, unproved = risk.futures[0], risk.expected_cost - risk.lower_bound
    with_the_same_gap = base.planned.cost * (1 - unproved / (risk.expected_cost or 1))
    bound = max(base.planned.cost - unproved / base.probability, bound_on_the_base_alone)
    return min(bound, with_the_same_gap)
