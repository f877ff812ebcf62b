"""`fleetplan size`: a fleet from one line."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetplan.cli.options import GPU_HELP, AsJson, NoCache, Threads, TimeLimit
from fleetplan.cli.output import EXIT_ANSWER_IS_NO, print_json, warn
from fleetplan.cli.progress import searching
from fleetplan.errors import printable


def _flag(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def size(
    context: typer.Context,
    model: Annotated[
        str, typer.Argument(help='Such as "llama 3.3 70b", a Hugging Face id or a config file.')
    ],
    rps: Annotated[str, _flag("RATE", "Requests a second, at the peak.")],
    input_tokens: Annotated[str, _flag("TOKENS", "The mean length of a prompt, such as 2k.")],
    output_tokens: Annotated[str, _flag("TOKENS", "The mean length of a reply.")],
    ttft_ms: Annotated[
        str | None, _flag("TIME", "The longest wait for the first token. Default: 1s.")
    ] = None,
    tokens_per_second: Annotated[
        str | None, _flag("SPEED", "The slowest that a reply may stream. Default: 20.")
    ] = None,
    tpot_ms: Annotated[
        str | None, _flag("TIME", "The same limit, as the mean gap between tokens.")
    ] = None,
    percentile: Annotated[
        str | None, _flag("NUMBER", "How many in 100 requests keep the limits. Default: 99.")
    ] = None,
    length_cv: Annotated[
        str | None, _flag("RATIO", "How much lengths vary, over their mean. Default: 0.8.")
    ] = None,
    arrival_cv: Annotated[
        str | None, _flag("RATIO", "Bursts: 1 is at random, and 2 or more is bursty. Default: 1.")
    ] = None,
    mean_rps: Annotated[
        str | None, _flag("RATE", "The month's mean rate, for the cost a token. Default: the peak.")
    ] = None,
    servers_down: Annotated[
        str | None, _flag("COUNT", "Servers that may be down at once. Default: 1.")
    ] = None,
    precision: Annotated[
        list[str] | None, _flag("NAMES", "Such as fp8 or fp16,int4. Default: fp16,fp8.")
    ] = None,
    gpu: Annotated[str | None, _flag("NAME", f"{GPU_HELP} Default: h100-sxm.")] = None,
    gpus_per_server: Annotated[str | None, _flag("COUNT", "Default: usual for the GPU.")] = None,
    fabric: Annotated[
        str | None, _flag("NAME", "infiniband, roce or tcp, to let a replica span servers.")
    ] = None,
    price_per_gpu_hour: Annotated[
        str | None, _flag("USD", "Your rent. Default: a list price for the GPU.")
    ] = None,
    engine: Annotated[str | None, _flag("NAME", "vllm (default), trtllm or sglang.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.yaml", help="Save the scenario, to grow it."),
    ] = None,
    as_json: AsJson = False,
    time_limit: TimeLimit = None,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Size a fleet from one line: its servers, cost and speed."""
    from fleetplan.api import sizing
    from fleetplan.plans.portable import with_short_model_names
    from fleetplan.questions.size_question import SizeQuestion
    from fleetplan.reports.screens.size import sizing_text

    given = {key: context.params[key] for key in SizeQuestion.model_fields}
    given["precision"] = precision or None
    with searching(no_cache, time_limit_s=time_limit, threads=threads) as options:
        result = sizing.size(model, output=output, options=options, **given)
    if as_json:
        print_json(json.loads(with_short_model_names(result.plan).to_json()))
        for warning in result.plan.warnings:
            warn(warning)
    else:
        typer.echo(sizing_text(result))
    if output:
        command = f"fleetplan plan {shlex.quote(str(output))}"
        typer.echo(printable(f"Wrote {output}. For a full report, run: {command}"), err=as_json)
    if result.plan.cost is None:
        raise typer.Exit(EXIT_ANSWER_IS_NO)
