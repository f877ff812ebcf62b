"""Runs with speculation. They earn a mark and a margin, and move no coefficient.

A fit could not tell the drafter's time from the model's, and would pass it on to plain pools.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from fleetplan.calibration.margins import calibrated_classes, calibrated_coverages
from fleetplan.calibration.misfits import Misfit, misfit_alone
from fleetplan.calibration.trial import Trial
from fleetplan.catalog import Profile


class Acceptance(NamedTuple):
    """As measured by the runs of one model, method and draft length."""

    model: str
    method: str
    draft_tokens: int
    acceptance_length: float
    """The mean of the runs."""
    lowest: float


def with_drafted_runs(profile: Profile, trials: Sequence[Trial]) -> tuple[Profile, list[Misfit]]:
    """A margin covers slow runs. Those that are far too quick were of another server."""
    misfits, marks = [], list(profile.calibrated)
    for runs in calibrated_classes([trial.under(profile) for trial in trials]):
        if (misfit := misfit_alone(runs, profile, profile, None)) and misfit.is_unreachable:
            misfits.append(misfit)
        else:
            marks += calibrated_coverages(runs, [profile] * len(runs))
    return profile.model_copy(update={"calibrated": tuple(marks)}), misfits


def acceptances(trials: Sequence[Trial]) -> list[Acceptance]:
    alike: dict[tuple[str, str, int], list[float]] = {}
    for trial in trials:
        replica = trial.replica
        key = replica.model.name, str(replica.draft_method), replica.draft_tokens
        alike.setdefault(key, []).append(trial.point.acceptance_length or 1)
    return [
        Acceptance(*key, round(fmean(lengths), 2), min(lengths)) for key, lengths in alike.items()
    ]
