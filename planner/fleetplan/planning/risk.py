"""What each future costs under the plan's orders, and under orders for the base future alone."""

from functools import partial

from fleetplan.finance.futures import cost_of_serving_nothing, requests_in
from fleetplan.planning.goal import BETTER, is_within
from fleetplan.planning.horizon import Horizon
from fleetplan.planning.reach import is_carried_by
from fleetplan.plans.plan import FutureOutcome, FutureRisk, Risk
from fleetplan_solvers.orders import Outcome, Schedule


def assess_risk(horizon: Horizon, schedule: Schedule, lower_bound: float) -> Risk:
    """`lower_bound` is on the expected cost."""
    horizon.effort.begin("Trying the orders in each future", len(horizon.futures))
    hedged, unhedged = schedule.outcomes[0], _best_for(horizon, 0, None)
    if _priced(horizon, 0, unhedged).cost >= _priced(horizon, 0, hedged).cost * (1 - BETTER):
        unhedged = hedged
    futures = []
    for position, probability in horizon.weights:
        planned = base_only = _priced(horizon, position, schedule.outcomes[position])
        if position:  # an unlikely future's later orders weigh too little to have been settled
            planned = min(planned, _adapted(horizon, position, hedged), key=lambda own: own.cost)
            is_same = _placed_now(horizon, unhedged) == _placed_now(horizon, hedged)
            base_only = planned if is_same else _adapted(horizon, position, unhedged)
            least = min(planned.cost, base_only.cost, _adapted(horizon, position, None).cost)
        else:
            base_only = _priced(horizon, position, unhedged)
            least = base_only.cost
        futures.append(
            FutureRisk(
                name=horizon.futures[position].name,
                probability=probability,
                planned=planned.model_copy(update={"regret": planned.cost - least}),
                base_only=base_only.model_copy(update={"regret": base_only.cost - least}),
            )
        )
        horizon.effort.advance()
    expected = sum(future.probability * future.planned.cost for future in futures)
    return Risk(
        expected_cost=expected,
        lower_bound=expected if is_within(0, expected, lower_bound) else max(lower_bound, 0),
        base_only_expected_cost=sum(f.probability * f.base_only.cost for f in futures),
        futures=tuple(futures),
    )


def base_lower_bound(risk: Risk) -> float:
    """No orders that do as well in the other futures cost less in the base."""
    base = risk.futures[0]
    return base.planned.cost - (risk.expected_cost - risk.lower_bound) / base.probability


def _placed_now(horizon: Horizon, outcome: Outcome) -> dict[int, int]:
    lots = enumerate(horizon.supply.lots)
    return {number: outcome.counts[number] for number, lot in lots if lot.precedes_the_future}


def _best_for(horizon: Horizon, future: int, after: Outcome | None) -> Outcome:
    """With the first orders of `after`; or else knowing the future from the start."""
    fixed = _placed_now(horizon, after) if after else {}
    schedule = horizon.schedule([(future, 1.0)], fixed=fixed).schedule
    assert schedule  # the base's orders will do, or more can be rented
    return schedule.outcomes[0]


def _adapted(horizon: Horizon, future: int, after: Outcome | None) -> FutureOutcome:
    return _priced(horizon, future, _best_for(horizon, future, after))


def _priced(horizon: Horizon, future: int, outcome: Outcome) -> FutureOutcome:
    cost = sum(n * each for n, each in zip(outcome.counts, horizon.supply.costs, strict=True))
    unserved_requests, worst_share = 0.0, 0.0
    for number, period in enumerate(horizon.periods[future]):
        if outcome.levels[number]:
            is_carried = partial(is_carried_by, outcome.nodes[number])
            share = horizon.shortfalls[future][number].unserved_share(is_carried)
            cost += share * cost_of_serving_nothing(horizon.scenario, period, number)
            unserved_requests += share * requests_in(period)
            worst_share = max(worst_share, share)
    return FutureOutcome(
        cost=cost, regret=0, unserved_requests=unserved_requests, worst_unserved_share=worst_share
    )
