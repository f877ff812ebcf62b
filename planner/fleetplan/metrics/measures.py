"""What is read from vLLM's metrics, and the names that each has had."""

from collections.abc import Collection
from enum import Enum

MODEL_LABEL = "model_name"
EDGE_LABEL = "le"
NAME_LABEL = "__name__"
LEGEND_LABEL = "series"  # given to a column whose heading shows no labels
PREFIXES = ("vllm:", "vllm_")  # Some collectors allow no colon in a name.


class Measure(Enum):
    """Each has its names in order of preference, as in vLLM's `v1/metrics/loggers.py`."""

    FINISHED = ("request_success_total", "request_prompt_tokens_count")
    STARTED = ("time_to_first_token_seconds_count",)
    REFUSED = ("admission_rejections_total",)
    WAITING = ("num_requests_waiting",)
    PROMPTS = ("request_prompt_tokens_count",)
    PROMPT_TOKENS = ("request_prompt_tokens_sum", "prompt_tokens_total")
    PROMPTS_OVER_EDGE = ("request_prompt_tokens_bucket",)
    REPLIES = ("request_generation_tokens_count",)
    REPLY_TOKENS = ("request_generation_tokens_sum", "generation_tokens_total")
    REPLIES_OVER_EDGE = ("request_generation_tokens_bucket",)
    HITS = ("prefix_cache_hits_total", "gpu_prefix_cache_hits_total")
    LOOKUPS = ("prefix_cache_queries_total", "gpu_prefix_cache_queries_total")


OF_DEMAND = (Measure.FINISHED, Measure.STARTED, Measure.REFUSED, Measure.WAITING)
"""These are needed minute by minute, and the others only by the hour."""
HISTOGRAMS = (Measure.PROMPTS_OVER_EDGE, Measure.REPLIES_OVER_EDGE)


def metric_names(present: Collection[str]) -> dict[Measure, str]:
    """The best name of each measure that is among those present."""
    found: dict[Measure, str] = {}
    for measure in Measure:
        names = (prefix + name for name in measure.value for prefix in PREFIXES)
        if name := next((name for name in names if name in present), None):
            found[measure] = name
    return found
