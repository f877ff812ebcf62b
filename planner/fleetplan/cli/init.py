from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson
from fleetplan.cli.output import print_json


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A folder, or a .yaml file.")
    ] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a commented scenario to start from."""
    import shlex

    from fleetplan.scenario.starter import write_starter

    path = write_starter(folder)
    if as_json:
        print_json({"scenario": str(path)})
    else:
        typer.echo(f"Wrote {path}. Edit it, then run: fleetplan plan {shlex.quote(str(path))}")
