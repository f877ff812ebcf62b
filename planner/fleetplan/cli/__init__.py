"""The `fleetplan` command. Heavy libraries are imported inside the commands that need them."""

import os
import sys

import typer

from fleetplan.cli import (
    accept,
    bands,
    calibrate,
    catalog,
    diff,
    drill,
    envelope,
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
from fleetplan.cli.common import EXIT_BAD_INPUT, EXIT_FAULT
from fleetplan.errors import InputError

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


def main() -> None:
    try:
        app()
    except InputError as error:
        for problem in error.problems:
            typer.echo(f"error: {problem}", err=True)
        sys.exit(EXIT_BAD_INPUT)
    except Exception as error:
        if os.environ.get("FLEETPLAN_DEBUG"):
            raise
        typer.echo(f"fleetplan has a fault: {error!r}. FLEETPLAN_DEBUG=1 shows where.", err=True)
        sys.exit(EXIT_FAULT)
