"""Turns the errors on points left out of a fit into margins, and says how far the runs reach."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from math import ceil, floor
from operator import attrgetter

import numpy as np
from scipy.optimize import brentq, linprog

from fleetplan.calibration.points import Metric, Point
from fleetplan.calibration.scores import WEIGHTED
from fleetplan.calibration.trial import Trial
from fleetplan.calibration.weights import loop_weights, sweep_weights
from fleetplan.catalog import Profile, all_gpus
from fleetplan.catalog.coverage import (
    LOADED_REQUESTS,
    NEAR_SATURATION,
    Coverage,
    Reach,
    SharedMargin,
)
from fleetplan.replica.evidence import span_of
from fleetplan.replica.margin import LEAST_CALIBRATED_MARGIN
from fleetplan.simulation.kernel.state import Floats
from fleetplan.units import US_PER_S

COVERED_SHARE = 0.9  # of the runs, which a margin is set to cover
LEAST_SHARED_MARGIN = 0.07  # the median gap in TPOT between two sources at one point
# Nine in ten means little in a handful, so a few runs earn no less than this.
FEW_POINTS = 5
FEW_POINTS_MARGIN = 0.10
MOST_SLOWDOWN = 4.0  # It brackets the search for the slow-down that a run needs.
SLOWDOWN_TOLERANCE = 0.002
SMALL_CACHE_GIB = 10  # Above it, the error of the memory rules is under a tenth of the cache.
SIMILAR_FACTOR = 1.25  # Batches and caches within this factor of those measured are similar.


def needed_slowdown(trial: Trial, profile: Profile) -> float:
    """The slow-down of every step at which the prediction is no longer too fast."""
    metric = _telling_metric(trial.point)
    sign = -1 if metric == "output_tok_s" else 1

    def caution(slowdown: float) -> float:
        predicted: float = getattr(trial.predict(trial.server(profile, slowdown)), metric)
        return sign * (predicted - (trial.point.measured(metric) or 0))

    if not caution(0) < 0:
        return 0
    if caution(MOST_SLOWDOWN) < 0:
        return MOST_SLOWDOWN
    return float(brentq(caution, 0, MOST_SLOWDOWN, xtol=SLOWDOWN_TOLERANCE))


def calibrated_classes(trials: Sequence[Trial]) -> list[list[Trial]]:
    """A user's runs, as they would earn one mark together."""
    return [[trials[index] for index in members] for members in _classes(trials, _calibrated_class)]


def calibrated_coverages(
    trials: Sequence[Trial], left_out: Sequence[Profile]
) -> tuple[Coverage, ...]:
    """A user's runs vouch only for the model, cache and layout that ran."""
    needed, weights = _needed(trials, left_out), sweep_weights([t.point for t in trials])
    coverages = []
    for members in _classes(trials, _calibrated_class):
        runs = [trials[index] for index in members]
        least = FEW_POINTS_MARGIN if len(runs) < FEW_POINTS else LEAST_CALIBRATED_MARGIN
        margin = max(least, _quantile(needed[members], COVERED_SHARE, weights[members]))
        loaded = [trial for trial in runs if _is_under_load(trial)]
        reach = _reach(runs, runs, min(trial.fit.kv_gib for trial in runs) / SIMILAR_FACTOR)
        coverage, replica = _coverage(runs, loaded, margin, reach), runs[0].replica
        exact = {"gpus": (replica.gpu.name,), "parameters": replica.model.total_parameters}
        coverages.append(coverage.model_copy(update=exact))
    return tuple(coverages)


def published_margins(
    trials: Sequence[Trial], left_out: Sequence[Profile], shared: SharedMargin | None = None
) -> tuple[SharedMargin, tuple[Coverage, ...]]:
    """One margin for all of an engine's runs, so that no class pays for the lab that ran it.

    A class has a margin of its own only if most of its runs were clearly slower than predicted.
    """
    needed, weights = _needed(trials, left_out), loop_weights(trials)
    tokens_per_s = np.array([trial.operating_point.output_tokens_per_s for trial in trials])
    classes = _classes(trials, _published_class)
    timed = [[i for i in each if _shows_latency_under_load(trials[i])] for each in classes]
    slow = [e for e in timed if e and _quantile(needed[e], 0.5, weights[e]) > LEAST_SHARED_MARGIN]
    usual = [index for each in timed if each not in slow for index in each]
    shared = shared or _shared_margin(tokens_per_s[usual], needed[usual], weights[usual])
    excess = needed - [shared.at(trial.operating_point) for trial in trials]
    coverages = []
    for members, loaded in zip(classes, timed, strict=True):
        runs, margin = [trials[index] for index in members], 0.0
        if loaded in slow:
            margin = max(_quantile(excess[loaded], COVERED_SHARE, weights[loaded]), 0)
        on_its_chip = [t for t in trials if t.replica.gpu.chip == runs[0].replica.gpu.chip]
        # No published run states how much cache it had, so none vouches for a small one.
        reach = _reach(
            on_its_chip, [*filter(_shows_latency_under_load, on_its_chip)], SMALL_CACHE_GIB
        )
        coverages.append(_coverage(runs, [trials[index] for index in loaded], margin, reach))
    return shared, tuple(coverages)


def later_classes(
    trials: Sequence[Trial], left_out: Sequence[Profile], shared: SharedMargin
) -> tuple[Coverage, ...]:
    """The classes with several configurations that leave no doubt about how they ran."""
    kept = []
    for members in _classes(trials, _published_class):
        sure = [index for index in members if _is_well_stated(trials[index])]
        if len({trials[index].point.configuration for index in sure}) > 1:
            kept += sure
    _, classes = published_margins([trials[i] for i in kept], [left_out[i] for i in kept], shared)
    return tuple(runs for runs in classes if runs.under_load)


def _is_well_stated(trial: Trial) -> bool:
    point = trial.point
    has_layout = not trial.replica.model.experts or "attention_dp" in point.model_fields_set
    return has_layout and not (point.is_flagged or trial.note)


def _needed(trials: Sequence[Trial], left_out: Sequence[Profile]) -> Floats:
    return np.array([needed_slowdown(*pair) for pair in zip(trials, left_out, strict=True)])


def _classes(trials: Sequence[Trial], class_of: Callable[[Trial], Hashable]) -> list[list[int]]:
    classes = defaultdict(list)
    for index, trial in enumerate(trials):
        classes[class_of(trial)].append(index)
    return list(classes.values())


def _quantile(values: Floats, share: float, weights: Floats) -> float:
    return round(float(np.quantile(values, share, method=WEIGHTED, weights=weights)), 2)


def _shared_margin(tokens_per_s: Floats, needed: Floats, weights: Floats) -> SharedMargin:
    """By quantile regression: the line that `COVERED_SHARE` of the runs lie under."""
    each, ones = np.eye(len(needed)), np.ones(len(needed))
    light, token_us, *_ = linprog(
        np.concatenate([[0, 0], COVERED_SHARE * weights, (1 - COVERED_SHARE) * weights]),
        A_eq=np.column_stack([ones, tokens_per_s / US_PER_S, each, -each]),
        b_eq=needed,
        bounds=[(LEAST_SHARED_MARGIN, None), *[(0, None)] * (1 + 2 * len(needed))],
    ).x
    return SharedMargin(light=round(light, 2), token_us=round(token_us, 1))


def _reach(runs: Sequence[Trial], timed: Sequence[Trial], least_cache_gib: float) -> Reach:
    """Any run shows what a budget does. Only `timed` ones show what a load does."""
    # In open loop, TTFT and throughput alone say little of decoding.
    timed = [t for t in timed if t.point.load_kind != "rate" or t.point.tpot_mean_ms]
    bursty = (trial for trial in timed if trial.point.arrival_cv >= 1)
    sequences = max([LOADED_REQUESTS, *(t.operating_point.sequences for t in timed)])
    saturation = max([NEAR_SATURATION, *(t.operating_point.saturation for t in bursty)])
    return Reach(
        least_budget_tokens=min(trial.replica.max_num_batched_tokens for trial in runs),
        least_cache_gib=float(f"{min(least_cache_gib, SMALL_CACHE_GIB):.2g}"),
        most_sequences=round(sequences * SIMILAR_FACTOR),
        most_saturation=ceil(100 * saturation) / 100,
    )


def _coverage(
    runs: Sequence[Trial], loaded: Sequence[Trial], margin: float, reach: Reach
) -> Coverage:
    telling, replica = loaded or runs, runs[0].replica
    return Coverage(
        gpus=_alike_gpus(runs[0]),
        link=replica.link,
        architecture=replica.model.architecture,
        weights=replica.precision.weights,
        kv_caches=tuple(sorted({trial.replica.precision.kv_cache for trial in telling})),
        tp=tuple(sorted({trial.replica.tp for trial in telling})),
        **span_of(replica)._asdict(),
        speculation=replica.draft_method,
        shortest_input_tokens=floor(min(trial.point.input_tokens for trial in telling)),
        longest_input_tokens=ceil(max(trial.point.input_tokens for trial in telling)),
        longest_output_tokens=ceil(max(trial.point.output_tokens for trial in telling)),
        loaded_points=len(loaded),
        points=len(runs),
        margin=margin,
        reach=reach,
    )


def _published_class(trial: Trial) -> Hashable:
    replica = trial.replica
    software = replica.model.architecture, replica.precision.weights
    return _alike_gpus(trial), replica.link, span_of(replica), *software


def _calibrated_class(trial: Trial) -> Hashable:
    replica = trial.replica
    exact = replica.gpu.name, replica.model.total_parameters, replica.precision.kv_cache, replica.tp
    return _published_class(trial), replica.draft_method, *exact


def _alike_gpus(trial: Trial) -> tuple[str, ...]:
    """The GPUs that differ from the trial's in memory alone."""
    traits = attrgetter("chip", "default_link", "bf16_tflops", "power_w")
    return tuple(gpu.name for gpu in all_gpus() if traits(gpu) == traits(trial.replica.gpu))


def _telling_metric(point: Point) -> Metric:
    order: dict[str, tuple[Metric, ...]] = {
        "offline": ("output_tok_s", "tpot_mean_ms", "ttft_mean_ms"),
        "concurrency": ("tpot_p99_ms", "tpot_mean_ms", "output_tok_s", "ttft_mean_ms"),
        "rate": ("tpot_p99_ms", "tpot_mean_ms", "ttft_p99_ms", "ttft_mean_ms", "output_tok_s"),
    }
    # With speculation the tail is that of the prompts' acceptance, which may have been fixed.
    skipped = "tpot_p99_ms" if point.speculates else None
    return next(m for m in order[point.load_kind] if m != skipped and point.measured(m))


def _shows_latency_under_load(trial: Trial) -> bool:
    """Requests that are all sent at once show throughput alone."""
    return trial.point.load_kind != "offline" and _is_under_load(trial)


def _is_under_load(trial: Trial) -> bool:
    point = trial.point
    if point.load_kind == "concurrency":
        return (point.load or 0) / point.replicas >= LOADED_REQUESTS
    return trial.operating_point.sequences >= LOADED_REQUESTS
