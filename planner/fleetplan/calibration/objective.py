"""Fits the timing coefficients to measured points, and tests them on points left out.

Coefficients and errors are logarithms. The fit is a damped Gauss-Newton descent on a Cauchy loss,
inside the coefficients' bounds, pulled towards where it started.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from fleetplan.calibration.points import SCORED
from fleetplan.calibration.trial import Trial
from fleetplan.catalog import Profile
from fleetplan.catalog.timing import Timing
from fleetplan.replica import StepTime
from fleetplan.simulation import Server
from fleetplan.simulation.kernel.state import Floats

Mask = NDArray[np.bool_]

COEFFICIENTS = tuple(Timing.model_fields)
NOISE = np.array([0.15, 0.07, 0.07, 0.15, 0.1])  # of each scored metric, between like runs
NOISY_IDLE_SHARE = 0.5  # With less time to spare than this, a queue multiplies that noise.
LEAST_IDLE_SHARE = 0.15
PROBE = 0.04  # of a coefficient, for its slope: wide enough to step over the scheduler's jumps
LONGEST_STEP = 0.7  # in a logarithm, so about a factor of two
MOST_STEPS = 12
SETTLED = 5e-4  # a relative gain in the loss that is not worth another step
REWEIGHTINGS = 20
MOST_FOLDS = 10  # of the cross-validation
FOLD_STEPS = 2
STEP_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)  # that the line search tries
DIGITS = 3


def bounds_of(names: Sequence[str]) -> Floats:
    """A row of the lowest values, and one of the highest."""
    rules: list[Any] = [rule for name in names for rule in Timing.model_fields[name].metadata]
    sides = (
        [getattr(rule, side) for rule in rules if hasattr(rule, side)] for side in ("ge", "le")
    )
    return np.array(list(sides), float)


def significant(value: float) -> float:
    """A coefficient as a profile stores it."""
    return float(f"{value:.{DIGITS}g}")


def differ(one: Server, other: Server) -> bool:
    """Whether any step takes another time on the two servers."""
    return not all(
        np.array_equal(getattr(one.time, n), getattr(other.time, n)) for n in StepTime._fields
    )


@dataclass(frozen=True)
class Fit:
    profile: Profile
    left_out: list[Profile]
    """For each trial, a profile fitted without its group."""


@dataclass(frozen=True)
class Objective:
    start: Profile
    trials: Sequence[Trial]
    weights: Floats
    """By trial and metric."""
    covariance: Floats
    """Of how far the coefficients are expected to move from the start."""
    outlier: float
    """The error, in units of `NOISE`, beyond which a point counts less and less."""
    names: Sequence[str] = COEFFICIENTS
    """The coefficients to fit. The others stay as they start."""

    def fit(self, groups: Sequence[Hashable]) -> Fit:
        position, errors = self._prior, self._errors(self._prior)
        every = np.ones(len(errors), bool)
        for _ in range(MOST_STEPS):
            slopes, before = self._slopes(position, errors), self._loss(position, errors, every)
            position, errors = self._descend(position, errors, slopes, every, LONGEST_STEP)
            if self._loss(position, errors, every) >= before * (1 - SETTLED):
                break
        numbers = {group: index % MOST_FOLDS for index, group in enumerate(dict.fromkeys(groups))}
        folds = np.array([numbers[group] for group in groups])
        without = {
            fold: self._profile(self._refit(position, errors, slopes, folds != fold))
            for fold in set(folds)
        }
        return Fit(self._profile(position, significant), [without[fold] for fold in folds])

    @cached_property
    def _bounds(self) -> Floats:
        return bounds_of(self.names)

    @cached_property
    def _prior(self) -> Floats:
        return np.log([getattr(self.start.timing, name) for name in self.names])

    @cached_property
    def _pull(self) -> Floats:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariance)), float)

    @cached_property
    def _measured(self) -> Floats:
        return np.array([[t.point.measured(m) or np.nan for m in SCORED] for t in self.trials])

    @cached_property
    def _noise(self) -> Floats:
        idle = np.array([1 - trial.operating_point.saturation for trial in self.trials])
        return np.outer(NOISY_IDLE_SHARE / np.clip(idle, LEAST_IDLE_SHARE, NOISY_IDLE_SHARE), NOISE)

    @cached_property
    def _first_alike(self) -> list[int]:
        """For each trial the first with the same replica, whose server it can use."""
        firsts: dict[Hashable, int] = {}
        return [firsts.setdefault(trial.replica, index) for index, trial in enumerate(self.trials)]

    def _profile(self, position: Floats, rounded: Callable[[float], float] = float) -> Profile:
        values = np.clip([rounded(value) for value in np.exp(position)], *self._bounds).tolist()
        timing = self.start.timing.model_copy(update=dict(zip(self.names, values, strict=True)))
        return self.start.model_copy(update={"timing": timing})

    def _servers(self, position: Floats) -> dict[int, Server]:
        profile = self._profile(position)
        return {first: self.trials[first].server(profile) for first in set(self._first_alike)}

    def _error(self, index: int, server: Server) -> Floats:
        predicted = np.array(self.trials[index].predict(server)[: len(SCORED)])
        with np.errstate(divide="ignore"):
            errors = np.log(predicted / self._measured[index]) / self._noise[index]
        return np.where(np.isfinite(errors), errors, 0.0)

    def _errors(self, position: Floats) -> Floats:
        servers = self._servers(position)
        return np.array([self._error(i, servers[f]) for i, f in enumerate(self._first_alike)])

    def _slopes(self, position: Floats, errors: Floats) -> Floats:
        """The Jacobian, by finite differences. A replica that a probe leaves alone is not run."""
        slopes, servers = np.zeros((*errors.shape, len(position))), self._servers(position)
        for column, direction in enumerate(np.eye(len(position))):
            probe = PROBE if position[column] + PROBE <= np.log(self._bounds[1, column]) else -PROBE
            touched = {
                first: server
                for first, server in self._servers(position + probe * direction).items()
                if differ(server, servers[first])
            }
            for index, first in enumerate(self._first_alike):
                if first in touched:
                    change = self._error(index, touched[first]) - errors[index]
                    slopes[index, :, column] = change / probe
        return slopes

    def _loss(self, position: Floats, errors: Floats, used: Mask) -> float:
        misfit = self.weights * self.outlier**2 * np.log1p((errors / self.outlier) ** 2)
        return float(misfit[used].sum() + np.sum((self._pull @ (position - self._prior)) ** 2))

    def _descend(
        self, position: Floats, errors: Floats, slopes: Floats, used: Mask, longest: float
    ) -> tuple[Floats, Floats]:
        """Take one step, by a backtracking line search on the trials that are `used`."""
        step = self._step(position, errors, slopes, used, longest)
        for share in STEP_SHARES:
            moved = position + share * step
            moved_errors = self._errors(moved)
            if self._loss(moved, moved_errors, used) < self._loss(position, errors, used):
                return moved, moved_errors
        return position, errors

    def _refit(self, position: Floats, errors: Floats, slopes: Floats, used: Mask) -> Floats:
        """The fit to some of the trials. Its steps are unbounded, so that it forgets the others."""
        for _ in range(FOLD_STEPS):
            position, errors = self._descend(position, errors, slopes, used, np.inf)
        return position

    def _step(
        self, position: Floats, errors: Floats, slopes: Floats, used: Mask, longest: float
    ) -> Floats:
        """The best step if the errors were linear, by iteratively reweighted least squares."""
        rows, offsets = slopes[used].reshape(-1, len(position)), errors[used].ravel()
        bounds = tuple(np.clip(np.log(self._bounds) - position, -longest, longest))
        step = np.zeros(len(position))
        for _ in range(REWEIGHTINGS):
            misfit = (offsets + rows @ step) / self.outlier
            scale = np.sqrt(self.weights[used].ravel() / (1 + misfit**2))
            matrix = np.vstack([rows * scale[:, None], self._pull])
            target = np.concatenate([-offsets * scale, self._pull @ (self._prior - position)])
            step = lsq_linear(matrix, target, bounds, method="bvls").x
        return step
