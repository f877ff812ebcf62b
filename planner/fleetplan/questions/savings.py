"""What one plan saves on another, and where that comes from."""

from collections import Counter
from statistics import fmean

from fleetplan.finance.lots import discount
from fleetplan.finance.supply import Supply
from fleetplan.inputs.section import Section
from fleetplan.plans.plan import Plan
from fleetplan.questions.planner import expected_cost


class Saving(Section):
    """Each figure is negative where the option costs, or uses, more."""

    total: float
    """Amortised and discounted; with futures, expected."""
    share: float | None
    """Null where the baseline costs nothing."""
    cash_avoided: float
    """Inside the horizon, and committed after it."""
    gpus_freed: float
    """On nodes already paid for, as a mean over the quarters. They save no cash."""
    freed_worth: float
    """What those GPUs would cost on their node type's cheapest offer, if it has one."""
    by_band: dict[str, float]
    """In the base future. A band bears a quarter's cost by the GPUs that serve it."""


def saving_of(plan: Plan, baseline: Plan) -> Saving:
    total = expected_cost(baseline) - expected_cost(plan)
    (gpus, worth), (gpus_before, worth_before) = _idle_holdings(plan), _idle_holdings(baseline)
    by_band = _band_costs(baseline)
    by_band.subtract(_band_costs(plan))
    return Saving(
        total=round(total, 2),
        share=total / expected_cost(baseline) if expected_cost(baseline) else None,
        cash_avoided=round(_cash(baseline) - _cash(plan), 2),
        gpus_freed=round(gpus - gpus_before, 2),
        freed_worth=round(worth - worth_before, 2),
        by_band={band: round(amount, 2) for band, amount in by_band.items()},
    )


def _cash(plan: Plan) -> float:
    assert plan.cost
    return plan.cost.cash + plan.cost.committed_after_horizon


def _band_costs(plan: Plan) -> Counter[str]:
    costs: Counter[str] = Counter()
    for number, period in enumerate(plan.periods):
        factor = discount(plan.scenario, number)
        costs.update({band: share.cost * factor for band, share in period.band_costs.items()})
    return costs


def _idle_holdings(plan: Plan) -> tuple[float, float]:
    """The GPUs in hand beyond what the replicas take, in the mean quarter, and their worth."""
    supply = Supply(plan.scenario, len(plan.periods))
    gpus, worth = [0] * len(plan.periods), 0.0
    for number, period in enumerate(plan.periods):
        held, prices = supply.held_nodes(number), supply.usual_prices(number)
        for node_type in plan.scenario.node_types:
            used = max(
                sum(pool.gpus for pool in level.pools if pool.node_type == node_type.name)
                for level in period.by_level
            )
            gpus[number] += (idle := max(held[node_type.name] * node_type.gpus - used, 0))
            if node_type.all_offers:
                price = prices[node_type.name] * discount(plan.scenario, number)
                worth += idle / node_type.gpus * price
    return fmean(gpus), worth
