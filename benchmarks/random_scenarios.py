"""Seeded scenarios. Rates and limits follow a rule of thumb, so that most have an answer."""

import math
from pathlib import Path
from random import Random
from typing import Any

import yaml

Document = dict[str, Any]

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
# Each is drawn apart from the others, so they also come together.
FEATURE_SHARES = {
    "log": 0.25,
    "holdings": 0.3,
    "caps": 0.25,
    "offers": 0.3,
    "context limit": 0.2,
    "queue limit": 0.2,
    "two quarters": 0.25,
}
BUSY_GPUS = (6, 14)  # that the traffic would keep busy; few, so that the reference search ends
PROMPT_TOKENS_PER_S = 250_000  # on one H100, times billions of parameters
REPLY_TOKEN_COST = 4  # in prompt tokens
LONGEST_PROMPT = 24_000
SHORTEST_PROMPT, SHORTEST_PROMPT_BESIDE_A_LOG = 128, 2000  # Fewer requests are quicker to replay.
LOG_FILE, LOG_S, LOG_ROWS = "requests.csv", 600, (1500, 5000)
BURST_S, BURST_SHARE = 10, 0.1
MEAN_OVER_PEAK = 0.75  # of a log's rate, roughly


def features_of(seed: int) -> list[str]:
    random = Random(f"features {seed}")
    return [name for name, share in FEATURE_SHARES.items() if random.random() < share]


def write_scenario(seed: int, folder: Path) -> Path:
    """With its log beside it, if it has one."""
    random, features = Random(seed), features_of(seed)
    scenario = _rented_scenario(random, features) | {"name": f"Random {seed}"}
    first_type = scenario["node_types"][0]
    if "caps" in features:
        first_type |= _capped_bargain(random, *scenario["node_types"])
    if "context limit" in features:
        scenario["engine"] = {"max_model_len": _tight_context(random, scenario["bands"])}
    if "queue limit" in features:
        scenario["routing"] = {"max_queued_requests": random.choice([1, 2, 4, 8])}
        scenario["bands"][0]["slo"]["error_rate"] = random.choice([0.01, 0.02, 0.05])
    if "log" in features:
        (folder / LOG_FILE).write_text(move_to_a_log(random, scenario["bands"][0]))
    if "two quarters" in features:
        growth = round(random.uniform(-0.3, 0.5), 2)
        scenario["forecast"] = {"start": "2027Q1", "quarters": 2, "growth_per_quarter": growth}
    if "offers" in features:
        first_type["offers"] = draw_offers(random, first_type, "two quarters" in features)
    if "holdings" in features:
        first_type["holdings"] = [{"count": random.randint(1, first_type.get("max_nodes", 3))}]
        if len(scenario["node_types"]) > 1 and "offers" not in features and random.random() < 0.7:
            del first_type["price_per_gpu_hour"]  # No more of them can be had.
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump(scenario, default_flow_style=None))
    return path


def _rented_scenario(random: Random, features: list[str]) -> Document:
    model = random.choice(list(MODELS))
    all_billions, active_billions = MODELS[model]
    # A second node type takes what a cap or too few holdings leave over.
    has_two_types = "caps" in features or random.random() < (0.6 if "holdings" in features else 0.2)
    gpus = random.sample(list(GPUS), 2 if has_two_types else 1)
    gpus.sort(key=GPUS.get)  # The slowest comes first, so that caps and holdings fall short.
    speed = GPUS[gpus[0]][0]
    tokens_per_s = speed * PROMPT_TOKENS_PER_S / active_billions
    weights = [between(random, 1, 8) for _ in range(random.choice([1, 2, 2, 3]))]
    gpus_per_weight = between(random, *BUSY_GPUS) / sum(weights)
    shortest_tpot_ms = (8 + all_billions / 4) / speed**0.7
    return {
        "version": 1,
        "model": model,
        "precisions": random.sample(
            ["fp16", "fp8", "fp8-kv8", "int4"], random.choice([1, 1, 1, 2])
        ),
        "tp": [2, 4, 8] if all_billions > 40 else [1, 2, 4],
        "node_types": [draw_node_type(random, gpu, random.choice([4, 4, 8])) for gpu in gpus],
        "bands": [
            {"name": name}
            | draw_band(random, features, gpus_per_weight * weight, tokens_per_s, shortest_tpot_ms)
            for name, weight in zip("abc", weights, strict=False)
        ],
        "resilience": random.choice(COVERS),
        "site": {"price_per_kwh": round(random.uniform(0.08, 0.25), 2), "pue": 1.3},
    }


def draw_node_type(random: Random, gpu: str, gpus: int) -> Document:
    return {
        "name": gpu,
        "gpu": gpu,
        "gpus": gpus,
        "price_per_gpu_hour": round(GPUS[gpu][1] * random.uniform(0.8, 1.25), 2),
        "power_kw": round(gpus * (0.4 + 0.7 * GPUS[gpu][0]), 1),
    }


def _capped_bargain(random: Random, node_type: Document, rival: Document) -> Document:
    """Small nodes that are cheap for their speed, so that a plan wants more than it can have."""
    speed_ratio = GPUS[node_type["gpu"]][0] / GPUS[rival["gpu"]][0]
    price = rival["price_per_gpu_hour"] * speed_ratio * random.uniform(0.4, 0.7)
    terms = {"price_per_gpu_hour": round(price, 2), "max_nodes": random.randint(2, 3)}
    return draw_node_type(random, node_type["gpu"], 4) | terms


def draw_offers(random: Random, node_type: Document, has_two_quarters: bool) -> list[Document]:
    """Both cost less than the rent, and have terms that may keep an order from being placed."""
    rate, gpus = node_type["price_per_gpu_hour"], node_type["gpus"]
    price = round(rate * gpus * random.uniform(10_000, 16_000))
    reserve = {
        "name": "reserve",
        "kind": "reserve",
        "price_per_gpu_hour": round(rate * random.uniform(0.65, 0.9), 2),
        "term_quarters": random.choice([2, 4]),
        "min_order_nodes": random.randint(1, 4),
    }
    buy = {
        "name": "buy",
        "kind": "buy",
        "purchase_price_per_node": price,
        "life_quarters": random.choice([12, 16]),
        "resale_per_node": round(price * random.choice([0, 0.1])),
        "upkeep_per_node_month": 50 * gpus,
        "lead_quarters": random.choice([0, 1]) if has_two_quarters else 0,
        "max_nodes": random.randint(1, 3),
    }
    return [reserve, buy]


def draw_band(
    random: Random, features: list[str], gpus: float, tokens_per_s: float, shortest_tpot_ms: float
) -> Document:
    shortest = SHORTEST_PROMPT_BESIDE_A_LOG if "log" in features else SHORTEST_PROMPT
    prompt, reply = round(between(random, shortest, 8000)), round(between(random, 32, 600))
    # A context limit needs a tail of prompts to refuse, and a percentile that allows for them.
    is_limited = "context limit" in features
    prompts = lengths_of(prompt, random.choice([0.6, 1.0] if is_limited else [0, 0.3, 0.6, 1.0]))
    slo = {
        "percentile": random.choice([90, 95] if is_limited else [90, 95, 95, 99, 99]),
        "ttft_ms": round((150 + 1000 * prompts["max"] / tokens_per_s) * between(random, 1.2, 6)),
        "tpot_ms": round(shortest_tpot_ms * between(random, 1.2, 4)),
    }
    if random.random() < 0.15:
        slo["itl_ms"] = 3 * slo.pop("tpot_ms")
    elif random.random() < 0.15:
        slo["e2e_ms"] = slo["ttft_ms"] + 2 * reply * slo.pop("tpot_ms")
    return {
        "peak_rps": float(f"{gpus * tokens_per_s / (prompt + REPLY_TOKEN_COST * reply):.3g}"),
        "input_tokens": prompts,
        "output_tokens": lengths_of(reply, random.choice([0, 0.3, 0.6, 1.0])),
        "arrival_cv": random.choice([1, 1, 1, 0.5, 2, 3]),
        "prefix_hit_rate": random.choice([0, 0, 0, 0, 0.3, 0.6]),
        "slo": slo,
    }


def _tight_context(random: Random, bands: list[Document]) -> int:
    """About one in fifty of the longest band's requests is longer."""

    def high_length(band: Document) -> int:
        parts = band["input_tokens"], band["output_tokens"]
        return sorted(sum(draw_tokens(random, part) for part in parts) for _ in range(5000))[4900]

    return max(map(high_length, bands))


def move_to_a_log(random: Random, band: Document) -> str:
    """Gives the band a log with bursts in place of its distributions, and returns the log."""
    prompts, replies = band.pop("input_tokens"), band.pop("output_tokens")
    del band["arrival_cv"]
    band["trace"] = LOG_FILE
    wanted = round(band["peak_rps"] * MEAN_OVER_PEAK * LOG_S)
    rows = min(max(wanted, LOG_ROWS[0]), LOG_ROWS[1])
    if rows == wanted:
        del band["peak_rps"]  # It is replayed as recorded, and the others are scaled.
    starts_s = range(0, LOG_S, BURST_S)
    rates = [random.uniform(2, 3) if random.random() < BURST_SHARE else 1 for _ in starts_s]
    times_s = [s + random.uniform(0, BURST_S) for s in random.choices(starts_s, rates, k=rows)]
    lines = (
        f"{s:.3f},{draw_tokens(random, prompts)},{draw_tokens(random, replies)}"
        for s in sorted(times_s)
    )
    return "\n".join(["arrival_s,input_tokens,output_tokens", *lines, ""])


def lengths_of(mean: int, cv: float) -> Document:
    return {"mean": mean, "cv": cv, "max": min(round(mean * (1 + 4 * cv)), LONGEST_PROMPT)}


def draw_tokens(random: Random, lengths: Document) -> int:
    """From a log-normal distribution."""
    variance = math.log(1 + lengths["cv"] ** 2)
    tokens = lengths["mean"] * random.lognormvariate(-variance / 2, math.sqrt(variance))
    return min(max(round(tokens), 1), lengths["max"])


def between(random: Random, low: float, high: float) -> float:
    """Even in the logarithm."""
    return float(low * (high / low) ** random.random())
