import shlex
from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson, Overrides
from fleetplan.cli.output import print_json
from fleetplan.errors import printable


def roll(
    plan: Annotated[Path, typer.Argument(help="The plan.json whose orders were placed.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The scenario to write.")
    ],
    to: Annotated[
        str | None,
        typer.Option(metavar="QUARTER", help="Its first quarter; the plan's second if left out."),
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Write next quarter's scenario, with the orders placed before then as holdings."""
    from fleetplan.api import rolling

    result = rolling.roll(plan, output, overrides, to=to)
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    span = " to ".join(dict.fromkeys((result.first_period, result.last_period)))
    lines = [f"Wrote {result.file}, which plans {span}."]
    if result.placed:
        lines.append("These orders are taken as placed, and are now holdings:")
        lines += [f"  {order}" for order in result.placed]
    else:
        lines.append(f"The plan has no order before {result.first_period} to add to the holdings.")
    lines += [f"{note}." for note in result.notes]
    lines.append(
        f"Correct what turned out otherwise, then run: fleetplan plan {shlex.quote(result.file)}"
    )
    for line in lines:
        typer.echo(printable(line))
