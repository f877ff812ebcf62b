"""The coefficients of an engine's step time, each within its physical bounds."""

from pydantic import Field

from fleetplan.inputs.section import Section


class Timing(Section):
    """Shares are of the GPU's datasheet peaks."""

    layer_us: float = Field(ge=0, le=200)
    weight_bandwidth_share: float = Field(ge=0.3, le=0.95)
    bf16_compute_share: float = Field(ge=0.3, le=0.8)
    fp8_compute_share: float = Field(ge=0.3, le=0.75)
    overlap_norm: float = Field(ge=1, le=6)
    elementwise_bytes: float = Field(ge=0, le=120)
    kv_bandwidth_share: float = Field(ge=0.3, le=0.95)
    attention_compute_share: float = Field(ge=0.2, le=0.75)
    all_reduce_us: float = Field(ge=1, le=40)
    sequence_us: float = Field(ge=0, le=200)
    request_ms: float = Field(ge=0, le=200)
