"""Lengths from histograms, which say only which bucket a request was in, and the sum of all."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from fleetplan.scenario.lengths import QUANTILES, UNSTATED_MAX_QUANTILE, Lengths
from fleetplan.scenario.limits import MOST_TOKENS

# vLLM's edges go 1, 2, 5 up to `max_model_len`, so that is less than this times the last one.
WIDEST_BUCKET = 2.5
ASSUMED_CV = 1.0  # Azure's two traces have 0.96 for prompts.
LEAST_SHARE = 1e-12  # What is left of two equal counts after rounding is less.
LAST_SCORE = 7.0  # A band's tail must reach its `max` by this z-score, or no pool has room for it.

_score = NormalDist().inv_cdf


@dataclass(frozen=True)
class LengthHistogram:
    mean: float
    shares_over: Mapping[float, float] = field(default_factory=dict)
    """The share of requests over each edge. It is empty if only the mean is known."""

    def bucket(self, quantile: float) -> tuple[int, int]:
        """The least and the most tokens that a quantile can be.

        The last bucket is open, and is taken to be wide enough for the mean.
        """
        low = max((e for e, s in self.shares_over.items() if s > 1 - quantile), default=0)
        above = [edge for edge in self.shares_over if edge > low]
        high = min(above) if above else max(WIDEST_BUCKET * low, self._least_mean_of_last_bucket())
        return math.floor(low) + 1, min(max(math.ceil(high), math.floor(low) + 1), MOST_TOKENS)

    @property
    def longest(self) -> tuple[int, int]:
        return self.bucket(1 - LEAST_SHARE)

    def lengths(self, most_tokens: int = MOST_TOKENS) -> Lengths:
        """The heaviest tail that the buckets allow, over the lightest body that reaches the mean.

        p95 and p99 stay at the tops of their buckets. p50, and then p90, go down inside theirs.
        """
        if not self.shares_over:
            return self._from_the_mean(most_tokens)
        top = max(min(self.longest[1], most_tokens), math.ceil(self.mean))
        figures = {key: min(self.bucket(share)[1], top) for key, share in QUANTILES.items()}
        lows = {key: min(self.bucket(share)[0], top) for key, share in QUANTILES.items()}
        figures["p50"] = self._least(figures, "p50", lows["p50"], top, top)
        figures = {key: max(tokens, figures["p50"]) for key, tokens in figures.items()}
        if figures["p50"] == lows["p50"]:
            figures["p90"] = self._least(figures, "p90", lows["p90"], figures["p90"], top)
        return self._through(figures, top)

    def _least(self, figures: dict[str, int], key: str, low: int, high: int, top: int) -> int:
        """The least value of one quantile with which the mean is reached. `high` reaches it."""

        def reaches(tokens: int) -> bool:
            return self._through(figures | {key: tokens}, top).mean_tokens >= self.mean

        return low + bisect_left(range(low, high), True, key=reaches)

    def _through(self, figures: dict[str, int], top: int) -> Lengths:
        """Lengths with these quantiles. p99 is raised until the tail, which runs on from p95
        through it, covers the buckets.
        """
        figures = {key: max(tokens, figures["p50"]) for key, tokens in figures.items()}
        p95, start, end = figures["p95"], _score(QUANTILES["p95"]), _score(QUANTILES["p99"])
        points = [(LAST_SCORE, float(top))] + [
            (-_score(share), min(edge, top))
            for edge, share in self.shares_over.items()
            if LEAST_SHARE < share < 1 - QUANTILES["p99"]
        ]
        least = max(p95 * (tokens / p95) ** ((end - start) / (at - start)) for at, tokens in points)
        p99 = min(max(figures["p99"], math.ceil(least)), top)
        return Lengths.model_validate(figures | {"p99": p99, "max": top})

    def _least_mean_of_last_bucket(self) -> float:
        """The mean of the last bucket, if every other request is at the top of its own."""
        edges = sorted(self.shares_over)
        shares = [1, *(self.shares_over[edge] for edge in edges)]
        below = sum(edge * (shares[n] - shares[n + 1]) for n, edge in enumerate(edges))
        return (self.mean - below) / shares[-1]

    def _from_the_mean(self, most_tokens: int) -> Lengths:
        mean = math.ceil(self.mean)
        top = _tokens_at(Lengths(mean=mean, cv=ASSUMED_CV, max=MOST_TOKENS), UNSTATED_MAX_QUANTILE)
        return Lengths(mean=mean, cv=ASSUMED_CV, max=max(min(top, most_tokens), mean))


def lengths_within(
    prompts: LengthHistogram, replies: LengthHistogram, context_tokens: int
) -> tuple[Lengths, Lengths]:
    """No request was longer than the context, so the two longest share what the means leave."""
    inputs, outputs = prompts.lengths(), replies.lengths()
    if inputs.max_tokens + outputs.max_tokens <= context_tokens:
        return inputs, outputs
    room = context_tokens - prompts.mean - replies.mean
    wants = [high_tokens(inputs) - prompts.mean + 1, high_tokens(outputs) - replies.mean + 1]
    fair_tokens = math.floor(prompts.mean + room * wants[0] / sum(wants))
    inputs = prompts.lengths(max(fair_tokens, context_tokens - outputs.max_tokens))
    return inputs, replies.lengths(context_tokens - inputs.max_tokens)


def high_tokens(lengths: Lengths) -> int:
    """The length at p99."""
    return lengths.p99 or _tokens_at(lengths, QUANTILES["p99"])


def _tokens_at(lengths: Lengths, quantile: float) -> int:
    return int(lengths.at(np.array([quantile]))[0])
