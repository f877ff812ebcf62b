"""When a purchase has paid for itself, against renting."""

from collections.abc import Sequence
from itertools import accumulate

from fleetplan.plans.money import Order, PeriodCost
from fleetplan.scenario import Scenario
from fleetplan.scenario.horizon import quarter_name
from fleetplan.scenario.limits import LONGEST_TERM_QUARTERS, MOST_QUARTERS


def payback_period(
    scenario: Scenario,
    orders: Sequence[Order],
    costs: Sequence[PeriodCost],
    renting: Sequence[PeriodCost],
) -> str | None:
    """The quarter from which these orders have taken no more cash than renting, not discounted.

    `costs` run until the last delivery. After their last quarter both go on at its running costs,
    until a purchase retires.
    """
    if not (last_periods := {order.last_period for order in orders if order.kind == "buy"}):
        return None
    rents = [rent.cash for rent in renting] + [_running(renting[-1])] * (len(costs) - len(renting))
    gains = [rent - cost.cash for cost, rent in zip(costs, rents, strict=True)]
    later = range(len(costs) - 1, MOST_QUARTERS + LONGEST_TERM_QUARTERS)
    last = next((n for n in later if quarter_name(scenario, n) in last_periods), later[0])
    gains += [_running(renting[-1]) - _running(costs[-1])] * (last - later[0])
    behind = [number for number, gain in enumerate(accumulate(gains)) if gain < 0]
    paid_back = max(behind, default=-1) + 1
    return quarter_name(scenario, paid_back) if paid_back < len(gains) else None


def _running(cost: PeriodCost) -> float:
    return cost.amortised_parts.total - cost.amortised_parts.hardware
