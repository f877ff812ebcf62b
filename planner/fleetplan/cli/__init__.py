"""The `fleetplan` command. Heavy libraries are imported inside the commands that need them."""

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


def main() -> None:
    run(app)
