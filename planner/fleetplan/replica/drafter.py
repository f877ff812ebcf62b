"""The drafter of a speculating replica, and what it takes of the budget, the cache and memory."""

from dataclasses import replace

from fleetplan.catalog import Engine, Model, Precision
from fleetplan.catalog.layers import Attention, Dense
from fleetplan.catalog.precision import WeightFormat
from fleetplan.replica.replica import Replica
from fleetplan.replica.shard import WIDE_BYTES, shard

# An EAGLE-3 drafter's own config is not read, so it is taken to have the usual shape.
EAGLE_VOCAB = 32_000
EAGLE_HEAD_DIM = 128  # where the model's attention is latent, which EAGLE's is not
EAGLE_WIDTH_PER_HIDDEN = 6  # where the model has experts in place of one wide block
# Hidden states that an unsplit matrix reduces to one: vLLM's `fc` and `eh_proj`.
PROJECTED_STATES = {"eagle3": 3, "mtp": 2}


def budget_per_decode(engine: Engine, draft_tokens: int) -> int:
    return engine.speculative.budget_per_decode(draft_tokens) if engine.speculative else 1


def cache_beyond_context(replica: Replica) -> int:
    """Tokens: the drafts being checked, and as many for a drafter that writes the next ones."""
    return replica.draft_tokens * (1 if replica.draft_method == "ngram" else 2)


def drafter_of(replica: Replica) -> Replica | None:
    """What one draft passes through, on the same GPUs. An n-gram lookup has no weights."""
    model, speculative = replica.model, replica.engine.speculative
    match replica.draft_method:
        case "eagle3":
            return _running(replica, _eagle_layer(model), "bf16")
        case "mtp":
            # Those who quantise a model afterwards leave these layers in 16 bits.
            stored = model.quantization
            is_fp8 = stored and stored.weights == replica.precision.weights == "fp8"
            return _running(replica, _mtp_layer(model), "fp8" if is_fp8 else "bf16")
        case "draft-model" if speculative and (small := speculative.model):
            return _running(
                replica, small, small.quantization.weights if small.quantization else "bf16"
            )
    return None


def cached_layers(replica: Replica) -> list[Attention]:
    """The model's, and the drafter's, which hold every token too."""
    drafter = drafter_of(replica)
    return replica.model.attention + (drafter.model.attention * _copies(replica) if drafter else [])


def projection_parameters(replica: Replica) -> int:
    return PROJECTED_STATES.get(replica.draft_method or "", 0) * replica.model.hidden**2


def drafter_bytes(replica: Replica) -> float:
    """On one GPU. MTP and EAGLE use the model's embedding, and MTP its output head too."""
    if not (drafter := drafter_of(replica)):
        return 0
    held = shard(drafter)
    layers = held.dense.bytes + held.experts.bytes + projection_parameters(replica) * WIDE_BYTES
    if replica.draft_method == "mtp":
        return layers * _copies(replica)
    if replica.draft_method == "eagle3":  # Some have a head for the whole vocabulary.
        return layers + shard(replica).table_bytes
    tables = 1 if drafter.model.tied_embeddings else 2
    return layers + tables * held.table_bytes + held.other_bytes


def _copies(replica: Replica) -> int:
    """A checkpoint's MTP layers are all loaded, and take turns."""
    return replica.model.mtp_layers if replica.draft_method == "mtp" else 1


def _running(replica: Replica, model: Model, weights: WeightFormat) -> Replica:
    precision = Precision(name=weights, weights=weights, kv_cache=replica.precision.kv_cache)
    return replace(replica, model=model, precision=precision, draft_tokens=0)


def _eagle_layer(model: Model) -> Model:
    like = max(model.attention, key=lambda each: each.cached_values)
    kv_heads, head_dim = like.kv_heads, like.head_dim
    if like.latent:
        kv_heads, head_dim = like.heads, EAGLE_HEAD_DIM
    attention = Attention(kind="full", heads=like.heads, kv_heads=kv_heads, head_dim=head_dim)
    width = EAGLE_WIDTH_PER_HIDDEN * model.hidden if model.experts else model.intermediate
    # Its queries, keys and values are made from two states. The second's matrices count as width.
    width += (like.heads + 2 * kv_heads) * head_dim // 3
    stack = attention, Dense(intermediate=width)
    return model.model_copy(update={"stack": stack, "vocab": min(model.vocab, EAGLE_VOCAB)})


def _mtp_layer(model: Model) -> Model:
    attention = max(model.attention, key=lambda each: (not each.has_window, bool(each.indexer)))
    kinds = attention, model.experts or model.dense[0]
    stack = tuple(layer.model_copy(update={"layers": 1}) for layer in kinds)
    return model.model_copy(update={"stack": stack})
