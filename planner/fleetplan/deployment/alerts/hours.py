"""The level in force, as recording rules, and alerts that hold only in some hours."""

from dataclasses import replace
from typing import Any

from fleetplan.deployment.alerts.watched_pool import Alert, WatchedPool
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.schedule.clock import (
    EPOCH_MINUTE,
    Minutes,
    clock_changes,
    first_second,
    minutes_of,
    offset_s,
    repeats_of,
    spans_of,
)
from fleetplan.scenario.clock import hours_text
from fleetplan.units import DAYS_PER_WEEK, MINUTES_PER_DAY, MINUTES_PER_WEEK, SECONDS_PER_MINUTE

FLEET = "fleetplan_fleet"
MINUTE = "fleetplan:minute_of_week"
LEVEL = "fleetplan:level"


def clock_groups(rollout: Rollout) -> list[dict[str, Any]]:
    if len(rollout.levels) == 1:
        return []
    levels = (
        f"(vector({level.level}) and on () ({_within(rollout, minutes_of(level.demand.hours))}))"
        for level in rollout.levels
    )
    records = {MINUTE: _wall_clock(rollout.scenario.day.time_zone), LEVEL: " or ".join(levels)}
    rules = [
        {"record": name, "expr": query, "labels": {FLEET: rollout.fleet}}
        for name, query in records.items()
    ]
    return [{"name": f"fleetplan--{rollout.fleet}", "rules": rules}]


def at_its_level(alert: Alert, watched: WatchedPool) -> Alert:
    """The alert, held to the hours of one level.

    A query that looks back waits until it no longer sees the level before.
    """
    level = watched.rollout
    if len(level.quarter.levels) == 1:
        return alert
    offsets = ["", f" offset {alert.looks_back_minutes}m"] if alert.looks_back_minutes else [""]
    tests = (f"{_series(LEVEL, level)}{offset} == {level.level}" for offset in offsets)
    hours = f"{hours_text(level.demand.hours)} in {level.scenario.day.time_zone}"
    return replace(
        alert,
        expression=" and on () ".join([f"({alert.expression})", *tests]),
        description=f"{alert.description} These figures are for level {level.level}: {hours}.",
        labels=alert.labels | {"level": str(level.level)},
    )


def or_at_its_levels(alert: Alert, by_level: list[tuple[Alert, WatchedPool]]) -> Alert:
    """The whole day's alert, which also fires on each level's own variant of it."""
    queries = [
        at_its_level(variant, level).expression
        for variant, level in by_level
        if (variant.name, variant.labels) == (alert.name, alert.labels)
        and variant.expression != alert.expression
    ]
    either = " or ".join(f"({query})" for query in (alert.expression, *queries))
    return replace(alert, expression=either) if queries else alert


def except_in(alert: Alert, rollout: Rollout, minutes: Minutes) -> Alert:
    if len(rollout.levels) == 1 or not minutes.any():
        return alert
    return replace(
        alert, expression=f"{alert.expression} unless on () ({_within(rollout, minutes)})"
    )


def _wall_clock(time_zone: str) -> str:
    """A query for the local minute of the week.

    Prometheus knows only UTC, so the zone's changes of clock are written out.
    """
    changes = (
        f" + {change.after_s - change.before_s} * (time() >= bool {change.unix_s})"
        for change in clock_changes(time_zone)
    )
    seconds = f"time() + {offset_s(time_zone, first_second())}{''.join(changes)}"
    minutes = f"floor(vector({seconds}) / {SECONDS_PER_MINUTE})".replace("+ -", "- ")
    return f"({minutes} + {EPOCH_MINUTE}) % {MINUTES_PER_WEEK}"


def _within(rollout: Rollout, minutes: Minutes) -> str:
    def test(start: int, length: int, period: int) -> str:
        return f"({_series(MINUTE, rollout)} + {period - start}) % {period} < {length}"

    tests = []
    for days, start, length in repeats_of(spans_of(minutes)):
        if len(days) == DAYS_PER_WEEK:
            tests.append(test(start, length, MINUTES_PER_DAY))
        else:
            tests += [test(day * MINUTES_PER_DAY + start, length, MINUTES_PER_WEEK) for day in days]
    return " or ".join(tests)


def _series(name: str, rollout: Rollout) -> str:
    return f'{name}{{{FLEET}="{rollout.fleet}"}}'
