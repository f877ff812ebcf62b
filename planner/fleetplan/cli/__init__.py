"""The `fleetplan` command. Heavy libraries are imported inside the commands that need them."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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
    roll,
    schema,
    size,
    verify,
)
from fleetplan.cli.process import run

COMMANDS_BY_JOB: dict[str, tuple[Callable[..., None], ...]] = {
    "Size a fleet": (size.size, init.init, plan.plan, bands.bands),
    "Ask about a plan": (compare.compare, explain.explain, capacity.capacity, report.report),
    "Plan the next quarter": (roll.roll, diff.diff),
    "Check and deploy": (verify.verify, drill.drill, export.export, accept.accept),
    "Study one copy of a model": (fit.fit, envelope.envelope, predict.predict, calibrate.calibrate),
    "Look up": (catalog.catalog, schema.schema),
}


class _GroupedByJob(TyperGroup):
    """Typer's own panels need rich, which would slow `--help` down."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, commands in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(command.__name__.ljust(width), command.__doc__) for command in commands]
                )


app = typer.Typer(
    cls=_GroupedByJob,
    help="Find the cheapest GPU fleet that serves LLM traffic fast enough with a server down.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in COMMANDS_BY_JOB.values():
    for command in commands:
        app.command()(command)
app.command(hidden=True)(refit.refit)  # It is for fleetplan's maintainers.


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
