"""Errors of predictions, weighed so that no long sweep drowns the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isfinite
from typing import Final, NamedTuple

import numpy as np

from fleetplan.calibration.points import METRICS, SCORED, Metric, Point
from fleetplan.calibration.trial import Prediction
from fleetplan.calibration.weights import FULL_SWEEP_POINTS, sweep_weights
from fleetplan.errors import printable
from fleetplan.text_tables import table_text

Compared = tuple[Point, Prediction]

WEIGHTED: Final = "inverted_cdf"  # the one method of numpy's quantile that takes weights
LABELS: dict[Metric, str] = {
    "ttft_mean_ms": "TTFT",
    "tpot_mean_ms": "TPOT",
    "output_tok_s": "throughput",
    "ttft_p99_ms": "p99 TTFT",
    "tpot_p99_ms": "p99 TPOT",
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
    for metric in SCORED:
        known = [
            (point, getattr(prediction, metric) / measured - 1)
            for point, prediction in pairs
            if (measured := point.measured(metric)) and isfinite(getattr(prediction, metric))
        ]
        if known:
            weights = sweep_weights([point for point, _ in known])
            errors = np.array([error for _, error in known])
            median, p90 = np.quantile(abs(errors), (0.5, 0.9), method=WEIGHTED, weights=weights)
            bias = np.quantile(errors, 0.5, method=WEIGHTED, weights=weights)
            scores[metric] = Score(len(known), float(median), float(p90), float(bias))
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


def score_table(rows: Mapping[str, Scores], heading: str = "") -> str:
    shown = [m for m in SCORED if m in METRICS or any(m in scores for scores in rows.values())]
    return table_text(
        [
            {
                heading: printable(name),
                ">points": str(max((each.points for each in scores.values()), default=0)),
                **{f">{LABELS[metric]}": str(scores.get(metric, "-")) for metric in shown},
            }
            for name, scores in rows.items()
        ]
    )


def scores_document(scores: Scores) -> dict[str, dict[str, float]]:
    return {metric: each._asdict() for metric, each in scores.items()}
