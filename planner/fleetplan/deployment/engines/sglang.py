"""SGLang's `launch_server`, set to schedule as the plan simulated."""

import math
from collections.abc import Iterator

from fleetplan.catalog.features import Feature
from fleetplan.deployment.arguments import PORT, flags
from fleetplan.deployment.engines.checkpoints import drafter_path, served_name
from fleetplan.deployment.engines.interface import (
    HOST,
    Command,
    Histogram,
    Joining,
    Metrics,
    cache_types,
    image_tag,
)
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.plans.fleet import Metric
from fleetplan.scenario.limits import MOST_PRIORITY
from fleetplan.units import GB, GIB

# The default buckets, from its TokenizerMetricsCollector.
TTFT_EDGES_S = (0.1, 0.2, 0.4, 0.6, 0.8, 1, 2, 4, 6, 8, 10, 20, 40, 60, 80, 100, 200, 400)
GAP_EDGES_S = (
    *(0.002, 0.004, 0.006, 0.008, 0.01, 0.015, 0.02, 0.025, 0.03, 0.035, 0.04, 0.06, 0.08, 0.1),
    *(0.2, 0.4, 0.6, 0.8, 1, 2, 4, 6, 8),
)
LATENCIES: dict[Metric, Histogram] = {
    "ttft_ms": Histogram("sglang:time_to_first_token_seconds", TTFT_EDGES_S),
    "itl_ms": Histogram("sglang:inter_token_latency_seconds", GAP_EDGES_S),
    "e2e_ms": Histogram("sglang:e2e_request_latency_seconds", (*TTFT_EDGES_S, 600)),
}
BUCKET_FLAGS: dict[Metric, str] = {
    "ttft_ms": "--bucket-time-to-first-token",
    "itl_ms": "--bucket-inter-token-latency",
    "e2e_ms": "--bucket-e2e-request-latency",
}
USUAL_PREFILL_TOKENS = 16_384  # its --max-prefill-tokens, a second cap on a step
RESERVED_CONTEXT_TOKENS = 6  # It refuses a prompt that comes this near to the context's end.
ROCM_TAG = "-rocm700-mi30x"
ROCM_CAUTION = f"SGLang's images name their ROCm release: check that yours ends in {ROCM_TAG}"
# The first versions with each of these.
SLOW_HEALTH_IN = "0.5"
QUICK_HEALTH_IN = "0.5.6"
PREEMPTION_SWITCH_IN = "0.5.10"
OVERLAPPED_DRAFTS_IN = "1.0.1"  # Before it, scheduling ahead beside drafts may need a switch.
ALGORITHMS = {"eagle3": "EAGLE3", "mtp": "NEXTN", "draft-model": "STANDALONE"}
JOINING = Joining("--dist-init-addr", leader_suffix=":20000")  # Any free port will do.


def command(served: ServedPool) -> Command:
    predates = served.replica.predates
    # Its /health generates a token and sleeps a second, which outlasts a router's timeout.
    is_always_slow = not predates(SLOW_HEALTH_IN) and predates(QUICK_HEALTH_IN)
    is_amd = served.replica.gpu.vendor == "amd"
    env = {"SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "false"}
    if served.replica.draft_tokens and predates(OVERLAPPED_DRAFTS_IN):
        env["SGLANG_ENABLE_SPEC_V2"] = "1"
    arguments = (
        *flags({"served_model_name": served_name(served.pool), "host": HOST, "port": PORT}),
        *_cache(served),
        *_host_cache(served),
        *_scheduler(served),
        *_priorities(served),
        *_speculation(served),
        *_metrics_flags(served),
    )
    return Command(
        ("python3", "-m", "sglang.launch_server", "--model-path"),
        arguments,
        f"lmsysorg/sglang:v{image_tag(served.rollout.engine_version)}{ROCM_TAG if is_amd else ''}",
        env=env,
        benchmark_env=_fixed_acceptance(served),
        health_path="/get_model_info" if is_always_slow else "/health",
        joining=JOINING if served.pool.nodes_per_replica > 1 else None,
        cautions=(ROCM_CAUTION,) if is_amd else (),
    )


def metrics(served: ServedPool) -> Metrics:
    return Metrics(
        requests="sglang:num_requests_total",
        latencies=LATENCIES,
        prompt_tokens="sglang:prompt_tokens_total",
        reply_tokens="sglang:generation_tokens_total",
        cached_tokens=("sglang:cached_tokens_total", "sglang:prompt_tokens_total"),
        acceptance_gauge="sglang:spec_accept_length",
    )


def _cache(served: ServedPool) -> Iterator[str]:
    pool = served.pool
    yield from flags(
        {
            "tp_size": pool.tp,
            "pp_size": pool.pp if pool.pp > 1 else None,
            "ep_size": pool.ep if pool.ep > 1 else None,
            "nnodes": pool.nodes_per_replica if pool.nodes_per_replica > 1 else None,
            **cache_types(served, fp8_name="fp8_e4m3"),
            "page_size": pool.memory.block_tokens,
            "mem_fraction_static": pool.engine_args.gpu_memory_utilization,
        }
    )
    if not pool.engine_args.enable_prefix_caching:
        yield "--disable-radix-cache"


def _host_cache(served: ServedPool) -> Iterator[str]:
    if not (gib := served.pool.engine_args.kv_offloading_size):
        return
    # The size is in whole GB for each GPU, and 0 would mean twice the GPU's cache.
    gb = max(math.floor(gib * GIB / GB / served.replica.gpus), 1)
    yield "--enable-hierarchical-cache"
    yield from flags({"hicache_size": gb, "hicache_write_policy": "write_through"})
    if served.replica.model.window_layers:
        yield "--disable-hybrid-swa-memory"  # The host tier needs all layers in one pool.


def _scheduler(served: ServedPool) -> list[str]:
    budget, context = served.token_budget, served.max_model_len
    longest = min(max(stream.longest_tokens for stream in served.streams), context)
    needed = min(longest + RESERVED_CONTEXT_TOKENS, served.replica.max_context_tokens)
    return flags(
        {
            "chunked_prefill_size": budget,
            "max_prefill_tokens": budget if budget > USUAL_PREFILL_TOKENS else None,
            "max_running_requests": served.pool.engine_args.max_num_seqs,
            "context_length": max(context, needed),
            "schedule_policy": "fcfs",
            "max_queued_requests": served.max_queued_requests,
        }
    )


def _speculation(served: ServedPool) -> list[str]:
    """A chain of drafts, and no tree. Its count of draft tokens includes the model's own."""
    if not (method := served.replica.draft_method):
        return []
    return flags(
        {
            "speculative_algorithm": ALGORITHMS[method],
            "speculative_draft_model_path": drafter_path(served),
            "speculative_num_steps": served.replica.draft_tokens,
            "speculative_eagle_topk": 1,
            "speculative_num_draft_tokens": served.replica.draft_tokens + 1,
        }
    )


def _fixed_acceptance(served: ServedPool) -> tuple[str, ...]:
    if not served.replica.draft_tokens:
        return ()
    length = f"SGLANG_SIMULATE_ACC_LEN={served.acceptance_length}"
    return length, "SGLANG_SIMULATE_ACC_METHOD=match-expected"


def _priorities(served: ServedPool) -> Iterator[str]:
    """By default it would serve higher values first, and stop running requests for them."""
    is_ranked = served.pool.engine_args.scheduling_policy == "priority"
    if not (is_ranked and served.has(Feature.PRIORITIES)):
        return
    yield from ("--enable-priority-scheduling", "--schedule-low-priority-values-first")
    if served.replica.predates(PREEMPTION_SWITCH_IN):
        yield from flags({"priority_scheduling_preemption_threshold": 2 * MOST_PRIORITY})
    else:
        yield from ("--disable-priority-preemption", *flags({"default_priority_value": 0}))


def _metrics_flags(served: ServedPool) -> Iterator[str]:
    """Turn the metrics on, with a bucket's edge at each limit for the alerts."""
    yield "--enable-metrics"
    if not served.has(Feature.CUSTOM_BUCKETS):
        return
    for metric, flag in BUCKET_FLAGS.items():
        if edges_s := LATENCIES[metric].edges_with(served.limits_s(metric)):
            yield from (flag, *map(str, edges_s))
