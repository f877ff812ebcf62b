"""What differs between two plans' scenarios."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any, Literal

from fleetplan.inputs.section import Section
from fleetplan.scenario import Scenario, first_quarter, period_index
from fleetplan.scenario.electricity import price_per_kwh, pue, types_drawing_power

NAMING_KEYS = ("name", "band", "future", "period")  # what an entry of a list goes by
# What loading a scenario adds to it. A trace's checksum stays, to show that the log changed.
DERIVED: dict[str, Any] = {
    "assumed": True,
    "precisions": {"__all__": {"quality_of_16_bits"}},
    "forecast": {"notes", "actuals"},
    "bands": {"__all__": {"trace": {"facts"}}},
}


class Change(Section):
    action: Literal["add", "remove", "change"]
    period: str | None = None
    what: str
    before: Any = None
    after: Any = None


def change(what: str, before: Any, after: Any, period: str | None = None) -> Change:
    action = "add" if before is None else "remove" if after is None else "change"
    return Change(action=action, period=period, what=what, before=before, after=after)


def changed_inputs(old: Scenario, new: Scenario) -> Iterator[Change]:
    start = first_quarter(new)
    return _input_changes("", _inputs(old, start), _inputs(new, start))


def _inputs(scenario: Scenario, start: str | None) -> dict[str, Any]:
    """Files go by their names alone, so that moving a project changes nothing.

    The forecast's rows before `start` have only passed.
    """
    values = scenario.model_dump(mode="json", exclude=DERIVED)
    if start and scenario.forecast and first_quarter(scenario):
        month, passed = scenario.finance.fiscal_year_start_month, period_index(scenario, start)
        rows = zip(scenario.forecast.table, values["forecast"]["table"], strict=True)
        values["forecast"]["table"] = [
            dumped for row, dumped in rows if period_index(scenario, row.quarter(month)) >= passed
        ]
    for trace in filter(None, (band["trace"] for band in values["bands"])):
        trace["file"] = PureWindowsPath(trace["file"]).name  # which knows either slash
    values["site"] |= _electricity(scenario)
    if current := values["current_fleet"]:
        values["current_fleet"] = PureWindowsPath(current).name
    return values


def _electricity(scenario: Scenario) -> dict[str, float]:
    """The figures in force. Where none is stated or needed, those that plans of 1.0.0 store."""
    if types_drawing_power(scenario):
        return {"price_per_kwh": price_per_kwh(scenario), "pue": pue(scenario)}
    return {"price_per_kwh": scenario.site.price_per_kwh or 0, "pue": scenario.site.pue or 1}


def _input_changes(path: str, before: Any, after: Any) -> Iterator[Change]:
    if before == after:
        return
    was, now = _by_key(before), _by_key(after)
    if was is None or now is None or _is_replaced(path, was, now):
        yield change(path, before, after)
        return
    for key in {**was, **now}:
        yield from _input_changes(f"{path}.{key}" if path else key, was.get(key), now.get(key))


def _is_replaced(path: str, before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Another model or profile is one change, though dozens of its figures differ."""
    is_model = "vocab" in before
    return path == "engine.profile" or (is_model and before["name"] != after["name"])


def _by_key(value: Any) -> dict[str, Any] | None:
    """A section's keys, or a list's sections by their names. None for a plain value."""
    if isinstance(value, dict):
        return value
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return None
    by_key = {_item_key(item, number): item for number, item in enumerate(value)}
    is_whole = len(by_key) == len(value)
    return by_key if is_whole else {str(number): item for number, item in enumerate(value)}


def _item_key(item: dict[str, Any], number: int) -> str:
    """A holding from an order goes by that order, since its position moves as others end."""
    if item.get("ordered"):
        return f"{item['offer']}.{item['ordered']}"
    return ".".join(item[key] for key in NAMING_KEYS if item.get(key)) or str(number)
