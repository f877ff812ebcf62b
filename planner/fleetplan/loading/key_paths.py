"""The place in a scenario's values that a dotted key, such as bands.chat.peak_rps, names."""

from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.catalog import find_model
from fleetplan.errors import suggest
from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import BadValueError, KeyPath, quote
from fleetplan.inputs.text import known_name
from fleetplan.scenario.demand import MEAN_UNITS, PEAK_UNITS
from fleetplan.scenario.offers import QUARTERS_KEY_OF, RATE_KEYS

SHORTHAND_KEYS = {
    "engine": "name",
    "precisions": "name",
    "trace": "file",
    "forecast": "file",
    "actuals": "file",
    "resilience": "lose",
}
"""The key that a section's bare value stands for."""
LENGTH_KEYS = ("input_tokens", "output_tokens", "added_tokens", "turns")
RIVALS = (
    PEAK_UNITS,
    MEAN_UNITS,
    RATE_KEYS,
    ("growth_per_quarter", "growth_per_year"),
    *QUARTERS_KEY_OF.items(),
)
"""Keys that say one thing in different units."""


class Step(NamedTuple):
    section: Any
    key: Any
    is_new: bool
    """Whether the section held no value under the key."""


def steps_to(key: str, document: Document) -> list[Step]:
    """Sections on the way are added where they are missing, and shorthands are written out."""
    section, keys, steps = document.values, key.split("."), list[Step]()
    while True:
        step, keys = _list_step(section, keys) if isinstance(section, list) else (keys[0], keys[1:])
        is_new = isinstance(section, dict) and section.get(step) in (None, "")
        steps.append(Step(section, step, is_new))
        if not keys:
            return steps
        owner = step if isinstance(step, str) else str(steps[-2].key)
        # A file takes the place of a profile's rates, which may have come from another.
        is_blank = is_new or (step == "profile" and keys == ["file"])
        section[step] = {} if is_blank else _spelled_out(section[step], owner, document.folder)
        section = section[step]


def path_of(steps: list[Step]) -> KeyPath:
    return tuple(step.key for step in steps)


def with_rivals(key: str | int) -> tuple[str | int, ...]:
    return next((rivals for rivals in RIVALS if key in rivals), (key,))


def _list_step(items: list[Any], keys: list[str]) -> tuple[int, list[str]]:
    """An item goes by its name, which may hold dots, or else by its position from 0."""
    names = [str(item.get("name", "") if isinstance(item, dict) else item) for item in items]
    for length in range(len(keys), 0, -1):
        if (name := known_name(".".join(keys[:length]), names)) in names:
            return names.index(name), keys[length:]
    if keys[0] in map(str, range(len(items))):
        return int(keys[0]), keys[1:]
    if names == [""]:  # a lone SLO
        return 0, keys
    fix = suggest(keys[0], names) if any(names) else "name the entry by its position, from 0"
    raise BadValueError(f"the list has no entry {quote(keys[0])}", fix)


def _spelled_out(value: Any, key: str, folder: Path) -> Any:
    if isinstance(value, dict | list):
        return value
    if key == "model":
        return find_model(str(value), folder).model_dump(mode="json")
    if key in LENGTH_KEYS:
        return {"mean": value, "cv": 0}
    if key not in SHORTHAND_KEYS:
        raise BadValueError(f"{key} has no keys inside it", f"set {key} itself")
    return {SHORTHAND_KEYS[key]: value}
