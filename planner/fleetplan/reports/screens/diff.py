"""The difference between two plans in the terminal: + added, - removed, ~ changed."""

import json
from collections.abc import Sequence
from typing import Any

from fleetplan.plans.words import counted, from_to, money
from fleetplan.reports.diff import CostChange, PlanDiff
from fleetplan.reports.input_diff import NAMING_KEYS, Change
from fleetplan.reports.terminal import say
from fleetplan.units import HOURS_PER_WEEK

SIGNS = {"add": ("+", "green"), "remove": ("-", "red"), "change": ("~", "yellow")}
FORECAST_ROWS = "forecast.table."
MOST_FORECAST_ROWS_LISTED = 12
LONGEST_VALUE = 70


def show_diff(diff: PlanDiff) -> None:
    if not diff.changed:
        say("No changes: the inputs, orders, pools and costs are the same.")
        return
    _show_shared_quarters(diff)
    rows = [change for change in diff.inputs if change.what.startswith(FORECAST_ROWS)]
    others = [change for change in diff.inputs if not change.what.startswith(FORECAST_ROWS)]
    hidden = len(rows) - MOST_FORECAST_ROWS_LISTED
    more = f"and {counted(hidden, 'more change')} to the forecast, which --json lists"
    _show("Inputs", [*others, *rows[:MOST_FORECAST_ROWS_LISTED]], more if hidden > 0 else "")
    _show("Quarters in one plan only", diff.quarters)
    _show("Orders, in nodes", diff.orders)
    _show("Nodes", diff.nodes)
    _show("Pools", diff.pools)
    _show("Amortised cost and cash", _costs_in_brief(diff.costs))
    for note in diff.notes:
        say(note)
    totals = [("Cash out", diff.cash), ("Expected over the futures", diff.expected)]
    totals = [(name, cost) for name, cost in totals if cost != diff.total]
    if diff.quarters and diff.total.difference is not None:
        say("Each plan's own totals are over different quarters, and cannot be compared:")
        for name, cost in (*totals, ("Total cost", diff.total)):
            say(f"  {name}: {_sides(diff, cost, ' and ')}")
        return
    for name, cost in totals:
        say(f"{name}: {_cost_words(diff, cost)}")
    say(f"Total cost: {_cost_words(diff, diff.total)}", "bold")


def _show_shared_quarters(diff: PlanDiff) -> None:
    """An order that has become a holding leaves the cost, and would pass for a saving."""
    if not (diff.shared_cash and (cost := diff.shared_quarters)):
        return
    span = from_to(diff.shared_periods)
    say(f"Over the quarters that both plans have, {span}, not discounted", "bold")
    say(f"  Cash out: {_cost_words(diff, diff.shared_cash)}", "bold")
    if (full := diff.shared_with_capital) and full != cost:
        say(f"  Cost, with the capital of the nodes in hand: {_cost_words(diff, full)}")
        say(f"  Cost without it: {_cost_words(diff, cost)}\n")
    else:
        say(f"  Cost: {_cost_words(diff, cost)}\n")


def _show(title: str, changes: Sequence[Change], footer: str = "") -> None:
    if not changes:
        return
    say(title, "bold")
    for change in changes:
        sign, colour = SIGNS[change.action]
        values = [_value(side) for side in (change.before, change.after) if side is not None]
        shown = " -> ".join(values) if len(set(values)) == len(values) else "replaced"
        say(f"  {sign} {' '.join(filter(None, (change.period, change.what)))}: {shown}", colour)
    say(f"    {footer}\n" if footer else "")


def _costs_in_brief(costs: Sequence[Change]) -> list[Change]:
    """The changes in whole units, with no line for cash where it only repeats the cost."""
    brief: dict[tuple[str | None, int, int], Change] = {}
    for change in costs:
        before, after = round(change.before), round(change.after)
        rounded = change.model_copy(update={"before": before, "after": after})
        brief.setdefault((change.period, before, after), rounded)
    return [change for change in brief.values() if change.before != change.after]


def _value(value: Any) -> str:
    if isinstance(value, dict):
        stated = [
            key
            for key, item in value.items()
            if key not in NAMING_KEYS and item not in (None, [], 0)
        ]
        pairs = ", ".join(f"{key} {_value(value[key])}" for key in stated)
        text = str(value["name"]) if "vocab" in value else pairs
        return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."
    if isinstance(value, list) and len(value) == HOURS_PER_WEEK:
        return "a week of rates"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, bool):
        return json.dumps(value)
    return f"{value:,.12g}" if isinstance(value, int | float) else str(value).replace("\n", "\\n")


def _sides(diff: PlanDiff, cost: CostChange, between: str) -> str:
    return between.join(
        "no fleet" if amount is None else f"{currency} {money(amount)}"
        for currency, amount in zip(diff.currencies, (cost.before, cost.after), strict=True)
    )


def _cost_words(diff: PlanDiff, cost: CostChange) -> str:
    sides = _sides(diff, cost, " -> ")
    if cost.difference is None:
        return sides
    share = f", {cost.difference / cost.before:+.1%}" if cost.before else ""
    return f"{sides} ({f'{cost.difference:+,.0f}{share}' if cost.difference else 'no change'})"
