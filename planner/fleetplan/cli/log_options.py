"""The options of every command that reads a request log."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fleetplan.scenario import LogOptions

TimeColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The log's arrival times.")]
InputColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Its prompt lengths.")]
OutputColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Its reply lengths.")]
TimeUnit = Annotated[
    str | None, typer.Option(metavar="s|ms|us|ns", help="The unit of times that are plain numbers.")
]
TickS = Annotated[
    str | None,
    typer.Option(metavar="SECONDS", help="The logger's tick, if not as detected; 0 for none."),
]
IdColumn = Annotated[
    str | None, typer.Option(metavar="NAME|none", help="What the rows of one request share.")
]
SessionColumn = Annotated[
    str | None, typer.Option(metavar="NAME|none", help="What a conversation's rows share.")
]
Counts = Annotated[
    str | None,
    typer.Option(metavar="KIND", help="What lengths count: per-request, running or new-turn."),
]
CachedTokens = Annotated[
    str | None, typer.Option(metavar="inside|apart", help="Whether the input includes them.")
]
ReasoningTokens = Annotated[
    str | None, typer.Option(metavar="inside|apart", help="Whether the output includes them.")
]
RestOfTotal = Annotated[
    str | None,
    typer.Option(metavar="SIDE", help="Tokens only in the total: input, output or ignore."),
]
Requests = Annotated[
    str | None,
    typer.Option(metavar="WHICH", help="Those that count: demand (the default), served or all."),
]
SessionGapS = Annotated[
    str | None,
    typer.Option(metavar="SECONDS", help="The mean gap between sessions whose times start at 0."),
]


def log_options(context: typer.Context) -> "LogOptions | None":
    """The log's options among the command's parameters, or None if none was given."""
    from fleetplan.inputs.options import read_options
    from fleetplan.scenario import LogOptions

    given = {key: context.params[key] for key in LogOptions.model_fields}
    is_any_given = any(value is not None for value in given.values())
    return read_options(LogOptions, "the log's options", **given) if is_any_given else None
