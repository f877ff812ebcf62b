"""A plan as tables, and those as CSV."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from fleetplan.inputs.tables import FORMULA_STARTS
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.verdict import Verdict
from fleetplan.reports.sums import racks_used
from fleetplan.scenario.clock import hours_text

Row = dict[str, Any]

TIME_SERIES = {"activity": {"memory_over_time"}}  # too long for one cell
BY_LEVEL = {"hourly": {"nodes_by_level"}}


def table_rows(plan: Plan) -> dict[str, list[Row]]:
    verdict = plan.verdict or Verdict()
    quarters = [_quarter_row(plan, period) for period in plan.periods]
    return {
        "quarters": quarters,
        "fiscal_years": _fiscal_years(quarters),
        "levels": [row for period in plan.periods for row in _level_rows(plan, period)],
        "orders": [
            _flat(order.model_dump(exclude_none=True, exclude=BY_LEVEL)) for order in plan.orders
        ],
        "pools": _with_ones(_by_period(plan, "pools", exclude={"memory"})),
        "placement": _with_ones(_by_period(plan, "placement")),
        "checks": [_with_window_ends(row) for row in _by_period(plan, "checks", TIME_SERIES)],
        "band_costs": [
            {"period": period.period, "band": band, **cost.model_dump()}
            for period in plan.periods
            for band, cost in period.band_costs.items()
        ],
        "precisions": [_flat(_listed(option.model_dump())) for option in plan.alternatives],
        "options": list(_options(plan)),
        "limits": [_listed(limit.model_dump()) for limit in verdict.binding_limits],
        "rejected": _with_ones(
            [_listed(rejection.model_dump(exclude={"missed"})) for rejection in plan.rejected]
        ),
    }


def as_csv(rows: list[Row]) -> str:
    """CSV with a byte-order mark, without which Excel misreads names that are not ASCII."""
    columns, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    cells = ([_digits(row.get(column)) for column in columns] for row in rows)
    csv.writer(text).writerows(map(as_text, line) for line in (columns, *cells))
    return "\ufeff" + text.getvalue()


def _digits(value: Any) -> Any:
    """The value without the noise of binary fractions."""
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.12g}")
    return int(rounded) if rounded.is_integer() else rounded


def as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _quarter_row(plan: Plan, period: PlannedPeriod) -> Row:
    cost = period.cost
    return {
        "period": period.period,
        "fiscal_year": period.fiscal_year,
        **{
            f"nodes_{node_type.name}": period.nodes.get(node_type.name, 0)
            for node_type in plan.scenario.node_types
        },
        **period.model_dump(include={"gpus_used", "gpus_free", "utilisation", "kw", "site_kw"}),
        "cost_discounted": cost.total,
        "cost_amortised": cost.amortised_parts.total,
        **{f"cost_{part}": amount for part, amount in cost.amortised_parts},
        "cash": cost.cash,
        **{f"cash_{part}": amount for part, amount in cost.cash_parts},
        **{f"demand_rps_{band}": rps for band, rps in period.demand_rps.items()},
        **{f"capacity_rps_{band}": period.capacity_rps.get(band, 0) for band in period.demand_rps},
        **{f"demand_users_{band}": users for band, users in period.demand_users.items()},
        **{f"capacity_users_{band}": users for band, users in period.capacity_users.items()},
        **({} if plan.scenario.site.racks is None else {"racks": racks_used(period)}),
    }


def _level_rows(plan: Plan, period: PlannedPeriod) -> Iterator[Row]:
    types = [node_type.name for node_type in plan.scenario.node_types]
    for number, level in enumerate(period.levels):
        yield {
            "period": period.period,
            "level": number,
            "hours_per_week": len(level.hours),
            "when": hours_text(level.hours),
            **{f"nodes_{name}": level.nodes.get(name, 0) for name in types},
            **{f"hourly_nodes_{name}": level.hourly_nodes.get(name, 0) for name in types},
            **{f"demand_rps_{band}": rps for band, rps in level.demand_rps.items()},
            **{
                f"capacity_rps_{band}": level.capacity_rps.get(band, 0) for band in level.demand_rps
            },
        }


def _options(plan: Plan) -> Iterator[Row]:
    """The plan, and each way to do the same job that it was weighed against."""
    if plan.cost:
        totals = plan.cost.model_dump(include={"total", "cash"})
        yield {"option": "plan", **totals, "extra_cost": 0, "gap": plan.cost.gap}
    for name in ("rival", "renting", "one_node_type"):
        if (found := getattr(plan.verdict, name, None)) and found.variation:
            yield {"option": name, **found.variation.model_dump(exclude={"orders"})}
    for provider in plan.unit_costs.providers if plan.unit_costs else ():
        yield {"option": f"provider: {provider.name}", "total": provider.total}


def _fiscal_years(quarters: list[Row]) -> list[Row]:
    years: dict[str, Row] = {}
    for row in quarters:
        year = years.setdefault(row["fiscal_year"], {"fiscal_year": row["fiscal_year"]})
        year |= {
            key: year.get(key, 0) + row[key] for key in row if key.startswith(("cost", "cash"))
        }
    return list(years.values())


def _flat(row: Row, prefix: str = "") -> Row:
    flat: Row = {}
    for key, value in row.items():
        flat |= (
            _flat(value, f"{prefix}{key}_") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _by_period(plan: Plan, key: str, exclude: Any = None) -> list[Row]:
    """The rows of every quarter and level. A further column names the level, if there are any."""
    rows = []
    for period in plan.periods:
        for number, level in enumerate(period.by_level):
            for entry in getattr(level, key):
                cells = _flat(_listed(entry.model_dump(exclude=exclude)))
                cells.pop("level", None)
                place = {"level": number} if period.levels else {}
                rows.append({"period": period.period, **place, **cells})
    return rows


def _with_ones(rows: list[Row]) -> list[Row]:
    """A plan leaves these keys out where they are 1. If any row has one, it is a last column."""
    for key in ("ep", "nodes_per_replica"):
        if any(key in row for row in rows):
            for row in rows:
                row[key] = row.pop(key, 1)
    return rows


def _with_window_ends(check: Row) -> Row:
    """As two numbers, since a pair would be text in a spreadsheet."""
    start_s, end_s = check.pop("worst_window_s") or (None, None)
    return check | {"worst_window_start_s": start_s, "worst_window_end_s": end_s}


def _listed(row: Row) -> Row:
    """What is keyed by the user's names goes in one cell, so that the columns are fixed."""
    for key in {"bands", "replicas", "input_ranges", "last_nodes", "together_with"} & set(row):
        if isinstance(row[key], dict):
            row[key] = "; ".join(f"{name}: {value}" for name, value in row[key].items())
        elif isinstance(row[key], tuple):
            row[key] = "; ".join(row[key])
    return row
