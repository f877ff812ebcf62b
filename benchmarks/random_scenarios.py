"""Seeded scenarios. Rates and limits follow a rule of thumb, so that most have an answer."""

from random import Random
from typing import Any

# Billions of parameters: all of them, and those that a token uses.
MODELS = {
    "meta-llama/Llama-3.1-8B-Instruct": (8, 8),
    "Qwen/Qwen3-14B": (15, 15),
    "google/gemma-3-27b-it": (27, 27),
    "Qwen/Qwen3-30B-A3B": (31, 6),
    "Qwen/Qwen3-32B": (33, 33),
    "mistralai/Mixtral-8x7B-Instruct-v0.1": (47, 13),
    "meta-llama/Llama-3.3-70B-Instruct": (71, 71),
}
# Rough speed beside an H100 SXM, and price for an hour.
GPUS = {
    "h100-sxm": (1.0, 3.0),
    "h100-nvl": (0.7, 2.3),
    "h200-sxm": (1.15, 3.6),
    "a100-sxm-80": (0.4, 1.3),
    "l40s": (0.25, 0.9),
}
COVERS = (
    *[{"lose": "node"}] * 4,
    {"lose": "node", "count": 2},
    {"lose": "gpu"},
    {"lose": "none"},
)
MEDIUM_EVERY = 5
BUSY_GPUS = {"small": (6, 24), "medium": (32, 100)}  # that the traffic would keep busy
PROMPT_TOKENS_PER_S = 250_000  # on one H100, times billions of parameters
REPLY_TOKEN_COST = 4  # in prompt tokens
LONGEST_PROMPT = 24_000


def size_of(seed: int) -> str:
    return "medium" if seed % MEDIUM_EVERY == MEDIUM_EVERY - 1 else "small"


def random_scenario(seed: int) -> dict[str, Any]:
    random, size = Random(seed), size_of(seed)
    model = random.choice(list(MODELS))
    all_billions, active_billions = MODELS[model]
    gpus = random.sample(list(GPUS), random.choice([1, 1, 2]))
    speed = max(GPUS[gpu][0] for gpu in gpus)
    tokens_per_s = speed * PROMPT_TOKENS_PER_S / active_billions
    weights = [_between(random, 1, 8) for _ in range(random.choice([1, 2, 2, 3, 3]))]
    busy_gpus = _between(random, *BUSY_GPUS[size])
    shortest_tpot_ms = (8 + all_billions / 4) / speed**0.7
    scenario = {
        "version": 1,
        "name": f"Random {seed}",
        "model": model,
        "precisions": random.sample(["fp16", "fp8", "fp8-kv8", "int4"], random.choice([1, 1, 2])),
        "tp": [2, 4, 8] if all_billions > 40 else [1, 2, 4],
        "node_types": [_node_type(random, gpu, size) for gpu in gpus],
        "bands": [
            _band(random, name, busy_gpus * weight / sum(weights), tokens_per_s, shortest_tpot_ms)
            for name, weight in zip("abc", weights, strict=False)
        ],
        "resilience": random.choice(COVERS),
    }
    if random.random() < 0.25:
        growth = round(random.uniform(0.1, 0.5), 2)
        scenario["forecast"] = {"start": "2027Q1", "quarters": 2, "growth_per_quarter": growth}
    return scenario


def _node_type(random: Random, gpu: str, size: str) -> dict[str, Any]:
    return {
        "name": gpu,
        "gpu": gpu,
        "gpus": random.choice([4, 4, 8] if size == "small" else [4, 8, 8]),
        "price_per_gpu_hour": round(GPUS[gpu][1] * random.uniform(0.8, 1.25), 2),
    }


def _band(
    random: Random, name: str, gpus: float, tokens_per_s: float, shortest_tpot_ms: float
) -> dict[str, Any]:
    prompt, reply = round(_between(random, 128, 8000)), round(_between(random, 32, 600))
    prompts, longest = _lengths(random, prompt)
    tpot_ms = round(shortest_tpot_ms * _between(random, 1.2, 4))
    slo = {
        "percentile": random.choice([90, 95, 95, 99, 99]),
        "ttft_ms": round((150 + 1000 * longest / tokens_per_s) * _between(random, 1.2, 6)),
        "tpot_ms": tpot_ms,
    }
    if random.random() < 0.15:
        slo["itl_ms"] = 3 * slo.pop("tpot_ms")
    elif random.random() < 0.15:
        slo["e2e_ms"] = slo["ttft_ms"] + 2 * reply * slo.pop("tpot_ms")
    return {
        "name": name,
        "peak_rps": float(f"{gpus * tokens_per_s / (prompt + REPLY_TOKEN_COST * reply):.3g}"),
        "input_tokens": prompts,
        "output_tokens": _lengths(random, reply)[0],
        "arrival_cv": random.choice([1, 1, 1, 0.5, 2, 3]),
        "prefix_hit_rate": random.choice([0, 0, 0, 0, 0.3, 0.6]),
        "slo": slo,
    }


def _lengths(random: Random, mean: int) -> tuple[object, int]:
    """Fixed or spread, and the longest of them."""
    if not (cv := random.choice([0, 0.3, 0.6, 1.0])):
        return mean, mean
    longest = min(round(mean * (1 + 4 * cv)), LONGEST_PROMPT)
    return {"mean": mean, "cv": cv, "max": longest}, longest


def _between(random: Random, low: float, high: float) -> float:
    """Even in the logarithm."""
    return float(low * (high / low) ** random.random())
