"""`--set KEY=VALUE`, applied to a scenario's values before they are validated."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import BadValueError, Finding, KeyPath, quote, raise_problems
from fleetplan.inputs.syntax import DEEPEST_NESTING, parse_yaml
from fleetplan.loading.changes import Change, read_change
from fleetplan.loading.key_paths import Step, path_of, steps_to, with_rivals
from fleetplan.scenario import Scenario
from fleetplan.scenario.demand import MEAN_UNITS, PEAK_UNITS
from fleetplan.scenario.demand_file import READING_OPTIONS

PATH_KEYS = ("model", "trace", "forecast", "actuals", "file", "profile", "current_fleet")


def apply_overrides(document: Document, overrides: list[str]) -> list[Change]:
    """Sets the values. The changes, such as +30%, are returned, for they need present values."""
    problems: list[Problem] = []
    changes: list[Change] = []
    for override in overrides:
        key, _, text = (part.strip() for part in override.partition("="))
        try:
            if not text or not all(key.split(".")) or key.count(".") > DEEPEST_NESTING:
                fix = "write KEY=VALUE, as in bands.chat.peak_rps=30; KEY=null unsets"
                raise BadValueError(f"{quote(override)} is not a key with a value", fix)
            value, _, repeated_keys = parse_yaml(text, "--set")
            raise_problems(repeated_keys)
            path = path_of(steps := steps_to(key, document))
            if change := read_change(key, path, value):
                changes.append(change)
            else:
                _set(document, steps, _from_here(key, value, document.folder))
                changes = [each for each in changes if not _replaces(path, each.path)]
        except BadValueError as bad:
            problems.append(Problem(bad.message, "--set", field=key if text else None, fix=bad.fix))
        except InputError as error:
            problems += [Problem(p.message, "--set", field=key, fix=p.fix) for p in error.problems]
    raise_problems(problems)
    return changes


def idle_overrides(scenario: Scenario, document: Document) -> Iterator[Finding]:
    """Keys that were set, and that would change nothing."""
    yield from _idle_peaks(scenario, document)
    forecast = scenario.forecast
    for source in filter(None, (forecast, forecast and forecast.actuals)):
        for key in READING_OPTIONS:
            path = (*source.key.split("."), key)
            is_set = any(path[:length] in document.overridden for length in (1, 2, 3))
            if is_set and getattr(source, key) and not source.file:
                message = "has no effect, since no file is read here"
                yield path, message, f"set {source.key}.file too"


def _idle_peaks(scenario: Scenario, document: Document) -> Iterator[Finding]:
    """The forecast's table would replace them."""
    in_table = {row.band for row in scenario.forecast.table} if scenario.forecast else set()
    for index, band in enumerate(scenario.bands):
        for unit in band.stated_units(PEAK_UNITS):
            if band.name in in_table and ("bands", index, unit) in document.overridden:
                message = "has no effect, since the forecast's table gives this band's demand"
                fix = f"change all its rows, as in {unit}=+30%, or set another forecast"
                yield ("bands", index, unit), message, fix


def _replaces(new: KeyPath, old: KeyPath) -> bool:
    return any(old[: len(new)] == (*new[:-1], key) for key in with_rivals(new[-1]))


def _from_here(key: str, value: Any, folder: Path) -> Any:
    """A path that is not beside the scenario may be where the command was typed."""
    if key.rpartition(".")[2] not in PATH_KEYS or not isinstance(value, str):
        return value
    here_only = os.path.exists(value) and not os.path.exists(folder / value)  # noqa: PTH110
    return str(Path(value).absolute()) if here_only else value


def _set(document: Document, steps: list[Step], value: Any) -> None:
    _forget_trace_facts(steps)
    section, key, _ = steps[-1]
    if value is not None:
        if isinstance(section, dict):
            _forget_rivals(section, key)
        section[key] = value
    elif isinstance(section, list) or key in section:
        del section[key]
    else:
        section[key] = None  # A misspelt key is then still refused.
    first_new = next((n for n, step in enumerate(steps) if step.is_new), len(steps))
    document.overridden.add(path_of(steps[: first_new + 1]))


def _forget_rivals(section: dict[Any, Any], key: str) -> None:
    """A new value replaces the same figure in another unit."""
    for rival in set(with_rivals(key)) - {key}:
        section.pop(rival, None)
    if key in PEAK_UNITS and any(section.get(unit) for unit in MEAN_UNITS):
        section.pop("peak_to_mean", None)


def _forget_trace_facts(steps: list[Step]) -> None:
    """They were worked out from the old trace and edges."""
    for section, key, _ in steps:
        if key in ("trace", "edges") and isinstance(trace := section.get("trace"), dict):
            trace.pop("facts", None)
            if path_of(steps)[-2:] == ("trace", "file"):
                trace.pop("sha256", None)
