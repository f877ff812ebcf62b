"""Replays the reference's pools in aisimulate, at their size with a node down.

aisimulate has its own step times and scheduler, routes round robin, and adds no margin. So each
pool is also replayed here on those terms, and both tools are held against measured runs.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import fleetplan
import peers
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import PlannedPeriod
from measuring import ROOT, print_table

REFERENCE = ROOT / "scenarios" / "reference.yaml"
HEADER = (
    *("Quarter", "Band", "Pool, with a node down", "Requests a second", "Limits"),
    *("Plan", "fleetplan, on the peer's terms", "aisimulate", "Met"),
)
PEERS_TERMS = "routing.policy=round-robin", "headroom.performance=0"
METRICS = {"ttft_ms": "ttft_ms", "tpot_ms": "itl_ms"}  # its name for a request's mean gap
RUN_S, LEAST_REQUESTS, MOST_REQUESTS = 1800, 3000, 10_000
WARM_UP, TAIL = 0.15, 0.08  # shares of the requests, left out
# Mean TPOT in ms, by tokens in, tokens out and requests in flight, as SemiAnalysis InferenceX
# measured it for Llama 3.3 70B in FP8 on two H200s with vLLM 0.10.2.
MEASURED_TPOT_MS = {
    (922, 922, 16): 15.654,
    (922, 922, 64): 22.707,
    (7373, 922, 16): 27.474,
    (7373, 922, 64): 71.8,
}


def rows(plan: fleetplan.Plan, quarters: list[int] | None) -> Iterator[tuple[object, ...]]:
    gpus = {node_type.name: node_type.gpu for node_type in plan.scenario.node_types}
    for period in (p for n, p in enumerate(plan.periods, 1) if not quarters or n in quarters):
        alike = fleetplan.verify(plan, PEERS_TERMS, period=period.period).checks
        for pool in period.pools:
            by_state = [
                {c.metric: c for c in checks if c.pool == pool.name and c.state == "degraded"}
                for checks in (period.checks, alike)
            ]
            size = f"{pool.replicas_alive} x TP{pool.tp} on {pool.node_type}"
            rps = sum(period.demand_rps[band] * share for band, share in pool.bands.items())
            limits = [by_state[0][metric].limit for metric in METRICS]
            ours = (_pair([checks[metric].value for metric in METRICS]) for checks in by_state)
            start = period.period, ", ".join(pool.bands), size, f"{rps:.3g}", _pair(limits), *ours
            is_known = gpus[pool.node_type] == "h100-sxm" and pool.precision in peers.MODELS
            if not is_known or len(pool.bands) > 1:
                yield *start, "cannot run it", ""
                continue
            p99s = peer_p99s(plan, period, pool)
            yield *start, _pair(p99s), "yes" if np.less_equal(p99s, limits).all() else "**no**"


def peer_p99s(plan: fleetplan.Plan, period: PlannedPeriod, pool: Pool) -> list[float]:
    (band,) = (band for band in plan.scenario.bands if band.name in pool.bands)
    lengths = (
        int(length.at(np.array([0.5]))[0]) for length in (band.input_tokens, band.output_tokens)
    )
    rps, args = period.demand_rps[band.name] * pool.bands[band.name], pool.engine_args
    worker = {
        "context_length": args.max_model_len,
        "parallelism": {"tensor": pool.tp, "replicas": pool.replicas_alive},
        "scheduler": {
            "max_batched_tokens": args.max_num_batched_tokens,
            "max_sequences": args.max_num_seqs,
        },
    }
    count = int(np.clip(rps * RUN_S, LEAST_REQUESTS, MOST_REQUESTS))
    served = _served(pool.precision, worker, peers.poisson(*lengths, rps, count))
    judged = served[round(WARM_UP * count) : -round(TAIL * count)]
    return [np.percentile([request[key] for request in judged], 99) for key in METRICS.values()]


def measured_rows() -> Iterator[tuple[object, ...]]:
    for (prompt, reply, clients), measured_ms in MEASURED_TPOT_MS.items():
        point = {"model": "meta-llama/Llama-3.3-70B-Instruct", "gpu": "h200-sxm", "tp": 2}
        point |= {"weights": "fp8", "kv_cache": "fp8", "max_num_batched_tokens": 8192}
        point |= {"load_kind": "concurrency", "load": clients, "requests": 10 * clients}
        point |= {"input_tokens": prompt, "output_tokens": reply}
        ours_ms = fleetplan.predict(pd.DataFrame([point]))["pred_tpot_mean_ms"][0]
        load = {"type": "concurrency", "concurrency": clients}
        traffic = peers.traffic_of(prompt, reply, load, 10 * clients)
        served = _served("fp8-kv8", {"parallelism": {"tensor": 2}}, traffic, hardware="h200_sxm")
        peer_ms = np.mean([request["itl_ms"] for request in served])
        both = (f"{ms:.1f} ({ms / measured_ms - 1:+z.0%})" for ms in (ours_ms, peer_ms))
        yield f"{prompt:,} / {reply}", clients, f"{measured_ms:.1f}", *both


def _served(precision: str, worker: dict, traffic: dict, **engine: object) -> list[dict]:
    """aisimulate's record of each request, in order of arrival."""
    with tempfile.TemporaryDirectory() as name:
        flag = "--capture-per-request"
        peers.simulate(Path(name), precision, worker, traffic, flag, **engine)
        with Path(name, "prediction", "requests.jsonl").open() as file:
            served = sorted(map(json.loads, file), key=lambda request: request["arrival_time_ms"])
    if len(served) < traffic["stop"]["requests"]:
        raise RuntimeError(f"aisimulate served only {len(served)} requests")
    return served


def _pair(values: list[float]) -> str:
    return f"{values[0]:,.0f} / {values[1]:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plan", type=Path, help="the reference's plan.json, if already made")
    parser.add_argument("--quarters", type=int, nargs="+", help="from 1; all if left out")
    arguments = parser.parse_args()
    plan = fleetplan.load_plan(arguments.plan) if arguments.plan else fleetplan.plan(REFERENCE)
    print("p99 TTFT / TPOT, in ms. All are simulated.\n")
    print_table(HEADER, rows(plan, arguments.quarters))
    print("Mean TPOT, in ms, on two H200s.\n")
    header = "Tokens in / out", "In flight", "Measured", "fleetplan", "aisimulate"
    print_table(header, measured_rows())


if __name__ == "__main__":
    main()
