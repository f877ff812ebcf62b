"""`trtllm-serve` on its PyTorch backend. What has no flag in every version goes in its file."""

import math
from typing import Any

import yaml

from fleetplan.catalog.features import Feature
from fleetplan.deployment.arguments import PORT
from fleetplan.deployment.engines.interface import (
    HOST,
    Command,
    Histogram,
    Metrics,
    accepting_any_field,
    image_tag,
)
from fleetplan.deployment.engines.vllm_metrics import GAP_EDGES_S, TTFT_EDGES_S, WHOLE_EDGES_S
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.units import GIB

TOKEN_COUNTERS_IN = "1.3"  # the first version with them
USUAL_GRAPH_SEQUENCES = 128  # the default of its CudaGraphConfig


def command(served: ServedPool) -> Command:
    pool = served.pool
    values = {
        "host": HOST,
        "port": PORT,
        "tp_size": pool.tp,
        "pp_size": pool.pp,
        **({"ep_size": pool.ep} if pool.ep > 1 else {}),
        "max_num_tokens": served.token_budget,
        "max_batch_size": _sequences_in_a_step(served),
        "max_seq_len": served.max_model_len,
    }
    return Command(
        accepting_any_field("tensorrt_llm.serve.openai_protocol", "tensorrt_llm.commands.serve"),
        tuple(word for key, value in values.items() for word in (f"--{key}", str(value))),
        f"nvcr.io/nvidia/tensorrt-llm/release:{image_tag(served.rollout.engine_version)}",
        config=yaml.safe_dump(_options(served), sort_keys=False),
        config_flag="--extra_llm_api_options",
        metrics_path="/prometheus/metrics",
    )


def metrics(served: ServedPool) -> Metrics:
    """It took its buckets from vLLM."""
    counts_tokens = not served.replica.predates(TOKEN_COUNTERS_IN)
    return Metrics(
        requests="request_success_total",
        latencies={
            "ttft_ms": Histogram("time_to_first_token_seconds", TTFT_EDGES_S),
            "tpot_ms": Histogram("time_per_output_token_seconds", GAP_EDGES_S),
            "e2e_ms": Histogram("e2e_request_latency_seconds", WHOLE_EDGES_S),
        },
        prompt_tokens="prompt_tokens_total" if counts_tokens else None,
        reply_tokens="generation_tokens_total" if counts_tokens else None,
        prefix="trtllm_",
    )


def _sequences_in_a_step(served: ServedPool) -> int:
    """It runs a batch of this size in each pipeline stage."""
    sequences = served.pool.engine_args.max_num_seqs or served.replica.max_num_seqs
    return max(sequences // served.pool.pp, 1)


def _largest_graph(served: ServedPool) -> int:
    """Every planned batch gets a CUDA graph, and no more, since graphs take from the cache."""
    planned = [activity.active_sequences.p99 for activity in served.activities]
    largest: int = 2 ** math.ceil(math.log2(max([USUAL_GRAPH_SEQUENCES, *planned])))
    return min(largest, _sequences_in_a_step(served))


def _options(served: ServedPool) -> dict[str, Any]:
    pool, args = served.pool, served.pool.engine_args
    # This section replaces the flag for the memory share, so the share is stated here.
    cache = {
        "free_gpu_memory_fraction": args.gpu_memory_utilization,
        "dtype": "fp8" if pool.kv_cache == "fp8" else "auto",
        "enable_block_reuse": bool(args.enable_prefix_caching),
    }
    if args.kv_offloading_size:  # Its size is in bytes for each GPU.
        cache["host_cache_size"] = int(args.kv_offloading_size * GIB / served.replica.gpus)
    policy = "GUARANTEED_NO_EVICT" if served.replica.profile.reserves_output else "MAX_UTILIZATION"
    options = {
        "enable_chunked_prefill": True,
        "kv_cache_config": cache,
        "scheduler_config": {
            "capacity_scheduler_policy": policy,
            "context_chunking_policy": "FIRST_COME_FIRST_SERVED",
        },
        "cuda_graph_config": {"max_batch_size": _largest_graph(served), "enable_padding": True},
    }
    return options | {"return_perf_metrics": True} if served.has(Feature.METRICS) else options
