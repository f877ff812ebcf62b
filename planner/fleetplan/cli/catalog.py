"""`fleetplan catalog`: what can be named in a scenario."""

from typing import Annotated, Literal

import typer

from fleetplan.cli.options import AsJson
from fleetplan.cli.output import print_json


def catalog(
    kind: Annotated[
        Literal["gpus", "models", "precisions", "engines"] | None,
        typer.Argument(help="Default: all four."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the GPUs, models, precisions and engines that are built in."""
    from fleetplan.catalog.listing import KINDS, entries, facts, listing

    chosen = {name: entries(name) for name in KINDS if kind in (None, name)}
    if as_json:
        print_json({name: [facts(item) for item in items] for name, items in chosen.items()})
    else:
        typer.echo("\n\n".join(listing(items) for items in chosen.values()))
