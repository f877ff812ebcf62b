"""The two totals, cost and cash: what each means, and the tables that add up to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fleetplan.plans.by_level import hourly_orders
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted, money, node_words
from fleetplan.reports import phrases
from fleetplan.reports.formats import Table, percent, whole
from fleetplan.reports.ledger import Entry, merged, quarter_entries, year_entries
from fleetplan.reports.sums import PART_NAMES, racks_used
from fleetplan.reports.tenure import TENURES, Tenures, nodes_by_tenure
from fleetplan.units import QUARTERS_PER_YEAR

MOST_YEARS_LISTED = 6  # so that the first page stays one sheet


class Total(NamedTuple):
    name: str
    amount: float
    meaning: str


def totals(plan: Plan) -> tuple[Total, Total]:
    assert plan.cost
    return (
        Total("Cost", plan.cost.total, _cost_meaning(plan)),
        Total("Cash", plan.cost.cash, _cash_meaning(plan)),
    )


def _cost_meaning(plan: Plan) -> str:
    words = f"The running costs of {counted(len(plan.periods), 'quarter')}"
    if any(order.kind == "buy" for order in plan.orders):
        words += ", plus their share of each purchase, which is spread over its life"
    if rate := plan.scenario.finance.discount_rate:
        words += f"; discounted at {percent(rate)} a year"
    if plan.risk:
        return f"{words}. Both totals are for the base future, in which the forecast holds."
    return f"{words}."


def _cash_meaning(plan: Plan) -> str:
    assert plan.cost
    words = f"What leaves the bank by the end of {plan.periods[-1].period}"
    if any(order.kind == "buy" for order in plan.orders):
        words += ", with purchases as paid"
    if later := round(plan.cost.committed_after_horizon):
        return (
            f"{words}. A further {phrases.priced(plan, later)} is committed, and falls due later."
        )
    return f"{words}."


def brief_table(plan: Plan) -> Table:
    """The totals by fiscal year, or by quarter within one year. Late years may share a row."""
    years = year_entries(plan)
    if len(years) == 1 and len(plan.periods) > 1:
        quarters = {entry.periods[0].period: entry for entry in quarter_entries(plan)}
        table = _nodes_table(plan, "Quarter", quarters)
        assert table.total
        return replace(table, total=[f"Total, {next(iter(years))}", *table.total[1:]])
    entries = list(years.values())
    if len(entries) > MOST_YEARS_LISTED:
        entries[MOST_YEARS_LISTED - 1 :] = [merged(entries[MOST_YEARS_LISTED - 1 :])]
    return _nodes_table(plan, "Fiscal year", {_years_words(entry): entry for entry in entries})


def years_table(plan: Plan) -> Table:
    entries = year_entries(plan).values()
    return _nodes_table(plan, "Fiscal year", {_years_words(entry): entry for entry in entries})


def _nodes_table(plan: Plan, heading: str, entries: Mapping[str, Entry]) -> Table:
    nodes = nodes_by_tenure(plan)
    cells = [
        [name, *(_count_words(entry, nodes, kind) for kind in TENURES)]
        for name, entry in entries.items()
    ]
    headings = [heading, *(f">{name} nodes" for name in TENURES.values())]
    return with_totals(plan, headings, cells, list(entries.values()))


def quarters_table(plan: Plan) -> Table:
    entries, nodes = quarter_entries(plan), nodes_by_tenure(plan)
    has_site = any(period.site_kw for period in plan.periods)
    cells = [
        [
            period.period,
            *tenure_cells(nodes[period.period]),
            whole(period.gpus_paid),
            f"{period.utilisation:.0%}",
            whole(period.site_kw) if has_site else "",
            whole(racks_used(period)) if period.racks else "",
        ]
        for period in plan.periods
    ]
    gpus = ">GPUs at most" if hourly_orders(plan) else ">GPUs"
    headings = ["Quarter", *TENURES.values(), gpus, ">Utilisation", ">kW on site", ">Racks"]
    return with_totals(plan, headings, cells, entries)


def parts_table(plan: Plan) -> Table:
    whole_plan = merged(quarter_entries(plan))
    parts = {
        name: Entry((), {part: whole_plan.cost_parts[part]}, {part: whole_plan.cash_parts[part]})
        for part, name in PART_NAMES.items()
    }
    paid = {name: entry for name, entry in parts.items() if entry.cost or entry.cash}
    return with_totals(plan, ["Spent on"], [[name] for name in paid], list(paid.values()))


def with_totals(
    plan: Plan, headings: Sequence[str], cells: Sequence[Sequence[str]], entries: Sequence[Entry]
) -> Table:
    """Each row gains its entry's cost and cash."""
    currency, total = plan.scenario.currency, merged(entries)
    rows = [
        [*row, money(entry.cost), money(entry.cash)]
        for row, entry in zip(cells, entries, strict=True)
    ]
    last = ["Total", *[""] * (len(headings) - 1), money(total.cost), money(total.cash)]
    headings = [*headings, f">Cost ({currency})", f">Cash ({currency})"]
    return Table(headings, rows, last if len(rows) > 1 else None)


def tenure_cells(nodes: Tenures) -> list[str]:
    cells = {kind: node_words(counts) for kind, counts in nodes.items() if counts.total()}
    if "hourly" in cells:
        cells["hourly"] = f"up to {cells['hourly']}"
    return [cells.get(kind, "") for kind in TENURES]


def _years_words(entry: Entry) -> str:
    first, last = entry.periods[0].fiscal_year, entry.periods[-1].fiscal_year
    if first != last:
        return f"{first} to {last}"
    if len(entry.periods) < QUARTERS_PER_YEAR:
        return f"{first} ({counted(len(entry.periods), 'quarter')})"
    return first


def _count_words(entry: Entry, nodes: Mapping[str, Tenures], kind: str) -> str:
    counts = [nodes[period.period][kind].total() for period in entry.periods]
    if not max(counts):
        return ""
    is_steady = kind != "hourly" and min(counts) == max(counts)
    return whole(counts[0]) if is_steady else f"up to {max(counts):,}"
