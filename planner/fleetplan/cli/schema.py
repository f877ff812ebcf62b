from typing import Annotated

import typer

from fleetplan.cli.options import AsJson
from fleetplan.cli.output import print_json


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a page to read.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the scenario's JSON Schema, for editors."""
    from fleetplan.scenario.json_schema import json_schema
    from fleetplan.scenario.reference_page import reference_page

    if markdown and not as_json:
        typer.echo(reference_page(), nl=False)
    else:
        print_json(json_schema())
