import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from fleetplan.cli.options import GPU_HELP, AsJson, NoCache, Overrides, Threads
from fleetplan.cli.output import answer
from fleetplan.cli.progress import searching
from fleetplan.cli.sources import read_early
from fleetplan.errors import InputError, Problem


def envelope(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="PLAN|SCENARIO", help="In place of --model and --gpu."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Catalogue name, Hugging Face id or config file.")
    ] = None,
    gpu: Annotated[str | None, typer.Option(help=GPU_HELP)] = None,
    engine: Annotated[str | None, typer.Option(help="vllm (default), trtllm or sglang.")] = None,
    fabric: Annotated[
        Literal["infiniband", "roce", "tcp"] | None,
        typer.Option(help="The network between nodes of 8 GPUs, for a replica that spans them."),
    ] = None,
    band: Annotated[
        str | None, typer.Option(help="Whose replies, limits and pool to take; else the first's.")
    ] = None,
    node_type: Annotated[str | None, typer.Option(help="One of the scenario's.")] = None,
    precision: Annotated[str | None, typer.Option(help="Such as fp16 or fp8-kv8.")] = None,
    tp: Annotated[
        int | None,
        typer.Option(help="Default: the plan's, or the least that holds every length."),
    ] = None,
    pp: Annotated[int | None, typer.Option(help="Pipeline stages.")] = None,
    ep: Annotated[int | None, typer.Option(help="GPUs that the experts are dealt out to.")] = None,
    input_tokens: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,C", help="Prompt lengths. Default: 512,2048,8192,16384,32768."),
    ] = None,
    output_tokens: Annotated[
        str | None, typer.Option(metavar="TOKENS", help="Default: the band's, or 256.")
    ] = None,
    rps: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,C", help="Loads to find the longest context for. Default: 1."),
    ] = None,
    ttft_ms: Annotated[
        str | None, typer.Option(metavar="MS", help="Default: the band's, or 2000.")
    ] = None,
    tpot_ms: Annotated[
        str | None, typer.Option(metavar="MS", help="Default: the band's, or 50.")
    ] = None,
    percentile: Annotated[
        str | None, typer.Option(metavar="P", help="Default: the band's, or 99.")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    threads: Threads = None,
    no_cache: NoCache = False,
) -> None:
    """Show one replica's latency and throughput by prompt length and load."""
    given = read_early(source, overrides) if source else (None, overrides)

    from fleetplan.api import operations
    from fleetplan.reports.screens.envelope import show_envelope

    with searching(no_cache, threads=threads) as options:
        result = operations.envelope(
            *given,
            model=model,
            gpu=gpu,
            engine=engine,
            fabric=fabric,
            band=band,
            node_type=node_type,
            precision=precision,
            tp=tp,
            pp=pp,
            ep=ep,
            input_tokens=_listed(input_tokens, "--input-tokens"),
            output_tokens=output_tokens,
            rps=_listed(rps, "--rps"),
            ttft_ms=ttft_ms,
            tpot_ms=tpot_ms,
            percentile=percentile,
            options=options,
        )
    answer(result, as_json, show_envelope, is_yes=any(curve.highest_rps for curve in result.curves))


def _listed(given: list[str] | None, option: str) -> list[str] | None:
    """A comma parts values, so one that looks like part of a number is refused."""
    for text in given or ():
        if re.search(r"(^|,)\s*(0,\d|\d{1,2},\d{3}(,|$))", text):
            fix = "write 8192 and 0.5; for several values, repeat the option"
            raise InputError(Problem(f"the comma in {text!r} is unclear", field=option, fix=fix))
    return [value for text in given for value in text.split(",")] if given else None
