"""Reasons, other than memory, for which an engine refuses to start a replica."""

from collections.abc import Iterator
from math import ceil

from fleetplan.replica.replica import Replica

VOCAB_MULTIPLE = 64  # vLLM pads the vocabulary to this before it shards it


def broken_rules(replica: Replica, max_model_len: int) -> list[str]:
    reasons = [*_hardware_rules(replica), *_parallel_rules(replica)]
    if max_model_len > (limit := replica.model.max_context_tokens):
        reasons.append(f"a context of {max_model_len:,} tokens is beyond the model's {limit:,}")
    return reasons


def _hardware_rules(replica: Replica) -> Iterator[str]:
    own, precision, gpu = replica.model.quantization, replica.precision, replica.gpu
    if own and own.weights != precision.weights and not precision.checkpoint:
        yield (
            f"the checkpoint is already {own.weights} and cannot run as {precision.name} "
            "(give that precision a checkpoint of its own)"
        )
    if replica.gpus > 1 and replica.link != "pcie" and not gpu.nvlink:
        yield f"{gpu.name} has no NVLink, so its link cannot be {replica.link}"
    elif replica.gpus > 2 and replica.link == "nvswitch" != gpu.default_link:
        yield f"{gpu.name} is bridged in pairs only, so its link cannot be nvswitch"


def _parallel_rules(replica: Replica) -> Iterator[str]:
    model, tp = replica.model, replica.tp
    if replica.pp > model.layers:
        yield f"{replica.pp} pipeline stages are more than the {model.layers} layers"
    if model.heads % tp:
        yield f"TP{tp} does not divide the {model.heads} attention heads"
    if model.kv_heads % tp and tp % model.kv_heads:
        yield f"TP{tp} neither divides the {model.kv_heads} KV heads nor is a multiple of them"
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


def _feed_forward_widths(replica: Replica) -> list[int]:
    model = replica.model
    widths = {model.intermediate} if model.expert_layers < model.layers else set()
    if model.experts:
        widths |= {model.experts.intermediate, model.experts.shared_intermediate}
    return sorted(widths - {0})
