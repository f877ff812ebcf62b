"""Errors of predictions, weighed so that no long sweep drowns the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fleetplan.calibration.points import METRICS, Metric, Point
from fleetplan.calibration.trial import Prediction
from fleetplan.calibration.weights import FULL_SWEEP_POINTS, sweep_weights
from fleetplan.catalog.listing import plain_table

Compared = tuple[Point, Prediction]

LABELS: dict[Metric, str] = {
    "ttft_mean_ms": "TTFT",
    "tpot_mean_ms": "TPOT",
    "output_tok_s": "throughput",
}
GROUPINGS: dict[str, Callable[[Point], str]] = {
    "source": lambda point: point.source or "(none)",
    "gpu": lambda point: point.gpu,
    "engine": lambda point: point.engine,
    "precision": lambda point: point.weights,
}
LEGEND = (
    "Errors are median / p90 of |predicted / measured - 1|, then the median signed error (bias).\n"
    f"A configuration counts as {FULL_SWEEP_POINTS} points at most, however long its sweep."
)


class Score(NamedTuple):
    """Errors are shares of the measured value."""

    points: int
    median: float
    p90: float
    bias: float

    def __str__(self) -> str:
        return f"{self.median:.0%} / {self.p90:4.0%} {self.bias:+5.0%}"


Scores = dict[Metric, Score]


def score(compared: Iterable[Compared]) -> Scores:
    """For each metric that anything measured."""
    pairs, scores = list(compared), Scores()
    for metric in METRICS:
        known = [
            (point, getattr(prediction, metric) / measured - 1)
            for point, prediction in pairs
            if (measured := point.measured(metric)) and isfinite(getattr(prediction, metric))
        ]
        if known:
            weights = sweep_weights([point for point, _ in known])
            errors = np.array([error for _, error in known])
            median, p90 = (quantile(abs(errors), weights, share) for share in (0.5, 0.9))
            scores[metric] = Score(len(known), median, p90, quantile(errors, weights, 0.5))
    return scores


def grouped_scores(compared: Sequence[Compared]) -> dict[str, dict[str, Scores]]:
    """By grouping and group; empty where nothing was measured."""
    if not (overall := score(compared)):
        return {}
    tables = {"all": {"all": overall}}
    for grouping, group_of in GROUPINGS.items():
        groups = defaultdict(list)
        for pair in compared:
            groups[group_of(pair[0])].append(pair)
        tables[grouping] = {name: s for name in sorted(groups) if (s := score(groups[name]))}
    return tables


def quantile(values: ArrayLike, weights: ArrayLike, share: float) -> float:
    """The least value that has this share of the weight at or below it."""
    order = np.argsort(values)
    reached = np.cumsum(np.asarray(weights, float)[order])
    index = np.searchsorted(reached, share * reached[-1] * (1 - 1e-12))
    return float(np.asarray(values)[order][index])


def score_table(rows: Mapping[str, Scores], heading: str = "") -> str:
    return plain_table(
        [
            {
                heading: name if name.isprintable() else repr(name),
                "points": str(max((each.points for each in scores.values()), default=0)),
                **{label: str(scores.get(metric, "-")) for metric, label in LABELS.items()},
            }
            for name, scores in rows.items()
        ]
    )


def scores_document(scores: Scores) -> dict[str, dict[str, float]]:
    return {metric: each._asdict() for metric, each in scores.items()}
