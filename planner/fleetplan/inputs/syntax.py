"""YAML and JSON text into plain values, with the line of every key.

YAML scalars stay text, for the schema to type: a YAML loader would read `no` as false, `1:30` as
90, `010` as 8 and version `0.20` as 0.2.
"""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.json_faults import cut_short, starts_as_json
from fleetplan.inputs.refusal import KeyPath, quote
from fleetplan.inputs.split_numbers import SPLIT_NUMBER_FIX, list_entry

DEEPEST_NESTING = 32
MOST_VALUES = 200_000  # with aliases expanded; a large scenario has a few thousand
MOST_JSON_VALUES = 2_000_000  # A plan of 32 MiB has fewer.
NULLS = ("null", "Null", "NULL", "~")
MERGE_KEY = "<<"

Lines = dict[KeyPath, int]


class Parsed(NamedTuple):
    values: Any
    lines: Lines
    problems: list[Problem]
    """Those that leave the rest readable, such as a key given twice."""


def parse(text: str, file: str) -> Parsed:
    if starts_as_json(text) and text.count(",") > MOST_JSON_VALUES:
        message = f"holds more than the limit of {MOST_JSON_VALUES:,} values"
        raise InputError(Problem(message, file, fix="check that it is the right file"))
    try:
        values = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):  # YAML reads what is nearly JSON, or says what is wrong
        if problem := cut_short(text, file):
            raise InputError(problem) from None
        return parse_yaml(text, file)
    if _depth_exceeds(values, DEEPEST_NESTING):
        return parse_yaml(text, file)
    with suppress(InputError):  # not quite all JSON is YAML, and then it goes without lines
        return Parsed(values, parse_yaml(text.replace("\t", " "), file).lines, [])
    return Parsed(values, {}, [])


def parse_yaml(text: str, file: str) -> Parsed:
    builder = _Builder(text.replace("\u00a0", " "), file)
    try:
        values = builder.document()
    except yaml.YAMLError as error:
        raise InputError(_syntax_problem(error, text, file)) from None
    return Parsed(values, builder.lines, builder.problems)


class _Builder:
    """Builds from parser events, so that depth and size are limited before they do harm."""

    def __init__(self, text: str, file: str) -> None:
        self.events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self.file = file
        self.lines: Lines = {}
        self.problems: list[Problem] = []
        self.anchors: dict[str, Any] = {}
        self.values_built = 0
        self.last_scalar: Any = None

    def document(self) -> Any:
        values = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                if values is not None:
                    raise self._error(event, "a second document starts here", "remove the ---")
                values = self._value(event, ())
        return values

    def _value(self, event: Any, path: KeyPath) -> Any:
        self._count(event, len(path))
        self.lines.setdefault(path, _line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                fix = f"define &{event.anchor} above it, or put the text in quotes"
                raise self._error(event, f"the alias *{event.anchor} has no anchor", fix)
            return self._copy(self.anchors[event.anchor], event, len(path))
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|map|seq)", event.tag):
            raise self._error(event, f"the tag {quote(event.tag)} is not read", "remove it")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.value in NULLS and not event.style else event.value
            self.last_scalar = event
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(path)
        else:
            value = self._mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _items(self) -> Any:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _list(self, path: KeyPath) -> list[Any]:
        entries: list[Any] = []
        for event in self._items():
            follows_digits = self._follows_digits(event)
            entry = self._value(event, (*path, len(entries)))
            entries.append(list_entry(entries[-1], entry) if entries and follows_digits else entry)
        return entries

    def _follows_digits(self, event: Any) -> bool:
        """Whether it starts with a digit, and only a comma parts it from a digit before."""
        last = self.last_scalar
        if not last or not hasattr(event, "value") or last.style or event.style:
            return False
        touches = event.start_mark.index == last.end_mark.index + len(",")
        return bool(touches and last.value[-1:].isdigit() and event.value[:1].isdigit())

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._items():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be plain text", "write key: value")
            key = event.value.strip()
            before = self.last_scalar.value if mapping and self._follows_digits(event) else None
            value_event = next(self.events)
            if before and getattr(value_event, "value", None) == "":
                message = f"a comma inside braces has split a number in two: {before},{key}"
                raise self._error(event, message, SPLIT_NUMBER_FIX)
            first_line = self.lines.setdefault((*path, key), _line(event))
            if key in mapping:
                message = f"is given twice, first on line {first_line}"
                self.problems.append(Problem(message, self.file, _line(event), key, "keep one"))
            mapping[key] = self._value(value_event, (*path, key))
        merged = mapping.pop(MERGE_KEY, [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._error(event, "<< merges only sets of keys", "write <<: *anchor")
            mapping |= {key: value for key, value in defaults.items() if key not in mapping}
        return mapping

    def _copy(self, value: Any, alias: yaml.Event, depth: int) -> Any:
        """Each alias gets its own copy, so that an override changes one place only."""
        self._count(alias, depth)
        if isinstance(value, dict):
            return {key: self._copy(item, alias, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, alias, depth + 1) for item in value]
        return value

    def _count(self, event: yaml.Event, depth: int) -> None:
        self.values_built += 1
        if depth > DEEPEST_NESTING:
            message = f"is nested deeper than the limit of {DEEPEST_NESTING} levels"
            raise self._error(event, message, "check the brackets and the indentation")
        if self.values_built > MOST_VALUES:
            message = f"holds more than the limit of {MOST_VALUES:,} values, aliases expanded"
            raise self._error(event, message, "check that it is the right file")

    def _error(self, event: yaml.Event, message: str, fix: str) -> InputError:
        return InputError(Problem(message, self.file, _line(event), fix=fix))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _syntax_problem(error: yaml.YAMLError, text: str, file: str) -> Problem:
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return Problem("holds control characters", file, fix="save it as plain UTF-8 text")
    lines = text.rstrip().split("\n")
    line = min(error.problem_mark.line + 1, len(lines))
    message = f"is not valid YAML or JSON: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 < line:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    fix = "check the indentation and brackets, and put text that holds : or # in quotes"
    if starts_as_json(text):
        fix = "check the commas, brackets and quotation marks here"
    if re.match(r" *\t", lines[line - 1]) and not starts_as_json(text):
        fix = "indent with spaces, not tabs"
    elif stray := re.search(r"^ *(//|```)", text, re.MULTILINE):
        line = text.count("\n", 0, stray.start()) + 1
        message, fix = f"{stray[1]} is not YAML or JSON", "remove the line, or start it with #"
    return Problem(message, file, line, fix=fix)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def _depth_exceeds(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels < 0 or any(_depth_exceeds(item, levels - 1) for item in items)
