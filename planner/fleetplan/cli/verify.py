from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli import log_options as log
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


def verify(
    context: typer.Context,
    source: Source,
    fleet: FleetPath = None,
    period: PeriodName = None,
    seed: Seed = 0,
    length: Annotated[
        float, typer.Option(help="Simulate this many times the requests; from 1 to 100.")
    ] = 1,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Replay this log, split by the bands' edges."),
    ] = None,
    time_column: log.TimeColumn = None,
    input_column: log.InputColumn = None,
    output_column: log.OutputColumn = None,
    time_unit: log.TimeUnit = None,
    tick_s: log.TickS = None,
    id_column: log.IdColumn = None,
    session_column: log.SessionColumn = None,
    counts: log.Counts = None,
    cached_tokens: log.CachedTokens = None,
    reasoning_tokens: log.ReasoningTokens = None,
    rest_of_total: log.RestOfTotal = None,
    requests: log.Requests = None,
    session_gap_s: log.SessionGapS = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Replay a plan, or a fleet file against a scenario, healthy and degraded."""
    given = read_early(source, overrides)

    from fleetplan.api import plans
    from fleetplan.api.sources import as_scenario
    from fleetplan.reports.screens.latencies import show_verification

    reading = log.log_options(context)
    with searching(no_cache, threads=threads) as options:
        result = plans.verify(
            *given,
            fleet=fleet,
            period=period,
            seed=seed,
            length=length,
            trace=trace,
            log_options=reading,
            options=options,
        )
    answer(
        result,
        as_json,
        lambda result: show_verification(as_scenario(*given), result),
        result.notes,
        is_yes=result.passed,
    )
