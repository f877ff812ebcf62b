"""`fleetplan calibrate`: an engine profile from your own benchmarks."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import GPU_HELP, AsJson, given_options
from fleetplan.cli.output import print_json, warn


def calibrate(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="Benchmark results and vLLM start-up logs.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The profile to write, as YAML.")],
    model: Annotated[str | None, typer.Option(help="Replaces the name a tool recorded.")] = None,
    gpu: Annotated[str | None, typer.Option(help=GPU_HELP)] = None,
    precision: Annotated[str | None, typer.Option(help="Such as fp16 or fp8-kv8.")] = None,
    tp: Annotated[int | None, typer.Option(help="Tensor-parallel size.")] = None,
    pp: Annotated[int | None, typer.Option(help="Pipeline stages. Default: 1.")] = None,
    ep: Annotated[int | None, typer.Option(help="GPUs that the experts were split over.")] = None,
    fabric: Annotated[str | None, typer.Option(help="infiniband, roce or tcp.")] = None,
    node_gpus: Annotated[
        int | None, typer.Option(help="GPUs in a node. Default: as usual.")
    ] = None,
    replicas: Annotated[int | None, typer.Option(help="Sharing the load. Default: 1.")] = None,
    link: Annotated[str | None, typer.Option(help="nvswitch, nvlink-pairs or pcie.")] = None,
    engine: Annotated[str | None, typer.Option(help="vllm (default), trtllm or sglang.")] = None,
    engine_version: str | None = None,
    gpu_memory_utilization: Annotated[str | None, typer.Option(metavar="SHARE")] = None,
    max_num_batched_tokens: Annotated[str | None, typer.Option(metavar="TOKENS")] = None,
    max_num_seqs: Annotated[str | None, typer.Option(metavar="COUNT")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Requests kept in flight.")] = None,
    rate: Annotated[float | None, typer.Option(help="Requests sent a second.")] = None,
    length_cv: Annotated[
        float | None, typer.Option(help="Spread of the lengths. Default: 0.")
    ] = None,
    arrival_cv: Annotated[
        float | None, typer.Option(help="Spread of the gaps between arrivals. Default: 1.")
    ] = None,
    prefix_hit_rate: Annotated[
        str | None, typer.Option(metavar="SHARE", help="0 states that nothing was cached.")
    ] = None,
    spec_method: Annotated[
        str | None, typer.Option(help="eagle3, mtp or ngram; `none` states that none was used.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit an engine profile to your own runs; options give what their files do not record."""
    from fleetplan.calibration.calibration import calibrate as calibrate_profile
    from fleetplan.calibration.readers import given_by_flags
    from fleetplan.calibration.summaries import calibration_document, calibration_summary
    from fleetplan.catalog.profile import profile_text
    from fleetplan.saving.guard import require_file_replaceable, save_file
    from fleetplan.saving.kinds import PROFILE

    require_file_replaceable(output, PROFILE, files)
    given = given_by_flags(**given_options(context, "files", "output", "as_json"))
    result = calibrate_profile(files, given)
    save_file(output, PROFILE, profile_text(result.profile, "calibrate"), files)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        print_json(calibration_document(result, output))
    else:
        typer.echo(calibration_summary(result, output))
