"""Which measured runs speak for a replica at given lengths, and what they leave unmeasured."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.catalog.coverage import Coverage
from fleetplan.catalog.gpu import Fabric
from fleetplan.replica.replica import Replica

LONGER_FACTOR = 1.5  # lengths within these factors of those measured are similar
SHORTER_FACTOR = 8
LONGEST_PUBLISHED_PROMPT = 32_768

Lengths = tuple[float, float]  # of prompts and of replies


class Evidence(NamedTuple):
    calibrated: Coverage | None
    """The user's own runs."""
    published: Coverage | None
    missing: str | None
    """If neither speaks for it, the runs that would."""
    lengths: Lengths
    """Those at which to measure: the ones that are missing, or else the longest."""


class Span(NamedTuple):
    """How a replica is split beyond TP, as a class of runs records it."""

    pp: int
    ep: int | None
    ranks: int | None
    fabric: Fabric | None


def span_of(replica: Replica) -> Span:
    ep, ranks = (replica.ep, replica.ranks) if replica.ep > 1 else (None, None)
    return Span(replica.pp, ep, ranks, replica.fabric if replica.nodes > 1 else None)


def evidence(replica: Replica, all_lengths: Sequence[Lengths]) -> Evidence:
    """Runs speak for a replica only if they do so at each of these lengths."""

    def speaks(runs: Coverage) -> bool:
        return not any(any(_gaps(replica, runs, *lengths)) for lengths in all_lengths)

    profile = replica.profile
    drafted_first = sorted(profile.calibrated, key=lambda runs: runs.speculation is None)
    calibrated = next((r for r in drafted_first if _is_of_class(replica, r) and speaks(r)), None)
    all_published = (*profile.published, *profile.published_later)
    of_class = next((runs for runs in all_published if _is_of_class(replica, runs)), None)
    published = of_class if of_class and speaks(of_class) else None
    if calibrated or published:
        return Evidence(calibrated, published, None, max(all_lengths))
    gaps = {each: list(_gaps(replica, of_class, *each)) if of_class else [] for each in all_lengths}
    worst = max(gaps, key=lambda each: (len(gaps[each]), each))
    missing = f"runs of {_subject(replica)} {', or '.join(gaps[worst])}".strip()
    return Evidence(None, None, missing, worst)


def _is_of_class(replica: Replica, runs: Coverage) -> bool:
    return (
        replica.gpu.name in runs.gpus
        and (replica.link == runs.link or replica.gpus == 1)
        and span_of(replica) == (runs.pp, runs.ep, runs.ranks, runs.fabric)
        and runs.speculation in (None, replica.draft_method)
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
        f"at EP{replica.ep}" if replica.ep > 1 else "",
        f"with {replica.ranks} attention ranks" if replica.ranks > 1 else "",
    ]
    return " ".join(filter(None, words))
