"""Checking a command's options as a scenario's keys are checked."""

from dataclasses import replace
from typing import TypeVar

from fleetplan.errors import InputError
from fleetplan.inputs.documents import Document
from fleetplan.inputs.section import Section

SectionT = TypeVar("SectionT", bound=Section)


def read_options(section: type[SectionT], option: str, **given: object) -> SectionT:
    """Checks the options that are not None. A problem of no single one is put down to `option`."""
    try:
        return Document({k: v for k, v in given.items() if v is not None}).validate(section)
    except InputError as error:
        keys = [(problem.field or "").partition(".")[0] for problem in error.problems]
        names = (option if key in ("", "name", "kind") else option_name(key) for key in keys)
        problems = zip(error.problems, names, strict=True)
        raise InputError(*(replace(problem, field=name) for problem, name in problems)) from None


def option_name(key: str) -> str:
    return "--" + key.replace("_", "-")
