"""Makes the shipped profiles, and the figures on their accuracy, from published runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fleetplan.calibration.fitting import HIGHEST, LOWEST, NAMES, Objective
from fleetplan.calibration.margins import coverages
from fleetplan.calibration.points import read_points
from fleetplan.calibration.screening import screen
from fleetplan.calibration.trial import Bench, Prediction, Trial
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
    "weight_only_compute_factor",
    "overlap_norm",
    "kv_bandwidth_share",
    "attention_compute_share",
)
OUTLIER = 1.0  # published runs include some that nothing explains

LeftOut = tuple[Trial, Prediction]


@dataclass(frozen=True)
class Refit:
    profiles: list[Profile]
    left_out: list[LeftOut]
    """Each point as predicted by a fit that had not seen its configuration."""
    skipped: list[Problem]


def refit(path: Path) -> Refit:
    """Starts from `Timing`'s defaults, so the shipped coefficients have no say in the new ones."""
    trials, skipped = screen(read_points(path), Bench(path.parent))
    profiles, left_out = [], list[LeftOut]()
    for engine in ENGINES:
        if own := [trial for trial in trials if trial.point.engine == engine]:
            profile, predictions = _fit_engine(engine, own)
            profiles.append(profile)
            left_out += zip(own, predictions, strict=True)
    return Refit(profiles, left_out, skipped)


def _fit_engine(engine: str, trials: Sequence[Trial]) -> tuple[Profile, list[Prediction]]:
    start = shipped_profile(engine).model_copy(update={"timing": Timing()})
    freedom = np.array([TIMED_FREEDOM if name in TIMED else FREEDOM for name in NAMES])
    covariance = np.diag((freedom * np.log(HIGHEST / LOWEST)) ** 2)
    weights = published_weights(trials)[:, None] * metric_weights(trials)
    objective = Objective(start, trials, weights, covariance, OUTLIER)
    fit = objective.fit([trial.point.configuration for trial in trials])
    published = coverages(trials, fit.left_out, own=False)
    predictions = [t.predict(t.server(p)) for t, p in zip(trials, fit.left_out, strict=True)]
    return fit.profile.model_copy(update={"published": published}), predictions
