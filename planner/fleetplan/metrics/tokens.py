"""What a band's requests hold: their lengths and cache hits, in all and hour by hour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleetplan.catalog import Model
from fleetplan.metrics.history import History
from fleetplan.metrics.lengths import Histogram, lengths_within
from fleetplan.metrics.measures import Measure
from fleetplan.metrics.options import MetricsOptions
from fleetplan.scenario.lengths import Lengths
from fleetplan.scenario.limits import MOST_TOKENS
from fleetplan.traffic.profiles import PERCENT
from fleetplan.units import SECONDS_PER_HOUR

CHANCE_DEVIATIONS = 4  # of an hour's mean length, at a CV of 1; more is not put down to chance
LOW_HIT_QUANTILE = 0.1
MOST_HIT_RATE = 0.99  # A prompt's last token is always computed.


@dataclass(frozen=True)
class Side:
    """Prompts or replies, counted by the hour."""

    requests: "pd.Series[float]"
    tokens: "pd.Series[float]"
    over_edges: dict[float, float]

    @classmethod
    def of(cls, history: History, count: Measure, tokens: Measure, buckets: Measure) -> "Side":
        requests = history.by_hour(count)
        requests = requests if requests.any() else history.by_hour(Measure.FINISHED)
        return cls(requests, history.by_hour(tokens), history.by_edge(buckets))

    @property
    def histogram(self) -> Histogram | None:
        """Only hours that have both tokens and requests count, since a metric may be newer."""
        requests = float(self.requests.reindex(self.tokens.index).sum())
        if not requests or self.tokens.sum() > requests * MOST_TOKENS:
            return None
        shares = {edge: n / requests for edge, n in self.over_edges.items() if np.isfinite(edge)}
        return Histogram(max(float(self.tokens.sum()) / requests, 1), shares)

    def excess(self, drafted: Lengths) -> "pd.Series[float]":
        """Mean lengths over the drafted one, in the hours where they are plainly longer."""
        requests = self.requests[self.requests >= 1].reindex(self.tokens.index)
        ratios = self.tokens / requests / drafted.mean_tokens
        return ratios[ratios > 1 + CHANCE_DEVIATIONS / requests**0.5]


class Tokens:
    """A band's lengths as they were counted, and as they are drafted."""

    def __init__(self, history: History, options: MetricsOptions, model: Model | None) -> None:
        sides = (
            Side.of(history, Measure.PROMPTS, Measure.PROMPT_TOKENS, Measure.PROMPTS_OVER_EDGE),
            Side.of(history, Measure.REPLIES, Measure.REPLY_TOKENS, Measure.REPLIES_OVER_EDGE),
        )
        typed = options.input_tokens, options.output_tokens
        counted = [side.histogram for side in sides]
        used = [Histogram(mean) if mean else own for mean, own in zip(typed, counted, strict=True)]
        self.means = [own.mean if own else None for own in counted]
        self.pass_the_context = bool(model and _least_context(used) > model.max_context_tokens)
        self.lengths = [own.lengths() if own else None for own in used]
        if model and used[0] and used[1] and not self.pass_the_context:
            self.lengths = [*lengths_within(used[0], used[1], model.max_context_tokens)]
        self.excess = pd.Series(dtype=float)
        for side, lengths, mean in zip(sides, self.lengths, typed, strict=True):
            if lengths and not mean:
                self.excess = self.excess.combine(side.excess(lengths), max, fill_value=1)

    def weighed(self, rates: "pd.Series[float]") -> "pd.Series[float]":
        """A band has one set of lengths, so an hour of longer requests counts as more requests."""
        hours = rates.index.to_numpy() // SECONDS_PER_HOUR
        return rates.mul(self.excess.reindex(hours).fillna(1).set_axis(rates.index))


def _least_context(histograms: Sequence[Histogram | None]) -> float:
    known = [own for own in histograms if own]
    return max([sum(math.ceil(own.mean) for own in known), *(own.longest[0] for own in known)])


def hit_rates(history: History) -> tuple[float, float] | tuple[None, None]:
    """Over all hours; and one that nine tenths of the tokens, and the hardest hour, reach."""
    lookups = history.by_hour(Measure.LOOKUPS).loc[lambda counts: counts > 0]
    if lookups.empty:
        return None, None
    hits = history.by_hour(Measure.HITS).reindex(lookups.index).fillna(0)
    rates = (hits / lookups).clip(0, MOST_HIT_RATE)
    low = np.quantile(rates, LOW_HIT_QUANTILE, weights=lookups.to_numpy(), method="inverted_cdf")
    hardest = rates.iloc[int((lookups - hits).argmax())]
    whole_percent = math.floor(round(PERCENT * min(low, hardest), 6))
    return float(hits.sum() / lookups.sum()), whole_percent / PERCENT
