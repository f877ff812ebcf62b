"""How far measurements back a replica's predicted speed, and the margin that follows."""

from collections.abc import Iterator
from typing import Literal

from fleetplan.catalog.coverage import Coverage
from fleetplan.inputs.section import Section
from fleetplan.replica.replica import Replica

LEAST_EXTRAPOLATED_MARGIN = 0.25  # so that no option wins merely by being unmeasured
LONGER_FACTOR = 1.5  # lengths within these factors of those measured are similar
SHORTER_FACTOR = 8
LONGEST_PUBLISHED_PROMPT = 32_768


class Evidence(Section):
    kind: Literal["calibrated", "validated", "extrapolated"]
    margin: float
    """The slow-down of every step that `headroom.performance: auto` applies."""
    missing: str | None
    """What nobody has measured."""


def evidence(replica: Replica, input_tokens: float, output_tokens: float) -> Evidence:
    profile = replica.profile
    for runs in profile.calibrated:
        if _is_of_class(replica, runs) and not any(
            _gaps(replica, runs, input_tokens, output_tokens)
        ):
            return Evidence(kind="calibrated", margin=runs.margin, missing=None)
    published = next((runs for runs in profile.published if _is_of_class(replica, runs)), None)
    subject = _subject(replica)
    if published:
        gaps = list(_gaps(replica, published, input_tokens, output_tokens))
        if not gaps:
            return Evidence(kind="validated", margin=published.margin, missing=None)
        subject += " " + ", or ".join(gaps)
    margins = (runs.margin for runs in profile.published if runs.under_load)
    return Evidence(
        kind="extrapolated",
        margin=max([LEAST_EXTRAPOLATED_MARGIN, *margins]),
        missing=f"runs of {subject}",
    )


def _is_of_class(replica: Replica, runs: Coverage) -> bool:
    return (
        replica.gpu.name in runs.gpus
        and (replica.link == runs.link or replica.gpus == 1)
        and replica.pp == runs.pp
        and replica.model.architecture == runs.architecture
        and replica.precision.weights == runs.weights
        and runs.parameters in (None, replica.model.total_parameters)
    )


def _gaps(replica: Replica, runs: Coverage, prompt: float, reply: float) -> Iterator[str]:
    if not runs.under_load:
        yield (
            f"beyond the {runs.loaded_points} published"
            if runs.loaded_points
            else "at large batches"
        )
        return
    if replica.precision.kv_cache not in runs.kv_caches:
        yield f"with {'an FP8' if replica.precision.kv_cache == 'fp8' else 'a 16-bit'} cache"
    if _is_block_scaled(replica) and not runs.is_own:
        yield "with FP8 scaled in blocks"
    if replica.tp not in runs.tp and (runs.is_own or replica.tp > max(runs.tp)):
        yield f"at TP{replica.tp}"
    longest = LONGER_FACTOR * runs.longest_input_tokens
    if prompt > (longest if runs.is_own else min(longest, LONGEST_PUBLISHED_PROMPT)):
        yield f"with prompts beyond {runs.longest_input_tokens:,} tokens"
    elif prompt < runs.shortest_input_tokens / SHORTER_FACTOR:
        yield f"with prompts under {runs.shortest_input_tokens:,} tokens"
    elif prompt + reply > longest + LONGER_FACTOR * runs.longest_output_tokens:
        yield f"with replies beyond {runs.longest_output_tokens:,} tokens"


def _is_block_scaled(replica: Replica) -> bool:
    """Such FP8 has kernels of its own, up to three times slower in vLLM at small batches."""
    scheme = replica.quantization
    return scheme.weights == "fp8" and bool(scheme.group_size) and not replica.model.experts


def _subject(replica: Replica) -> str:
    gpu, architecture = replica.gpu, replica.model.architecture
    weights = replica.precision.weights.replace("bf16", "16-bit")
    words = [
        f"{replica.engine.name} with {weights} weights",
        "" if architecture == "dense" else f"and {architecture}",
        f"on {gpu.name}",
        f"over {replica.link}" if replica.link != gpu.default_link and replica.gpus > 1 else "",
        f"in {replica.pp} pipeline stages" if replica.pp > 1 else "",
    ]
    return " ".join(filter(None, words))
