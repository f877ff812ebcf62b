"""Values as YAML that is easy to edit: whatever fits on a line stands on one."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

LINE_WIDTH = 100
ONE_TO_A_LINE = ("holdings", "offers", "table", "futures", "changes", "budgets", "measured")
"""Lists whose entries each take one line, however long."""
ON_ONE_LINE = ("model",)


def yaml_text(values: Mapping[str, Any], comments: Mapping[str, str]) -> str:
    """A key's comment stands above it, wherever the key starts a line."""
    return "".join(f"{line}\n" for line in _lines(values, comments, ""))


def _lines(values: Mapping[str, Any], comments: Mapping[str, str], indent: str) -> Iterator[str]:
    for key, value in values.items():
        if key in comments:
            yield f"{indent}# {comments[key]}"
        line = f"{indent}{key}: {_flow(value)}"
        if isinstance(value, list) and key in ONE_TO_A_LINE:
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {_flow(entry)}" for entry in value)
        elif isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
            yield f"{indent}{key}:"
            for entry in value:
                yield from _entry(entry, comments, f"{indent}  ")
        elif isinstance(value, dict) and key not in ON_ONE_LINE and _is_long(line, value, comments):
            yield f"{indent}{key}:"
            yield from _lines(value, comments, f"{indent}  ")
        else:
            yield line


def _entry(values: dict[str, Any], comments: Mapping[str, str], indent: str) -> list[str]:
    if not _is_long(line := f"{indent}- {_flow(values)}", values, comments):
        return [line]
    first, *rest = _lines(values, comments, f"{indent}  ")
    return [f"{indent}- {first.lstrip()}", *rest]


def _is_long(line: str, values: dict[str, Any], comments: Mapping[str, str]) -> bool:
    return len(line) > LINE_WIDTH or not values.keys().isdisjoint([*comments, *ONE_TO_A_LINE])


def _flow(value: object) -> str:
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return text.strip()[1:-1]
