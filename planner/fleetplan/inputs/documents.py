"""YAML and JSON files checked against a schema, with every problem placed on its line."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.complaints import complaint
from fleetplan.inputs.refusal import (
    LONGEST_QUOTE,
    FindingsError,
    KeyPath,
    quote,
    raise_problems,
)
from fleetplan.inputs.syntax import Lines, parse
from fleetplan.inputs.text import read_text

SectionT = TypeVar("SectionT", bound=BaseModel)

MOST_PROBLEMS_PLACED = 50_000  # Placing these takes a few seconds.


@dataclass
class Document:
    """Values not yet checked, and where each came from."""

    values: Any
    file: str | None = None
    lines: Lines = field(default_factory=dict)
    folder: Path = field(default_factory=Path)
    """What paths in it are relative to."""
    overridden: set[KeyPath] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    """Found while parsing or in the files that it names, and reported with those of `validate`."""
    unread: set[KeyPath] = field(default_factory=set)
    """Keys whose files could not be read, of which `validate` has no more to say."""

    def validate(self, section: type[SectionT]) -> SectionT:
        problems = list(self.problems)
        try:
            checked = section.model_validate(self.values)
        except ValidationError as error:
            if (count := error.error_count()) > MOST_PROBLEMS_PLACED:
                message, fix = f"has {count:,} problems", "check that it is the right file"
                raise InputError(Problem(message, self.file, fix=fix)) from None
            for details in self._telling(error.errors()):
                problems += self._problems(details, section)
        raise_problems(sorted(problems, key=lambda each: (each.file != self.file, each.line or 0)))
        return checked

    def problem(self, path: KeyPath, message: str, fix: str | None = None) -> Problem:
        """A problem on the key's line, or on the line of the nearest section that is there."""
        path, names = self._follow(path)
        prefixes = [path[:length] for length in range(len(path), -1, -1)]
        name = ".".join(names) or None
        if self.overridden.intersection(prefixes):
            return Problem(message, "--set", field=name, fix=fix)
        line = next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)
        return Problem(message, self.file, line, name, fix)

    def locate(self, path: str) -> Path:
        """A path as the document means it, also if it was written on Windows."""
        for spelling in (path, path.replace("\\", "/")):
            # Unlike os.path, pathlib raises on an unknown ~user and on a name that is too long.
            place = self.folder / os.path.expanduser(spelling.strip())  # noqa: PTH111
            if os.path.exists(place):  # noqa: PTH110
                break
        return place

    @contextmanager
    def reading(self, path: KeyPath) -> Iterator[None]:
        """Keeps the problems of the file that a key names, to be reported with the others."""
        try:
            yield
        except InputError as error:
            self.problems += self.nested_problems(path, error.problems)
            self.unread.add(path)

    def nested_problems(self, path: KeyPath, problems: Iterable[Problem]) -> Iterator[Problem]:
        """The problems of a file that the key names. One with no line is placed on the key."""
        for inner in problems:
            message = str(replace(inner, fix=None))
            yield inner if inner.line else self.problem(path, message, inner.fix)

    def _problems(self, details: ErrorDetails, section: type[BaseModel]) -> Iterator[Problem]:
        if isinstance(cause := details.get("ctx", {}).get("error"), FindingsError):
            for path, message, fix in cause.findings:
                if (place := (*details["loc"], *path)) not in self.unread:
                    yield self.problem(place, message, fix)
        else:
            bad = complaint(details, section)
            yield self.problem((*details["loc"], *bad.at), bad.message, bad.fix)

    def _telling(self, errors: list[ErrorDetails]) -> Iterator[ErrorDetails]:
        """Leaves out the errors that only follow from another."""
        places = [self._follow(error["loc"])[0] for error in errors]
        explained = {place[:length] for place in places for length in range(len(place))}
        explained |= {p for p, e in zip(places, errors, strict=True) if e["type"] == "value_error"}
        # A list is also too short when its one entry, written without brackets, is refused.
        with_bad_entries = {error["loc"][:-1] for error in errors}
        for place, error in zip(places, errors, strict=True):
            follows = error["type"] in ("too_short", "literal_error") and (
                place in explained or error["loc"] in with_bad_entries
            )
            if not follows and place not in self.unread:
                yield error

    def _follow(self, location: KeyPath) -> tuple[KeyPath, list[str]]:
        """The keys and names that the user wrote: shorthands and unions add steps to a location."""
        value = self.values
        path: list[str | int] = []
        names: list[str] = []
        for key in location:
            if isinstance(value, list) and isinstance(key, int) and key < len(value):
                value = value[key]
                name = value.get("name") if isinstance(value, dict) else None
                names.append(_short(name if name and isinstance(name, str) else str(key)))
            elif isinstance(value, dict) and isinstance(key, str):
                value = value.get(key, {})
                names.append(_short(key))
            else:
                continue
            path.append(key)
        return tuple(path), names


def load_document(path: Path, section: type[SectionT]) -> SectionT:
    return read_document(path).validate(section)


def read_document(path: Path) -> Document:
    values, lines, problems = parse(read_text(path), str(path))
    if not isinstance(values, dict):
        message = "is empty" if values is None else "does not hold YAML or JSON keys and values"
        raise InputError(Problem(message, str(path), fix="check that it is the right file"))
    return Document(values, str(path), lines, path.parent, problems=problems)


def _short(key: str) -> str:
    return key if len(key) <= LONGEST_QUOTE else quote(key)
