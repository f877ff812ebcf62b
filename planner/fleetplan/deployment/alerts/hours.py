"""The level in force, as recording rules, and alerts that hold only in some hours."""

from dataclasses import replace
from typing import Any

from fleetplan.deployment.alerts.watched_pool import Alert, Watch
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.schedule.clock import (
    DAY,
    EPOCH,
    MINUTE_S,
    WEEK,
    Minutes,
    clock_changes,
    first_second,
    minutes_of,
    offset_s,
    repeats_of,
    spans_of,
)
from fleetplan.scenario.clock import hours_text
from fleetplan.units import DAYS_PER_WEEK

FLEET = "fleetplan_fleet"
MINUTE, LEVEL = "fleetplan:minute_of_week", "fleetplan:level"


def clock_groups(rollout: Rollout) -> list[dict[str, Any]]:
    if len(rollout.levels) == 1:
        return []
    levels = (
        f"(vector({own.level}) and on () ({_within(rollout, minutes_of(own.demand.hours))}))"
        for own in rollout.levels
    )
    records = {MINUTE: _wall_clock(rollout.scenario.day.time_zone), LEVEL: " or ".join(levels)}
    rules = [
        {"record": name, "expr": query, "labels": {FLEET: rollout.fleet}}
        for name, query in records.items()
    ]
    return [{"name": f"fleetplan--{rollout.fleet}", "rules": rules}]


def at_its_level(alert: Alert, watch: Watch) -> Alert:
    """A query that looks back waits until it no longer sees the level before."""
    level = watch.rollout
    if len(level.whole.levels) == 1:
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


def or_at_its_levels(alert: Alert, by_level: list[tuple[Alert, Watch]]) -> Alert:
    """It stays one alert, which also fires on each level's own form of it."""
    queries = [
        at_its_level(own, level).expression
        for own, level in by_level
        if (own.name, own.labels) == (alert.name, alert.labels)
        and own.expression != alert.expression
    ]
    either = " or ".join(f"({own})" for own in (alert.expression, *queries))
    return replace(alert, expression=either) if queries else alert


def except_in(alert: Alert, rollout: Rollout, minutes: Minutes) -> Alert:
    if len(rollout.levels) == 1 or not minutes.any():
        return alert
    return replace(
        alert, expression=f"{alert.expression} unless on () ({_within(rollout, minutes)})"
    )


def _wall_clock(time_zone: str) -> str:
    """Prometheus knows only UTC, so the zone's changes of clock are written out."""
    changes = (
        f" + {own.after_s - own.before_s} * (time() >= bool {own.unix_s})"
        for own in clock_changes(time_zone)
    )
    seconds = f"time() + {offset_s(time_zone, first_second())}{''.join(changes)}"
    return f"(floor(vector({seconds}) / {MINUTE_S}) + {EPOCH}) % {WEEK}".replace("+ -", "- ")


def _within(rollout: Rollout, minutes: Minutes) -> str:
    def test(start: int, length: int, period: int) -> str:
        return f"({_series(MINUTE, rollout)} + {period - start}) % {period} < {length}"

    tests = []
    for days, start, length in repeats_of(spans_of(minutes)):
        if len(days) == DAYS_PER_WEEK:
            tests.append(test(start, length, DAY))
        else:
            tests += [test(day * DAY + start, length, WEEK) for day in days]
    return " or ".join(tests)


def _series(name: str, rollout: Rollout) -> str:
    return f'{name}{{{FLEET}="{rollout.fleet}"}}'
