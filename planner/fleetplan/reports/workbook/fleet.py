"""The workbook's later sheets. Formulas name columns by letter, so keep their order."""

from fleetplan.plans.by_level import pools_of
from fleetplan.plans.plan import Plan
from fleetplan.reports import phrases
from fleetplan.reports.actuals import actual_users, actuals_rows
from fleetplan.reports.ledger import Entry, apportioned, discount_factor, quarter_entries
from fleetplan.reports.sums import UnitCost, racks_used
from fleetplan.reports.tenure import TENURES, nodes_by_tenure
from fleetplan.reports.workbook.day import day_sheets
from fleetplan.reports.workbook.users import user_sheets
from fleetplan.reports.workbook.xlsx import (
    DECIMAL,
    PRECISE,
    SHARE,
    WHOLE,
    Cell,
    Column,
    Formula,
    Sheet,
    money_column,
)


def fleet_sheets(plan: Plan) -> list[Sheet]:
    users = user_sheets(phrases.all_checks(plan))
    fleet = [_fleet(plan), *day_sheets(plan), _pools(plan)]
    return [*fleet, *users, _unit_costs(plan), *_futures(plan), *_actuals(plan)]


def _fleet(plan: Plan) -> Sheet:
    nodes, has_racks = nodes_by_tenure(plan), any(period.racks for period in plan.periods)
    used = [
        (kind, node_type.name)
        for kind in TENURES
        for node_type in plan.scenario.node_types
        if any(quarter[kind][node_type.name] for quarter in nodes.values())
    ]
    bands = [band.name for band in plan.scenario.bands]
    closed = [band for band in bands if any(band in period.demand_users for period in plan.periods)]
    columns = [
        Column("Quarter"),
        *(Column(_nodes_heading(kind, name), WHOLE) for kind, name in used),
        *(Column(heading, WHOLE) for heading in ("GPUs paid for", "GPUs used")),
        Column("Utilisation", SHARE),
        Column("kW on site", DECIMAL),
        *([Column("Racks", WHOLE)] if has_racks else []),
        *(Column(f"{w}: {band} (req/s)", DECIMAL) for band in bands for w in ("Peak", "Capacity")),
        *(Column(f"{w}: {band} (users)", WHOLE) for band in closed for w in ("Peak", "Capacity")),
    ]
    rows: list[tuple[Cell, ...]] = [
        (
            period.period,
            *(nodes[period.period][kind][name] for kind, name in used),
            period.gpus_paid,
            period.gpus_used,
            period.utilisation,
            period.site_kw,
            *([racks_used(period)] if has_racks else []),
            *(
                rps.get(band, 0)
                for band in bands
                for rps in (period.demand_rps, period.capacity_rps)
            ),
            *(n.get(band) for band in closed for n in (period.demand_users, period.capacity_users)),
        )
        for period in plan.periods
    ]
    return Sheet("Fleet", columns, rows)


def _nodes_heading(kind: str, node_type: str) -> str:
    return f"{TENURES[kind]} nodes{', at most' if kind == 'hourly' else ''}: {node_type}"


def _pools(plan: Plan) -> Sheet:
    is_wide = any(pool.ep > 1 or pool.nodes_per_replica > 1 for pool in pools_of(plan.periods))
    has_levels = any(period.levels for period in plan.periods)
    columns = [
        *map(Column, ("Quarter", "Pool", "Node type", "Precision")),
        *(Column(heading, WHOLE) for heading in ("TP", "PP", "Replicas", "GPUs")),
        Column("Replicas after a failure", WHOLE),
        Column("Margin", SHARE),
        *map(Column, ("Evidence", "Serves", "Routing")),
        *([Column("EP", WHOLE), Column("Nodes in a replica", WHOLE)] if is_wide else []),
        *([Column("Level", WHOLE)] if has_levels else []),
    ]
    stage_gpus = "MAX(E{row},N{row})" if is_wide else "E{row}"
    rows: list[tuple[Cell, ...]] = [
        (
            period.period,
            pool.name,
            pool.node_type,
            phrases.precision_words(pool),
            pool.tp,
            pool.pp,
            pool.replicas,
            Formula(f"={stage_gpus}*F{{row}}*G{{row}}", pool.gpus),
            pool.replicas_alive,
            pool.margin,
            pool.evidence,
            phrases.serves_words(pool),
            pool.routing_policy,
            *((pool.ep, pool.nodes_per_replica) if is_wide else ()),
            *([number] if has_levels else []),
        )
        for period in plan.periods
        for number, level in enumerate(period.by_level)
        for pool in level.pools
    ]
    return Sheet("Pools", columns, rows)


def _unit_costs(plan: Plan) -> Sheet:
    currency = plan.scenario.currency
    columns = [
        *map(Column, ("Quarter", "Band", "Counted at")),
        money_column(currency, "Cost"),
        *(Column(heading, WHOLE, summed=True) for heading in ("Requests", "Tokens")),
        Column(f"Per 1,000 requests, not discounted ({currency})", PRECISE),
        Column(f"Per million tokens, not discounted ({currency})", PRECISE),
        Column(f"The same, with the capital of nodes in hand ({currency})", PRECISE),
    ]
    return Sheet(
        "Unit costs", columns, [r for entry in quarter_entries(plan) for r in _bands(entry)]
    )


def _bands(entry: Entry) -> list[tuple[Cell, ...]]:
    [period] = entry.periods
    if not period.band_costs:
        return [(period.period, None, "no traffic", entry.cost, *[None] * 5)]
    factor, bands = discount_factor(period.cost), period.band_costs
    costs = apportioned([share.cost * factor for share in bands.values()], entry.cost)
    return [
        (
            period.period,
            band,
            f"{share.rate} demand",
            cost,
            share.requests,
            share.tokens,
            share.per_thousand_requests,
            share.per_million_tokens,
            UnitCost.of([share]).per_million_tokens_with_capital,
        )
        for (band, share), cost in zip(bands.items(), costs, strict=True)
    ]


def _futures(plan: Plan) -> list[Sheet]:
    if not plan.risk:
        return []
    currency, columns = (
        plan.scenario.currency,
        [Column("Future"), Column("Probability", SHARE, True)],
    )
    for who in ("This plan", "Ordering for base alone"):
        names = f"cost ({currency})", f"regret ({currency})", "unserved requests"
        columns += [Column(f"{who}: {name}", WHOLE) for name in names]
        columns.append(money_column(currency, f"{who}: part of expected cost"))
    rows = []
    for future in plan.risk.futures:
        row: list[Cell] = [future.name, future.probability]
        for letter, outcome in (("C", future.planned), ("G", future.base_only)):
            weighted = Formula(f"=B{{row}}*{letter}{{row}}", future.probability * outcome.cost)
            row += [outcome.cost, outcome.regret, outcome.unserved_requests, weighted]
        rows.append(row)
    return [Sheet("Futures", columns, rows)]


def _actuals(plan: Plan) -> list[Sheet]:
    peaks = [Column(f"{name} peak (req/s)", DECIMAL) for name in ("Forecast", "Actual")]
    columns = [Column("Quarter"), Column("Band"), *peaks]
    columns += [Column("Error", SHARE), Column("Nearest future")]
    rows: list[tuple[Cell, ...]] = list(actuals_rows(plan.scenario))
    users = actual_users(plan.scenario)
    if any(forecast is not None for forecast, _ in users):
        columns += [Column(f"{name} peak (users)", WHOLE) for name in ("Forecast", "Actual")]
        rows = [(*row, *counts) for row, counts in zip(rows, users, strict=True)]
    return [Sheet("Last forecast", columns, rows)] if rows else []
