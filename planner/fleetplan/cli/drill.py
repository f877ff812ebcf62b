from enum import StrEnum
from typing import Annotated

import typer

from fleetplan.cli.options import (
    AsJson,
    FleetPath,
    NoCache,
    Overrides,
    PeriodName,
    Seed,
    Source,
    Threads,
)
from fleetplan.cli.output import answer
from fleetplan.cli.progress import searching
from fleetplan.cli.sources import read_early


class EventKind(StrEnum):
    failure = "failure"
    spike = "spike"
    upgrade = "upgrade"


def drill(
    source: Source,
    event: Annotated[
        EventKind,
        typer.Option(
            case_sensitive=False,
            help="A failure takes what `resilience` names, or else a node; --set changes it.",
        ),
    ] = EventKind.failure,
    factor: Annotated[
        float | None, typer.Option(help="A spike multiplies the peak by this; 1.5 if left out.")
    ] = None,
    duration_s: Annotated[float | None, typer.Option(help="Of a spike; 120 if left out.")] = None,
    drain_s: Annotated[
        float | None,
        typer.Option(help="In an upgrade, the time to finish requests; 120 if left out."),
    ] = None,
    fleet: FleetPath = None,
    period: PeriodName = None,
    hour: Annotated[
        str | None,
        typer.Option(
            help="Drill this hour's level, as in 03:00 or 'Sat 14:00'; else the heaviest."
        ),
    ] = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    as_json: AsJson = False,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Take a fleet at its peak through a failure, a spike or a rolling upgrade."""
    given = read_early(source, overrides)

    from fleetplan.api import operations
    from fleetplan.reports.screens.drill import show_drill

    with searching(no_cache, threads=threads) as options:
        result = operations.drill(
            *given,
            event=event.value,
            factor=factor,
            duration_s=duration_s,
            drain_s=drain_s,
            fleet=fleet,
            period=period,
            hour=hour,
            seed=seed,
            options=options,
        )
    answer(result, as_json, show_drill, result.notes, is_yes=result.passed)
