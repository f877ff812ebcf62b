"""Why a plan has its fleet, in one screen."""

from itertools import accumulate

from fleetplan.capacities.candidates import quality_notes
from fleetplan.plans.by_level import checks_of, pools_of
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.words import (
    counted,
    money,
    node_words,
    refusal_words,
    value_words,
)
from fleetplan.questions.explanation import Explanation, Growth, PoolLimit
from fleetplan.questions.relaxations import Relaxation
from fleetplan.replica import Parallelism
from fleetplan.reports import day
from fleetplan.reports.comparison.words import BOTTLENECKS, wait_words
from fleetplan.reports.phrases import STEP_MEANINGS, replica_words
from fleetplan.reports.prefix_cache import cache_point
from fleetplan.reports.remarks import step_words
from fleetplan.reports.screens.why_not import show_why_not
from fleetplan.reports.speculation import speculation_point
from fleetplan.reports.terminal import say, say_wrapped, show_table
from fleetplan.reports.users import users_point
from fleetplan.scenario.notes import supply_notes

TERMS = (
    "A node is a server with its GPUs. A replica is one running copy of the model, and a pool is "
    "the replicas that share some traffic. A token is a piece of a word."
)


def show_explanation(result: Explanation) -> None:
    plan = result.planned.plan
    if not (plan and plan.cost):
        say_wrapped(f"{result.name}: no fleet can do it.", "bold")
        for reason in result.planned.reasons:
            say_wrapped(f"- {reason}")
    elif result.why_not:
        show_why_not(result)
    else:
        _show_fleet(result, plan)
    if plan:
        for note in (*supply_notes(plan.scenario), *quality_notes(plan.scenario)):
            say_wrapped(f"{note}.", "dim")


def _show_fleet(result: Explanation, plan: Plan) -> None:
    period = next(period for period in plan.periods if period.period == result.period)
    fleet = f"{node_words(result.nodes)} ({counted(result.gpus, 'GPU')})"
    when = "at the busiest hours of" if result.hourly_nodes else "in"
    say_wrapped(f"{result.name}: why {fleet} {when} {result.period}.", "bold")
    say_wrapped(TERMS)
    if period.levels[1:]:
        levels = day.levels_table(period, is_brief=True)
        show_table(levels.headings, levels.rows)
        say_wrapped(
            "The GPUs are those of the level with most nodes, and a pool is at its largest."
        )
    for line in refusal_words(result.planned.checks):
        say_wrapped(line)
    _show_steps(result)
    headings = ["Pool", "Runs", "Limited by", "Nearest to its limit", ">Can grow"]
    if result.pools:
        show_table(headings, [_pool_row(pool, result.growth) for pool in result.pools])
    if result.growth:
        say_wrapped(_growth_words(result.growth))
    for line in _remarks(plan, period):
        say_wrapped(line)
    if result.relaxations:
        saves = f">Saves ({result.currency})"
        headings = ["Traffic", "A looser limit on the", ">From", ">To", saves, ">"]
        show_table(headings, [_relaxation_row(looser, result) for looser in result.relaxations])
    say()
    savings = " Each saving is for that limit alone, over the whole plan; they do not add up."
    say_wrapped(f"Simulated.{savings if result.relaxations else ''}", "dim")


def _show_steps(result: Explanation) -> None:
    totals = accumulate(step.gpus for step in result.gpu_steps)
    steps = [
        [step.name, f"{step.gpus:,.1f}", f"{total:,.1f}", STEP_MEANINGS.get(step.name, "")]
        for step, total in zip(result.gpu_steps, totals, strict=True)
    ]
    show_table(["Where the GPUs go", ">GPUs", ">So far", "For"], steps)


def _remarks(plan: Plan, period: PlannedPeriod) -> list[str]:
    scenario, checks = plan.scenario, checks_of([period])
    points = (
        *users_point(scenario, checks),
        *cache_point(scenario, checks),
        *speculation_point(scenario, pools_of([period])),
    )
    return [*(point.detail for point in points), *step_words(plan)]


def _pool_row(pool: PoolLimit, growth: Growth | None) -> list[str]:
    nearest = ""
    if (check := pool.tightest) and check.value is not None:
        nearest = f"{check.band}: {wait_words(check)}, at {check.value / check.limit:.0%} of it"
    width = replica_words(Parallelism(pool.tp, pool.pp, pool.ep).gpus, pool.nodes_per_replica)
    size = f"{counted(pool.replicas, 'replica')} of {width}"
    return [
        pool.pool,
        f"{size}, on {pool.node_type}, by {pool.routing_policy}",
        BOTTLENECKS[pool.limited_by] if pool.limited_by else "",
        nearest,
        f"{growth.by_pool[pool.pool]:.0%}" if growth else "",
    ]


def _growth_words(growth: Growth) -> str:
    words = f"Demand can grow by {growth.as_deployed:.0%} on these pools"
    if growth.on_the_same_nodes > growth.as_deployed:
        return f"{words}, and by {growth.on_the_same_nodes:.0%} on the same nodes with new pools."
    return f"{words}; any more needs another node."


def _relaxation_row(relaxation: Relaxation, result: Explanation) -> list[str]:
    if relaxation.saving is None:
        saving = ["out of time", ""]
    elif round(relaxation.saving):
        share = relaxation.saving / (result.planned.expected_cost or 1)
        saving = [money(relaxation.saving), f"{share:.1%}"]
    else:
        saving = ["nothing", ""]
    limits = (relaxation.limit, relaxation.relaxed_limit)
    before_and_after = (value_words(relaxation.metric, limit) for limit in limits)
    return [relaxation.band, wait_words(relaxation), *before_and_after, *saving]
