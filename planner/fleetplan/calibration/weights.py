"""How much each measurement counts in a fit."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fleetplan.calibration.points import SCORED, Point
from fleetplan.calibration.trial import Trial
from fleetplan.simulation.kernel.state import Floats

FULL_SWEEP_POINTS = 8  # A configuration with fewer weighs less, in proportion.
LARGE_MODEL_PARAMETERS = 70e9  # A smaller model's runs say more about the client than the GPU.
CONDITIONS = {"requests", "length_cv", "max_num_seqs", "max_num_batched_tokens", "kv_cache"}
WEIGHT_PER_CONDITION = 0.5
IN_STEP_TTFT_WEIGHT = 0.1
STEADY_SATURATION = 0.7  # Beyond it, a tail of a few minutes rests on a few long queues.
OPEN_LOOP_WEIGHT = 3  # Plans are in open loop, and few published runs are.


def sweep_weights(points: Sequence[Point]) -> Floats:
    """A long sweep counts as much as one of `FULL_SWEEP_POINTS`, whose points count 1 each."""
    sizes = Counter(point.configuration for point in points)
    return np.array([min(1, FULL_SWEEP_POINTS / sizes[p.configuration]) for p in points])


def loop_weights(trials: Sequence[Trial]) -> Floats:
    return sweep_weights([trial.point for trial in trials]) * [*map(_loop_weight, trials)]


def _loop_weight(trial: Trial) -> float:
    if trial.point.load_kind != "rate":
        return 1
    return OPEN_LOOP_WEIGHT if _is_steady_open_loop(trial) else OPEN_LOOP_WEIGHT / 2


def published_weights(trials: Sequence[Trial]) -> Floats:
    """More for large models, open loops and runs that state their conditions; never by lab."""
    sizes = np.array([trial.replica.model.total_parameters for trial in trials])
    stated = np.array([len(trial.point.model_fields_set & CONDITIONS) for trial in trials])
    by_size = np.sqrt(np.minimum(1, sizes / LARGE_MODEL_PARAMETERS))
    weights: Floats = loop_weights(trials) * by_size * (1 + WEIGHT_PER_CONDITION * stated)
    return weights


def metric_weights(trials: Sequence[Trial]) -> Floats:
    """By trial and metric."""
    return np.array([_metric_weights(trial) for trial in trials])


def _is_steady_open_loop(trial: Trial) -> bool:
    return trial.point.load_kind == "rate" and trial.operating_point.saturation <= STEADY_SATURATION


def _metric_weights(trial: Trial) -> tuple[float, ...]:
    point = trial.point
    ttft, tpot, throughput, ttft_tail, tpot_tail = (
        0.0 if point.measured(metric) is None else 1.0 for metric in SCORED
    )
    if point.load_kind == "offline" and throughput:
        return 0, 0, 1, 0, 0  # Its latencies are places in a queue.
    if point.load_kind == "rate" and (ttft or tpot):
        if ttft_tail and _is_steady_open_loop(trial):
            ttft = 0  # The front end's jitter is in the tail, so the mean gives way to that.
        return ttft, tpot, 0, ttft_tail, tpot_tail  # Its throughput is the rate that was sent.
    if point.load_kind == "concurrency" and point.length_cv == 0 and point.load != 1:
        ttft *= IN_STEP_TTFT_WEIGHT  # It is decided by how far the clients keep in step.
    share = 1 / max(1, tpot + throughput)  # The two tell the same story.
    # The tails of a closed loop come from its opening burst.
    return ttft, tpot * share, throughput * share, 0, 0
