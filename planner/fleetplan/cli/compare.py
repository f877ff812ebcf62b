from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson, Gap, NoCache, Overrides, Source, Threads, TimeLimit
from fleetplan.cli.output import EXIT_ANSWER_IS_NO, answer
from fleetplan.cli.progress import searching
from fleetplan.cli.sources import read_early
from fleetplan.files import require_writable


def compare(
    source: Source,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT",
            help="precision (if left out), node-type, offer, speculation, KEY=A,B,C for any key "
            "that --set takes, or risk for what usually goes wrong.",
        ),
    ] = None,
    cases: Annotated[
        list[str] | None,
        typer.Option(
            "--if",
            metavar="CASE",
            help="Ask what if, as in 'demand_factor=1.3; resilience.lose=none'. Repeatable.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Also write a page and a workbook."),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Do not test whether an error in speed could reverse a lead."),
    ] = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
    time_limit: TimeLimit = None,
    gap: Gap = None,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Set precisions, node types, offers or settings side by side, or ask what if."""
    given = read_early(source, overrides)

    from fleetplan.api import questions
    from fleetplan.reports.comparison.text import comparison_warnings
    from fleetplan.reports.screens.comparison import show_comparison
    from fleetplan.saving import kinds
    from fleetplan.saving.guard import require_replaceable

    if output:
        require_replaceable(output, kinds.COMPARISON, [source])
        require_writable(output)
    with searching(no_cache, time_limit_s=time_limit, gap=gap, threads=threads) as options:
        result = questions.compare(*given, by=by, cases=cases or (), quick=quick, options=options)
    answer(result, as_json, show_comparison, comparison_warnings(result))
    if output:
        page, workbook = questions.write_comparison(result, output)
        typer.echo(f"Wrote {page} and {workbook.name}.", err=as_json)
    if not any(option.cost for option in result.options):
        raise typer.Exit(EXIT_ANSWER_IS_NO)
