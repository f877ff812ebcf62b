from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli import log_options as log, metrics_options as metrics
from fleetplan.cli.options import AsJson
from fleetplan.cli.output import print_json, warn


def bands(
    context: typer.Context,
    trace: Annotated[
        Path | None,
        typer.Argument(
            help="A request log: CSV, JSON or Parquet. Or a saved range query, or a Grafana CSV."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="SCENARIO.yaml", help="What to write.")
    ] = None,
    edges: Annotated[
        str | None,
        typer.Option(metavar="N,N", help="Cut at these prompt lengths; `none` for one band."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="One band for each value of a column or label."),
    ] = None,
    summary: Annotated[
        bool,
        typer.Option(
            "--summary",
            help="Save times and lengths beside the scenario, so that it needs the log no more. "
            "Always done for a long log.",
        ),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an edited scenario.")] = False,
    time_zone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Of the profiles' hours, such as Europe/Paris; or UTC."),
    ] = None,
    prometheus: metrics.Prometheus = None,
    since: metrics.Since = None,
    until: metrics.Until = None,
    match: metrics.Match = None,
    input_tokens: metrics.InputTokens = None,
    output_tokens: metrics.OutputTokens = None,
    rate_per: metrics.RatePer = None,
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
    as_json: AsJson = False,
) -> None:
    """Turn a request log or vLLM's metrics into bands, and a scenario."""
    from rich.console import Console
    from rich.progress import Progress

    from fleetplan.api import logs
    from fleetplan.logs import Survey, parse_edges, show
    from fleetplan.metrics.display import show_metrics

    options = log.log_options(context)
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Reading the traffic", total=1)
        survey = logs.bands(
            trace,
            output,
            edges=parse_edges(edges),
            by=by,
            summary=summary,
            force=force,
            time_zone=time_zone,
            log_options=options,
            prometheus=prometheus,
            since=since,
            until=until,
            match=match or None,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            rate_per=rate_per,
            progress=lambda share: bar.update(task, completed=share),
        )
    for note in survey.notes:
        warn(note)
    if as_json:
        print_json(survey.as_json())
    elif isinstance(survey, Survey):
        show(survey, Console())
    else:
        show_metrics(survey, Console())
