from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson, PeriodName, PlanPath
from fleetplan.cli.output import answer


def accept(
    plan: PlanPath,
    results: Annotated[list[Path], typer.Argument(help="The benchmark's result files.")],
    period: PeriodName = None,
    pool: Annotated[str | None, typer.Option(help="Judge this pool alone.")] = None,
    band: Annotated[
        str | None, typer.Option(help="What another tool's result tested on that pool.")
    ] = None,
    sent: Annotated[
        int | None, typer.Option(help="Requests sent, if a result does not count its failures.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether benchmark results show that the plan's pools meet their limits."""
    from fleetplan.api import reports
    from fleetplan.deployment.acceptance.display import show_acceptance

    result = reports.accept(plan, results, period=period, pool=pool, band=band, sent=sent)
    answer(result, as_json, show_acceptance, result.notes, is_yes=result.passed)
