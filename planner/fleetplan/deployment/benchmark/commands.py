"""`vllm bench serve` commands: the acceptance runs, and runs of one band for `calibrate`."""

import json
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

from fleetplan.deployment.arguments import flags
from fleetplan.deployment.benchmark.metadata import (
    PERIOD_KEY,
    POINT_PREFIX,
    RUN_KEY,
    TRAFFIC_KEY,
    deployment_facts,
)
from fleetplan.deployment.benchmark.scripts import Script, script_lines
from fleetplan.deployment.benchmark.workloads import Workload, saturating_rps
from fleetplan.deployment.engines.checkpoints import served_name
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.table import priority_of
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.plans.fleet import Pool
from fleetplan.simulation.tally import limits_of

PREFIX_CHUNK_TOKENS = 64  # a whole number of vLLM's cache blocks
LOAD_SHARES = (0, 0.25, 0.5, 0.75, 1)  # of the busiest, in the runs for calibration
LEAST_BUSY_SEQUENCES = 8  # on a replica; lighter runs vouch for no plan
ROUNDS = 5  # of requests for each one in flight
OPEN_LOOP_S = 300  # the length of the run near saturation
CACHE_SHARE = 0.8  # that a run may fill, so that it measures speed and not preemption


@dataclass(frozen=True)
class BenchmarkCommand:
    """The arguments of one client."""

    name: str
    arguments: list[str]
    requests_file: tuple[str, str] | None = None
    """Its path and text."""
    is_scripted: bool = False
    """Whether it is for `send_traffic.py`."""


def acceptance_run(rollout: Rollout, workload: Workload) -> BenchmarkCommand:
    if workload.script:
        return _scripted_run(rollout, workload, workload.script)
    band, file = workload.band, None
    values: dict[str, object] = {
        "num_prompts": len(workload.requests),
        "request_rate": f"{workload.rps:.6g}",
    }
    if not workload.is_timed:
        values["burstiness"] = f"{band.arrival_cv**-2:.6g}" if band.arrival_cv else "inf"
    if _needs_a_file(workload):
        file = f"requests/{workload.name}.jsonl", "".join(_request_lines(workload))
        values |= {"dataset_name": "timed_trace", "dataset_path": file[0]}
        values["timed_trace_chunk_hash_size"] = _chunk_tokens(workload)
    else:
        values |= _random_prompts(workload.mean_input_tokens, workload.mean_output_tokens)
    if body := _extra_body(workload):
        values["extra_body"] = json.dumps(body)
    values["percentile_metrics"] = "ttft,tpot,itl,e2el"
    values["metric_percentiles"] = _percentiles(workload)
    timing = ["--self-timed" if workload.is_timed else "--no-self-timed"] if file else []
    notes = {
        RUN_KEY: workload.name,
        PERIOD_KEY: rollout.period.period,
        **_calibration_notes(workload),
    }
    return BenchmarkCommand(
        workload.name,
        [*flags(values), *timing, *_common(rollout, workload, workload.name, notes)],
        file,
    )


def _scripted_run(rollout: Rollout, workload: Workload, script: Script) -> BenchmarkCommand:
    file = f"scripts/{workload.name}.jsonl", "".join(script_lines(workload.stream, script))
    body = _extra_body(workload)
    if workload.band.searches_beams:
        body |= {"use_beam_search": True, "stream": False, "stream_options": None}
    if workload.band.simulates_cache and rollout.scenario.engine.name == "vllm":
        body["return_token_ids"] = True
    values: dict[str, object] = {
        "script": file[0],
        "warm_up_s": f"{script.warm_up_s:.3f}",
        "duration_s": f"{workload.duration_s:.3f}",
        "extra_body": json.dumps(body) if body else None,
        "metric_percentiles": _percentiles(workload),
    }
    notes = {
        RUN_KEY: workload.name,
        PERIOD_KEY: rollout.period.period,
        TRAFFIC_KEY: workload.traffic_words,
    }
    notes["not_for_calibration"] = "it played users, sessions, cached prompts or beams"
    return BenchmarkCommand(
        workload.name,
        [*flags(values), *_common(rollout, workload, workload.name, notes)],
        file,
        True,
    )


def _extra_body(workload: Workload) -> dict[str, object]:
    band = workload.band
    body = {
        "priority": priority_of(band, workload.pool),
        "n": band.sequences if band.sequences > 1 else 0,
    }
    return {key: value for key, value in body.items() if value}


def calibration_runs(rollout: Rollout, workload: Workload) -> Iterator[BenchmarkCommand]:
    """The band alone, at lengths that speak for it and at loads up to the plan's."""
    prompt, reply = map(round, workload.stream.high_lengths)
    prompt = min(prompt, workload.pool.memory.max_model_len - reply)
    fitting = CACHE_SHARE * workload.pool.replica_kv_tokens / (prompt + reply)
    busiest = min(max(_simulated_sequences(rollout, workload.pool), LEAST_BUSY_SEQUENCES), fitting)
    for on_a_replica in sorted({max(round(busiest * share), 1) for share in LOAD_SHARES}):
        name, in_flight = (
            f"{workload.name}.concurrency-{on_a_replica}",
            on_a_replica * workload.replicas,
        )
        values = {"num_prompts": ROUNDS * in_flight, "max_concurrency": in_flight}
        arguments = flags({**values, **_random_prompts(prompt, reply)})
        yield BenchmarkCommand(name, [*arguments, *_common(rollout, workload, name, {})])
    # Only an open loop shows how a queue behaves near saturation.
    if rps := workload.replicas * saturating_rps(rollout, workload, (prompt, reply)):
        name = f"{workload.name}.near-saturation"
        rate = {"num_prompts": math.ceil(OPEN_LOOP_S * rps), "request_rate": f"{rps:.6g}"}
        arguments = flags({**rate, **_random_prompts(prompt, reply)})
        yield BenchmarkCommand(name, [*arguments, *_common(rollout, workload, name, {})])


def _common(rollout: Rollout, workload: Workload, name: str, notes: dict[str, str]) -> list[str]:
    values: dict[str, object] = {
        "served_model_name": served_name(workload.pool),
        # Without it, one run would find another's prompts cached.
        "seed": None if TRAFFIC_KEY in notes else zlib.crc32(name.encode()),
        "result_filename": f"{name}.json",
    }
    facts = {
        **deployment_facts(rollout, workload.pool),
        f"{POINT_PREFIX}replicas": workload.replicas,
    }
    return [*flags(values), "--metadata", *(f"{k}={v}" for k, v in {**notes, **facts}.items())]


def _needs_a_file(workload: Workload) -> bool:
    """vLLM's random prompts have no tail, and take so long to make that bands would start apart."""
    is_plain = workload.has_fixed_lengths and not workload.pool.engine_args.enable_prefix_caching
    return workload.is_timed or len(workload.pool.bands) > 1 or not is_plain


def _random_prompts(prompt: float, reply: float) -> dict[str, object]:
    lengths = {"random_input_len": round(prompt), "random_output_len": round(reply)}
    return {"dataset_name": "random", **lengths}


def _percentiles(workload: Workload) -> str:
    """Each limit's percentile, and higher ones that stand in for it when some requests fail."""
    stated = {limit.percentile for limit in limits_of(workload.band) if limit.percentile}
    higher = {99, 100, *(round((percentile + 100) / 2, 3) for percentile in stated)}
    return ",".join(f"{percentile:g}" for percentile in sorted({*stated, *higher}))


def _calibration_notes(workload: Workload) -> dict[str, str]:
    band = workload.band
    unlike_a_point = {
        "it shared its pool with other bands": len(workload.pool.bands) > 1,
        "it replayed a trace": workload.is_timed,
        "its prompts were partly cached": band.stated_hit_rate or band.shared_prefix_tokens,
        "it asked for several replies to a prompt": band.samples > 1,
        "its lengths varied": not workload.has_fixed_lengths,
    }
    reason = next((words for words, holds in unlike_a_point.items() if holds), None)
    return {"not_for_calibration": reason} if reason else {}


def _simulated_sequences(rollout: Rollout, pool: Pool) -> float:
    activities = ServedPool(rollout, pool).activities
    return max((activity.active_sequences.p99 for activity in activities), default=1)


def _chunk_tokens(workload: Workload) -> int:
    is_cached = workload.requests["cached_tokens"].any()
    return PREFIX_CHUNK_TOKENS if is_cached else int(workload.requests["prompt_tokens"].max())


def _request_lines(workload: Workload) -> Iterator[str]:
    """vLLM makes a chunk of tokens from each id, so prompts that start alike share their cache."""
    chunk = _chunk_tokens(workload)
    unused_ids = count(math.ceil(workload.requests["prompt_tokens"].max() / chunk))
    columns = ["arrival_s", "prompt_tokens", "output_tokens", "cached_tokens"]
    for arrival_s, prompt, reply, cached in workload.requests[columns].tolist():
        shared = cached // chunk
        ids = [*range(shared), *islice(unused_ids, math.ceil(prompt / chunk) - shared)]
        request = {"timestamp": round(arrival_s, 3), "input_length": prompt, "output_length": reply}
        yield json.dumps({**request, "hash_ids": ids}, separators=(",", ":")) + "\n"
