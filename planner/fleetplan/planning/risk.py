"""What each future costs under the plan's orders, and under orders for the base future alone."""

from fleetplan.planning.futures import cost_of_serving_nothing, requests_in
from fleetplan.planning.horizon import Horizon, Solution
from fleetplan.planning.plan import FutureOutcome, FutureRisk, Risk
from fleetplan.planning.reach import share_served
from fleetplan_solvers.orders import Outcome, Schedule


def assess_risk(horizon: Horizon, schedule: Schedule, base_only: Solution) -> Risk:
    assert base_only.schedule  # the plan's own orders would do
    sources = horizon.supply.sources(0)
    counts = base_only.schedule.outcomes[0].counts
    placed_now = {n: count for n, count in enumerate(counts) if sources[n].shared}
    horizon.effort.begin("Trying the orders in each future", len(horizon.futures))
    futures = []
    for position, future in enumerate(horizon.futures):
        planned = _outcome(horizon, position, schedule.outcomes[position])
        unhedged, foreseen = (
            _outcome(horizon, position, _adapted(horizon, position, fixed))
            for fixed in (placed_now, {})
        )
        least = min(planned.cost, unhedged.cost, foreseen.cost)
        futures.append(
            FutureRisk(
                name=future.name,
                probability=future.probability,
                planned=planned.model_copy(update={"regret": planned.cost - least}),
                base_only=unhedged.model_copy(update={"regret": unhedged.cost - least}),
            )
        )
        horizon.effort.advance()
    return Risk(
        expected_cost=sum(future.probability * future.planned.cost for future in futures),
        base_only_expected_cost=sum(f.probability * f.base_only.cost for f in futures),
        futures=tuple(futures),
    )


def _adapted(horizon: Horizon, future: int, fixed: dict[int, int]) -> Outcome:
    schedule = horizon.schedule([(future, 1.0)], fixed=fixed).schedule
    assert schedule  # a future that may fall short always has one
    return schedule.outcomes[0]


def _outcome(horizon: Horizon, future: int, outcome: Outcome) -> FutureOutcome:
    """The shortfall is found anew from the nodes in hand, not from the order model's estimate."""
    cost = sum(n * each for n, each in zip(outcome.counts, horizon.supply.costs, strict=True))
    unserved_requests, worst_share = 0.0, 0.0
    for number, period in enumerate(horizon.periods[future]):
        share = 1 - share_served(horizon, period, number, outcome.nodes[number])
        cost += share * cost_of_serving_nothing(horizon.scenario, period, number)
        unserved_requests += share * requests_in(period)
        worst_share = max(worst_share, share)
    return FutureOutcome(
        cost=cost, regret=0, unserved_requests=unserved_requests, worst_unserved_share=worst_share
    )
