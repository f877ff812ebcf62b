"""A plan as it is written and shown: with no absolute path of the machine that made it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel

from fleetplan.plans.plan import Plan

SERVERS_PATH = "checkpoint"  # this key holds a path on the nodes that serve, which must stay


def portable(plan: Plan, folder: Path) -> Plan:
    """The plan with paths relative to its folder, and short names for its models."""
    scenario = plan.scenario
    files = {
        path: _relative(path, folder)
        for path in (*trace_files(plan), scenario.current_fleet)
        if path and _is_absolute(path)
    }
    return with_short_model_names(_respelled(plan, files))


def trace_files(plan: Plan) -> list[str]:
    return [band.trace.file for band in plan.scenario.bands if band.trace]


def with_short_model_names(plan: Plan) -> Plan:
    """A plan holds each model's whole shape, so the path that it came from is only a label."""
    models = (plan.scenario.model, *(band.model for band in plan.scenario.bands))
    drafter = (speculative := plan.scenario.engine.speculative) and speculative.model
    names = {model.name for model in (*models, drafter) if model}
    short: dict[str, str] = {}
    for name in sorted(filter(_is_absolute, names)):
        taken = {*names, *short.values()}
        short[name] = next((tail for tail in _tails(name) if tail not in taken), name)
    return _respelled(plan, short)


def _tails(path: str) -> Iterator[str]:
    """Shortest first. The leading dot keeps one from passing for a Hugging Face id."""
    parts = PureWindowsPath(path).parts[1:]  # this class knows either slash
    shortest = 2 if path.endswith("config.json") else 1
    return ("./" + "/".join(parts[-length:]) for length in range(shortest, len(parts) + 2))


def _is_absolute(path: str) -> bool:
    return bool(PureWindowsPath(path).root)


def _relative(path: str, folder: Path) -> str:
    """A file on another drive, or another system, can only be looked for by its name."""
    base = folder.resolve()
    if Path(path).anchor != base.anchor:
        return PureWindowsPath(path).name
    return Path(os.path.relpath(os.path.realpath(path), base)).as_posix()


def _respelled(plan: Plan, spellings: dict[str, str]) -> Plan:
    """Replace the names in every field, since pools, warnings and reasons repeat them."""
    if not spellings:
        return plan
    longest_first = sorted(spellings, key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w./])({'|'.join(map(re.escape, longest_first))})")

    def respell(value: Any) -> Any:
        match value:
            case str():
                return pattern.sub(lambda found: spellings[found[0]], value)
            case tuple():
                return tuple(map(respell, value))
            case BaseModel():
                fields = {key: respell(field) for key, field in value if key != SERVERS_PATH}
                return value.model_copy(update=fields)
        return value

    respelled: Plan = respell(plan)
    return respelled
