from typing import Annotated

import typer

from fleetplan.cli.options import (
    AsJson,
    FleetPath,
    NoCache,
    Overrides,
    PeriodName,
    Source,
    Threads,
    TimeLimit,
)
from fleetplan.cli.output import answer
from fleetplan.cli.progress import searching
from fleetplan.cli.sources import read_early


def capacity(
    source: Source,
    fleet: FleetPath = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="AMOUNT", help="The cash for the whole horizon, as in 2.5M."),
    ] = None,
    period: PeriodName = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    time_limit: TimeLimit = None,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Say how much of the traffic a fleet, a plan, the nodes held or a budget can carry."""
    given = read_early(source, overrides)

    from fleetplan.api import questions
    from fleetplan.reports.screens.capacity import show_capacity

    with searching(no_cache, time_limit_s=time_limit, threads=threads) as options:
        result = questions.capacity(
            *given, fleet=fleet, budget=budget, period=period, options=options
        )
    answer(result, as_json, show_capacity, result.notes, is_yes=not result.reasons)
