"""The workbook's sheets on levels and hourly nodes. A plan with neither has none."""

from collections.abc import Iterator

from fleetplan.plans.by_level import hourly_orders
from fleetplan.plans.plan import Plan
from fleetplan.reports.sums import order_value
from fleetplan.reports.workbook.xlsx import (
    DECIMAL,
    PRECISE,
    WHOLE,
    Cell,
    Column,
    Formula,
    Sheet,
    money_column,
)
from fleetplan.scenario.clock import hours_text


def day_sheets(plan: Plan) -> Iterator[Sheet]:
    return (sheet for sheet in (_levels(plan), _hourly_bill(plan)) if sheet.rows)


def _levels(plan: Plan) -> Sheet:
    levels = [
        (period.period, n, level)
        for period in plan.periods
        for n, level in enumerate(period.levels)
    ]
    types = list(
        dict.fromkeys(name for *_, level in levels for name, n in level.nodes.items() if n)
    )
    bands = [band.name for band in plan.scenario.bands]
    columns = [
        *(Column("Quarter"), Column("Level", WHOLE)),
        *(Column(f"When ({plan.scenario.day.time_zone})"), Column("Hours a week", WHOLE)),
        *(Column(f"{kind} nodes: {name}", WHOLE) for name in types for kind in ("Base", "Hourly")),
        *(
            Column(f"{w}: {band} (req/s)", DECIMAL)
            for band in bands
            for w in ("Demand", "Capacity")
        ),
    ]
    rows = []
    for quarter, number, level in levels:
        row: list[Cell] = [quarter, number, hours_text(level.hours), len(level.hours)]
        for name in types:
            hourly = level.hourly_nodes.get(name, 0)
            row += [level.nodes.get(name, 0) - hourly, hourly]
        row += [
            rps.get(band, 0) for band in bands for rps in (level.demand_rps, level.capacity_rps)
        ]
        rows.append(row)
    return Sheet("Levels", columns, rows)


def _hourly_bill(plan: Plan) -> Sheet:
    currency = plan.scenario.currency
    columns = [
        *map(Column, ("Quarter", "Node type", "Offer")),
        Column("Most nodes at one time", WHOLE),
        *(Column(f"Node-hours, {what}", DECIMAL, summed=True) for what in ("serving", "starting")),
        Column(f"A node-hour, as paid ({currency})", PRECISE),
        money_column(currency, "Bill"),
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            *(order.ready, order.node_type, order.offer, order.count),
            *(use.node_hours - use.starting_node_hours, use.starting_node_hours),
            order_value([order]) / (use.node_hours or 1),
            Formula("=(E{row}+F{row})*G{row}", order_value([order])),
        )
        for order, use in hourly_orders(plan)
    ]
    return Sheet("Hourly nodes", columns, rows)
