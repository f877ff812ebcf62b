"""Waiting times against their limits, in the terminal: of a plan, or of a replay."""

from collections.abc import Sequence

from rich.text import Text

from fleetplan.plans.fleet import Check
from fleetplan.plans.words import (
    WAIT_NAMES,
    failure_words,
    from_to,
    is_unnamed,
    limit_words,
    policy_words,
    refusal_words,
    value_words,
)
from fleetplan.replay.fleet import Verification
from fleetplan.reports.formats import sentence
from fleetplan.reports.latency_rows import LatencyRow, latency_rows
from fleetplan.reports.prefix_cache import cache_point
from fleetplan.reports.speculation import speculation_point
from fleetplan.reports.terminal import say, say_wrapped, show_points, show_table
from fleetplan.reports.users import users_point
from fleetplan.scenario import Scenario

MOST_LIMITS_LISTED = 8
MOST_FAILURES_LISTED = 8


def show_latencies(scenario: Scenario, checks: Sequence[Check]) -> None:
    """The worst of any quarter and pool. Of many limits, each band's tightest and all that fail."""
    limits = every = latency_rows(checks)
    if len(every) > MOST_LIMITS_LISTED:
        tightest = {row.band: row for row in sorted(every, key=lambda row: row.share_of_limit)}
        limits = [
            row
            for row in every
            if row is tightest[row.band] or not all(check.passed for check in row.worst.values())
        ]
    has_names = not is_unnamed([band.name for band in scenario.bands])
    rows = [
        (
            row.band if has_names else "",
            _wait_words(row),
            value_words(row.metric, row.limit),
            _value(row.worst.get("healthy")),
            _value(row.worst.get("degraded")),
            " / ".join(
                value_words(check.metric, check.worst_minute)
                for state in ("healthy", "degraded")
                if (check := row.worst.get(state)) and check.worst_minute is not None
            ),
        )
        for row in limits
    ]
    degraded = f">{sentence(failure_words(scenario.resilience) or '')} down"
    worst = "Simulated wait"
    if len({check.period for check in checks}) > 1:
        worst += ", worst quarter"
    elif any(check.level for check in checks):
        worst += ", worst hour"
    elif any(check.window_s for check in checks):
        worst += ", worst window"
    band = "Traffic" if limits == every else "Traffic, at its tightest"
    if rows:
        show_table([band, worst, ">Limit", ">No failure", degraded, ">Worst minute"], rows)


def _wait_words(row: LatencyRow) -> str:
    percentile = next(iter(row.worst.values())).percentile
    return (
        WAIT_NAMES[row.metric]
        if percentile is None
        else f"{WAIT_NAMES[row.metric]}, for {percentile:g}%"
    )


def _value(check: Check | None) -> Text:
    if check is None:
        return Text()
    if check.passed:
        return Text("none" if check.value is None else value_words(check.metric, check.value))
    return Text(f"{value_words(check.metric, check.value)} FAILS", "bold red")


def show_verification(scenario: Scenario, result: Verification) -> None:
    span = from_to(fleet.period for fleet in result.fleets)
    verdict = "passes" if result.passed else "FAILS"
    say(f"The fleet {verdict} its replay for {span}, on seed {result.seed}.", "bold")
    for line in refusal_words(result.checks):
        say_wrapped(line, "bold")
    pools = [pool for fleet in result.fleets for pool in fleet.pools]
    points = [*users_point(scenario, result.checks), *cache_point(scenario, result.checks)]
    if points := [*points, *speculation_point(scenario, pools)]:
        show_points(points)
    show_latencies(scenario, result.checks)
    if pools:
        say_wrapped(f"{policy_words(pools)}.", "dim")
    failed = [_failure_words(check) for check in result.checks if not check.passed]
    if len(failed) > MOST_FAILURES_LISTED:
        failed[MOST_FAILURES_LISTED:] = [f"and {len(failed) - MOST_FAILURES_LISTED} more checks"]
    if lines := [*result.faults, *failed]:
        say("\n" + "\n".join(f"- {line}" for line in lines))


def _failure_words(check: Check) -> str:
    level = None if check.level is None else f"level {check.level}"
    where = ", ".join(part for part in (check.period, level, check.pool, check.state) if part)
    if check.worst_window_s:
        where += ", from {:,.0f} to {:,.0f} s into the log".format(*check.worst_window_s)
    return (
        f"{where}: {check.band}'s {limit_words(check.metric, check.percentile)} is "
        f"{value_words(check.metric, check.value)}, "
        f"against {value_words(check.metric, check.limit)}"
        + (f" ({check.note})" if check.note else "")
    )
