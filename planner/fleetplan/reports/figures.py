"""The page's charts, from a plan."""

from collections.abc import Iterator
from itertools import accumulate

from fleetplan.plans.by_level import hourly_orders
from fleetplan.plans.fleet import Check, Pool
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.risk import Risk
from fleetplan.plans.words import node_words, value_words
from fleetplan.reports import phrases
from fleetplan.reports.charts import Bar, Columns, Mark, Series, stacked_columns
from fleetplan.reports.formats import figure, whole
from fleetplan.reports.latency_rows import LatencyRow, latency_rows, share_of_limit
from fleetplan.reports.ledger import quarter_entries
from fleetplan.reports.phrases import STEP_MEANINGS
from fleetplan.reports.precisions import alternative_words
from fleetplan.reports.remarks import future_words
from fleetplan.reports.sums import PART_NAMES, SOURCE_NAMES, gpus_by_source

SOURCE_COLOURS = {
    "held": "grey",
    "buy": "blue",
    "reserve": "sky",
    "rent": "orange",
    "hourly": "yellow",
}
PART_COLOURS = {
    "hardware": "blue",
    "rent": "orange",
    "power": "green",
    "upkeep": "pink",
    "colocation": "sky",
}
STATE_NAMES = {"healthy": "with all nodes up", "degraded": "after a failure"}
STATE_COLOURS = {"healthy": "sky", "degraded": "blue"}
METRIC_MEANINGS = {
    "ttft_ms": "wait for the first word",
    "tpot_ms": "pace of the answer",
    "itl_ms": "pause within the answer",
    "e2e_ms": "time to the whole answer",
    "error_rate": "requests refused",
    "mean_reply_ms": "keeps the users' promised rate",
}


def supply_chart(plan: Plan) -> Columns:
    series = [
        Series(SOURCE_NAMES[source], SOURCE_COLOURS[source], gpus)
        for source, gpus in gpus_by_source(plan).items()
    ]
    title = "GPUs in service at the busiest hour" if hourly_orders(plan) else "GPUs in service"
    return stacked_columns(title, _quarters(plan), series, whole)


def demand_charts(plan: Plan) -> Iterator[Columns]:
    for band in plan.scenario.bands:
        is_of_users = all(band.name in period.demand_users for period in plan.periods)
        pairs = [
            (period.demand_users, period.capacity_users)
            if is_of_users
            else (period.demand_rps, period.capacity_rps)
            for period in plan.periods
        ]
        demand, capacity = ([pair[n].get(band.name, 0) for pair in pairs] for n in (0, 1))
        spare = [max(most - rps, 0) for most, rps in zip(capacity, demand, strict=True)]
        spare = [round(users) for users in spare] if is_of_users else spare
        series = [
            Series(f"Peak {figure(demand[-1])}", "blue", demand),
            Series(f"Spare {figure(spare[-1])}", "pale", spare),
        ]
        unit = "users at once" if is_of_users else "requests a second"
        yield stacked_columns(f"{band.name}, {unit}", _quarters(plan), series)


def cost_charts(plan: Plan) -> Iterator[Columns]:
    """The chart of cost by quarter, and that of cash where it differs."""
    entries = quarter_entries(plan)
    views = {"Cost": [entry.cost_parts for entry in entries]}
    if any(entry.cash != entry.cost for entry in entries):
        views["Cash"] = [entry.cash_parts for entry in entries]
    for title, parts in views.items():
        series = [
            Series(name, PART_COLOURS[key], [quarter[key] for quarter in parts])
            for key, name in PART_NAMES.items()
        ]
        heading = f"{title} by quarter, {plan.scenario.currency}"
        yield stacked_columns(heading, _quarters(plan), series)


def future_bars(plan: Plan, risk: Risk) -> Iterator[Bar]:
    dearest = max(future.planned.cost for future in risk.futures) or 1
    for future in risk.futures:
        pieces = [Mark("", 100 * future.planned.cost / dearest, "blue")]
        yield Bar(
            future.name, f"{future.probability:.0%} likely", pieces, future_words(plan, future)
        )


def precision_bars(plan: Plan) -> Iterator[Bar]:
    dearest = max((alternative.total or 0 for alternative in plan.alternatives), default=0) or 1
    for option in sorted(
        plan.alternatives, key=lambda alternative: (alternative.total is None, alternative.total)
    ):
        formats, cost, verdict = alternative_words(plan, option)
        colour = "blue" if option.chosen else "pale" if option.reason else "grey"
        pieces = [] if option.total is None else [Mark("", 100 * option.total / dearest, colour)]
        ends = f"ends with {node_words(option.last_nodes)}" if option.last_nodes else ""
        value = (
            "; ".join(filter(None, (f"{plan.scenario.currency} {cost}", verdict, ends)))
            if cost
            else f"{'Not known' if option.status == 'unfinished' else 'Not possible'}: {verdict}"
        )
        yield Bar(option.name, formats, pieces, value)


def latency_bars(plan: Plan) -> Iterator[tuple[LatencyRow, str, list[Bar]]]:
    """Each limit, what it means, and a bar for each state, whose full width is the limit."""
    for row in latency_rows(phrases.all_checks(plan)):
        checks = [row.worst[state] for state in ("healthy", "degraded") if state in row.worst]
        yield row, METRIC_MEANINGS[row.metric], [_latency_bar(check) for check in checks]


def memory_bars(plan: Plan, pools: list[Pool]) -> Iterator[Bar]:
    gib = {
        node_type.name: plan.scenario.gpu_of(node_type).memory_gib
        for node_type in plan.scenario.node_types
    }
    widest = max((gib[pool.node_type] for pool in pools), default=1)
    for pool in pools:
        fit, card_gib = pool.memory, gib[pool.node_type]
        cache_gib = fit.kv_gib + fit.state_gib
        parts = {
            "blue": fit.weights_gib,
            "orange": cache_gib,
            "grey": fit.activation_gib + fit.non_torch_gib + fit.cuda_graph_gib,
        }
        parts["pale"] = max(card_gib - sum(parts.values()), 0)
        pieces = [Mark(whole(size), 100 * size / widest, colour) for colour, size in parts.items()]
        value = (
            f"Weights {whole(fit.weights_gib)} and cache {whole(cache_gib)} of {whole(card_gib)} "
            f"GiB; a replica caches {pool.replica_kv_tokens:,} tokens"
        )
        yield Bar(
            pool.name,
            f"{pool.node_type}, {pool.precision}, {phrases.split_words(pool.parallelism)}",
            pieces,
            value,
        )


def step_bars(period: PlannedPeriod) -> Iterator[Bar]:
    """A staircase that ends at the GPUs paid for."""
    steps = period.gpu_steps
    tops = list(accumulate(step.gpus for step in steps))
    widest, paid = max([1, *tops]), period.gpus_paid
    for step, top in zip(steps, tops, strict=True):
        pieces = [Mark("", 100 * abs(step.gpus) / widest, "sky")]
        value = f"{step.gpus:,.1f} GPUs, {step.gpus / max(paid, 1):.0%}"
        start = 100 * min(top, top - step.gpus) / widest
        yield Bar(step.name.capitalize(), STEP_MEANINGS.get(step.name, ""), pieces, value, start)
    if steps:
        yield Bar("Paid for", "", [Mark("", 100 * paid / widest, "blue")], f"{paid:,} GPUs")


def _latency_bar(check: Check) -> Bar:
    value = (
        "none" if check.value is None and check.passed else value_words(check.metric, check.value)
    )
    value += f" {STATE_NAMES[check.state]}"
    if check.worst_minute is not None:
        value += f"; {value_words(check.metric, check.worst_minute)} in the worst minute"
    colour = STATE_COLOURS[check.state] if check.passed else "red"
    pieces = [Mark("", 100 * min(share_of_limit(check), 1), colour)]
    return Bar(check.state, "", pieces, value if check.passed else f"{value} FAILS")


def _quarters(plan: Plan) -> list[str]:
    return [period.period for period in plan.periods]
