"""Small seeded scenarios, each of which combines several features.

Every feature is drawn apart from the others, so pairs that clash are drawn too. Something can
always be rented without limit, so a scenario that loads should have a fleet.
"""

from pathlib import Path
from random import Random
from typing import NamedTuple

import yaml

from fleetplan.units import HOURS_PER_QUARTER
from mixed_bands import draw_bands
from random_scenarios import GPUS, Document, between, draw_node_type, draw_offers

# Every pair of these should occur.
MAIN_FEATURES = (
    *("logs", "sessions", "caches", "routers", "profiles", "hourly nodes"),
    *("quotes", "futures", "zones", "speculation", "across nodes"),
)
FEATURE_SHARES = dict.fromkeys(MAIN_FEATURES, 0.35) | {
    "users": 0.25,
    "deadlines": 0.15,
    "beams": 0.08,
    "several models": 0.12,
    "priorities": 0.12,
    "queue limits": 0.15,
    "holdings": 0.25,
    "site limits": 0.25,
    "budgets": 0.2,
    "own cards": 0.15,
    "two node types": 0.12,
    "spares and upgrades": 0.2,
}
ENGINE_WEIGHTS = {"vllm": 15, "sglang": 3, "trtllm": 2}
POLICIES = (
    *("round-robin", "random", "power-of-two", "least-requests"),
    *("cache-aware", "session-hash", "least-loaded"),
)
BUSY_REPLICAS = (2, 5)  # that the traffic would keep busy
AMPLE_REPLICAS = 60  # A budget pays the rent of this many, so that it limits only purchases.
SECOND_MODEL = "Qwen/Qwen3-8B"


class Replica(NamedTuple):
    model: str
    active_billions: float
    """Of the parameters, those that a token uses."""
    precision: str
    node_gpus: int
    sizes: dict[str, int]
    """The scenario's `tp`, `pp` and `ep`. The planner chooses those that are left out."""
    gpus: int
    tpot_ms: float
    """About the least that it achieves on H100s."""
    drafters: tuple[str, ...] = ("eagle3", "ngram")


LLAMA_8B, LLAMA_70B = "meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Llama-3.3-70B-Instruct"
QWEN_MOE = "Qwen/Qwen3-30B-A3B"
FOR_LLAMA = ("eagle3", "ngram", "draft-model")
IN_ONE_NODE = (
    Replica(LLAMA_8B, 8, "fp16", 4, {"tp": 1}, 1, 12),
    Replica("Qwen/Qwen3-32B", 33, "fp8", 4, {"tp": 1}, 1, 22),
    Replica("google/gemma-3-27b-it", 27, "fp16", 4, {"tp": 2}, 2, 20),
    Replica(LLAMA_70B, 71, "fp8-kv8", 8, {"tp": 2}, 2, 25, FOR_LLAMA),
    Replica(LLAMA_70B, 71, "fp8", 4, {"tp": 4}, 4, 20, FOR_LLAMA),
    Replica(QWEN_MOE, 10, "fp8-kv8", 4, {"tp": 2, "ep": 2}, 2, 18),
)
ACROSS_NODES = (
    Replica(LLAMA_70B, 71, "fp8", 2, {"tp": 2, "pp": 2}, 4, 45, FOR_LLAMA),
    Replica(QWEN_MOE, 20, "fp16", 2, {"tp": 2, "ep": 4}, 4, 35),
    Replica(LLAMA_70B, 110, "fp16", 2, {"tp": 2}, 4, 60, FOR_LLAMA),
    Replica("Qwen/Qwen3-235B-A22B", 120, "fp16", 4, {"tp": 4}, 8, 55),
    Replica("deepseek-ai/DeepSeek-R1", 200, "fp8", 8, {"tp": 8}, 16, 60, ("mtp",)),
)


def features_of(seed: int) -> list[str]:
    random = Random(f"mixed features {seed}")
    drawn = [name for name, share in FEATURE_SHARES.items() if random.random() < share]
    return drawn + random.choices(list(ENGINE_WEIGHTS), list(ENGINE_WEIGHTS.values()))


def write_scenario(seed: int, folder: Path) -> Path:
    """Writes the files that the scenario names beside it."""
    random, features = Random(f"mixed {seed}"), features_of(seed)
    replica = random.choice(ACROSS_NODES if "across nodes" in features else IN_ONE_NODE)
    busy_gpus = replica.gpus * between(random, *BUSY_REPLICAS)
    bands = draw_bands(
        random, features, folder, busy_gpus, replica.active_billions, replica.tpot_ms
    )
    if "several models" in features:
        bands[-1]["model"] = SECOND_MODEL
    scenario = {
        "name": f"Mixed {seed}",
        "model": replica.model,
        "precisions": [replica.precision],
        **{key: [size] for key, size in replica.sizes.items()},
        "engine": _engine(random, features, replica),
        "node_types": _node_types(random, features, replica),
        "bands": bands,
        "forecast": _forecast(random, features),
        "resilience": _resilience(random, features),
        "routing": _routing(random, features),
        "finance": {"discount_rate": random.choice([0, 0.08])},
    }
    if "own cards" in features:
        card = {"name": "own-card", "like": "h100-sxm", "bf16_tflops": 900, "bandwidth_tb_s": 3.6}
        scenario["gpus"] = [card | {"memory_gib": 82, "power_w": 650}]
        scenario["node_types"][0]["gpu"] = card["name"]
    if "profiles" in features:
        zone = random.choice(["UTC", "Europe/Paris", "Asia/Kolkata"])
        scenario["day"] = {"time_zone": zone, "levels": random.choice([2, 2, 3])}
    if "futures" in features:
        scenario["futures"] = _futures(random)
        scenario["finance"]["shortfall_price"] = round(between(random, 1, 50), 1)
    if "site limits" in features:
        scenario["site"] = _site(random, scenario["node_types"][0])
    if "budgets" in features:
        scenario["finance"] |= _budget(random, scenario["node_types"][0], replica)
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump(scenario, default_flow_style=None, sort_keys=False))
    return path


def _engine(random: Random, features: list[str], replica: Replica) -> Document:
    name = next(name for name in ENGINE_WEIGHTS if name in features)
    engine = {"name": name, "max_num_batched_tokens": random.choice([1024, 2048])}
    if "speculation" in features:
        method = random.choice(replica.drafters)
        checkpoints = {"eagle3": "example/drafter", "draft-model": LLAMA_8B}
        engine["speculative"] = {
            "method": method,
            "draft_tokens": random.choice([[2], [3], [0, 3], [0, 2]]),
            "acceptance_length": round(random.uniform(1.8, 2.8), 1),
        }
        if method in checkpoints:
            engine["speculative"]["checkpoint"] = checkpoints[method]
    return engine


def _node_types(random: Random, features: list[str], replica: Replica) -> list[Document]:
    gpus = ["h100-sxm", "h200-sxm"] if "two node types" in features else ["h100-sxm"]
    node_types = [draw_node_type(random, gpu, replica.node_gpus) for gpu in gpus]
    for node_type in node_types:
        if "across nodes" in features:
            node_type["fabric"] = random.choice(["infiniband", "infiniband", "roce"])
        if "caches" in features and random.random() < 0.7:
            node_type["host_cache_gib"] = replica.node_gpus * random.choice([16, 128, 256])
    first = node_types[0]
    offers = _quotes(random, first) if "quotes" in features else []
    if "hourly nodes" in features:
        offers.append(_hourly_offer(random, first))
    if offers:
        first["offers"] = offers
    if "holdings" in features:
        first["holdings"] = [{"count": random.randint(1, 3)}]
        if "quotes" in features:
            first["holdings"].append({"count": 1, "offer": "reserve", "last_period": "2027Q1"})
    return node_types


def _quotes(random: Random, node_type: Document) -> list[Document]:
    reserve, buy = draw_offers(random, node_type, has_two_quarters=True)
    terms = {
        "discounts": [{"from_nodes": random.randint(2, 3), "share": 0.06}],
        "one_off_cost": 1000 * random.randint(1, 20),
        "tax_rate": 0.08,
    }
    for offer in (reserve, buy):
        offer |= {key: value for key, value in terms.items() if random.random() < 0.5}
    return [reserve, buy | {"max_nodes": random.randint(2, 8), "deposit": random.choice([0.3, 1])}]


def _hourly_offer(random: Random, node_type: Document) -> Document:
    price = node_type["price_per_gpu_hour"] * random.uniform(1.05, 1.5)
    return {
        "name": "burst",
        "kind": "rent",
        "billing": "hourly",
        "price_per_gpu_hour": round(price, 2),
        "ready_minutes": random.choice([3, 10, 40]),
        "max_nodes": random.choice([2, 5, 50]),
    }


def _forecast(random: Random, features: list[str]) -> Document:
    if not {"quotes", "futures"} & set(features):
        return {"start": "2027Q1", "quarters": 1}
    growth, after = random.choice([-0.2, 0, 0.3]), random.choice(["ends", "steady"])
    return {"start": "2027Q1", "quarters": 2, "growth_per_quarter": growth, "after": after}


def _futures(random: Random) -> list[Document]:
    change = random.choice(
        [{"demand_factor": 0.6}, {"demand_factor": 1.4}, {"extra_growth_per_quarter": 0.5}]
    )
    return [{"name": "base", "probability": 0.7}, {"name": "other", "probability": 0.3} | change]


def _resilience(random: Random, features: list[str]) -> Document:
    if "zones" in features:
        cover = {"lose": "zone", "zones": random.choice([2, 3, 3])}
    else:
        cover = {"lose": random.choice(["node", "node", "node", "gpu", "none"])}
    if "spares and upgrades" in features:
        cold_share = 0.7 if cover["lose"] == "node" else 0.1  # Other losses are refused with it.
        cover |= {"spare": "cold"} if random.random() < cold_share else {"upgrade_nodes": 1}
    return cover


def _routing(random: Random, features: list[str]) -> Document:
    routing = {}
    if "routers" in features:
        routing["policy"] = random.choice(POLICIES)
        if random.random() < 0.2:
            routing["split_at_input_tokens"] = [1500]
    if "queue limits" in features:
        routing["max_queued_requests"] = random.choice([4, 16])
        if random.random() < 0.4:
            routing |= {"long_request_tokens": 6000, "max_long_requests": 8}
    return routing


def _site(random: Random, node_type: Document) -> Document:
    """There is room for the holdings, and for few nodes more."""
    nodes, node_kw = random.randint(4, 6), node_type["power_kw"]
    limit = random.choice(
        [
            {"max_nodes": nodes},
            {"max_kw": round(1.3 * node_kw * (nodes + 0.5))},
            {"racks": 2, "max_kw_per_rack": round(node_kw * (nodes + 0.5) / 2, 1)},
        ]
    )
    return limit | {"price_per_kwh": 0.15, "pue": 1.3, "price_per_kw_month": 150}


def _budget(random: Random, node_type: Document, replica: Replica) -> Document:
    rate = GPUS[node_type["name"]][1]
    cash = round(AMPLE_REPLICAS * replica.gpus * rate * HOURS_PER_QUARTER)
    return random.choice([{"budget_per_quarter": cash}, {"budget_per_year": 2 * cash}])
