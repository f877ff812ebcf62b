"""Whether the model of plain serving explains a class of runs, and if not, the likely cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from statistics import median
from typing import NamedTuple

import numpy as np

from fleetplan.calibration.points import Metric, Point
from fleetplan.calibration.trial import Trial
from fleetplan.catalog import Profile
from fleetplan.units import MS_PER_S


class Tolerance(NamedTuple):
    """Of |predicted / measured - 1|."""

    median: float
    p90: float


# Twice the 7% and 24% by which independent sources differ at one point; at p90, twice that again.
# A queue near saturation makes any TTFT, so only its median is judged.
PACE_TOLERANCE = Tolerance(0.15, 0.30)
TTFT_TOLERANCE = Tolerance(0.50, float("inf"))
# Of the time that the shipped profile predicts. Nine in ten published configurations take more.
LEAST_PLAIN_PACE_SHARE = 0.75
LEAST_PLAIN_PREFILL_SHARE = 0.8
# Of a request's time outside its steps. With less, published runs of small models look cached.
AVOIDABLE_OVERHEAD_SHARE = 0.5
KEPT_UP_SHARE = 0.8  # of the rate sent; the rest allows for the last replies of a short run
UNREACHABLE_TIME_SHARE = 2 / 3  # of what the best fit predicts; such runs were of another server

_CACHED = "prefix cache hits, as when prompts share a start or a seed is used again"
_FAST_STEPS = (
    "speculative decoding, prefix cache hits or prefill on separate workers; "
    "or more GPUs, more replicas or a lower precision than stated"
)
_SLOW = (
    "lower limits than the engine's defaults (--max-num-seqs, --max-num-batched-tokens), "
    "fewer GPUs or a higher precision than stated, an overloaded client, or other work on the GPUs"
)
_MIXED = "runs of different servers or settings, or prefix cache hits or overload in some of them"
_AT_ODDS = "a server or settings unlike the other runs'; calibrate it in a profile of its own"


@dataclass(frozen=True)
class Misfit:
    subject: str
    """The class of runs: a model on a GPU, at a precision and a layout."""
    finding: str
    cause: str
    is_unreachable: bool = False
    """Whether the runs are far faster than any coefficients within their bounds allow."""

    def __str__(self) -> str:
        return f"{self.subject} earns no mark: {self.finding}. Likely cause: {self.cause}"


class _Ratios(NamedTuple):
    """Measured over predicted time, for the runs that show each."""

    pace: list[float]
    """By TPOT, or failing that by throughput."""
    ttft: list[float]
    prefill: list[float]
    """As `ttft`, against a server with a lean front end."""

    @property
    def has_fast_pace(self) -> bool:
        return median(self.pace or [1]) < LEAST_PLAIN_PACE_SHARE

    @property
    def has_fast_prefill(self) -> bool:
        return median(self.prefill or [1]) < LEAST_PLAIN_PREFILL_SHARE


def misfit_alone(
    trials: Sequence[Trial], shipped: Profile, fitted: Profile, left_out: Sequence[Profile] | None
) -> Misfit | None:
    """Judges a fit to these runs only. `left_out` is None where there are too few to leave out."""
    before, at_best = (_ratios(trials, [profile] * len(trials)) for profile in (shipped, fitted))
    if at_best.pace and (share := median(at_best.pace)) < UNREACHABLE_TIME_SHARE:
        finding = f"the runs are still {1 / share:.1f} times faster than the best fit to them"
        return Misfit(_subject(trials), finding, _FAST_STEPS, is_unreachable=True)
    after = _ratios(trials, left_out) if left_out else at_best
    if excess := _excess_error(after):
        place = "on runs left out of the fit" if left_out else "even after the fit"
        return Misfit(_subject(trials), f"{place}, {excess}", _likely_cause(before))
    return _too_fast(trials, before)


def worst_together(
    classes: Sequence[Sequence[Trial]], shipped: Profile, fitted: Profile
) -> tuple[int, Misfit] | None:
    """If one fit cannot serve all the classes, the one that lies furthest from the shipped."""
    findings = [_excess_error(_ratios(runs, [fitted] * len(runs))) for runs in classes]
    if not any(findings):
        return None
    before = [_ratios(runs, [shipped] * len(runs)) for runs in classes]
    index = int(np.argmax([abs(np.log(median(s.pace or s.ttft or [1]))) for s in before]))
    finding = f"with it in the fit, {findings[index] or next(filter(None, findings))}"
    return index, Misfit(_subject(classes[index]), finding, _AT_ODDS)


def _ratios(trials: Sequence[Trial], profiles: Sequence[Profile]) -> _Ratios:
    ratios = _Ratios([], [], [])
    for trial, profile in zip(trials, profiles, strict=True):
        point, server = trial.point, trial.server(profile)
        predicted = trial.predict(server)
        if metric := _pace_metric(point):
            ratio = point.measured(metric) / getattr(predicted, metric)
            ratios.pace.append(1 / ratio if metric == "output_tok_s" else ratio)
        if point.ttft_mean_ms and (_ttft_shows_prefill(point) or not metric):
            ratios.ttft.append(point.ttft_mean_ms / predicted.ttft_mean_ms)
            spared_ms = AVOIDABLE_OVERHEAD_SHARE * server.time.added_ttft_s * MS_PER_S
            ratios.prefill.append(point.ttft_mean_ms / (predicted.ttft_mean_ms - spared_ms))
    return _Ratios(*(list(filter(isfinite, each)) for each in ratios))


def _ttft_shows_prefill(point: Point) -> bool:
    """Otherwise it shows a backlog, or how far the clients of a closed loop keep in step."""
    if point.load_kind != "rate":
        return point.load == point.replicas
    sent_tok_s = (point.load or 0) * point.output_tokens
    return (point.output_tok_s or sent_tok_s) >= KEPT_UP_SHARE * sent_tok_s


def _pace_metric(point: Point) -> Metric | None:
    """At a rate, throughput is only what was sent; offline, TPOT is a place in a queue."""
    order: dict[str, tuple[Metric, ...]] = {
        "offline": ("output_tok_s", "tpot_mean_ms"),
        "concurrency": ("tpot_mean_ms", "output_tok_s"),
        "rate": ("tpot_mean_ms",) if point.ttft_mean_ms else ("tpot_mean_ms", "output_tok_s"),
    }
    return next(filter(point.measured, order[point.load_kind]), None)


def _excess_error(ratios: _Ratios) -> str | None:
    judged = (
        ("the time per token", ratios.pace, PACE_TOLERANCE),
        ("TTFT", ratios.ttft, TTFT_TOLERANCE),
    )
    for name, values, tolerance in judged:
        if values:
            errors = abs(1 / np.array(values) - 1)
            usual, p90 = np.quantile(errors, (0.5, 0.9), method="inverted_cdf")
            if usual > tolerance.median or p90 > tolerance.p90:
                return f"the error in {name} is {usual:.0%} at the median and {p90:.0%} at p90"
    return None


def _likely_cause(before: _Ratios) -> str:
    if before.has_fast_prefill:
        return _CACHED
    if before.has_fast_pace:
        return _FAST_STEPS
    is_slow = median(before.pace or before.ttft or [1]) > 1 / LEAST_PLAIN_PACE_SHARE
    return _SLOW if is_slow else _MIXED


def _too_fast(trials: Sequence[Trial], before: _Ratios) -> Misfit | None:
    """A fit can absorb a feature that no file states. Only the user's word then rules it out."""
    stated = set.intersection(*(trial.point.model_fields_set for trial in trials))
    if before.has_fast_prefill and "prefix_hit_rate" not in stated:
        finding = f"first tokens take {median(before.ttft):.0%} of the predicted time"
        cause = f"{_CACHED}. If nothing was cached, give --prefix-hit-rate 0"
    elif before.has_fast_pace and not {"prefix_hit_rate", "spec_method"} <= stated:
        finding = f"tokens take {median(before.pace):.0%} of the predicted time"
        cause = f"{_FAST_STEPS}. If none holds, give --spec-method none --prefix-hit-rate 0"
    else:
        return None
    return Misfit(_subject(trials), finding, cause)


def _subject(trials: Sequence[Trial]) -> str:
    replica, precision = trials[0].replica, trials[0].replica.precision
    sizes = {"PP": replica.pp, "EP": replica.ep}
    stages = "".join(f", {name}{size}" for name, size in sizes.items() if size > 1)
    return (
        f"{replica.model.name} on {replica.gpu.name}, {precision.weights} weights, "
        f"{precision.kv_cache} cache, TP{replica.tp}{stages}"
    )
