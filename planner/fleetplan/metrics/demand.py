"""A band's arrivals, from counters that see requests late and a step at a time."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from fleetplan.logs.statistics import STEADY_S
from fleetplan.metrics.history import History
from fleetplan.metrics.measures import OF_DEMAND, Measure
from fleetplan.traffic.trace import PEAK_WINDOW_S

# Azure's conversation trace and Mooncake's have a busiest minute 13% and 12% above their busiest
# five. This power of the step allows 17%.
PEAK_EXPONENT = 0.1
LEAST_ARRIVAL_CV = 2.0  # Those two traces have 1.1 and 1.0, but a counter cannot show that.
MOST_ARRIVAL_CV = 13.0  # That of Azure's code trace, the burstiest that is public.
LONGEST_STEP_FOR_BURSTS_S = 300  # Longer steps differ by the time of day, and not by bursts.
SECOND_DIFFERENCE_VARIANCE = 6  # of independent values, whose weights are 1, -2 and 1


class Arrivals:
    def __init__(self, history: History) -> None:
        self.step_s = history.step_s
        counts = pd.DataFrame({measure: history.by_step(measure) for measure in OF_DEMAND})
        served = counts[[Measure.STARTED, Measure.FINISHED]].dropna(how="all").sort_index()
        self._served = served
        self._refused = counts[Measure.REFUSED].reindex(served.index).fillna(0)
        self._waiting = counts[Measure.WAITING].reindex(served.index)

    @property
    def requests(self) -> float:
        return float(self._served.sum().max() + self._refused.sum())

    @property
    def observed_s(self) -> float:
        return len(self._served) * self.step_s

    @property
    def refused_share(self) -> float:
        return float(self._refused.sum() / self.requests)

    @cached_property
    def rates(self) -> "pd.Series[float]":
        """Requests a second in each step, with those that were refused or joined a queue.

        First tokens follow arrivals more closely than ends do, but not every request has one.
        """
        queued = (self._waiting - self._shifted(self._waiting, 1)).clip(lower=0).fillna(0)
        return (self._served.max(axis=1) + self._refused + queued) / self.step_s

    @property
    def peak_start_s(self) -> float:
        return float(self.rates.index[int(self.rates.argmax())])

    @property
    def peak_allowance(self) -> float:
        """The busiest minute that is assumed, over the mean of the step that holds it."""
        return float(max(self.step_s / PEAK_WINDOW_S, 1) ** PEAK_EXPONENT)

    @property
    def arrival_cv(self) -> float:
        """The CV of the gaps, from the index of dispersion: counts vary by CV² times their mean.

        It is taken near the peak, from second differences, in which a ramp cancels. Their mean size
        stands for their deviation, so that one jump does not set it.
        """
        counts = self.rates.mul(self.step_s)
        counts = counts[abs(counts.index.to_numpy() - self.peak_start_s) <= STEADY_S]
        bends = (self._shifted(counts, 1) - 2 * counts + self._shifted(counts, -1)).dropna()
        if bends.empty or self.step_s > LONGEST_STEP_FOR_BURSTS_S:
            return LEAST_ARRIVAL_CV
        variance = math.pi / 2 * bends.abs().mean() ** 2 / SECOND_DIFFERENCE_VARIANCE
        return float(
            np.clip(math.sqrt(variance / counts.mean()), LEAST_ARRIVAL_CV, MOST_ARRIVAL_CV)
        )

    def _shifted(self, values: "pd.Series[float]", steps: int) -> "pd.Series[float]":
        """The values that many steps earlier, which a gap leaves unknown."""
        return values.reindex(values.index - steps * self.step_s).set_axis(values.index)
