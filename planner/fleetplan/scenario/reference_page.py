"""The scenario's keys as a Markdown page, written from the schema so that it cannot go stale."""

import json
from collections.abc import Iterator
from typing import Any

from fleetplan.scenario.defaults import KEYS_FILLED_IF_LONE
from fleetplan.scenario.refused_keys import NOT_MODELLED
from fleetplan.scenario.schema import Scenario

# Nobody writes these sections, so they get no table.
FILLED_IN_ON_LOADING = ("Model", "Profile", "TraceFacts", "Defaults", "ActualPeak")
KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true, false"}
INTRODUCTION = f"""\
# Scenario reference

Every key of a scenario file. `fleetplan schema --markdown > docs/scenario.md` writes this page,
and `fleetplan schema` gives the same as JSON Schema, for editors. How values may be written, and
how `--set` changes them, is in [Inputs](inputs.md).

Unknown keys are errors, and paths are relative to the scenario file. Not modelled, and refused by
name: {", ".join(NOT_MODELLED.values())}.
"""


def reference_page() -> str:
    schema = Scenario.model_json_schema()
    return "\n".join([INTRODUCTION, *_sections("", schema, schema["$defs"], set())])


def _sections(path: str, section: Any, definitions: Any, seen: set[str]) -> Iterator[str]:
    yield f"## `{path}`\n" if path else "## Top level\n"
    if "description" in section:
        yield _one_line(section["description"]) + "\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for key, field in section["properties"].items():
        default = "required" if key in section.get("required", ()) else _default(field)
        if (section["title"], key) == ("Precision", "weights"):
            default = "from the name"
        if key in KEYS_FILLED_IF_LONE.get(section["title"], ()):
            default = "required among several"
        meaning = _one_line(field.get("description", ""))
        yield f"| `{key}` | {_kind(field)} | {default} | {meaning} |"
    yield ""
    for key, field in section["properties"].items():
        name = _section_name(field)
        if name and name not in (*seen, *FILLED_IN_ON_LOADING):
            seen.add(name)
            yield from _sections(f"{path}.{key}".lstrip("."), definitions[name], definitions, seen)


def _section_name(field: Any) -> str | None:
    if "$ref" in field:
        return str(field["$ref"]).rpartition("/")[2]
    inner = field.get("items") or field.get("anyOf", [None])[0]
    return _section_name(inner) if inner else None


def _kind(field: Any) -> str:
    if "anyOf" in field:
        return " or ".join(_kind(each) for each in field["anyOf"] if each.get("type") != "null")
    if "items" in field:
        return "list"
    if choices := field.get("enum") or ([field["const"]] if "const" in field else None):
        return ", ".join(f"`{choice}`" for choice in choices)
    if _section_name(field) in ("Model", "Profile"):
        return "text"
    return KINDS.get(field.get("type"), "section")


def _default(field: Any) -> str:
    default = field.get("default")
    if default is None or default == []:
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")
