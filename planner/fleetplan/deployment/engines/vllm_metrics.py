"""The names and buckets of vLLM's metrics, by version."""

from fleetplan.deployment.engines.interface import Histogram, Metrics
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.plans.fleet import Metric

# The default buckets, from v1/metrics/buckets.py.
TTFT_EDGES_S = (
    *(0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20),
    *(40, 80, 160, 640, 2560),
)
GAP_EDGES_S = (
    *(0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40),
    80,
)
WHOLE_EDGES_S = (
    *(0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920),
    7680,
)
# The first versions with each of these.
HIT_COUNTERS_IN = "0.10"
GAP_RENAMED_IN = "0.10.2"
TPOT_IN = "0.11"
CACHED_COUNTER_IN = "0.16"


def metrics(served: ServedPool) -> Metrics:
    predates = served.replica.predates
    gap = "time_per_output_token" if predates(GAP_RENAMED_IN) else "inter_token_latency"
    latencies: dict[Metric, Histogram] = {
        "ttft_ms": Histogram("vllm:time_to_first_token_seconds", TTFT_EDGES_S),
        "itl_ms": Histogram(f"vllm:{gap}_seconds", GAP_EDGES_S),
        "e2e_ms": Histogram("vllm:e2e_request_latency_seconds", WHOLE_EDGES_S),
    }
    if not predates(TPOT_IN):
        latencies["tpot_ms"] = Histogram("vllm:request_time_per_output_token_seconds", GAP_EDGES_S)
    cached = "vllm:prompt_tokens_cached_total", "vllm:prompt_tokens_total"
    if predates(CACHED_COUNTER_IN):
        cached = "vllm:prefix_cache_hits_total", "vllm:prefix_cache_queries_total"
    misses_host_hits = predates(CACHED_COUNTER_IN) and served.pool.engine_args.kv_offloading_size
    return Metrics(
        requests="vllm:request_success_total",
        latencies=latencies,
        prompt_tokens="vllm:request_prompt_tokens_sum",
        reply_tokens="vllm:request_generation_tokens_sum",
        cached_tokens=None if predates(HIT_COUNTERS_IN) or misses_host_hits else cached,
        accepted_tokens="vllm:spec_decode_num_accepted_tokens_total",
    )
