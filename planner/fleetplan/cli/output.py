"""What a command prints, and its exit codes."""

import json
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import typer

from fleetplan.errors import printable

if TYPE_CHECKING:
    from pydantic import BaseModel

Result = TypeVar("Result", bound="BaseModel")

EXIT_FAULT = 1
EXIT_BAD_INPUT = 2
EXIT_ANSWER_IS_NO = 3
EXIT_INTERRUPTED = 130


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def warn(message: str) -> None:
    typer.echo(f"warning: {printable(message)}", err=True)


def answer(
    result: Result,
    as_json: bool,
    show: Callable[[Result], None],
    warnings: Iterable[str] = (),
    is_yes: bool = True,
) -> None:
    """Print a result and its warnings, and exit with 3 if the answer is no."""
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        show(result)
    for warning in warnings:
        warn(warning)
    if not is_yes:
        raise typer.Exit(EXIT_ANSWER_IS_NO)
