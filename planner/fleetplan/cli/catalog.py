"""`fleetplan catalog`: what can be named in a scenario."""

from typing import Annotated, Literal

import typer

from fleetplan.cli.common import AsJson, print_json


def catalog(
    kind: Annotated[
        Literal["gpus", "models", "precisions", "engines"] | None,
        typer.Argument(help="Default: all four."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the GPUs, models, precisions and engines that are built in."""
    from fleetplan.catalog.listing import entries, listing

    chosen = {name: items for name, items in entries().items() if kind in (None, name)}
    if as_json:
        print_json({k: [item.model_dump(mode="json") for item in v] for k, v in chosen.items()})
    else:
        typer.echo("\n\n".join(listing(items) for items in chosen.values()))
