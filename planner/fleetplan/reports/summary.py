"""A plan, or a replay, in one screen."""

from collections.abc import Sequence

from rich.text import Text

from fleetplan.planning.fleet import Check
from fleetplan.planning.plan import Plan, Risk
from fleetplan.planning.verification import Verification
from fleetplan.planning.words import (
    counted,
    failure_words,
    limit_words,
    money,
    node_words,
    value_words,
)
from fleetplan.reports import story
from fleetplan.reports.terminal import say, show_table
from fleetplan.scenario import Scenario

MOST_POOLS_IN_A_ROW = 4
MOST_FAILURES_LISTED = 8


def show_plan(plan: Plan) -> None:
    if plan.cost is None:
        say(f"{plan.scenario.name}: no fleet can do it.", "bold red")
        for reason in plan.reasons:
            say(f"- {reason}")
        return
    say(f"{plan.scenario.name}: {story.recommendation(plan)}", "bold")
    say(story.assurance(plan))
    _show_quarters(plan)
    show_latencies(plan.scenario, [check for period in plan.periods for check in period.checks])
    if len(plan.alternatives) > 1:
        cost = f">{'Expected cost' if plan.risk else 'Cost'} ({plan.scenario.currency})"
        rows = [(own.name, *story.alternative_words(plan, own)) for own in plan.alternatives]
        show_table(["Precision", "Formats", cost, "Against the plan"], rows)
    if plan.risk:
        _show_risk(plan, plan.risk)
    say()
    for note in story.footnotes(plan):
        say(note, "dim")


def _show_quarters(plan: Plan) -> None:
    is_mixed = len({name for period in plan.periods for name in period.nodes}) > 1
    only_rent = all(order.kind == "rent" for order in plan.orders) and not plan.runway
    rows = []
    for period in plan.periods:
        orders = [
            story.order_words(order) for order in plan.orders if order.period == period.period
        ]
        pools = ", ".join(story.pool_words(pool, is_mixed) for pool in period.pools)
        rows.append(
            (
                period.period,
                "" if only_rent else ", ".join(orders),
                node_words(period.nodes),
                f"{period.gpus_used:,}/{period.gpus_used + period.gpus_free:,}",
                money(period.cost.amortised_parts.total),
                "" if only_rent else money(period.cost.cash),
                pools
                if len(period.pools) <= MOST_POOLS_IN_A_ROW
                else counted(len(period.pools), "pool"),
            )
        )
    nodes, cost = "Rent" if only_rent else "Nodes", f">Cost ({plan.scenario.currency})"
    show_table(["Quarter", "Order", nodes, ">GPUs used", cost, ">Cash", "Pools"], rows)


def show_latencies(scenario: Scenario, checks: Sequence[Check]) -> None:
    """The worst of any quarter and pool."""
    rows = [
        (
            row.band,
            row.name,
            value_words(row.metric, row.limit),
            _value(row.worst.get("healthy")),
            _value(row.worst.get("degraded")),
            " / ".join(
                value_words(check.metric, check.worst_minute)
                for state in ("healthy", "degraded")
                if (check := row.worst.get(state)) and check.worst_minute is not None
            ),
        )
        for row in story.latency_rows(checks)
    ]
    degraded = f">With {failure_words(scenario.resilience)} down"
    worst = "Simulated" + ", worst quarter" * (len({check.period for check in checks}) > 1)
    if rows:
        show_table(["Band", worst, ">Limit", ">Healthy", degraded, ">Worst minute"], rows)


def _value(check: Check | None) -> Text:
    if check is None:
        return Text()
    if check.passed:
        return Text("none" if check.value is None else value_words(check.metric, check.value))
    return Text(f"{value_words(check.metric, check.value)} FAILS", "bold red")


def _show_risk(plan: Plan, risk: Risk) -> None:
    rows = [
        (
            future.name,
            f"{future.probability:.0%}",
            *(
                cell
                for outcome in (future.planned, future.base_only)
                for cell in (
                    money(outcome.cost),
                    money(outcome.regret),
                    money(outcome.unserved_requests),
                )
            ),
        )
        for future in risk.futures
    ]
    expected = money(risk.expected_cost), "", "", money(risk.base_only_expected_cost), "", ""
    columns = [">Regret", ">Unserved requests"]
    show_table(
        ["Future", ">Chance", ">This plan costs", *columns, ">Base-only plan costs", *columns],
        [*rows, ("expected", "", *expected)],
    )


def show_verification(scenario: Scenario, result: Verification) -> None:
    names = [fleet.period for fleet in result.fleets]
    span = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
    verdict = "passes" if result.passed else "FAILS"
    say(f"The fleet {verdict} its replay for {span}, on seed {result.seed}.", "bold")
    show_latencies(scenario, result.checks)
    failed = [_failure_words(check) for check in result.checks if not check.passed]
    if len(failed) > MOST_FAILURES_LISTED:
        failed[MOST_FAILURES_LISTED:] = [f"and {len(failed) - MOST_FAILURES_LISTED} more checks"]
    if lines := [*result.faults, *failed]:
        say("\n" + "\n".join(f"- {line}" for line in lines))


def _failure_words(check: Check) -> str:
    where = ", ".join(part for part in (check.period, check.pool, check.state) if part)
    return (
        f"{where}: {check.band}'s {limit_words(check.metric, check.percentile)} is "
        f"{value_words(check.metric, check.value)}, "
        f"against {value_words(check.metric, check.limit)}"
        + (f" ({check.note})" if check.note else "")
    )
