"""`vllm bench serve` commands: the acceptance runs, and runs of one band for `calibrate`."""

import json
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

from fleetplan.catalog import Gpu
from fleetplan.catalog.own_gpus import OwnGpu
from fleetplan.deployment.benchmark.scripts import Script, script_lines
from fleetplan.deployment.benchmark.workloads import Workload, saturating_rps
from fleetplan.deployment.engines.checkpoints import flags, served_name
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.table import priority_of
from fleetplan.plans.drafts import draft_tokens
from fleetplan.plans.fleet import Pool
from fleetplan.simulation.tally import limits_of

RUN_KEY, PERIOD_KEY, POINT_PREFIX = "acceptance_run", "acceptance_period", "fleetplan_"
TRAFFIC_KEY = "acceptance_traffic"
PREFIX_CHUNK_TOKENS = 64  # a whole number of vLLM's cache blocks
LOAD_SHARES = (0, 0.25, 0.5, 0.75, 1)  # of the busiest, in the runs for calibration
LEAST_BUSY_SEQUENCES = 8  # on a replica; lighter runs vouch for no plan
ROUNDS = 5  # of requests for each one in flight
OPEN_LOOP_S = 300
CACHE_SHARE = 0.8  # that such a run may fill, so that it measures speed and not preemption


@dataclass(frozen=True)
class Run:
    name: str
    arguments: list[str]
    requests_file: tuple[str, str] | None = None
    """Its path and text."""
    is_scripted: bool = False
    """Whether it is for `send_traffic.py`."""


def acceptance_run(rollout: Rollout, work: Workload) -> Run:
    if work.script:
        return _scripted_run(rollout, work, work.script)
    band, file = work.band, None
    values: dict[str, object] = {
        "num_prompts": len(work.requests),
        "request_rate": f"{work.rps:.6g}",
    }
    if not work.is_timed:
        values["burstiness"] = f"{band.arrival_cv**-2:.6g}" if band.arrival_cv else "inf"
    if _needs_a_file(work):
        file = f"requests/{work.name}.jsonl", "".join(_request_lines(work))
        values |= {"dataset_name": "timed_trace", "dataset_path": file[0]}
        values["timed_trace_chunk_hash_size"] = _chunk_tokens(work)
    else:
        values |= _random_prompts(work.mean_input_tokens, work.mean_output_tokens)
    if body := _extra_body(work):
        values["extra_body"] = json.dumps(body)
    values["percentile_metrics"] = "ttft,tpot,itl,e2el"
    values["metric_percentiles"] = ",".join(f"{p:g}" for p in _percentiles(work))
    timing = ["--self-timed" if work.is_timed else "--no-self-timed"] if file else []
    notes = {RUN_KEY: work.name, PERIOD_KEY: rollout.period.period, **_calibration_notes(work)}
    return Run(
        work.name, [*flags(values), *timing, *_common(rollout, work, work.name, notes)], file
    )


def _scripted_run(rollout: Rollout, work: Workload, script: Script) -> Run:
    file = f"scripts/{work.name}.jsonl", "".join(script_lines(work.stream, script))
    body = _extra_body(work)
    if work.band.searches_beams:
        body |= {"use_beam_search": True, "stream": False, "stream_options": None}
    if work.band.simulates_cache and rollout.scenario.engine.name == "vllm":
        body["return_token_ids"] = True
    values: dict[str, object] = {
        "script": file[0],
        "warm_up_s": f"{script.warm_up_s:.3f}",
        "duration_s": f"{work.duration_s:.3f}",
        "extra_body": json.dumps(body) if body else None,
        "metric_percentiles": ",".join(f"{p:g}" for p in _percentiles(work)),
    }
    notes = {RUN_KEY: work.name, PERIOD_KEY: rollout.period.period, TRAFFIC_KEY: work.traffic_words}
    notes["not_for_calibration"] = "it played users, sessions, cached prompts or beams"
    return Run(work.name, [*flags(values), *_common(rollout, work, work.name, notes)], file, True)


def _extra_body(work: Workload) -> dict[str, object]:
    band = work.band
    body = {
        "priority": priority_of(band, work.pool),
        "n": band.sequences if band.sequences > 1 else 0,
    }
    return {key: value for key, value in body.items() if value}


def calibration_runs(rollout: Rollout, work: Workload) -> Iterator[Run]:
    """The band alone, at lengths that speak for it and at loads up to the plan's."""
    prompt, reply = map(round, work.stream.high_lengths)
    prompt = min(prompt, work.pool.memory.max_model_len - reply)
    fitting = CACHE_SHARE * work.pool.replica_kv_tokens / (prompt + reply)
    busiest = min(max(_simulated_sequences(rollout, work.pool), LEAST_BUSY_SEQUENCES), fitting)
    for each in sorted({max(round(busiest * share), 1) for share in LOAD_SHARES}):
        name, in_flight = f"{work.name}.concurrency-{each}", each * work.replicas
        values = {"num_prompts": ROUNDS * in_flight, "max_concurrency": in_flight}
        arguments = flags({**values, **_random_prompts(prompt, reply)})
        yield Run(name, [*arguments, *_common(rollout, work, name, {})])
    # Only an open loop shows how a queue behaves near saturation.
    if rps := work.replicas * saturating_rps(rollout, work, (prompt, reply)):
        name = f"{work.name}.near-saturation"
        rate = {"num_prompts": math.ceil(OPEN_LOOP_S * rps), "request_rate": f"{rps:.6g}"}
        arguments = flags({**rate, **_random_prompts(prompt, reply)})
        yield Run(name, [*arguments, *_common(rollout, work, name, {})])


def deployment_facts(rollout: Rollout, pool: Pool) -> dict[str, str]:
    """What a result cannot know of its server, by field of a calibration point."""
    engine_args = {"gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens"}
    facts = {
        **pool.model_dump(include={"model", "weights", "kv_cache", "tp", "pp"}),
        **dict(_wide_facts(rollout, pool)),
        "gpu": _gpu_fact(rollout.gpu(pool)),
        "link": rollout.link(pool),
        "engine": rollout.scenario.engine.name,
        "engine_version": rollout.engine_version,
        **pool.engine_args.model_dump(include=engine_args, exclude_none=True),
    }
    if (speculative := rollout.scenario.engine.speculative) and draft_tokens(pool):
        facts |= {"spec_method": speculative.method, "draft_tokens": draft_tokens(pool)}
        facts |= {"draft_model": speculative.model.name} if speculative.model else {}
    return {POINT_PREFIX + key: str(value) for key, value in facts.items()}


def _wide_facts(rollout: Rollout, pool: Pool) -> Iterator[tuple[str, object]]:
    node_type = rollout.node_type(pool)
    if pool.ep > 1:
        yield from (("ep", pool.ep), ("attention_dp", pool.parallelism.ranks))
    if pool.nodes_per_replica > 1:
        yield from (("fabric", node_type.fabric), ("node_gpus", node_type.gpus))


def _gpu_fact(gpu: Gpu) -> str:
    """The user's own card goes whole, so that `calibrate` needs no other file."""
    return OwnGpu.of(gpu).model_dump_json(exclude_defaults=True) if gpu.like else gpu.name


def _common(rollout: Rollout, work: Workload, name: str, notes: dict[str, str]) -> list[str]:
    values: dict[str, object] = {
        "served_model_name": served_name(work.pool),
        # Without it, one run would find another's prompts cached.
        "seed": None if TRAFFIC_KEY in notes else zlib.crc32(name.encode()),
        "result_filename": f"{name}.json",
    }
    facts = {**deployment_facts(rollout, work.pool), f"{POINT_PREFIX}replicas": work.replicas}
    return [*flags(values), "--metadata", *(f"{k}={v}" for k, v in {**notes, **facts}.items())]


def _needs_a_file(work: Workload) -> bool:
    """vLLM's random prompts have no tail, and take so long to make that bands would start apart."""
    is_plain = work.has_fixed_lengths and not work.pool.engine_args.enable_prefix_caching
    return work.is_timed or len(work.pool.bands) > 1 or not is_plain


def _random_prompts(prompt: float, reply: float) -> dict[str, object]:
    lengths = {"random_input_len": round(prompt), "random_output_len": round(reply)}
    return {"dataset_name": "random", **lengths}


def _percentiles(work: Workload) -> list[float]:
    """Each limit's, and higher ones that stand in for it when some requests fail."""
    own = {limit.percentile for limit in limits_of(work.band) if limit.percentile}
    return sorted({99, 100, *own, *(round((p + 100) / 2, 3) for p in own)})


def _calibration_notes(work: Workload) -> dict[str, str]:
    band = work.band
    unlike_a_point = {
        "it shared its pool with other bands": len(work.pool.bands) > 1,
        "it replayed a trace": work.is_timed,
        "its prompts were partly cached": band.stated_hit_rate or band.shared_prefix_tokens,
        "it asked for several replies to a prompt": band.samples > 1,
        "its lengths varied": not work.has_fixed_lengths,
    }
    reason = next((words for words, holds in unlike_a_point.items() if holds), None)
    return {"not_for_calibration": reason} if reason else {}


def _simulated_sequences(rollout: Rollout, pool: Pool) -> float:
    checks = rollout.checks_of(pool)
    return max((own.activity.active_sequences.p99 for own in checks if own.activity), default=1)


def _chunk_tokens(work: Workload) -> int:
    is_cached = work.requests["cached_tokens"].any()
    return PREFIX_CHUNK_TOKENS if is_cached else int(work.requests["prompt_tokens"].max())


def _request_lines(work: Workload) -> Iterator[str]:
    """vLLM makes a chunk of tokens from each id, so prompts that start alike share their cache."""
    chunk = _chunk_tokens(work)
    unused_ids = count(math.ceil(work.requests["prompt_tokens"].max() / chunk))
    columns = ["arrival_s", "prompt_tokens", "output_tokens", "cached_tokens"]
    for arrival_s, prompt, reply, cached in work.requests[columns].tolist():
        shared = cached // chunk
        ids = [*range(shared), *islice(unused_ids, math.ceil(prompt / chunk) - shared)]
        request = {"timestamp": round(arrival_s, 3), "input_length": prompt, "output_length": reply}
        yield json.dumps({**request, "hash_ids": ids}, separators=(",", ":")) + "\n"
