from typing import Annotated

import typer

from fleetplan.cli.options import (
    AsJson,
    Gap,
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


def explain(
    source: Source,
    why_not: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHOICE",
            help="Force a node type, an offer, buy, reserve, rent, a precision or the GPUs for "
            "each copy of the model, as in nvl, fp16, nvl,tp4, pp2 or ep16. Repeatable.",
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Leave out growth and the looser limits.")
    ] = False,
    period: PeriodName = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    time_limit: TimeLimit = None,
    gap: Gap = None,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Say where a plan's GPUs go, what limits it, and what another choice would cost."""
    given = read_early(source, overrides)

    from fleetplan.api import questions
    from fleetplan.reports.screens.explanation import show_explanation

    with searching(no_cache, time_limit_s=time_limit, gap=gap, threads=threads) as options:
        result = questions.explain(
            *given, period=period, why_not=why_not or (), quick=quick, options=options
        )
    answer(result, as_json, show_explanation, result.notes, is_yes=bool(result.planned.cost))
