"""The coefficients of an engine's step time, each within its physical bounds."""

from pydantic import Field

from fleetplan.inputs.section import Section

BLACKWELL_CHIP = "gb100"


class Timing(Section):
    """Shares are of a datasheet peak. A coefficient that is None adds nothing to a step."""

    step_us: float | None = Field(default=None, ge=10, le=3000)
    """Preparing a step's inputs, and launching its sampler."""
    layer_us: float = Field(default=50, ge=5, le=300)
    """Small kernels, and the gaps between kernels, in one layer."""
    quantize_layer_us: float = Field(default=10, ge=1, le=100)
    """Turning one layer's activations to 8 bits."""
    early_step_us: float = Field(default=1000, ge=100, le=10_000)
    """The GPU's wait for the scheduler in each step, before `scheduler_rewritten_in`."""
    scheduling_us: float | None = Field(default=None, ge=10, le=5000)
    """The GPU's wait for the scheduler in each step, before `asynchronous_since`."""
    scheduling_sequence_us: float | None = Field(default=None, ge=0.5, le=100)
    """What each sequence adds to that wait."""
    weight_bandwidth_share: float = Field(default=0.92, ge=0.3, le=0.95)
    """For each further byte: what it costs to start a kernel is in `layer_us`."""
    bf16_compute_share: float = Field(default=0.73, ge=0.25, le=0.8)
    fp8_compute_share: float = Field(default=0.62, ge=0.2, le=0.71)
    """INT8 too, on a GPU that has both."""
    int8_compute_share: float | None = Field(default=None, ge=0.2, le=0.71)
    """On a GPU without FP8; if None, FP8's share."""
    fp8_empty_row_multiple: float | None = Field(default=None, ge=0.1, le=2.5)
    """What an empty row in the last tile of an 8-bit product costs on Hopper, over a full one."""
    weight_only_compute_factor: float = Field(default=0.87, ge=0.3, le=1)
    """Of the 16-bit rate, for weights that are unpacked before they are multiplied."""
    int4_weights_per_ns: float = Field(default=3000, ge=500, le=10_000)
    """How fast one GPU unpacks INT4, which limits it before bandwidth does."""
    int4_expert_weights_per_ns: float | None = Field(default=None, ge=500, le=10_000)
    """The same for experts, where one kernel unpacks many matrices; if None, as for the rest."""
    overlap_norm: float = Field(default=2.5, ge=1, le=6)
    """The p-norm that joins reading and multiplying: 1 adds them, 6 nearly takes the larger."""
    elementwise_bytes: float = Field(default=30, ge=8, le=200)
    """Traffic of norms and residuals for a token, layer and hidden unit. TP does not split it."""
    kv_bandwidth_share: float = Field(default=0.92, ge=0.3, le=0.95)
    attention_compute_share: float = Field(default=0.62, ge=0.2, le=0.75)
    fp8_attention_compute_share: float = Field(default=0.31, ge=0.1, le=0.65)
    """Of twice the 16-bit peak, with an FP8 cache."""
    early_fp8_tile_rows: float = Field(default=96, ge=8, le=192)
    """Query rows multiplied for each KV head when decoding, before `fp8_cache_tuned_in`."""
    all_reduce_us: float = Field(default=3, ge=0.1, le=60)
    """For each doubling of TP, once a message of 1 MiB has outgrown the low-latency kernel."""
    all_reduce_multiple: float = Field(default=1, ge=0.75, le=3)
    """Times the link's measured all-reduce. NCCL's large ones take 0.8 of it."""
    expert_layer_us: float = Field(default=20, ge=1, le=300)
    """Routing in one layer of experts."""
    expert_spread: float = Field(default=0.8, ge=0.2, le=1)
    """1 if tokens chose their experts independently; less as they favour the same ones."""
    expert_bandwidth_factor: float = Field(default=0.9, ge=0.3, le=1)
    expert_compute_factor: float = Field(default=0.7, ge=0.15, le=1)
    """The experts' matrix rate, over a dense layer's."""
    weight_only_expert_factor: float | None = Field(default=None, ge=0.15, le=1)
    """What is left of that where their weights are unpacked first; if None, all of it."""
    dispatch_bytes: float = Field(default=12, ge=4, le=200)
    """Traffic for a token, layer, hidden unit and active expert."""
    sequence_us: float = Field(default=15, ge=0.5, le=300)
    """Bookkeeping for one sequence."""
    sampling_bytes: float | None = Field(default=None, ge=4, le=1000)
    """Traffic for a sequence and vocabulary entry: a few passes if greedy, a sort for top-p."""
    prefill_launch_us: float = Field(default=200, ge=10, le=2000)
    """Launching one layer outside a CUDA graph; a layer of experts counts twice."""
    request_ms: float = Field(default=15, ge=1, le=300)
    """HTTP, tokenising and hand-over, added to TTFT."""

    # The rest are for newer models and cards.
    expert_skew: float = Field(default=0.6, ge=0.1, le=2)
    """The standard deviation of the experts' loads over their mean, under expert parallelism."""
    fine_experts_multiple: float = Field(default=1, ge=0.5, le=10)
    """Times `expert_layer_us`, for many small 8-bit experts, whose inputs are scaled in groups."""
    early_fine_experts_us: float = Field(default=50, ge=5, le=500)
    """What a layer of them takes beyond that, before `fine_experts_tuned_in`."""
    latent_layer_us: float | None = Field(default=None, ge=3, le=300)
    """The further norms, products and copies in a layer of latent attention."""
    indexer_layer_us: float = Field(default=60, ge=5, le=500)
    """Scoring the context and picking from it, in a layer of sparse attention."""
    eager_layer_us: float | None = Field(default=None, ge=100, le=2000)
    """Launching a latent layer, an indexer or a recurrent layer outside a CUDA graph."""
    nvfp4_bandwidth_factor: float = Field(default=0.85, ge=0.3, le=1)
    """The rate at which 4-bit products read their weights, over that of 8-bit ones."""
    nvfp4_compute_factor: float = Field(default=0.85, ge=0.3, le=1.1)
    """The share of their peak that they reach, likewise."""
    blackwell_layer_multiple: float = Field(default=1, ge=0.2, le=3)
    """Times a layer's small kernels. The engines have other kernels for B200 and its kin."""
    blackwell_all_reduce_multiple: float = Field(default=1, ge=0.2, le=3)
    blackwell_bandwidth_factor: float = Field(default=0.95, ge=0.3, le=1)
    blackwell_compute_factor: float = Field(default=0.95, ge=0.3, le=1.2)

    def on(self, chip: str) -> "Timing":
        """These coefficients with the chip's factors applied."""
        if chip != BLACKWELL_CHIP:
            return self
        scaled = {
            ("layer_us", "quantize_layer_us"): self.blackwell_layer_multiple,
            ("all_reduce_us", "all_reduce_multiple"): self.blackwell_all_reduce_multiple,
            ("weight_bandwidth_share", "kv_bandwidth_share"): self.blackwell_bandwidth_factor,
            ("bf16_compute_share", "fp8_compute_share"): self.blackwell_compute_factor,
        }
        update = {name: getattr(self, name) * by for names, by in scaled.items() for name in names}
        return self.model_copy(update=update)
