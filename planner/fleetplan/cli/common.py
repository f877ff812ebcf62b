"""What the commands share: exit codes, options and the two output streams."""

import json
from typing import Annotated

import typer

from fleetplan.errors import printable

EXIT_FAULT = 1
EXIT_BAD_INPUT = 2
EXIT_ANSWER_IS_NO = 3
EXIT_INTERRUPTED = 130

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override the scenario, as in bands.chat.peak_rps=30. Repeatable.",
    ),
]


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def warn(message: str) -> None:
    typer.echo(f"warning: {printable(message)}", err=True)
