from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson, PeriodName, PlanPath
from fleetplan.cli.output import print_json, warn


def export(
    plan: PlanPath,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="deploy/<quarter>/ beside the plan if left out."
        ),
    ] = None,
    period: PeriodName = None,
    replicas: Annotated[
        int | None,
        typer.Option(help="Benchmark each pool on at most this many replicas."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a quarter's vLLM commands, Kubernetes manifests, routes and acceptance benchmark."""
    from fleetplan.api import reports

    bundle = reports.export(plan, period=period, replicas=replicas)
    folder = output or plan.parent / "deploy" / bundle.period
    written = bundle.write(folder)
    for warning in bundle.warnings:
        warn(warning)
    if as_json:
        files = [str(path) for path in written]
        print_json({"period": bundle.period, "files": files, "warnings": bundle.warnings})
    else:
        names = ", ".join(name for name in bundle.files if "/" not in name)
        typer.echo(f"Wrote {names} for {bundle.period}.\nStart with {folder / 'README.md'}.")
