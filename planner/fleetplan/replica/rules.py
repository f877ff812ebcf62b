"""Reasons, other than too small a cache, for which an engine refuses to start a replica."""

from collections.abc import Iterator
from math import ceil

from fleetplan.catalog.features import checkpoint_sets_cache_type
from fleetplan.catalog.support import engine_fault, format_fault, model_fault
from fleetplan.replica.drafter import budget_per_decode, drafter_of
from fleetplan.replica.overheads import context_gib
from fleetplan.replica.replica import Replica

VOCAB_MULTIPLE = 64  # vLLM pads the vocabulary to this before it shards it


def broken_rules(replica: Replica, max_model_len: int) -> list[str]:
    return [
        *_hardware_rules(replica),
        *replica.parallelism.faults(replica.node_gpus or replica.gpus, replica.fabric),
        *_parallel_rules(replica),
        *_expert_rules(replica),
        *_draft_rules(replica, max_model_len),
        *_share_rules(replica),
        *_cache_type_rules(replica),
        *_context_rules(replica, max_model_len),
    ]


def _context_rules(replica: Replica, max_model_len: int) -> Iterator[str]:
    if max_model_len <= (limit := replica.max_context_tokens):
        return
    reason = f"a context of {max_model_len:,} tokens is beyond the model's {limit:,}"
    if (yarn := replica.model.yarn) and max_model_len <= yarn.stretched_tokens:
        reason += (
            f" ({replica.engine.name} {replica.engine_version} does not stretch it by YaRN's "
            "factor: raise max_position_embeddings in the config)"
        )
    yield reason


def _draft_rules(replica: Replica, max_model_len: int) -> Iterator[str]:
    needed = budget_per_decode(replica.engine, replica.draft_tokens)
    if (budget := replica.max_num_batched_tokens) < needed:
        yield f"one sequence with its drafts takes {needed} tokens, and the budget is {budget}"
    if replica.draft_tokens and replica.pp > 1:
        yield "speculative decoding with pipeline stages is not modelled"
    if replica.draft_method == "draft-model" and (drafter := drafter_of(replica)):
        if replica.ep > 1:
            yield "a draft model with expert parallelism is not modelled"
        for reason in (*_parallel_rules(drafter), *_context_rules(drafter, max_model_len)):
            yield f"for the draft model, {reason}"


def _share_rules(replica: Replica) -> Iterator[str]:
    total_gib, share = replica.gpu.memory_gib, replica.gpu_memory_utilization
    free_gib = total_gib - context_gib(replica)
    if replica.behaviour.checks_free_memory and total_gib * share > free_gib:
        yield (
            f"a utilisation of {share:g} asks for {total_gib * share:.2f} GiB, "
            f"and about {free_gib:.2f} is free at start-up"
        )


def _cache_type_rules(replica: Replica) -> Iterator[str]:
    stored, precision, engine = replica.model.quantization, replica.precision, replica.engine
    if (
        not stored
        or stored.kv_cache != "fp8"
        or precision.kv_cache == "fp8"
        or precision.checkpoint
    ):
        return
    if checkpoint_sets_cache_type(engine.name, replica.engine_version):
        yield (
            f"the checkpoint declares an FP8 cache, which {engine.name} {replica.engine_version} "
            f"cannot run in 16 bits (plan it as {stored.weights}-kv8)"
        )


def _hardware_rules(replica: Replica) -> Iterator[str]:
    stored, precision, gpu = replica.model.quantization, replica.precision, replica.gpu
    if stored and stored.weights != precision.weights and not precision.checkpoint:
        yield (
            f"the checkpoint is already {stored.weights} and cannot run as {precision.name} "
            "(give that precision a checkpoint of its own)"
        )
    if precision.weights == "nvfp4" and not gpu.multiplies_in("nvfp4"):
        yield from _unpacking_rules(replica)
    yield from filter(
        None,
        (
            engine_fault(gpu, replica.engine),
            format_fault(gpu, precision.weights),
            model_fault(gpu, replica.model, replica.engine, precision.kv_cache),
        ),
    )
    if replica.gpus > 1 and replica.link != "pcie" and not gpu.nvlink:
        yield f"{gpu.name} has no NVLink, so its link cannot be {replica.link}"
    elif replica.gpus > 2 and replica.link == "nvswitch" and not gpu.can_be_switched:
        yield f"{gpu.name} is bridged in pairs only, so its link cannot be nvswitch"


def _unpacking_rules(replica: Replica) -> Iterator[str]:
    """Without 4-bit products, vLLM runs NVFP4 as weights only, in NVIDIA's Marlin kernels."""
    engine, gpu = replica.engine.name, replica.gpu
    if gpu.vendor != "nvidia" or not replica.behaviour.unpacks_nvfp4:
        yield (
            f"{gpu.name} has no NVFP4 products, and unpacking such weights there is not modelled "
            f"for {engine} {replica.engine_version}"
        )


def _parallel_rules(replica: Replica) -> Iterator[str]:
    model, tp = replica.model, replica.tp
    if replica.pp > model.layers:
        yield f"{replica.pp} pipeline stages are more than the {model.layers} layers"
    if model.heads % tp:
        yield f"TP{tp} does not divide the {model.heads} attention heads"
    for kv_heads in sorted({layer.kv_heads for layer in model.attention}):
        if kv_heads % tp and tp % kv_heads:
            yield f"TP{tp} neither divides the {kv_heads} KV heads nor is a multiple of them"
    if model.recurrent and (groups := model.recurrent.groups) > 1 and groups % tp:
        yield f"TP{tp} does not divide the {groups} groups of heads in the recurrent layers"
    if replica.pp > 1 and len(model.dense) > 1:
        yield "pipeline stages of layers that differ one from another are not modelled"
    if (vocab := ceil(model.vocab / VOCAB_MULTIPLE) * VOCAB_MULTIPLE) % tp:
        yield f"TP{tp} does not divide the padded vocabulary of {vocab:,}"
    scheme = replica.quantization
    for width in _feed_forward_widths(replica):
        if width % tp:
            yield f"TP{tp} does not divide the feed-forward width of {width:,}"
        elif scheme.group_size and tp > 1 and (width // tp) % scheme.group_size:
            unit = "block" if scheme.weights == "fp8" else "group"
            yield (
                f"TP{tp} splits an {scheme.weights.upper()} {unit} of {scheme.group_size}: "
                f"the feed-forward width is {width} / {tp} = {width // tp}"
            )


def _expert_rules(replica: Replica) -> Iterator[str]:
    experts, ep = replica.model.experts, replica.ep
    if ep == 1:
        return
    if experts is None:
        yield f"EP{ep} needs a model with experts"
    elif experts.count % ep:
        yield f"EP{ep} does not divide the {experts.count} experts"


def _feed_forward_widths(replica: Replica) -> list[int]:
    model = replica.model
    widths = {layer.intermediate for layer in model.dense}
    if model.experts:
        widths.add(model.experts.shared_intermediate)
        if replica.expert_slices > 1:
            widths.add(model.experts.intermediate)
    return sorted(widths - {0})
