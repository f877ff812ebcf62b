"""`vllm serve`. All that the plan simulated is pinned, since defaults drift between versions."""

import json
import math
from collections.abc import Iterator

from fleetplan.catalog.features import Feature
from fleetplan.deployment.arguments import PORT, flags
from fleetplan.deployment.engines.checkpoints import drafter_path, served_name
from fleetplan.deployment.engines.interface import (
    HOST,
    Command,
    Joining,
    accepting_any_field,
    cache_types,
    image_tag,
)
from fleetplan.deployment.engines.vllm_metrics import metrics
from fleetplan.deployment.served_pool import ServedPool

# Some models attend to a whole image in one step. Gemma 3's takes 256 tokens, and PaliGemma's
# up to this many. A plan does not record which kind its model is.
LARGEST_IMAGE_TOKENS = 4096
ROCM_ENV = {"VLLM_ROCM_USE_AITER": "1"}  # AMD's own kernels, which are off by default
LOGPROBS_PER_BEAM = 2  # that a beam search asks for
USUAL_MAX_LOGPROBS = 20  # vLLM's default
# The first versions with each of these.
PREFIX_CACHING_SWITCH_IN = "0.6.5"
UNKNOWN_FIELDS_IN = "0.6.5"
WHOLE_IMAGES_IN = "0.13"
ROCM_IMAGES_IN = "0.14"
QUIET_ENDPOINTS_IN = "0.16"
TEXT_ONLY_SWITCH_IN = "0.17"
FIXED_ACCEPTANCE_IN = "0.21"
LOOKUP_ON_GPU_IN = "0.35"  # Before it, only `ngram_gpu` lets the engine schedule ahead.
JOINING = Joining("--master-addr", worker_flags=("--headless",))


def command(served: ServedPool) -> Command:
    is_amd = served.replica.gpu.vendor == "amd"
    repository = "vllm/vllm-openai-rocm" if is_amd else "vllm/vllm-openai"
    image = f"{repository}:v{image_tag(served.rollout.engine_version)}"
    arguments = (
        *flags({"served_model_name": served_name(served.pool), "host": HOST, "port": PORT}),
        *_parallelism(served),
        *_cache(served),
        *_scheduler(served),
        *_speculation(served),
        *_text_only(served),
        *_operations(served),
    )
    return Command(
        _program(served),
        arguments,
        image,
        ROCM_ENV if is_amd else {},
        benchmark_arguments=_fixed_acceptance(served),
        cautions=tuple(_cautions(served)),
        joining=JOINING if served.pool.nodes_per_replica > 1 else None,
    )


def _program(served: ServedPool) -> tuple[str, ...]:
    if served.replica.predates(UNKNOWN_FIELDS_IN):
        return accepting_any_field("vllm.entrypoints.openai.protocol", "vllm.scripts")
    return "vllm", "serve"


def _parallelism(served: ServedPool) -> Iterator[str]:
    """From `--nnodes` and a node's rank, vLLM works out which stages or ranks run there."""
    pool = served.pool
    others = {
        "pipeline_parallel_size": pool.pp,
        "data_parallel_size": pool.parallelism.ranks,
        "nnodes": pool.nodes_per_replica,
    }
    yield from flags({"tensor_parallel_size": pool.tp})
    yield from flags({key: size for key, size in others.items() if size > 1})
    if pool.ep > 1:
        yield "--enable-expert-parallel"


def _cache(served: ServedPool) -> Iterator[str]:
    pool, args, model = served.pool, served.pool.engine_args, served.replica.model
    # Kernels for latent attention each need a size of their own, and a state sets its own.
    block_tokens = None if model.is_latent or model.recurrent else pool.memory.block_tokens
    yield from flags(
        {
            **cache_types(served, fp8_name="fp8"),
            "block_size": block_tokens,
            "gpu_memory_utilization": args.gpu_memory_utilization,
            "kv_offloading_size": args.kv_offloading_size,
            "kv_offloading_backend": "native" if args.kv_offloading_size else None,
        }
    )
    if args.enable_prefix_caching:
        yield "--enable-prefix-caching"
    elif not served.replica.predates(PREFIX_CACHING_SWITCH_IN):
        yield "--no-enable-prefix-caching"


def _scheduler(served: ServedPool) -> Iterator[str]:
    args = served.pool.engine_args
    # Plans of 1.0.0 may hold a cap above the context. It never binds, and vLLM refuses it.
    cap = args.long_prefill_token_threshold if served.has(Feature.PREFILL_CAP) else None
    yield "--enable-chunked-prefill"
    yield from flags(
        {
            "max_num_batched_tokens": served.token_budget,
            "max_num_seqs": args.max_num_seqs,
            "max_model_len": served.max_model_len,
            "long_prefill_token_threshold": cap and min(cap, served.max_model_len),
            "scheduling_policy": args.scheduling_policy if served.has(Feature.PRIORITIES) else None,
            "max_num_queued_tokens": _queued_tokens(served),
        }
    )


def _speculation(served: ServedPool, **more: object) -> list[str]:
    replica = served.replica
    if not (method := replica.draft_method):
        return []
    is_on_cpu = method == "ngram" and replica.predates(LOOKUP_ON_GPU_IN)
    config = {
        "method": "ngram_gpu" if is_on_cpu else method.replace("-", "_"),
        "model": drafter_path(served),
        "num_speculative_tokens": replica.draft_tokens,
    }
    stated = {key: value for key, value in config.items() if value}
    return ["--speculative-config", _json(stated | more)]


def _fixed_acceptance(served: ServedPool) -> tuple[str, ...]:
    """The last of two `--speculative-config` holds."""
    if not served.replica.draft_tokens or served.replica.predates(FIXED_ACCEPTANCE_IN):
        return ()
    length = served.acceptance_length
    words = _speculation(
        served, rejection_sample_method="synthetic", synthetic_acceptance_length=length
    )
    return tuple(words)


def _queued_tokens(served: ServedPool) -> int | None:
    """The limit on the queue, in tokens, since vLLM's limit on requests counts running ones too.

    It counts every prompt with no first token: those that wait, and those of the present step.
    """
    if not served.max_queued_requests:
        return None
    rates = served.peak_rates
    prompt = sum(s.mean_input_tokens * rps for s, rps in rates.items()) / sum(rates.values())
    waiting = served.max_queued_requests * prompt
    return math.ceil(waiting + max(prompt, min(waiting, served.token_budget)))


def _image_may_not_fit(served: ServedPool) -> bool:
    replica = served.replica
    is_whole = replica.model.vision_parameters > 0 and not replica.predates(WHOLE_IMAGES_IN)
    return is_whole and served.token_budget < LARGEST_IMAGE_TOKENS


def _text_only(served: ServedPool) -> list[str]:
    if not _image_may_not_fit(served):
        return []
    if served.replica.predates(TEXT_ONLY_SWITCH_IN):
        return ["--limit-mm-per-prompt", _json(dict.fromkeys(("image", "video", "audio"), 0))]
    return ["--language-model-only"]


def _operations(served: ServedPool) -> list[str]:
    logprobs = LOGPROBS_PER_BEAM * served.widest_beam
    is_quiet = not served.replica.predates(QUIET_ENDPOINTS_IN)
    return flags(
        {
            "max_logprobs": logprobs if logprobs > USUAL_MAX_LOGPROBS else None,
            "shutdown_timeout": served.shutdown_s if served.has(Feature.DRAINING) else None,
            "custom_histogram_buckets": _buckets(served),
            "disable_access_log_for_endpoints": "/health,/metrics" if is_quiet else None,
        }
    )


def _buckets(served: ServedPool) -> str | None:
    """The histograms that need a further edge at some limit, for the alerts."""
    if not served.has(Feature.CUSTOM_BUCKETS):
        return None
    latencies, limits_s = metrics(served).latencies, served.limits_s
    families = {
        "time_to_first_token": latencies["ttft_ms"].edges_with(limits_s("ttft_ms")),
        "inter_token_latency": latencies["itl_ms"].edges_with(limits_s("itl_ms", "tpot_ms")),
        "request_latency": latencies["e2e_ms"].edges_with(limits_s("e2e_ms")),
    }
    changed = {family: edges_s for family, edges_s in families.items() if edges_s}
    return _json(changed) if changed else None


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _cautions(served: ServedPool) -> Iterator[str]:
    if served.replica.gpu.vendor == "amd" and served.replica.predates(ROCM_IMAGES_IN):
        yield f"vLLM has ROCm images only from {ROCM_IMAGES_IN}: use one of AMD's instead"
    if tokens := _queued_tokens(served):
        yield (
            f"vLLM limits a queue by its tokens, so {served.pool.name} refuses at {tokens:,}, "
            f"which is about {served.max_queued_requests:,} waiting prompts of the mean length"
        )
    if _image_may_not_fit(served):
        yield (
            f"{served.pool.name} takes text only, as planned: vLLM does not start some models "
            f"unless an image fits a step, and a step has {served.token_budget:,} tokens"
        )
