"""Scenarios that plan in a fraction of a second: an 8B model, short replies, a loose percentile."""

import json

from fleetplan import Scenario
from fleetplan.simulation.samplers import sampler_of

CHAT = {
    "name": "chat",
    "peak_rps": 20,
    "input_tokens": 2048,
    "output_tokens": 16,
    "slo": {"percentile": 90, "ttft_ms": 300, "tpot_ms": 30},
}
VALUES = {
    "version": 1,
    "model": "meta-llama/Llama-3.1-8B-Instruct",
    "engine": {"name": "vllm", "max_num_batched_tokens": 2048},
    "precisions": ["fp8"],
    "tp": [1],
    "node_types": [{"name": "pair", "gpu": "h100-sxm", "gpus": 2, "price_per_gpu_hour": 3}],
    "headroom": {"performance": 0},
}


def small_scenario(*bands, **values):
    """Each band is what it changes of CHAT."""
    return Scenario.model_validate(VALUES | {"bands": [CHAT | b for b in bands or [{}]]} | values)


def write_fleet(folder, scenario, replicas, **pool):
    """One pool that serves every band."""
    spec = {"name": "all", "node_type": scenario.node_types[0].name, "precision": "fp8", "tp": 1}
    spec |= {"replicas": replicas, "bands": [band.name for band in scenario.bands]}
    path = folder / "fleet.json"
    path.write_text(json.dumps({"pools": [spec | pool]}))
    return path


def sample_of(candidate, replicas, load, length, seed):
    """With the candidate's smallest token budget."""
    return sampler_of(candidate.simulated(replicas, load)[0], seed).sample(length)
