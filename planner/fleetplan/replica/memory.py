"""Whether a replica starts, and how many tokens its cache then holds."""

from math import ceil

from fleetplan.catalog import Model
from fleetplan.inputs.section import Section
from fleetplan.replica.replica import Replica
from fleetplan.replica.rules import broken_rules
from fleetplan.replica.shard import WIDE_BYTES, shard

GIB = 2**30
# From vLLM 0.19's start-up logs in Jing Chen's sweep for llm-d-planner; see docs/models.md.
SAMPLER_BASE_GIB = 0.066
EXPERT_WORKSPACE_GIB = 0.3
VISION_WORKSPACE_GIB = 0.2
GRAPHS_BASE_GIB = 0.4
GRAPHS_PER_LAYER_GIB = 0.016
LIVE_HIDDEN_COPIES = 4  # at the peak of a forward pass, inside a feed-forward block
LIVE_INTERMEDIATE_COPIES = 3


class MemoryFit(Section):
    """Memory is for one GPU (of the fullest pipeline stage); tokens are for the replica."""

    fits: bool
    reason: str | None
    weights_gib: float
    activation_gib: float
    non_torch_gib: float
    cuda_graph_gib: float
    kv_gib: float
    kv_tokens: int
    """Tokens that can be held in every layer at once."""
    kv_bytes_per_token: int
    """Of the whole model, unsharded."""
    max_model_len: int
    request_kv_gib: float
    """What one request of `max_model_len` takes."""
    block_tokens: int
    full_layers: int
    window_layers: int
    """As the cache counts them: vLLM pads the layers of each kind to equal groups."""
    window_tokens: int


def fit_memory(replica: Replica, max_model_len: int) -> MemoryFit:
    model, rules = replica.model, replica.memory_rules
    weights, activation = _weights_gib(replica), _activation_gib(replica)
    non_torch = rules.non_torch_parallel_gib if replica.tp > 1 else rules.non_torch_gib
    non_torch += rules.correction_gib
    graphs = GRAPHS_BASE_GIB + GRAPHS_PER_LAYER_GIB * model.layers / replica.pp
    kv_gib = max(0.0, _cache_gib(replica, weights + non_torch, activation, graphs))

    full, window = _grouped_layers(model)
    layer_token_gib = shard(replica).kv_bytes * _stage_share(replica) / GIB
    blocks = int(kv_gib / (layer_token_gib * (full + window) * rules.block_tokens))
    held = full * max_model_len + window * min(max_model_len, model.window_tokens)
    fit = MemoryFit(
        fits=True,
        reason=None,
        weights_gib=weights,
        activation_gib=activation,
        non_torch_gib=non_torch,
        cuda_graph_gib=graphs,
        kv_gib=kv_gib,
        kv_tokens=blocks * rules.block_tokens,
        kv_bytes_per_token=model.layers * model.cached_values * replica.precision.cache_bytes,
        max_model_len=max_model_len,
        request_kv_gib=held * layer_token_gib,
        block_tokens=rules.block_tokens,
        full_layers=full,
        window_layers=window,
        window_tokens=model.window_tokens,
    )
    reasons = broken_rules(replica, max_model_len)
    if held > fit.kv_tokens * (full + window):
        reasons.append(_shortage(replica, fit))
    return fit.model_copy(update={"fits": not reasons, "reason": "; ".join(reasons) or None})


def _stage_share(replica: Replica) -> float:
    return ceil(replica.model.layers / replica.pp) / replica.model.layers


def _weights_gib(replica: Replica) -> float:
    held = shard(replica)
    tables = 1 if replica.model.tied_embeddings or replica.pp > 1 else 2
    layers = (held.dense.bytes + held.experts.bytes) * _stage_share(replica)
    return (layers + tables * held.table_bytes + held.other_bytes) / GIB


def _activation_gib(replica: Replica) -> float:
    """The peak of the engine's trial step: in a feed-forward block, or in sampling."""
    model, tokens = replica.model, replica.max_num_batched_tokens
    width = model.intermediate / replica.tp
    live_values = LIVE_HIDDEN_COPIES * model.hidden + LIVE_INTERMEDIATE_COPIES * width
    forward = tokens * live_values * WIDE_BYTES / GIB
    logits = min(replica.max_num_seqs, tokens) * model.vocab * replica.memory_rules.sampler_bytes
    sampling = SAMPLER_BASE_GIB + (logits + tokens * model.hidden * WIDE_BYTES) / GIB
    experts = EXPERT_WORKSPACE_GIB if model.experts else 0
    vision = VISION_WORKSPACE_GIB if model.vision_parameters else 0
    return max(forward, sampling) + experts + vision


def _cache_gib(replica: Replica, loaded: float, activation: float, graphs: float) -> float:
    total, share = replica.gpu.memory_gib, replica.gpu_memory_utilization
    rules = replica.memory_rules
    overheads = activation + (graphs if rules.graphs_in_budget else 0)
    allowed = {
        "everything": total * share - loaded - overheads,
        "weights-and-cache": total * share - loaded,
        "cache": (total - loaded - overheads) * share,
    }[rules.budget]
    return min(allowed, total - loaded - activation - graphs)


def _grouped_layers(model: Model) -> tuple[int, int]:
    full, window = model.full_layers, model.window_layers
    group = min(full, window) or 1
    return ceil(full / group) * group, ceil(window / group) * group


def _shortage(replica: Replica, fit: MemoryFit) -> str:
    gpu = replica.gpu
    if fit.kv_tokens:
        return (
            f"one request of {fit.max_model_len:,} tokens needs {fit.request_kv_gib:.2f} GiB of "
            f"cache a GPU, and {fit.kv_gib:.2f} GiB ({fit.kv_tokens:,} tokens) is left"
        )
    overheads = fit.activation_gib + fit.non_torch_gib + fit.cuda_graph_gib
    return (
        f"{fit.weights_gib:.1f} GiB of weights and {overheads:.1f} GiB of overheads a GPU leave no "
        f"cache in {gpu.memory_gib:g} GiB at a utilisation of {replica.gpu_memory_utilization:g}"
    )
