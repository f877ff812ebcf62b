"""One replica of Llama 70B at TP4 serves Poisson traffic, from drawing it to judging it.

python benchmarks/simulator_job.py INPUT_TOKENS OUTPUT_TOKENS RPS REQUESTS [POLICY]
"""

import sys

from fleetplan.capacities.candidates import Candidates
from fleetplan.plans.fleet import EngineArgs
from fleetplan.scenario import Scenario, periods
from fleetplan.simulation.miss_ratios import passes
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.run_lengths import requests_needed
from fleetplan.simulation.samplers import sampler_of

REQUESTS_IN_A_RUN = 2**15  # as in a plan
USERS, THINK_S, REPLICAS_OF_USERS = 400, 5, 8  # Each replica is about as busy as the one alone.
TURNS = 10  # in a session
PEER_DEFAULTS = EngineArgs(max_num_batched_tokens=8192, max_num_seqs=256)


def timed_pool(
    input_tokens: float, output_tokens: float, rps: float, policy: str = ""
) -> SimulatedPool:
    """With a policy, they are users' sessions, on several replicas with simulated caches."""
    lengths = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    demand = {"peak_rps": rps}
    if policy:
        session = {"turns": TURNS, "added_tokens": output_tokens}
        demand = {"peak_concurrent_users": USERS, "think_time_s": THINK_S, "session": session}
    slo = {"ttft_ms": 2000, "tpot_ms": 100}
    scenario = Scenario.model_validate(
        {
            "version": 1,
            "model": "meta-llama/Llama-3.3-70B-Instruct",
            "precisions": ["fp16"],
            "tp": [4],
            "node_types": [{"name": "hgx", "gpu": "h100-sxm", "gpus": 8, "price_per_gpu_hour": 3}],
            "bands": [{"name": "all", "slo": slo, **demand, **lengths}],
            "routing": {"policy": policy or "auto"},
        }
    )
    candidates = Candidates(scenario)
    load = candidates.traffic.load(periods(scenario)[0])
    (candidate,) = candidates.for_load(load)
    return candidate.setup(candidate.completed(PEER_DEFAULTS), slowdown=0).pool(
        REPLICAS_OF_USERS if policy else 1, load
    )


def serve(
    input_tokens: float, output_tokens: float, rps: float, requests: float, policy: str = ""
) -> None:
    pool = timed_pool(input_tokens, output_tokens, rps, policy)
    served = 0
    while served < requests:
        sampler = sampler_of(pool, seed=served)
        sample = sampler.sample(REQUESTS_IN_A_RUN / requests_needed(pool.load))
        served += len(sample.runs[0].requests)
        if not passes(sample):
            sys.exit("the replica is overloaded, which is not the case to be timed")


if __name__ == "__main__":
    serve(*map(float, sys.argv[1:5]), *sys.argv[5:])
