"""The `fleetplan` command. Heavy libraries are imported inside the commands that need them."""

from typing import Annotated

import typer

from fleetplan.cli import (
    accept,
    bands,
    calibrate,
    capacity,
    catalog,
    compare,
    diff,
    drill,
    envelope,
    explain,
    export,
    fit,
    init,
    plan,
    predict,
    refit,
    report,
    schema,
    verify,
)
from fleetplan.cli.running import run

app = typer.Typer(
    help="Find the cheapest GPU fleet that meets every latency objective with a node down.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init.init)
app.command()(plan.plan)
app.command()(verify.verify)
app.command()(compare.compare)
app.command()(explain.explain)
app.command()(capacity.capacity)
app.command()(report.report)
app.command()(diff.diff)
app.command()(export.export)
app.command()(accept.accept)
app.command()(drill.drill)
app.command()(envelope.envelope)
app.command()(bands.bands)
app.command()(schema.schema)
app.command()(fit.fit)
app.command()(catalog.catalog)
app.command()(predict.predict)
app.command()(calibrate.calibrate)
app.command()(refit.refit)


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"fleetplan {metadata.version('fleetplan')}")
        raise typer.Exit


def main() -> None:
    run(app)
