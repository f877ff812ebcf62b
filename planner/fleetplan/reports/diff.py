"""What differs between two plans."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import dropwhile
from typing import Any

from fleetplan.inputs.section import Section
from fleetplan.plans.by_level import base_nodes, hourly_nodes, largest_pools
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.users import cache_activities
from fleetplan.plans.words import hit_words
from fleetplan.reports import phrases
from fleetplan.reports.day_words import fleet_words
from fleetplan.reports.input_diff import Change, change, changed_inputs
from fleetplan.scenario.clock import hours_text

MONEY_DIGITS = 2


class CostChange(Section):
    before: float | None
    """Null where there is no fleet."""
    after: float | None
    difference: float | None
    """Null also where the currencies differ."""


class PlanDiff(Section):
    changed: bool
    currencies: tuple[str, str]
    inputs: tuple[Change, ...]
    """Named by their keys, as `--set` takes them."""
    quarters: tuple[Change, ...]
    """Those that only one plan has. Nodes, pools and costs are compared in the others."""
    orders: tuple[Change, ...]
    nodes: tuple[Change, ...]
    pools: tuple[Change, ...]
    costs: tuple[Change, ...]
    total: CostChange
    cash: CostChange
    expected: CostChange
    """Over the futures; the total, for a plan that has none."""
    shared_quarters: CostChange | None
    """Where the horizons differ: the amortised cost of the quarters in both, not discounted."""
    shared_cash: CostChange | None
    """Likewise, the cash of those quarters."""
    shared_with_capital: CostChange | None
    """Likewise, their cost with the depreciation and interest on the nodes in hand. Null also
    where a plan does not have that figure."""
    shared_periods: tuple[str, ...]
    """The quarters in both."""
    notes: tuple[str, ...]


def diff_plans(old: Plan, new: Plan) -> PlanDiff:
    before, after = ({period.period: period for period in plan.periods} for plan in (old, new))
    shared = [(before[name], after[name]) for name in after if name in before]
    # The orders of quarters that have passed since the old plan were placed, and not dropped.
    ahead = {**after, **dict.fromkeys(dropwhile(lambda n: shared and n not in after, before))}
    changes = {
        "inputs": list(changed_inputs(old.scenario, new.scenario)),
        "quarters": list(_changes(_only_in(before, after), _only_in(after, before))),
        "orders": [c for n in ahead for c in _changes(_orders(old, n), _orders(new, n), n)],
        "nodes": [c for a, b in shared for c in _changes(_nodes(a), _nodes(b), a.period)],
        "pools": [c for a, b in shared for c in _pool_changes(a, b)],
        "costs": [c for a, b in shared for c in _changes(_costs(a), _costs(b), a.period)],
    }
    in_both = [period.period for period, _ in shared]

    def over_both(amount: Callable[[PlannedPeriod], float]) -> CostChange | None:
        def total(plan: Plan) -> float:
            return sum(amount(period) for period in plan.periods if period.period in in_both)

        return _cost_change(old, new, total) if shared and changes["quarters"] else None

    return PlanDiff(
        changed=any(changes.values()),
        currencies=(old.scenario.currency, new.scenario.currency),
        **changes,
        total=_cost_change(old, new, lambda plan: plan.cost.total if plan.cost else None),
        cash=_cost_change(old, new, lambda plan: plan.cost.cash if plan.cost else None),
        expected=_cost_change(old, new, _expected_cost),
        shared_quarters=over_both(lambda period: period.cost.amortised_parts.total),
        shared_cash=over_both(lambda period: period.cost.cash),
        shared_with_capital=over_both(_with_capital) if old.unit_costs and new.unit_costs else None,
        shared_periods=in_both,
        notes=tuple(_notes(old, new)),
    )


def _with_capital(period: PlannedPeriod) -> float:
    return period.cost.amortised_parts.total + period.held_capital


def _notes(old: Plan, new: Plan) -> Iterator[str]:
    before, after = (
        {
            node_type.name: node_type.holdings
            for node_type in plan.scenario.node_types
            if node_type.holdings
        }
        for plan in (old, new)
    )
    if before != after:
        yield "The nodes in hand differ, and neither plan counts what was already paid for its own."


def _cost_change(old: Plan, new: Plan, amount: Callable[[Plan], float | None]) -> CostChange:
    before, after = amount(old), amount(new)
    if before is None or after is None or old.scenario.currency != new.scenario.currency:
        return CostChange(before=before, after=after, difference=None)
    return CostChange(before=before, after=after, difference=round(after - before, MONEY_DIGITS))


def _expected_cost(plan: Plan) -> float | None:
    return plan.risk.expected_cost if plan.risk else plan.cost.total if plan.cost else None


def _only_in(periods: dict[str, PlannedPeriod], other: dict[str, PlannedPeriod]) -> dict[str, str]:
    return {
        name: fleet_words(period.nodes, hourly_nodes(period))
        for name, period in periods.items()
        if name not in other
    }


def _changes(
    before: Mapping[str, Any], after: Mapping[str, Any], period: str | None = None
) -> Iterator[Change]:
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            yield change(key, before.get(key), after.get(key), period)


def _orders(plan: Plan, period: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for placed in (order for order in plan.orders if order.period == period):
        offer = f" ({placed.offer})" if placed.offer != placed.kind else ""
        ready = f" for {placed.ready}" if placed.ready != period else ""
        what = f"{placed.kind} {placed.node_type}{offer}{ready}"
        if placed.hourly:
            counts[f"{what} by the hour, at most"] += placed.count
            counts[f"{what} by the hour, node-hours"] += round(placed.hourly.node_hours)
        else:
            counts[what] += placed.count
    return counts


def _nodes(period: PlannedPeriod) -> dict[str, int]:
    """The base, and the hourly nodes by when they run, since levels are only numbered."""
    hours: dict[tuple[str, int], list[int]] = {}
    for level in period.levels:
        for name, count in level.hourly_nodes.items():
            hours.setdefault((name, count), []).extend(level.hours)
    hourly = {f"{name}, hourly, {hours_text(when)}": n for (name, n), when in hours.items() if n}
    return {**base_nodes(period), **hourly}


def _pool_changes(old: PlannedPeriod, new: PlannedPeriod) -> Iterator[Change]:
    """Pools are matched by what they are, since their names are only numbered."""
    before, after = _pools(old), _pools(new)
    for what in {**before, **after}:
        was, now = before.get(what), after.get(what)
        if was and now:
            for setting in _changes(was, now):
                yield change(f"{what}, {setting.what}", setting.before, setting.after, new.period)
        else:
            counts = (side and side["replicas"] for side in (was, now))
            yield change(f"{what}, replicas", next(counts), next(counts), new.period)


def _pools(period: PlannedPeriod) -> dict[str, dict[str, Any]]:
    pools, caches = {}, cache_activities(period.checks)
    for pool in largest_pools(period):
        by_level = [
            sum(p.replicas for p in level.pools if p.name == pool.name) for level in period.levels
        ]
        bands = "+".join(band + phrases.length_words(pool, band) for band in sorted(pool.bands))
        size = phrases.split_words(pool.parallelism)
        pools[f"{bands} on {pool.node_type}, {pool.precision}, {size}"] = {
            "replicas": pool.replicas,
            "replicas by level": by_level or None,
            **{f"share of {band}": share for band, share in pool.bands.items()},
            **pool.engine_args.model_dump(),
            "routing_policy": pool.routing_policy,
            "hit rate": hit_words(caches[pool.name].prefix_hit_rate)
            if pool.name in caches
            else None,
        }
    return pools


def _costs(period: PlannedPeriod) -> dict[str, float]:
    amounts = {"cost": period.cost.amortised_parts.total, "cash": period.cost.cash}
    return {name: round(amount, MONEY_DIGITS) for name, amount in amounts.items()}
