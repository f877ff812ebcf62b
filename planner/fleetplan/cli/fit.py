"""`fleetplan fit`: one replica's memory."""

from typing import Annotated, Literal

import typer

from fleetplan.cli.options import GPU_HELP, AsJson, given_options
from fleetplan.cli.output import answer


def fit(
    context: typer.Context,
    model: Annotated[str, typer.Option(help="Catalogue name, Hugging Face id or config file.")],
    gpu: Annotated[str, typer.Option(help=GPU_HELP)],
    precision: Annotated[
        str | None, typer.Option(help="Such as fp16 or fp8-kv8. Default: the checkpoint's own.")
    ] = None,
    tp: Annotated[int, typer.Option(help="Tensor-parallel size.")] = 1,
    pp: Annotated[int, typer.Option(help="Pipeline stages.")] = 1,
    ep: Annotated[int, typer.Option(help="GPUs that the experts are split over; 1 is off.")] = 1,
    fabric: Annotated[
        Literal["infiniband", "roce", "tcp"] | None,
        typer.Option(help="The network between nodes, for a replica that spans them."),
    ] = None,
    node_gpus: Annotated[
        int | None,
        typer.Option(
            help="GPUs in a node. Default: the GPU's usual node with a fabric, or else enough."
        ),
    ] = None,
    engine: Annotated[str | None, typer.Option(help="vllm (default), trtllm or sglang.")] = None,
    engine_version: Annotated[str | None, typer.Option(help="Default: the profile's.")] = None,
    profile: Annotated[str | None, typer.Option(help="One from `fleetplan calibrate`.")] = None,
    gpu_memory_utilization: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Default: the version's own.")
    ] = None,
    max_model_len: Annotated[
        str | None, typer.Option(metavar="TOKENS", help="One such request must fit.")
    ] = None,
    max_num_batched_tokens: Annotated[str | None, typer.Option(metavar="TOKENS")] = None,
    max_num_seqs: Annotated[str | None, typer.Option(metavar="COUNT")] = None,
    as_json: AsJson = False,
) -> None:
    """Show whether one replica starts, and how many tokens its cache holds."""
    from fleetplan.replica.fit_text import describe_fit
    from fleetplan.replica.named_replica import fit_named

    replica, result = fit_named(**given_options(context, "as_json"))
    answer(result, as_json, lambda fit: typer.echo(describe_fit(replica, fit)), is_yes=result.fits)
