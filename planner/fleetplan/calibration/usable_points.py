"""Tells the measurements that a fit can use from those that it cannot."""

from collections.abc import Iterable
from dataclasses import replace

from fleetplan.calibration.points import METRICS, PlacedPoint
from fleetplan.calibration.trial import Trial
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.errors import InputError, Problem
from fleetplan.replica.context_time import FLOPS_PER_WEIGHT
from fleetplan.replica.layer_bytes import token_bytes
from fleetplan.replica.shard import shard
from fleetplan.units import S_PER_MS, TERA

IMPOSSIBLE_FIX = (
    "check the GPU, precision, TP, replicas and units, and that prefix caching and speculative "
    "decoding were off"
)


def screen(
    points: Iterable[PlacedPoint], builder: TrialBuilder
) -> tuple[list[Trial], list[Problem]]:
    trials, problems = [], list[Problem]()
    for placed in points:
        try:
            trial = builder.trial(placed.point)
        except InputError as error:
            problems += [
                each if each.file else replace(each, file=placed.file, line=placed.line)
                for each in error.problems
            ]
            continue
        if not any(map(placed.point.measured, METRICS)):
            problems.append(placed.problem("holds no measurement", f"give {' or '.join(METRICS)}"))
        elif reason := impossibility(trial):
            problems.append(placed.problem(f"is physically impossible: {reason}", IMPOSSIBLE_FIX))
        else:
            trials.append(trial)
    return trials, problems


def impossibility(trial: Trial) -> str | None:
    """Why the point's measurements cannot be true, judged by the datasheet's peaks alone."""
    point, replica = trial.point, trial.replica
    model, gpu, held = replica.model, replica.gpu, shard(replica)
    active = model.experts.active / model.experts.count if model.experts else 0
    weights = held.dense.parameters + active * held.experts.parameters
    token_s = FLOPS_PER_WEIGHT * weights / gpu.peak_flops(replica.precision.weights)
    bandwidth = gpu.bandwidth_tb_s * TERA
    read_ms = (held.dense.bytes + active * held.experts.bytes) / bandwidth / S_PER_MS
    per_step = (point.acceptance_length or 1) if point.speculates else 1
    if point.tpot_mean_ms and point.tpot_mean_ms * per_step < read_ms:
        return (
            f"a TPOT of {point.tpot_mean_ms:g} ms is less than the {read_ms:.1f} ms that reading "
            f"the weights takes at {gpu.name}'s peak bandwidth"
        )
    computed_tokens = point.input_tokens * (1 - point.prefix_hit_rate)
    prefill_ms = computed_tokens * token_s / point.pp / S_PER_MS
    if point.ttft_mean_ms and point.ttft_mean_ms < prefill_ms:
        return (
            f"a TTFT of {point.ttft_mean_ms:g} ms is less than the {prefill_ms:.0f} ms that the "
            f"prompt takes at {gpu.name}'s peak FLOPs"
        )
    context = point.input_tokens + point.output_tokens / 2
    full = (layer for layer in model.attention if layer.kind == "full")
    context_bytes = context * sum(layer.layers * token_bytes(replica, layer) for layer in full)
    cache_s = (point.output_tokens - 1) * context_bytes / bandwidth / per_step
    # Every GPU's experts work on the tokens of all the ranks.
    others_s = (replica.ranks - 1) * token_s * active * held.experts.parameters / weights
    compute_s = (computed_tokens + point.output_tokens - 1) * (token_s + others_s)
    most_rps = point.replicas * point.pp * replica.ranks / max(compute_s, cache_s)
    if (rps := _measured_rps(trial)) > most_rps:
        limit = "FLOPs" if compute_s > cache_s else "bandwidth"
        return f"{rps:.3g} req/s is more than the {most_rps:.3g} that the GPUs' peak {limit} allow"
    return None


def _measured_rps(trial: Trial) -> float:
    point = trial.point
    if point.output_tok_s:
        return point.output_tok_s / point.output_tokens
    is_closed_loop = point.load_kind == "concurrency"
    if is_closed_loop and point.load and point.ttft_mean_ms and point.tpot_mean_ms:
        latency_ms = point.ttft_mean_ms + point.tpot_mean_ms * (point.output_tokens - 1)
        return min(point.load, point.requests or point.load) / (latency_ms * S_PER_MS)
    return 0
