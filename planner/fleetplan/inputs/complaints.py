"""Pydantic's validation errors, put in the user's terms."""

import re
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from fleetplan.errors import suggest
from fleetplan.inputs.refusal import BadValueError, KeyPath, quote
from fleetplan.inputs.section import meanings
from fleetplan.inputs.text import name_key

_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
_EXPECTED = {
    "model": "keys and values, as in {key: value}",
    "dict": "keys and values, as in {key: value}",
    "tuple": "a list, as in [a, b]",
    "list": "a list, as in [a, b]",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "string": "text",
}


def complaint(error: ErrorDetails, root: type[BaseModel]) -> BadValueError:
    """What is wrong and how to mend it. Its `at` continues the error's own location."""
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), BadValueError):
        return cause
    if cause is not None:
        return BadValueError(str(cause))
    if kind == "missing":
        return BadValueError("is missing", _how_to_add(root, error["loc"]))
    if kind == "extra_forbidden":
        return _unknown_key(root, error["loc"])
    if value is None or value == "":
        return BadValueError("has no value", "give it one, or remove the key")
    if kind == "literal_error":
        choices = [each.strip("'") for each in re.split(", | or ", context["expected"])]
        return BadValueError(f"{quote(value)} is not a choice here", suggest(str(value), choices))
    if bound := next((bound for bound in _BOUNDS if bound in context), None):
        limit = f"{_BOUNDS[bound]} {context[bound]:,.10g}"
        return BadValueError(f"{quote(value)} is out of range", f"make it {limit}")
    if kind == "too_short":
        return BadValueError("has too few entries", f"list at least {context['min_length']}")
    if kind == "too_long":
        message = f"has more than the limit of {context['max_length']} entries"
        return BadValueError(message, "merge or remove some")
    if expected := _EXPECTED.get(kind.split("_")[0]):
        return BadValueError(f"cannot be {quote(value)}", f"write {expected}")
    return BadValueError(error["msg"])


def _unknown_key(root: type[BaseModel], location: KeyPath) -> BadValueError:
    key = str(location[-1])
    for pattern, (reason, fix) in getattr(root, "refused_keys", {}).items():
        if re.search(pattern, name_key(key)):
            return BadValueError(reason, fix)
    if ":" in key:
        return BadValueError("is not a known key", "put a space after the colon")
    section = section_at(root, location[:-1])
    return BadValueError("is not a known key", suggest(key, section.model_fields))


def _how_to_add(root: type[BaseModel], location: KeyPath) -> str:
    meaning = meanings(section_at(root, location[:-1])).get(str(location[-1]), "")
    return f"add {location[-1]}. {' '.join(meaning.split())}".removesuffix(". ")


def section_at(section: type[BaseModel], location: KeyPath) -> type[BaseModel]:
    """The section that a location leads to. Where a field has several kinds, it names the kind."""
    kinds: dict[object, type[BaseModel]] = {}
    for key in location:
        if key in kinds:
            section, kinds = kinds[key], {}
        elif field := section.model_fields.get(str(key)):
            section, kinds = section_in(field.annotation) or section, _by_kind(field.annotation)
    return section


def _by_kind(annotation: Any) -> dict[object, type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        field = annotation.model_fields.get("kind")
        return dict.fromkeys(get_args(field.annotation) if field else (), annotation)
    return {
        kind: section for each in get_args(annotation) for kind, section in _by_kind(each).items()
    }


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The model that a field holds, alone, optionally or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
