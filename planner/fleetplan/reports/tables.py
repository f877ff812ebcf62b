"""A plan as pandas tables, and those as CSV."""

from typing import Any

import pandas as pd

from fleetplan.planning.plan import Plan, PlannedPeriod

Row = dict[str, Any]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # what a spreadsheet would run


def tables(plan: Plan) -> dict[str, pd.DataFrame]:
    """Quarters, fiscal years, orders, pools, placement, checks, band costs and rejected options."""
    quarters = pd.DataFrame([_quarter_row(plan, period) for period in plan.periods])
    rows: dict[str, list[Row]] = {
        "orders": [order.model_dump() for order in plan.orders],
        "pools": _by_period(plan, "pools", exclude={"memory"}),
        "placement": _by_period(plan, "placement"),
        "checks": _by_period(plan, "checks"),
        "band_costs": [
            {"period": period.period, "band": band, **cost.model_dump()}
            for period in plan.periods
            for band, cost in period.band_costs.items()
        ],
        "precisions": [_listed(option.model_dump()) for option in plan.alternatives],
        "rejected": [_listed(rejection.model_dump()) for rejection in plan.rejected],
    }
    flat = {name: pd.json_normalize(own, sep="_") for name, own in rows.items()}
    return {"quarters": quarters, "fiscal_years": _fiscal_years(quarters), **flat}


def as_csv(table: pd.DataFrame) -> str:
    """With a byte-order mark, without which Excel misreads names that are not ASCII."""
    safe = table.map(as_text).rename(columns=as_text)
    return "\ufeff" + safe.to_csv(index=False, lineterminator="\n", float_format="%.10g")


def as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _quarter_row(plan: Plan, period: PlannedPeriod) -> Row:
    cost = period.cost
    return {
        "period": period.period,
        "fiscal_year": period.fiscal_year,
        **{f"nodes_{t.name}": period.nodes.get(t.name, 0) for t in plan.scenario.node_types},
        **period.model_dump(include={"gpus_used", "gpus_free", "utilisation", "kw", "site_kw"}),
        "cost_discounted": cost.total,
        "cost_amortised": cost.amortised_parts.total,
        **{f"cost_{part}": amount for part, amount in cost.amortised_parts},
        "cash": cost.cash,
        **{f"cash_{part}": amount for part, amount in cost.cash_parts},
        **{f"demand_rps_{band}": rps for band, rps in period.demand_rps.items()},
        **{f"capacity_rps_{band}": period.capacity_rps.get(band, 0) for band in period.demand_rps},
    }


def _fiscal_years(quarters: pd.DataFrame) -> pd.DataFrame:
    if quarters.empty:
        return quarters
    money = [column for column in quarters.columns if column.startswith(("cost", "cash"))]
    return quarters.groupby("fiscal_year", sort=False)[money].sum().reset_index()


def _by_period(plan: Plan, key: str, exclude: set[str] | None = None) -> list[Row]:
    return [
        {"period": period.period, **_listed(entry.model_dump(exclude=exclude))}
        for period in plan.periods
        for entry in getattr(period, key)
    ]


def _listed(row: Row) -> Row:
    """What is keyed by the user's names goes in one cell, so that the columns are fixed."""
    for key in {"bands", "replicas", "input_ranges", "last_nodes"} & set(row):
        if isinstance(row[key], dict):
            row[key] = "; ".join(f"{name}: {value}" for name, value in row[key].items())
        elif isinstance(row[key], tuple):
            row[key] = "; ".join(row[key])
    return row
