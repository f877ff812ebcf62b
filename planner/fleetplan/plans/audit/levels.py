"""The audit of the day: every hour's demand, the deadlines, and the hours that are paid for."""

import math
from collections import deque
from collections.abc import Iterator

from fleetplan.plans.money import HourlyUse, Order
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.scenario import Band, Offer, Scenario, periods
from fleetplan.scenario.levels import deadlines_of
from fleetplan.scenario.offers import USUAL_READY_MINUTES
from fleetplan.scenario.profiles import WEEK
from fleetplan.units import (
    GB,
    GIB,
    HOURS_PER_DAY,
    MINUTES_PER_HOUR,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
)

TOLERANCE = 1e-6
WEEKS_QUEUED = 3  # One fills the queue, one is judged, and its deadlines fall in the third.
LEAD_ROUNDING_S = 1
FLEET_KEYS = ("nodes", "pools", "placement", "checks")


def audit_levels(plan: Plan) -> Iterator[str]:
    for number, period in enumerate(plan.periods):
        if period.levels:
            yield from (
                f"{period.period}: {fault}" for fault in _faults(plan.scenario, period, number)
            )
        elif any(band.profile or band.deadline_hours for band in plan.scenario.bands):
            yield f"{period.period} has no levels"


def _faults(scenario: Scenario, period: PlannedPeriod, number: int) -> Iterator[str]:
    if sorted(hour for level in period.levels for hour in level.hours) != list(WEEK):
        yield "the levels do not hold each hour of the week once"
        return
    most = max(sum(level.nodes.values()) for level in period.levels)
    fullest = (level for level in period.levels if sum(level.nodes.values()) == most)
    if not any(
        all(getattr(level, k) == getattr(period, k) for k in FLEET_KEYS) for level in fullest
    ):
        yield "the period's fleet is not that of a level with the most nodes"
    quarter, deadlines = periods(scenario)[number], deadlines_of(scenario)
    for band in scenario.bands:
        sized = [period.levels[n].demand_rps.get(band.name, 0) for n in _level_by_hour(period)]
        asked = _rates(band, quarter.peak_rps[band.name])
        if band.name in deadlines:
            mean_rps = quarter.busiest_mean_rps(band.name)
            arrivals = asked
            if mean_rps is not None and not band.profile and deadlines[band.name] >= HOURS_PER_DAY:
                arrivals = [mean_rps] * len(WEEK)
            if _longest_wait_hours(arrivals, sized) > deadlines[band.name]:
                yield f"{band.name} waits for more than its {deadlines[band.name]:g} h"
        elif short := [hour for hour in WEEK if sized[hour] < asked[hour] * (1 - TOLERANCE)]:
            yield f"{band.name} has more demand in hour {short[0]} than its level is sized for"


def _rates(band: Band, peak_rps: float) -> list[float]:
    profile = band.profile or (1,)
    return [peak_rps * profile[hour % len(profile)] / max(profile) for hour in WEEK]


def _level_by_hour(period: PlannedPeriod) -> list[int]:
    levels = sorted((hour, n) for n, level in enumerate(period.levels) for hour in level.hours)
    return [level for _, level in levels]


def _longest_wait_hours(arrivals: list[float], service: list[float]) -> float:
    """The longest wait in a queue that is served in order, followed minute by minute."""
    if sum(service) < sum(arrivals) * (1 - TOLERANCE):
        return math.inf
    queue: deque[tuple[int, float]] = deque()
    longest, rounding = 0, max(arrivals) * TOLERANCE
    for step in range(WEEKS_QUEUED * len(WEEK) * MINUTES_PER_HOUR):
        hour = step // MINUTES_PER_HOUR % len(WEEK)
        queue.append((step, arrivals[hour]))
        room = service[hour]
        while queue and queue[0][1] <= room + rounding:
            room = max(room - queue.popleft()[1], 0)
        if queue:
            queue[0] = queue[0][0], queue[0][1] - room
            longest = max(longest, step + 1 - queue[0][0])
    return longest / MINUTES_PER_HOUR


def weekly_node_hours(use: HourlyUse, period: PlannedPeriod) -> tuple[float, float]:
    """A week's node-hours in service, and those spent in getting ready."""
    if len(use.nodes_by_level) != len(period.levels):
        return 0, 0
    nodes = [use.nodes_by_level[level] for level in _level_by_hour(period)]
    started = sum(max(count - nodes[hour - 1], 0) for hour, count in enumerate(nodes))
    return sum(nodes), started * use.lead_s / SECONDS_PER_HOUR


def hourly_faults(
    scenario: Scenario, order: Order, offer: Offer, period: PlannedPeriod
) -> Iterator[str]:
    assert order.hourly
    if not offer.is_hourly:
        yield "is paid by the hour, and its offer is not"
    if order.count != max(order.hourly.nodes_by_level, default=0):
        yield "does not count the most nodes that it has at one time"
    if any(0 < nodes < offer.min_order_nodes for nodes in order.hourly.nodes_by_level):
        yield "is outside the offer's sizes at some level"
    minutes = USUAL_READY_MINUTES if offer.ready_minutes is None else offer.ready_minutes
    reading_s = _most_weights_gib(period, order.node_type) * GIB / GB
    reading_s /= scenario.resilience.storage_gb_per_s
    needed_s = SECONDS_PER_MINUTE * minutes + scenario.resilience.startup_s + reading_s
    if order.hourly.lead_s + LEAD_ROUNDING_S < needed_s:
        yield "is asked for too late to serve when its level begins"


def _most_weights_gib(period: PlannedPeriod, node_type: str) -> float:
    """The most weights that any one node of the type holds, at any level."""
    most = 0.0
    for level in period.levels:
        for layout in (layout for layout in level.placement if layout.node_type == node_type):
            held = ((pool, layout.replicas.get(pool.name, 0)) for pool in level.pools)
            gib = sum(p.memory.weights_gib * p.gpus / p.replicas * count for p, count in held)
            most = max(most, gib / layout.nodes_per_replica)
    return most
