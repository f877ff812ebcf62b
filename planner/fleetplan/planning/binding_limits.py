"""The limits without which the plan would be cheaper, and what each costs."""

from collections.abc import Collection
from dataclasses import replace
from typing import cast

from fleetplan.finance.limits import SupplyLimit
from fleetplan.planning.variations import Planned, cheapest_if
from fleetplan.plans.verdict import BindingLimit
from fleetplan.scenario.horizon import quarter_name
from fleetplan.search.tolerances import BETTER, is_within
from fleetplan_solvers.orders import OrderProblem


def binding_limits(plan: Planned) -> tuple[BindingLimit, ...]:
    """All are lifted at once, and then each one alone that the cheaper orders exceed."""
    stated = {cast(SupplyLimit, limit).key for limit in plan.horizon.supply.limits}
    if not stated or not (free := _cheaper_without(plan, stated)):
        return ()
    keys = list(_most_exceeded(free))
    alone = [_cheaper_without(plan, [key]) for key in keys] if len(keys) > 1 else [free]
    found = [limit for freer in filter(None, alone) for limit in _binding(plan, freer)]
    return tuple(sorted(found or _binding(plan, free)[:1], key=lambda limit: -limit.price))


def _cheaper_without(plan: Planned, keys: Collection[str]) -> Planned | None:
    def lifted(problem: OrderProblem) -> OrderProblem:
        limits = problem.limits.items()
        return replace(
            problem, limits={k: most for k, most in limits if cast(SupplyLimit, k).key not in keys}
        )

    found = cheapest_if(plan.horizon, loosen=lifted)
    return found if found and not is_within(0, plan.minimised_cost, found.minimised_cost) else None


def _binding(plan: Planned, freer: Planned) -> list[BindingLimit]:
    """There are none if the orders are cheaper only by a luckier search."""
    supply, exceeded = plan.horizon.supply, _most_exceeded(freer)
    return [
        BindingLimit(
            key=key,
            unit=limit.unit,
            period=quarter_name(supply.scenario, limit.quarter),
            stated=supply.limits[limit],
            needed=round(needed, 3),
            price=plan.minimised_cost - freer.minimised_cost,
            together_with=tuple(other for other in exceeded if other != key),
        )
        for key, (limit, needed) in exceeded.items()
    ]


def _most_exceeded(planned: Planned) -> dict[str, tuple[SupplyLimit, float]]:
    """For each key, the first of its limits that is exceeded most, and what is used of it."""
    supply = planned.horizon.supply
    exceeded = [
        (cast(SupplyLimit, limit), used)
        for outcome in planned.schedule.outcomes
        for limit, used in supply.used(outcome.counts).items()
        if used > supply.limits[limit] * (1 + BETTER) + BETTER
    ]
    exceeded.sort(key=lambda pair: (round(pair[1] - supply.limits[pair[0]], 3), -pair[0].quarter))
    return {limit.key: (limit, used) for limit, used in exceeded}
