from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson, PlanPath
from fleetplan.cli.output import print_json


def report(
    plan: PlanPath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="The plan's own folder if left out."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Render a plan's HTML report, workbook, Markdown summary and tables again."""
    from fleetplan.api import reports
    from fleetplan.plans.plan_file import load_plan
    from fleetplan.reports.screens.plan import show_plan

    loaded, folder = load_plan(plan), output or plan.parent
    written = reports.report(plan, folder)
    if as_json:
        print_json({"files": [str(path) for path in written]})
    else:
        show_plan(loaded)
        typer.echo(f"Wrote {folder / 'report.html'}, plan.xlsx, summary.md and the CSV tables.")
