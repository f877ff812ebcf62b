"""What a step costs however little it holds: small kernels, and launching them."""

from fleetplan.replica.replica import Replica

MOST_COARSE_EXPERTS = 16  # as Mixtral, Phi and Llama 4 Scout have


def graph_sizes(largest_tokens: int) -> tuple[int, ...]:
    """The steps that vLLM's `_set_cudagraph_sizes` captures, up to one with so many tokens."""
    return 1, 2, 4, *range(8, 256, 8), *range(256, largest_tokens + 16, 16)


def fixed_us(replica: Replica) -> float:
    timing = replica.timing
    total_us = _kernels_us(replica) * replica.gpu.latency_factor + (timing.step_us or 0)
    if replica.predates(replica.profile.scheduler_rewritten_in):
        total_us += timing.early_step_us
    if replica.predates(replica.profile.asynchronous_since):
        total_us += timing.scheduling_us or 0
    return total_us


def prefill_floor_us(replica: Replica) -> float:
    """A step with prefill runs outside a CUDA graph, so the host may be slower than the GPU."""
    model, timing = replica.model, replica.timing
    recurrent_layers = model.recurrent.layers if model.recurrent else 0
    eager_layers = _latent_layers(replica) + _indexers(replica) + recurrent_layers
    launches = model.layers + model.expert_layers
    return launches * timing.prefill_launch_us + eager_layers * (timing.eager_layer_us or 0)


def _kernels_us(replica: Replica) -> float:
    model, timing, weights = replica.model, replica.timing, replica.precision.weights
    is_narrow = weights != "bf16" and replica.gpu.multiplies_in(weights)
    expert_us = timing.expert_layer_us
    if is_narrow and model.experts and model.experts.count > MOST_COARSE_EXPERTS:
        expert_us *= timing.fine_experts_multiple
        if replica.predates(replica.profile.fine_experts_tuned_in):
            expert_us += timing.early_fine_experts_us
    total_us = model.layers * timing.layer_us + model.expert_layers * expert_us
    if is_narrow:
        total_us += model.layers * timing.quantize_layer_us
    total_us += _latent_layers(replica) * (timing.latent_layer_us or 0)
    return total_us + _indexers(replica) * timing.indexer_layer_us


def _latent_layers(replica: Replica) -> int:
    return sum(layer.layers for layer in replica.model.attention if layer.latent)


def _indexers(replica: Replica) -> int:
    return sum(layer.layers for layer in replica.model.attention if layer.indexer)
