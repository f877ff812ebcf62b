"""What a band's requests hold: their lengths and cache hits, in all and hour by hour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fleetplan.catalog import Model
from fleetplan.metrics.history import History
from fleetplan.metrics.lengths import LengthHistogram, lengths_within
from fleetplan.metrics.measures import Measure
from fleetplan.metrics.options import MetricsOptions
from fleetplan.scenario.lengths import Lengths
from fleetplan.scenario.limits import MOST_TOKENS
from fleetplan.traffic.profiles import PERCENT
from fleetplan.units import SECONDS_PER_HOUR

CHANCE_DEVIATIONS = 4  # of an hour's mean length, at a CV of 1; more is not put down to chance
LOW_HIT_QUANTILE = 0.1  # Nine tenths of the tokens reach the hit rate that is drafted.
MOST_HIT_RATE = 0.99  # A prompt's last token is always computed.
PROMPTS = Measure.PROMPTS, Measure.PROMPT_TOKENS, Measure.PROMPTS_OVER_EDGE
REPLIES = Measure.REPLIES, Measure.REPLY_TOKENS, Measure.REPLIES_OVER_EDGE


@dataclass(frozen=True)
class HourlyCounts:
    """The prompts or the replies of a band, counted by the hour."""

    requests: "pd.Series[float]"
    tokens: "pd.Series[float]"
    over_edges: dict[float, float]

    @classmethod
    def of(
        cls, history: History, count: Measure, tokens: Measure, buckets: Measure
    ) -> "HourlyCounts":
        requests = history.by_hour(count)
        requests = requests if requests.any() else history.by_hour(Measure.FINISHED)
        return cls(requests, history.by_hour(tokens), history.by_edge(buckets))

    @cached_property
    def histogram(self) -> LengthHistogram | None:
        """Only hours that have both tokens and requests count, since a metric may be newer."""
        requests = float(self.requests.reindex(self.tokens.index).sum())
        if not requests or self.tokens.sum() > requests * MOST_TOKENS:
            return None
        shares = {edge: n / requests for edge, n in self.over_edges.items() if np.isfinite(edge)}
        return LengthHistogram(max(float(self.tokens.sum()) / requests, 1), shares)

    def excess(self, drafted: Lengths) -> "pd.Series[float]":
        """Mean lengths over the drafted one, in the hours where they are plainly longer."""
        requests = self.requests[self.requests >= 1].reindex(self.tokens.index)
        ratios = self.tokens / requests / drafted.mean_tokens
        return ratios[ratios > 1 + CHANCE_DEVIATIONS / requests**0.5]


class TokenCounts:
    """A band's lengths as they were counted, and as they are drafted: prompts, then replies."""

    def __init__(self, history: History, options: MetricsOptions, model: Model | None) -> None:
        self._sides = [HourlyCounts.of(history, *measures) for measures in (PROMPTS, REPLIES)]
        self._stated_means = options.input_tokens, options.output_tokens
        self._context_tokens = model.max_context_tokens if model else None

    @property
    def means(self) -> list[float | None]:
        return [side.histogram.mean if side.histogram else None for side in self._sides]

    @property
    def exceeds_context(self) -> bool:
        return _least_context(self._histograms) > (self._context_tokens or math.inf)

    @cached_property
    def lengths(self) -> list[Lengths | None]:
        prompts, replies = self._histograms
        if self._context_tokens and prompts and replies and not self.exceeds_context:
            return [*lengths_within(prompts, replies, self._context_tokens)]
        return [histogram.lengths() if histogram else None for histogram in self._histograms]

    @cached_property
    def excess(self) -> "pd.Series[float]":
        """By the hour, how many times longer than drafted its prompts or its replies were."""
        excess = pd.Series(dtype=float)
        for side, lengths, mean in zip(self._sides, self.lengths, self._stated_means, strict=True):
            if lengths and not mean:
                excess = excess.combine(side.excess(lengths), max, fill_value=1)
        return excess

    def weighed(self, rates: "pd.Series[float]") -> "pd.Series[float]":
        """A band has one set of lengths, so an hour of longer requests counts as more requests."""
        hours = rates.index.to_numpy() // SECONDS_PER_HOUR
        return rates.mul(self.excess.reindex(hours).fillna(1).set_axis(rates.index))

    @property
    def _histograms(self) -> list[LengthHistogram | None]:
        """A mean that the user states takes the place of what was counted."""
        pairs = zip(self._stated_means, self._sides, strict=True)
        return [LengthHistogram(mean) if mean else side.histogram for mean, side in pairs]


def _least_context(histograms: Sequence[LengthHistogram | None]) -> float:
    known = [side for side in histograms if side]
    return max([sum(math.ceil(side.mean) for side in known), *(side.longest[0] for side in known)])


def hit_rates(history: History) -> tuple[float, float] | tuple[None, None]:
    """The mean hit rate, and a low one that the hour with the most misses also reaches."""
    lookups = history.by_hour(Measure.LOOKUPS).loc[lambda counts: counts > 0]
    if lookups.empty:
        return None, None
    hits = history.by_hour(Measure.HITS).reindex(lookups.index).fillna(0)
    rates = (hits / lookups).clip(0, MOST_HIT_RATE)
    low = np.quantile(rates, LOW_HIT_QUANTILE, weights=lookups.to_numpy(), method="inverted_cdf")
    hardest = rates.iloc[int((lookups - hits).argmax())]
    whole_percent = math.floor(round(PERCENT * min(low, hardest), 6))
    return float(hits.sum() / lookups.sum()), whole_percent / PERCENT
