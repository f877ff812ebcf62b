"""Makes the shipped profiles, and the figures on their accuracy, from published runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fleetplan.calibration.margins import later_classes, published_margins
from fleetplan.calibration.objective import COEFFICIENTS, Fit, Objective, bounds_of, differ
from fleetplan.calibration.points import Point, read_points
from fleetplan.calibration.trial import Prediction, Trial
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.calibration.usable_points import screen
from fleetplan.calibration.weights import metric_weights, published_weights
from fleetplan.catalog import Profile, shipped_profile
from fleetplan.catalog.profile import ENGINES
from fleetplan.catalog.timing import Timing
from fleetplan.errors import Problem

# How far a coefficient is expected to move, as a share of its range. Serving runs confuse those
# that kernel timings measure with others, so they are held close to the timings.
FREEDOM = 0.12
TIMED_FREEDOM = 0.025
TIMED = (
    "weight_bandwidth_share",
    "bf16_compute_share",
    "int8_compute_share",
    "fp8_empty_row_multiple",
    "weight_only_compute_factor",
    "overlap_norm",
    "kv_bandwidth_share",
    "attention_compute_share",
)
TIMED_IN_VLLM = ("fp8_attention_compute_share",)  # Other engines have kernels of their own.
START = Timing(
    step_us=300,
    scheduling_us=500,
    scheduling_sequence_us=10,
    fp8_empty_row_multiple=1.8,  # fitted to one 70B layer's products, at 17 to 1,025 tokens
    int8_compute_share=0.62,
    int4_expert_weights_per_ns=6000,  # about the rate at which an H100 reads them
    weight_only_expert_factor=0.6,
    sampling_bytes=100,
    latent_layer_us=35,
    eager_layer_us=800,
)
LATER = COEFFICIENTS[COEFFICIENTS.index("expert_skew") :]
# TensorRT-LLM's first runs have fine experts, so its `expert_layer_us` is already theirs.
SET_BY_FIRST_RUNS = {"trtllm": ("fine_experts_multiple",)}
SMOOTH_FP8 = {"fp8_empty_row_multiple": 0.1}  # TensorRT-LLM's timings have next to no teeth.
OUTLIER = 1.0  # Published runs include some that nothing explains.


class LeftOut(NamedTuple):
    """A point as predicted by a fit that had not seen its configuration."""

    trial: Trial
    prediction: Prediction
    safe: Prediction
    """With its margin."""


@dataclass(frozen=True)
class Refit:
    profiles: list[Profile]
    left_out: list[LeftOut]
    skipped: list[Problem]


def refit(paths: Sequence[Path], later_paths: Sequence[Path] = ()) -> Refit:
    """Starts from kernel timings, so the shipped coefficients have no say in the new ones.

    Later runs are of newer cards and models. They set only the `LATER` coefficients and their own
    classes, so they cannot move a prediction that the first runs speak for. An engine that has
    only later runs keeps the rest of its shipped profile.
    """
    first, skipped = _trials(paths, lambda point: not point.is_flagged)
    later, later_skipped = _trials(later_paths, _is_plain)
    profiles, left_out = [], list[LeftOut]()
    for engine in ENGINES:
        profile = shipped_profile(engine)
        for fit, stage in ((_fit_first, first), (_fit_later, later)):
            if trials := [trial for trial in stage if trial.point.engine == engine]:
                profile, predictions = fit(profile, trials)
                left_out += predictions
        if any(trial.point.engine == engine for trial in first + later):
            profiles.append(profile)
    return Refit(profiles, left_out, skipped + later_skipped)


def _trials(
    paths: Sequence[Path], is_wanted: Callable[[Point], bool]
) -> tuple[list[Trial], list[Problem]]:
    trials, skipped = list[Trial](), list[Problem]()
    for path in paths:
        points, unread = read_points(path)
        wanted = [placed for placed in points if is_wanted(placed.point)]
        usable, problems = screen(wanted, TrialBuilder(path.parent))
        trials, skipped = trials + usable, skipped + unread + problems
    return trials, skipped


def _is_plain(point: Point) -> bool:
    return point.mode == "agg" and point.spec_method == "none"


def _fit_first(shipped: Profile, trials: Sequence[Trial]) -> tuple[Profile, list[LeftOut]]:
    timing = START.model_copy(update=SMOOTH_FP8 if shipped.engine == "trtllm" else {})
    start = shipped.model_copy(update={"timing": timing, "published_later": ()})
    fit = _fit(start, trials, [name for name in COEFFICIENTS if name not in LATER])
    trials = [trial.under(fit.profile) for trial in trials]
    shared, published = published_margins(trials, fit.left_out)
    profile = fit.profile.model_copy(update={"shared_margin": shared, "published": published})
    return profile, _left_out(profile, trials, fit)


def _fit_later(first: Profile, trials: Sequence[Trial]) -> tuple[Profile, list[LeftOut]]:
    names = [name for name in LATER if name not in SET_BY_FIRST_RUNS.get(first.engine, ())]
    start = _with(first, {name: getattr(START, name) for name in LATER})
    changed = _with(start, {name: getattr(START, name) / 2 for name in names})
    if not (trials := [t for t in trials if differ(t.server(start), t.server(changed))]):
        return first, []
    fit = _fit(start, trials, names)
    trials = [trial.under(fit.profile) for trial in trials]
    added = later_classes(trials, fit.left_out, first.shared_margin)
    profile = fit.profile.model_copy(update={"published_later": added})
    return profile, _left_out(profile, trials, fit)


def _with(profile: Profile, coefficients: dict[str, float]) -> Profile:
    return profile.model_copy(update={"timing": profile.timing.model_copy(update=coefficients)})


def _fit(start: Profile, trials: Sequence[Trial], names: Sequence[str]) -> Fit:
    trials = [trial.under(start) for trial in trials]
    timed = (*TIMED, *TIMED_IN_VLLM) if start.engine == "vllm" else TIMED
    freedom = np.array([TIMED_FREEDOM if name in timed else FREEDOM for name in names])
    lowest, highest = bounds_of(names)
    covariance = np.diag((freedom * np.log(highest / lowest)) ** 2)
    weights = published_weights(trials)[:, None] * metric_weights(trials)
    objective = Objective(start, trials, weights, covariance, OUTLIER, names)
    return objective.fit([trial.point.configuration for trial in trials])


def _left_out(profile: Profile, trials: Sequence[Trial], fit: Fit) -> list[LeftOut]:
    return [
        LeftOut(trial, trial.predict(trial.server(without)), trial.under(profile).safe(without))
        for trial, without in zip(trials, fit.left_out, strict=True)
    ]
