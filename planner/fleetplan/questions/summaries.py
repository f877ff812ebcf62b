"""One option of a comparison, summed up."""

from collections.abc import Iterable
from statistics import fmean

from pydantic import Field

from fleetplan.finance.payback import payback_period
from fleetplan.inputs.section import Section
from fleetplan.plans.by_level import (
    checks_of,
    hourly_nodes,
    largest_pools,
    mean_gpus,
    pools_of,
)
from fleetplan.plans.candidates import Rejection
from fleetplan.plans.fleet import Check, Pool, Throughput
from fleetplan.plans.money import Cost, Order
from fleetplan.plans.plan import Plan, PlannedPeriod, Status
from fleetplan.plans.users import cache_activities, throughputs
from fleetplan.plans.verdict import UnitCosts
from fleetplan.questions.case_results import CaseResult
from fleetplan.questions.failure_replay import Failure
from fleetplan.questions.option import Option
from fleetplan.questions.planner import expected_cost, if_finite
from fleetplan.questions.savings import Saving, saving_of
from fleetplan.scenario import Scenario
from fleetplan.units import MILLION


class AtOneMargin(Section):
    """The option's plan with `headroom.performance` set to the margin that all are compared at."""

    margin: float
    total: float | None
    """Its `cost.total`. Null where it then has no fleet."""
    expected_cost: float | None
    """What options are ranked by."""
    saving: Saving | None = None


class Payback(Section):
    """As planned, against renting alone."""

    period: str | None
    """From this quarter on it has taken no more cash. Null if its nodes retire first."""
    renting_cost: float


class OptionSummary(Section):
    """Every figure is as planned, except those in `like_for_like`."""

    name: str
    status: Status
    cost: Cost | None = None
    """Null where the option cannot work, or may not be chosen."""
    reasons: tuple[str, ...] = ()
    """Why it has no `cost`."""
    cost_if_allowed: float | None = None
    """Where all that it lacks is quality, or a stated one."""
    cost_if_passed_over: float | None = None
    """Where the planner would rather rent everything than take the offers that it is named for."""
    expected_cost: float | None = None
    """What the planner minimised: `cost.total`, over all futures and any steady quarters."""
    saving: Saving | None = None
    like_for_like: AtOneMargin | None = None
    case: CaseResult | None = None
    """Under `--if` and `--by risk`."""
    failure: Failure | None = None
    """Where it has less cover than the scenario asks for."""
    margins: tuple[float, ...] = ()
    """Those of its pools, from the least."""
    first_orders: tuple[Order, ...] = ()
    """Those of the first quarter that has any."""
    payback: Payback | None = None
    """Where it buys and does not reserve, and offers or node types are compared."""
    per_million_tokens: float | None = None
    unit_costs: UnitCosts | None = None
    mean_gpus: float | None = None
    """Paid for, over the quarters."""
    period: str | None = None
    """The quarter with the most requests, which `nodes`, `pools`, `kw` and `site_kw` are of."""
    nodes: dict[str, int] = {}  # noqa: RUF012
    hourly_nodes: dict[str, int] = {}  # noqa: RUF012
    """Those of them that are paid by the hour. With levels, both are of the one with most nodes."""
    pools: tuple[Pool, ...] = ()
    """Each at the level where it is largest."""
    kw: float | None = None
    """Of all nodes, without PUE."""
    site_kw: float | None = None
    """Of owned and bought nodes, with PUE."""
    quality: float | None = None
    """The lowest among its precisions, as a share of 16 bits. Null if one states none."""
    evidence: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    """For each limit, the worst of any quarter, pool and state."""
    throughput: dict[str, Throughput] = {}  # noqa: RUF012
    """What each band's users get in `period`, in the state that the fleet is sized for."""
    hit_rates: dict[str, tuple[float, float | None]] = {}  # noqa: RUF012
    """Likewise by pool, where the prefix cache is simulated: in all, and from host memory."""
    rejected: tuple[Rejection, ...] = ()
    warnings: tuple[str, ...] = ()
    plan: Plan | None = Field(None, exclude=True, repr=False)
    """The whole plan, for Python callers."""

    @property
    def price(self) -> float | None:
        """The cost as planned, whether or not the option may be chosen."""
        return self.cost_if_allowed if self.expected_cost is None else self.expected_cost


def summary_of(
    option: Option, baseline: Option | None, margin: float | None, renting: Scenario | None
) -> OptionSummary:
    """An option's figures, with its saving on the baseline and its payback against `renting`."""
    plan, against = option.planned, None if option is baseline else baseline
    known = summary_of_plan(option.name, plan)
    update: dict[str, object] = {
        "saving": _saving(plan, against.planned) if against else None,
        "like_for_like": None if margin is None else _at_one_margin(option, against, margin),
        "cost_if_passed_over": if_finite(expected_cost(option.instead)),
        "payback": _payback(option, renting),
    }
    if ruled_out := option.choice.ruled_out:
        update |= {"status": "infeasible", "reasons": (ruled_out, *known.reasons)}
        update |= {"cost": None, "expected_cost": None, "cost_if_allowed": known.expected_cost}
    return known.model_copy(update=update)


def summary_of_plan(name: str, plan: Plan | None) -> OptionSummary:
    if plan is None:
        return OptionSummary(name=name, status="infeasible")
    known = OptionSummary(
        name=name,
        status=plan.status,
        cost=plan.cost,
        reasons=plan.reasons,
        rejected=plan.rejected,
        warnings=plan.warnings,
        plan=plan,
    )
    return known.model_copy(update=_fleet_figures(plan)) if plan.cost else known


def worst_checks(checks: Iterable[Check]) -> tuple[Check, ...]:
    """One for each limit of each band."""
    by_limit: dict[object, list[Check]] = {}
    for check in checks:
        by_limit.setdefault((check.band, check.metric, check.percentile), []).append(check)
    return tuple(map(_worst_of, by_limit.values()))


def _worst_of(checks: list[Check]) -> Check:
    refusing = max(checks, key=lambda check: check.refused_share)
    refusals = refusing.model_dump(include={"refused_share", "refused_because"})
    slowest = max(checks, key=lambda check: (check.value or 0) / (check.limit or 1))
    return slowest.model_copy(update={"activity": None, **refusals})


def _at_one_margin(option: Option, baseline: Option | None, margin: float) -> AtOneMargin:
    plan = option.at(margin)
    return AtOneMargin(
        margin=margin,
        total=plan.cost.total if plan and plan.cost else None,
        expected_cost=if_finite(expected_cost(plan)),
        saving=_saving(plan, baseline.at(margin)) if baseline else None,
    )


def _saving(plan: Plan | None, baseline: Plan | None) -> Saving | None:
    return saving_of(plan, baseline) if plan and plan.cost and baseline and baseline.cost else None


def _payback(option: Option, renting: Scenario | None) -> Payback | None:
    """When a purchase pays back. An option that also reserves has none, as the two savings mix."""
    plan = option.planned
    if not (renting and plan and {order.kind for order in plan.orders} - {"rent"} == {"buy"}):
        return None
    if not (rented := option.planner.plan(renting, "Renting alone")).cost:
        return None
    costs, rents = ([period.cost for period in side.periods] for side in (plan, rented))
    costs += plan.steady.costs_until_delivery if plan.steady else ()
    period = payback_period(plan.scenario, plan.orders, costs, rents)
    return Payback(period=period, renting_cost=expected_cost(rented))


def _fleet_figures(plan: Plan) -> dict[str, object]:
    busiest = max(reversed(plan.periods), key=lambda period: sum(period.demand_rps.values()))
    pools = pools_of(plan.periods)
    bands = [cost for period in plan.periods for cost in period.band_costs.values()]
    tokens, used = sum(band.tokens for band in bands), {pool.precision for pool in pools}
    amortised = sum(period.cost.amortised_parts.total for period in plan.periods)
    qualities = [
        precision.quality_share for precision in plan.scenario.precisions if precision.name in used
    ]
    return {
        "expected_cost": expected_cost(plan),
        "margins": tuple(sorted({pool.margin for pool in pools})),
        "first_orders": tuple(
            order for order in plan.orders if order.period == plan.orders[0].period
        ),
        "unit_costs": plan.unit_costs,
        "per_million_tokens": amortised / tokens * MILLION if tokens else None,
        "mean_gpus": fmean(mean_gpus(plan.scenario, period) for period in plan.periods),
        "period": busiest.period,
        "nodes": busiest.nodes,
        "hourly_nodes": hourly_nodes(busiest),
        "pools": tuple(largest_pools(busiest)),
        "kw": busiest.kw,
        "site_kw": busiest.site_kw,
        "quality": None if None in qualities else min(filter(None, qualities), default=None),
        "evidence": tuple(sorted({pool.evidence for pool in pools})),
        "throughput": _throughputs(busiest),
        "hit_rates": {
            pool: (activity.prefix_hit_rate, activity.host_hit_rate)
            for pool, activity in cache_activities(
                check for level in busiest.by_level[::-1] for check in level.checks
            ).items()
        },
        "checks": worst_checks(checks_of(plan.periods)),
    }


def _throughputs(period: PlannedPeriod) -> dict[str, Throughput]:
    found: dict[str, Throughput] = {}
    for band in period.demand_rps:
        peak = max(period.by_level, key=lambda level: level.demand_rps[band])
        checks = [check for check in peak.checks if check.band == band]
        found |= throughputs(checks, "healthy") | throughputs(checks, "degraded")
    return found
