"""A plan's day in charts and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleetplan.plans.by_level import base_nodes, hourly_orders
from fleetplan.plans.plan import Level, Plan, PlannedPeriod
from fleetplan.plans.words import is_unnamed, money, node_words
from fleetplan.reports.charts import Columns, Series, stacked_columns
from fleetplan.reports.day_words import brief_hours, first_day
from fleetplan.reports.formats import Table, figure, whole
from fleetplan.reports.ledger import apportioned
from fleetplan.reports.sums import order_value
from fleetplan.scenario import Band
from fleetplan.scenario.clock import DAYS, WEEKDAYS, hours_text
from fleetplan.scenario.horizon import period_named
from fleetplan.scenario.levels import deadlines_of, shape_in
from fleetplan.scenario.profiles import WEEK
from fleetplan.units import HOURS_PER_DAY

HOURS_BETWEEN_TICKS = {"wide": 3, "narrow": 6}
NOON = 12


@dataclass(frozen=True)
class Day:
    period: PlannedPeriod
    name: str
    nodes: list[Columns]
    """Of the busiest day; and of the week, where its days differ."""
    demand: list[Columns]


def days(plan: Plan) -> list[Day]:
    """The charts of the first quarter with traffic, and of the largest if that is another."""
    if not (first := first_day(plan)):
        return []
    largest = max(plan.periods, key=lambda period: period.gpus_used)
    return [
        _day(plan, period) for period in {first.period: first, largest.period: largest}.values()
    ]


def _day(plan: Plan, period: PlannedPeriod) -> Day:
    by_hour = {hour: level for level in period.levels for hour in level.hours}
    week = [WEEK[first : first + HOURS_PER_DAY] for first in WEEK[::HOURS_PER_DAY]]
    # Levels come from the heaviest down, so of days with as many nodes the heavier has lower ones.
    ranks = [[period.levels.index(by_hour[hour]) for hour in day] for day in week]
    paid = [sum(sum(by_hour[hour].nodes.values()) for hour in day) for day in week]
    busiest = max(range(len(week)), key=lambda day: (paid[day], -sum(ranks[day])))
    is_weekly = any(rank != ranks[0] for rank in ranks)
    name = f"on {WEEKDAYS[busiest]}, the busiest day" if is_weekly else "every day"
    hours = week[busiest]
    nodes = [_nodes_chart(f"Nodes {name}", period, by_hour, hours)]
    if len(set(paid)) > 1:
        nodes.append(_nodes_chart("Nodes through the week", period, by_hour, WEEK))
    bands = (band for band in plan.scenario.bands if period.demand_rps.get(band.name))
    demand = [_demand_chart(plan, period, band, by_hour, hours) for band in bands]
    return Day(period, name, nodes, demand)


def _nodes_chart(
    title: str, period: PlannedPeriod, by_hour: dict[int, Level], hours: range
) -> Columns:
    series = [
        Series("Base", "blue", [base_nodes(period).total()] * len(hours)),
        Series("Hourly", "orange", [sum(by_hour[h].hourly_nodes.values()) for h in hours]),
    ]
    return _by_hour(title, hours, series)


def _demand_chart(
    plan: Plan, period: PlannedPeriod, band: Band, by_hour: dict[int, Level], hours: range
) -> Columns:
    is_of_users = band.name in period.demand_users
    levels = (by_hour[hour] for hour in hours)
    planned = [
        (level.demand_users if is_of_users else level.demand_rps).get(band.name, 0)
        for level in levels
    ]
    if band.name in deadlines_of(plan.scenario):
        series = [Series("Fed", "green", planned)]
    else:
        peak = (period.demand_users if is_of_users else period.demand_rps)[band.name]
        shape = shape_in(band, period_named(plan.scenario, period.period))
        demand = [peak * shape[hour] for hour in hours]
        above = [
            max(round(most - asked, 6), 0) for most, asked in zip(planned, demand, strict=True)
        ]
        series = [Series("Demand", "blue", demand), Series("Planned", "pale", above)]
    unit = "users at once" if is_of_users else "requests a second"
    return _by_hour(f"{band.name}, {unit}", hours, series)


def _by_hour(title: str, hours: range, series: Sequence[Series]) -> Columns:
    """A day is marked from midnight, and a week at each noon."""
    is_week = len(hours) > HOURS_PER_DAY
    times = [divmod(hour, HOURS_PER_DAY) for hour in hours]
    names = [f"{DAYS[day]} {hour:02}:00" if is_week else f"{hour:02}:00" for day, hour in times]
    chart = stacked_columns(title, names, series, figure, has_totals=False)
    columns = []
    for column, (day, hour) in zip(chart.columns, times, strict=True):
        ticks = [width for width, step in HOURS_BETWEEN_TICKS.items() if hour % step == 0]
        if is_week:
            ticks = list(HOURS_BETWEEN_TICKS) if hour == NOON else []
        name = DAYS[day] if is_week and ticks else column.name
        columns.append(replace(column, name=name, shown_when=" ".join(["hour", *ticks])))
    return replace(chart, columns=columns)


def levels_table(period: PlannedPeriod, is_brief: bool = False) -> Table:
    """A brief one fits a terminal."""
    rows = [
        [
            str(number),
            brief_hours(level.hours) if is_brief else hours_text(level.hours),
            "" if is_brief else whole(len(level.hours)),
            demand_words(level),
            node_words(base_nodes(period)) if base_nodes(period) else "",
            node_words(level.hourly_nodes) if any(level.hourly_nodes.values()) else "",
            ""
            if is_brief
            else ", ".join(f"{pool.replicas:,} of {pool.name}" for pool in level.pools),
        ]
        for number, level in enumerate(period.levels)
    ]
    when = f"When, in {period.period}" if is_brief else "When"
    headings = ["Level", when, ">Hours a week", "Requests a second", ">Base", ">Hourly"]
    return Table([*headings, "Replicas"], rows)


def demand_words(level: Level) -> str:
    rates = {band: figure(rps) for band, rps in level.demand_rps.items() if rps}
    words = rates.values() if is_unnamed(level.demand_rps) else map(" ".join, rates.items())
    return ", ".join(words) or "none"


def hourly_table(plan: Plan) -> Table:
    orders = hourly_orders(plan)
    bills = _adding_up([order_value([order]) for order, _ in orders])
    hours = _adding_up([use.node_hours for _, use in orders])
    starting = _adding_up([use.starting_node_hours for _, use in orders])
    rows = [
        [order.ready, f"{order.node_type}, {order.offer}", whole(order.count), *map(money, amounts)]
        for (order, _), *amounts in zip(orders, hours, starting, bills, strict=True)
    ]
    headings = ["Quarter", "Offer", ">Most nodes", ">Node-hours", ">Of them, starting"]
    total = ["Total", "", "", *(money(sum(column)) for column in (hours, starting, bills))]
    return Table(
        [*headings, f">Bill ({plan.scenario.currency})"], rows, total if rows[1:] else None
    )


def _adding_up(amounts: list[float]) -> list[int]:
    return apportioned(amounts, round(sum(amounts)))
