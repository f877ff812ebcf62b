"""What a GPU of a replica holds besides weights and cache."""

from typing import NamedTuple

from fleetplan.replica.launches import graph_sizes
from fleetplan.replica.layer_bytes import scanned_values, sparse_heads
from fleetplan.replica.replica import Replica
from fleetplan.replica.shard import WIDE_BYTES
from fleetplan.units import GIB

# From vLLM 0.19's start-up logs in Jing Chen's sweep for llm-d-planner; see docs/memory.md.
SAMPLER_BASE_GIB = 0.066
ENCODER_WORKSPACE_GIB = 0.15
LIVE_HIDDEN_COPIES = 4  # at the peak of a forward pass, inside a feed-forward block
LIVE_INTERMEDIATE_COPIES = 3
# The graphs of that sweep are all that vLLM can capture. The base is from a log at 8 sequences.
GRAPHS_BASE_GIB = 0.3
ALL_GRAPHS_GIB = 0.1
ALL_GRAPHS_PER_LAYER_GIB = 0.016
ALL_GRAPHS_OF_EXPERTS_GIB = 0.45
GRAPH_TOKENS = graph_sizes(512)  # vLLM captures no larger ones
GRAPH_TOKENS_PER_SEQUENCE = 2
# From vLLM's `flashmla_sparse.py` and `config/attention.py`. Longer contexts are gathered twice.
INDEXER_SCORES_GIB = 0.5
GATHERED_CONTEXTS = 5
MOST_GATHERED_TOKENS = GATHERED_CONTEXTS * 2**18
# vLLM finds 78.66 of an H100's 79.19 GiB free when it starts, and 77.66 at TP2.
CONTEXT_GIB = 0.53
NCCL_GIB = 1.0


class Overheads(NamedTuple):
    activation_gib: float
    non_torch_gib: float
    cuda_graph_gib: float


def overheads(replica: Replica) -> Overheads:
    return Overheads(_activation_gib(replica), _buffers_gib(replica), _graphs_gib(replica))


def _buffers_gib(replica: Replica) -> float:
    """The buffers outside torch. No correction takes them below zero."""
    rules = replica.memory_rules
    usual = rules.non_torch_parallel_gib if _has_collectives(replica) else rules.non_torch_gib
    return max(0.0, usual + rules.correction_gib)


def context_gib(replica: Replica) -> float:
    """What vLLM finds taken before it measures. The other engines' buffers include it."""
    if replica.engine.name != "vllm":
        return 0
    has_nccl = _has_collectives(replica) and replica.link != "pcie"
    return CONTEXT_GIB + (NCCL_GIB if has_nccl and replica.behaviour.measures_after_nccl else 0)


def _has_collectives(replica: Replica) -> bool:
    return replica.tp > 1 or replica.ep > 1


def _activation_gib(replica: Replica) -> float:
    """The peak of the engine's trial step: in a feed-forward block, or in sampling."""
    model, tokens = replica.model, replica.max_num_batched_tokens
    copies = LIVE_INTERMEDIATE_COPIES
    if replica.precision.weights in ("fp8", "int8"):  # The products' inputs are rounded too.
        copies += 1
    widest = model.intermediate / replica.tp
    if model.recurrent:
        widest = max(widest, scanned_values(replica, model.recurrent))
    live_values = LIVE_HIDDEN_COPIES * model.hidden + copies * widest
    forward = tokens * live_values * WIDE_BYTES / GIB
    sampled = min(replica.max_num_seqs * (1 + replica.draft_tokens), tokens)
    logits = sampled * model.vocab * replica.memory_rules.sampler_bytes
    sampling = SAMPLER_BASE_GIB + (logits + tokens * model.hidden * WIDE_BYTES) / GIB
    encoders = ENCODER_WORKSPACE_GIB * len(model.encoders)
    image = model.image_activations * WIDE_BYTES / GIB
    workspaces = _expert_workspace_gib(replica) + _sparse_workspace_gib(replica)
    return max(forward, sampling, image) + workspaces + encoders


def _sparse_workspace_gib(replica: Replica) -> float:
    """vLLM keeps padded queries and outputs, the indexer's scores, and room to gather contexts."""
    layer = replica.model.attention[0]
    if layer.kind != "sparse" or not layer.latent:
        return 0
    rows = replica.max_num_batched_tokens * sparse_heads(replica, layer)
    context = replica.engine.max_model_len or replica.max_context_tokens
    gathered = min(GATHERED_CONTEXTS * context, max(MOST_GATHERED_TOKENS, 2 * context))
    values = rows * (layer.cached_values + layer.latent.kv_rank) + gathered * layer.cached_values
    return INDEXER_SCORES_GIB + values * WIDE_BYTES / GIB


def _expert_workspace_gib(replica: Replica) -> float:
    """vLLM keeps two buffers with a row for each token and expert. MXFP4 logs show none."""
    model, moe = replica.model, replica.model.experts
    if not moe or replica.precision.weights == "mxfp4":
        return 0
    width = moe.intermediate / replica.expert_slices
    row_values = max(width, model.hidden) + max(2 * width, model.hidden)
    gathered_tokens = replica.max_num_batched_tokens * replica.ranks
    return gathered_tokens * moe.active * row_values * WIDE_BYTES / GIB


def _graphs_gib(replica: Replica) -> float:
    """Each size has a graph for mixed steps, and one for decoding if that many can run."""
    model, decoded = replica.model, replica.max_num_seqs * (1 + replica.draft_tokens)
    largest = min(GRAPH_TOKENS_PER_SEQUENCE * decoded, replica.max_num_batched_tokens)
    count = sum(2 if size <= decoded else 1 for size in GRAPH_TOKENS if size <= largest)
    of_all = ALL_GRAPHS_GIB + ALL_GRAPHS_PER_LAYER_GIB * model.layers / replica.pp
    if model.experts:
        of_all += ALL_GRAPHS_OF_EXPERTS_GIB
    return GRAPHS_BASE_GIB + of_all * count / (2 * len(GRAPH_TOKENS))
