"""What the simulated prefix caches hit, and what holds their memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.plans.by_level import checks_of
from fleetplan.plans.fleet import Activity, Check, State
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.words import failure_words, hit_words
from fleetplan.reports.charts import Columns, Series, stacked_columns
from fleetplan.reports.formats import Point, Table, brief, figure
from fleetplan.scenario import Scenario
from fleetplan.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE

MOST_POOLS_DESCRIBED = 2
LONGEST_IN_MINUTES_S = 3 * SECONDS_PER_HOUR
STATE_HEADINGS = {"healthy": "all up", "degraded": "after a failure"}
HEADINGS = (
    *("Pool", "State", ">Hit rate", ">From host memory"),
    *(">Active tokens", ">Retained tokens", ">Room"),
)


class CacheRow(NamedTuple):
    period: str
    pool: str
    state: State
    activity: Activity


def cache_rows(checks: Sequence[Check]) -> list[CacheRow]:
    """The pools whose caches are simulated, each at the level where it serves the most."""
    rows: dict[object, CacheRow] = {}
    for check in checks:
        if check.pool and check.activity and check.activity.retained_tokens:
            row = CacheRow(check.period, check.pool, check.state, check.activity)
            other = rows.get(key := (check.period, check.pool, check.state), row)
            rows[key] = max(row, other, key=lambda entry: entry.activity.goodput_rps)
    return list(rows.values())


def cache_point(scenario: Scenario, checks: Sequence[Check]) -> Iterator[Point]:
    """The hit rates of the largest cached pools, in the last quarter that has any."""
    if not (rows := cache_rows(checks)):
        return
    by_pool: dict[str, dict[State, Activity]] = {}
    for row in sorted(rows, key=lambda row: -row.activity.replicas):
        if row.period == rows[-1].period:
            by_pool.setdefault(row.pool, {})[row.state] = row.activity
    pools = list(by_pool)[:MOST_POOLS_DESCRIBED]
    has_quarters = len({check.period for check in checks}) > 1
    when = f" in {rows[-1].period}" if has_quarters else ""
    sentences = (_sentence(scenario, f"{pool}{when}", by_pool[pool]) for pool in pools)
    yield Point("Prefix cache", " ".join(sentences))


def cache_table(period: PlannedPeriod) -> Table:
    rows = [
        [
            *(pool, STATE_HEADINGS[state], hit_words(activity.prefix_hit_rate)),
            "" if activity.host_hit_rate is None else hit_words(activity.host_hit_rate),
            *(brief(activity.resident_tokens.p50), brief(activity.retained_tokens.p50)),
            brief(activity.resident_tokens.limit),
        ]
        for _, pool, state, activity in cache_rows(checks_of([period]))
        if activity.retained_tokens
    ]
    return Table(HEADINGS, rows)


def memory_charts(period: PlannedPeriod) -> Iterator[Columns]:
    """A chart of each pool's cache, in the state that the pool is sized for."""
    rows = sorted(cache_rows(checks_of([period])), key=lambda row: row.state == "degraded")
    for row in {row.pool: row for row in rows if row.activity.memory_over_time}.values():
        points, room = row.activity.memory_over_time, row.activity.resident_tokens.limit
        free = [max(room - point.active_tokens - point.retained_tokens, 0) for point in points]
        series = [
            Series("Active", "blue", [point.active_tokens for point in points]),
            Series("Retained", "sky", [point.retained_tokens for point in points]),
            Series("Free", "pale", free),
        ]
        title = f"{row.pool}, {STATE_HEADINGS[row.state]}: tokens in one replica's cache"
        times = [_clock_words(point.time_s, points[-1].time_s) for point in points]
        yield stacked_columns(title, times, series, has_totals=False)


def _sentence(scenario: Scenario, where: str, states: dict[State, Activity]) -> str:
    usual = states.get("healthy") or states["degraded"]
    words = f"{hit_words(usual.prefix_hit_rate)} of prompt tokens are found cached in {where}"
    if usual.host_hit_rate is not None:
        words += f" ({hit_words(usual.host_hit_rate)} in host memory)"
    if failed := states.get("degraded"):
        lost = failure_words(scenario.resilience)
        words += f", or {hit_words(failed.prefix_hit_rate)} with {lost} down"
    assert usual.retained_tokens
    return (
        f"{words}. Of a replica's {brief(usual.resident_tokens.limit)} tokens, running requests "
        f"typically hold {brief(usual.resident_tokens.p50)} and finished ones "
        f"{brief(usual.retained_tokens.p50)}."
    )


def _clock_words(time_s: float, last_s: float) -> str:
    unit, size_s = (
        ("min", SECONDS_PER_MINUTE) if last_s < LONGEST_IN_MINUTES_S else ("h", SECONDS_PER_HOUR)
    )
    return f"{figure(round(time_s / size_s, 1))} {unit}"
