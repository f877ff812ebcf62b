"""Moves a shipped profile towards the user's own measurements."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fleetplan.calibration.drafted_runs import Acceptance, acceptances, with_drafted_runs
from fleetplan.calibration.margins import calibrated_classes, calibrated_coverages
from fleetplan.calibration.misfits import Misfit, misfit_alone, worst_together
from fleetplan.calibration.objective import COEFFICIENTS, Fit, Objective, significant
from fleetplan.calibration.readers import Measurements, read_measurements
from fleetplan.calibration.scores import Scores, score
from fleetplan.calibration.startup import Startup, with_startups
from fleetplan.calibration.trial import Trial
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.calibration.usable_points import IMPOSSIBLE_FIX, screen
from fleetplan.calibration.weights import metric_weights, sweep_weights
from fleetplan.catalog import Profile, shipped_profile
from fleetplan.catalog.own_gpus import own_gpus_in
from fleetplan.catalog.timing import Timing
from fleetplan.catalog.versions import release
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import raise_problems
from fleetplan.simulation.kernel.state import Floats

# How far, in logarithms, one deployment is expected to differ from the published ones.
SHARED_LEEWAY = 0.05  # in everything at once
RATE_LEEWAY = 0.07  # in one share of a peak
OVERHEAD_LEEWAY = 0.3  # in one overhead
OWN_RUN_WEIGHT = 3  # Runs of one deployment agree better than published ones do.
OUTLIER = 6.0  # The user's runs are believed even when they are far from the profile.
FEWEST_CONFIGURATIONS_LEFT_OUT = 3
_RATES = ("_share", "_factor", "_per_ns")
_OVERHEADS = ("_us", "_ms", "_bytes", "_rows", "_multiple")
DOUBTFUL_ERROR = 0.5  # Runs further than this from the prediction draw a warning.
OTHER_MODELS_SHARE = 1 / 3  # of each change: the rest may be peculiar to the model measured


@dataclass(frozen=True)
class Calibration:
    shipped: Profile
    profile: Profile
    startups: list[Startup]
    warnings: list[str]
    left_out_by: str = "point"
    """What was left out at a time: a `point`, or a whole `configuration`."""
    scores: dict[str, Scores] = field(default_factory=dict)
    """`before`, `after` on points left out of the fit, and `fitted` on those in it."""
    misfits: list[Misfit] = field(default_factory=list)
    """The classes of runs that earned no mark, and had no say in the profile or the scores."""
    acceptances: list[Acceptance] = field(default_factory=list)


def calibrate(paths: Sequence[Path], given: Mapping[str, Any] | None = None) -> Calibration:
    """`given` holds what the files do not record, by column of a table of points."""
    own_gpus = own_gpus_in((given or {}).get("gpu"))
    found = read_measurements(list(paths), given or {})
    start = with_startups(shipped_profile(_engine(found)), found.startups)
    trials, problems = screen(found.points, TrialBuilder(Path(), start, own_gpus))
    raise_problems(problems)
    result = _fit_plain_runs(
        start, [trial for trial in trials if not trial.point.speculates], found
    )
    if not (drafted := [trial for trial in trials if trial.point.speculates]):
        return result
    profile = _of_newest_version(result.profile, trials, found.startups)
    profile, misfits = with_drafted_runs(profile, drafted)
    return replace(
        result,
        profile=profile,
        warnings=[*result.warnings, *map(str, misfits)],
        misfits=[*result.misfits, *misfits],
        acceptances=acceptances(drafted),
    )


def _fit_plain_runs(start: Profile, trials: list[Trial], found: Measurements) -> Calibration:
    shipped = shipped_profile(start.engine)
    warnings = found.warnings + [trial.note for trial in trials if trial.note]
    warnings += [note for log in found.startups for note in log.notes]
    trials, fit, misfits = _fit_what_is_explained(start, trials, found.startups)
    warnings += map(str, misfits)
    if fit is None:
        if misfits and all(misfit.is_unreachable for misfit in misfits):
            raise InputError(*(Problem(str(misfit), fix=IMPOSSIBLE_FIX) for misfit in misfits))
        profile = _of_newest_version(start, [], found.startups)
        return Calibration(shipped, profile, found.startups, warnings, misfits=misfits)

    left_out_by, groups = _groups(trials)
    profile = fit.profile.model_copy(
        update={
            "calibrated": calibrated_coverages(
                [t.under(fit.profile) for t in trials], fit.left_out
            ),
            "other_models_timing": _part_way(shipped.timing, fit.profile.timing),
        }
    )
    scores = {
        "before": _score(trials, [shipped] * len(trials)),
        "after": _score(trials, fit.left_out),
        "fitted": _score(trials, [profile] * len(trials)),
    }
    warnings += _doubts(trials, scores["before"])
    if len(set(groups)) == 1:
        warnings.append(
            "one run leaves nothing to test the fit on, so the margin is the shipped profile's "
            "error on it; add runs at other loads to shrink it"
        )
    warnings = list(dict.fromkeys(warnings))
    return Calibration(shipped, profile, found.startups, warnings, left_out_by, scores, misfits)


def _fit_what_is_explained(
    start: Profile, trials: Sequence[Trial], startups: Sequence[Startup]
) -> tuple[list[Trial], Fit | None, list[Misfit]]:
    """Each class is fitted and judged alone first, so that a bad one cannot spoil a good one."""
    passed, misfits = list[tuple[list[Trial], Fit]](), list[Misfit]()
    for runs in calibrated_classes(trials):
        fit = _fit(start, runs, startups)
        is_testable = len(set(_groups(runs)[1])) > 1
        if misfit := misfit_alone(runs, start, fit.profile, fit.left_out if is_testable else None):
            misfits.append(misfit)
        else:
            passed.append((runs, fit))
    while len(passed) > 1:
        together = [trial for runs, _ in passed for trial in runs]
        fit = _fit(start, together, startups)
        if not (worst := worst_together([runs for runs, _ in passed], start, fit.profile)):
            return together, fit, misfits
        del passed[worst[0]]
        misfits.append(worst[1])
    return (*passed[0], misfits) if passed else ([], None, misfits)


def _fit(start: Profile, trials: Sequence[Trial], startups: Sequence[Startup]) -> Fit:
    start = _of_newest_version(start, trials, startups)
    weights = sweep_weights([trial.point for trial in trials])[:, None] * metric_weights(trials)
    objective = Objective(start, trials, OWN_RUN_WEIGHT * weights, _covariance(), OUTLIER)
    return objective.fit(_groups(trials)[1])


def _of_newest_version(
    profile: Profile, trials: Sequence[Trial], startups: Sequence[Startup]
) -> Profile:
    replicas = [trial.replica for trial in trials] + [log.replica for log in startups]
    versions = (replica.engine_version for replica in replicas if replica.engine.version)
    newest = max(versions, key=release, default=profile.version)
    return profile.model_copy(update={"version": newest})


def _engine(found: Measurements) -> str:
    engines = {each.point.engine for each in found.points} | {"vllm" for _ in found.startups}
    if not engines:
        fix = "measure a steady load with speculation, disaggregation and prefix caching off"
        none_left = Problem("the files hold no run of plain serving", fix=fix)
        raise InputError(*map(Problem, found.warnings), none_left)
    if len(engines) > 1:
        message = f"the files hold runs of {' and '.join(sorted(engines))}"
        raise InputError(Problem(message, fix="calibrate one engine at a time"))
    return engines.pop()


def _groups(trials: Sequence[Trial]) -> tuple[str, list[Hashable]]:
    configurations: list[Hashable] = [trial.point.configuration for trial in trials]
    if len(set(configurations)) >= FEWEST_CONFIGURATIONS_LEFT_OUT:
        return "configuration", configurations
    # Repeats of one run go out together, or each would vouch for the other.
    lengths = [(round(t.point.input_tokens), round(t.point.output_tokens)) for t in trials]
    return "point", list(zip(configurations, lengths, (t.point.load for t in trials), strict=True))


def _covariance() -> Floats:
    slower = np.array([_slowing_direction(name) for name in COEFFICIENTS])
    leeway = np.where(slower > 0, OVERHEAD_LEEWAY, RATE_LEEWAY)
    covariance: Floats = np.diag(leeway**2) + SHARED_LEEWAY**2 * np.outer(slower, slower)
    return covariance


def _slowing_direction(name: str) -> int:
    """1 for a coefficient that slows a step as it grows, -1 for one that quickens it, else 0."""
    if name.endswith(_OVERHEADS):
        return 1
    return -1 if name.endswith(_RATES) else 0


def _part_way(old: Timing, new: Timing) -> Timing:
    ends = {name: (getattr(old, name), getattr(new, name)) for name in COEFFICIENTS}
    between = {name: a * (b / a) ** OTHER_MODELS_SHARE for name, (a, b) in ends.items()}
    return Timing(**{name: significant(value) for name, value in between.items()})


def _slowness(scores: Scores) -> float:
    """How many times slower than the runs the predictions typically are."""
    if "tpot_mean_ms" in scores:
        return 1 + scores["tpot_mean_ms"].bias
    return 1 / (1 + scores["output_tok_s"].bias) if "output_tok_s" in scores else 1


def _score(trials: Sequence[Trial], profiles: Sequence[Profile]) -> Scores:
    return score((t.point, t.predict(t.server(p))) for t, p in zip(trials, profiles, strict=True))


def _doubts(trials: Sequence[Trial], before: Scores) -> list[str]:
    doubts = []
    if max(slowness := _slowness(before), 1 / slowness) > 1 + DOUBTFUL_ERROR:
        doubts.append(
            f"these runs take {1 / slowness:.2g} times as long as predicted, which is unusual: "
            "check the model, precision, TP and replicas before you plan with this one"
        )
    if unknown := [trial for trial in trials if not trial.replica.engine.version]:
        replica = unknown[0].replica
        doubts.append(
            f"took {replica.engine.name} to be {replica.engine_version}; see --engine-version"
        )
    return doubts
