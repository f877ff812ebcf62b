"""A memory fit in words."""

from fleetplan.replica.memory import MemoryFit
from fleetplan.replica.replica import Replica
from fleetplan.units import MIB_PER_GIB


def describe_fit(replica: Replica, fit: MemoryFit) -> str:
    model, gpu, precision = replica.model, replica.gpu, replica.precision
    nodes = f" in {replica.nodes} nodes" if replica.nodes > 1 else ""
    parts = {
        "weights": fit.weights_gib,
        "activations": fit.activation_gib,
        "buffers outside torch": fit.non_torch_gib,
        "CUDA graphs": fit.cuda_graph_gib,
        "KV cache": fit.kv_gib,
    }
    if fit.state_gib:
        parts["recurrent state"] = fit.state_gib
    left = gpu.memory_gib - sum(parts.values())
    parts |= {"unused" if left >= 0 else "missing": abs(left), "on the card": gpu.memory_gib}
    share = f"memory utilisation {replica.gpu_memory_utilization:g}"
    if replica.takes_all_memory:
        share = f"all memory but a margin (plans pin {replica.memory_rules.utilization:g})"
    lines = [
        f"{model.name} on {gpu.name}, {replica.parallelism}{nodes}: "
        f"{precision.weights} weights, {precision.kv_cache} cache",
        f"{replica.engine.name} {replica.engine_version}, "
        f"{share}, "
        f"{replica.max_num_seqs:,} sequences, {replica.max_num_batched_tokens:,} tokens a step",
        "",
        f"  {'each GPU':<22}{'GiB':>8}",
        *(f"  {name:<22}{gib:>8.2f}" for name, gib in parts.items()),
        "",
    ]
    return "\n".join([*lines, *_verdict(replica, fit)])


def _verdict(replica: Replica, fit: MemoryFit) -> list[str]:
    if not fit.fits:
        return [f"Does not fit: {fit.reason}."]
    cache = f"Each of the {replica.ranks} ranks' caches" if replica.ranks > 1 else "The cache"
    lines = [
        f"Fits. {cache} holds {fit.kv_tokens:,} tokens of {fit.kv_bytes_per_token:,} bytes: "
        f"{fit.kv_gib / fit.request_kv_gib:.1f} requests of {fit.max_model_len:,} tokens."
    ]
    lines += _state_words(replica, fit)
    limit = replica.max_context_tokens
    if not replica.engine.max_model_len and fit.max_model_len < limit:
        lines.append(
            f"It starts only with max_model_len set to about {fit.max_model_len:,} or less; "
            f"the model's own is {limit:,}."
        )
    return lines


def _state_words(replica: Replica, fit: MemoryFit) -> list[str]:
    if not fit.most_sequences:
        return []
    size = f"{fit.sequence_state_gib * MIB_PER_GIB:,.0f} MiB a GPU"
    if fit.state_gib:
        return [
            f"Recurrent state is set aside for {fit.most_sequences:,} sequences, at {size} each."
        ]
    tokens = fit.state_blocks * fit.block_tokens // fit.full_layers
    lines = [
        f"Each sequence's recurrent state takes {size} of it, as much as {tokens:,} tokens. "
        f"A block is {fit.block_tokens:,} tokens."
    ]
    if replica.max_num_seqs > fit.most_sequences:
        lines.append(
            f"It starts only with max_num_seqs set to about {fit.most_sequences:,} or less, "
            "which is the number of blocks."
        )
    return lines
