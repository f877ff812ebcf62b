"""Why a plan has its fleet, in one screen."""

from itertools import accumulate

from fleetplan.capacities.candidates import quality_notes
from fleetplan.plans.by_level import checks_of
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
from fleetplan.reports.phrases import replica_words
from fleetplan.reports.prefix_cache import cache_point
from fleetplan.reports.remarks import step_words
from fleetplan.reports.screens.why_not import show_why_not
from fleetplan.reports.speculation import speculation_point
from fleetplan.reports.terminal import say, say_wrapped, show_table
from fleetplan.reports.users import users_point
from fleetplan.scenario.notes import supply_notes

STEP_MEANINGS = {
    "mean load": "the work itself, if it came evenly around the clock",
    "peak": "the peak above the mean, and any headroom on demand",
    "queueing and bursts": "kept idle so that bursts stay inside the time limits",
    "model margin": "in case the GPUs are slower than predicted",
    "failure cover": "copies of the model that a failure may take",
    "whole replicas and nodes": "rounding up, and nodes paid for but not yet needed",
}
TERMS = (
    "A node is a server with its GPUs. A replica is one running copy of the model, and a pool is "
    "the replicas that share some traffic. A token is a piece of a word."
)


def show_explanation(result: Explanation) -> None:
    if not result.planned.cost:
        say_wrapped(f"{result.name}: no fleet can do it.", "bold")
        for reason in result.planned.reasons:
            say_wrapped(f"- {reason}")
    elif result.why_not:
        show_why_not(result)
    else:
        _show_fleet(result)
    if plan := result.planned.plan:
        for note in (*supply_notes(plan.scenario), *quality_notes(plan.scenario)):
            say_wrapped(f"{note}.", "dim")


def _show_fleet(result: Explanation) -> None:
    fleet = f"{node_words(result.nodes)} ({counted(result.gpus, 'GPU')})"
    plan = result.planned.plan
    period = (
        next(period for period in plan.periods if period.period == result.period) if plan else None
    )
    when = (
        f"at the busiest hours of {result.period}" if result.hourly_nodes else f"in {result.period}"
    )
    say_wrapped(f"{result.name}: why {fleet} {when}.", "bold")
    say_wrapped(TERMS)
    if period and period.levels[1:]:
        levels = day.levels_table(period, is_brief=True)
        show_table(levels.headings, levels.rows)
        say_wrapped(
            "The GPUs are those of the level with most nodes, and a pool is at its largest."
        )
    for line in refusal_words(result.planned.checks):
        say_wrapped(line)
    totals = accumulate(step.gpus for step in result.gpu_steps)
    steps = [
        [step.name, f"{step.gpus:,.1f}", f"{total:,.1f}", STEP_MEANINGS.get(step.name, "")]
        for step, total in zip(result.gpu_steps, totals, strict=True)
    ]
    show_table(["Where the GPUs go", ">GPUs", ">So far", "For"], steps)
    headings = ["Pool", "Runs", "Limited by", "Nearest to its limit", ">Can grow"]
    if result.pools:
        show_table(headings, [_pool_row(pool, result.growth) for pool in result.pools])
    if result.growth:
        say_wrapped(_growth_words(result.growth))
    if plan and period:
        checks = checks_of([period])
        for point in (*users_point(plan.scenario, checks), *cache_point(plan.scenario, checks)):
            say_wrapped(point.detail)
        pools = next(period.pools for period in plan.periods if period.period == result.period)
        for point in speculation_point(plan.scenario, pools):
            say_wrapped(point.detail)
        for words in step_words(plan):
            say_wrapped(words)
    if result.relaxations:
        headings = [
            "Traffic",
            "A looser limit on the",
            ">From",
            ">To",
            f">Saves ({result.currency})",
            ">",
        ]
        show_table(
            headings, [_relaxation_row(relaxation, result) for relaxation in result.relaxations]
        )
    say()
    savings = " Each saving is for that limit alone, over the whole plan; they do not add up."
    say_wrapped(f"Simulated.{savings if result.relaxations else ''}", "dim")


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
    saving = "out of time" if relaxation.saving is None else money(relaxation.saving)
    return [
        relaxation.band,
        wait_words(relaxation),
        value_words(relaxation.metric, relaxation.limit),
        value_words(relaxation.metric, relaxation.relaxed_limit),
        "nothing" if saving == "0" else saving,
        f"{relaxation.saving / (result.planned.expected_cost or 1):.1%}"
        if relaxation.saving
        else "",
    ]
