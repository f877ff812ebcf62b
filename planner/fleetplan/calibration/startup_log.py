"""What the text of a vLLM start-up log states."""

import re

from fleetplan.errors import InputError, Problem

ARGUMENTS_LINE = "non-default args"
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_VERSION = r"LLM engine \(v(\d+\.\d+[\w.]*)"
_TOKENS = r"GPU KV cache size: (\d[\d,]*) tokens"
_LAST_STATED = {
    "version": _VERSION,
    "model": r"\bmodel='([^']+)'",
    "tp": r"tensor_parallel_size'?[=:] ?(\d+)",
    "pp": r"pipeline_parallel_size'?[=:] ?(\d+)",
    "kv_cache": r"kv_cache_dtype=(\w+)",
    "gpu_memory_utilization": (
        r"(?:gpu_memory_utilization(?:'?[=:] ?| \()|Desired GPU memory utilization is \("
        rf"|The current --gpu-memory-utilization=){_NUMBER}"
    ),
    "max_model_len": r"(?:max_seq_len=|Maximum concurrency for )(\d[\d,]*\d)",
    "max_num_batched_tokens": r"max_num_batched_tokens'?[=:] ?(\d+)",
    "max_num_seqs": r"max_num_seqs'?[=:] ?(\d+)",
    "enforce_eager": r"enforce_eager'?[=:] ?(True)",
    "total_gib": rf"(?:total_memory=|on device \([\d.]+/){_NUMBER}",
    "weights_gib": rf"(?:Model loading|Loading model weights) took {_NUMBER} ?Gi?B",
    "kv_tokens": _TOKENS,
}
# Each worker logs its own, and the smallest sets the size of the cache.
_SIZES = {
    "available_gib": rf"Available KV cache memory: {_NUMBER} GiB",
    "extended_gib": rf"Extended KV cache to \d+ blocks \({_NUMBER} GiB",
}
# With one of these, the cache says nothing of what a plain start would have.
_UNPLANNED = re.compile(
    r"\b(kv_cache_memory_bytes|cpu_offload_gb)'?[=:] ?[0.]*[1-9]"
    r"|'(num_gpu_blocks_override)': \d"  # unquoted, it is vLLM's own, while it measures graphs
    r"|\b(speculative_config)'?[=:] ?(?:\{|Spec)"
    r"|\b(enable_lora|enable_expert_parallel|language_model_only)'?[=:] ?True"
    r"|\b(data_parallel_size)'?[=:] ?(?!1\b)\d"
)


def is_startup_log(text: str) -> bool:
    return any(re.search(pattern, text) for pattern in (_VERSION, _TOKENS))


def logged_settings(text: str, file: str) -> dict[str, str]:
    """Those of the log's last start. `arguments` is a key if it lists all that were given."""
    text = _last_start(text)
    if unplanned := _UNPLANNED.search(text):
        setting = next(filter(None, unplanned.groups()))
        message = f"is of a start with {setting}, which changes the memory that the cache gets"
        raise InputError(Problem(message, file, fix="calibrate a server without it"))
    found = {key: each[-1] for key, form in _LAST_STATED.items() if (each := _all(form, text))}
    for key, pattern in _SIZES.items():
        if sizes := _all(pattern, text):
            found[key] = min(sizes, key=float)
    if "kv_tokens" not in found or "weights_gib" not in found:
        message = "does not reach `Model loading took` and `GPU KV cache size`"
        raise InputError(Problem(message, file, fix="use the log of a start that succeeded"))
    return found | ({"arguments": "listed"} if ARGUMENTS_LINE in text else {})


def _last_start(text: str) -> str:
    """It begins at its arguments or, where they are not logged, at the line with its version."""
    text = text[max(0, text.rfind(ARGUMENTS_LINE)) :]
    starts = [found.start() for found in re.finditer(_VERSION, text)] or [0]
    follows_another = re.search(_TOKENS, text[: starts[-1]])
    return text[starts[-1] :] if follows_another else text


def _all(pattern: str, text: str) -> list[str]:
    return [value.replace(",", "") for value in re.findall(pattern, text)]
