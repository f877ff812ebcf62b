"""The share of a load that a pool carries, by its live replicas."""

import math
from bisect import bisect_left
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import pairwise

from fleetplan.simulation.pool import LARGEST_SIMULATED_POOL
from fleetplan_solvers.fleet import Span
from fleetplan_solvers.sizes import ROUNDING

# Capacities are estimated at these numbers of replicas.
SIZES = (1, 2, 3, 4, 6, 8, 16, 32, LARGEST_SIMULATED_POOL)
MOST_REPLICAS = 10**7


@dataclass(frozen=True)
class Curve:
    """It is linear between its sizes, and in proportion beyond the last.

    Each replica that joins a pool adds more than the one before, so a line between two upper bounds
    is an upper bound too.
    """

    sizes: tuple[int, ...]
    shares: tuple[float, ...]

    @classmethod
    def in_proportion(cls, per_replica: float) -> "Curve":
        return cls(SIZES, tuple(per_replica * size for size in SIZES))

    def share(self, alive: int) -> float:
        above = bisect_left(self.sizes, alive)
        if above == len(self.sizes):
            return self.shares[-1] * alive / self.sizes[-1]
        if alive == self.sizes[above]:
            return self.shares[above]
        part = (alive - self.sizes[above - 1]) / (self.sizes[above] - self.sizes[above - 1])
        return (1 - part) * self.shares[above - 1] + part * self.shares[above]

    def capped(self, size: float, per_replica: float) -> "Curve":
        """Up to `size`, a replica carries no more than this share."""
        points = dict(zip(self.sizes, self.shares, strict=True))
        if 0 < size < self.sizes[-1] and per_replica * size < self.share(int(size)):
            points[int(size)] = math.inf
        sizes = tuple(sorted(points))
        shares = (min(points[n], per_replica * n) if n <= size else points[n] for n in sizes)
        return Curve(sizes, tuple(shares))

    def spans(self, estimated: Container[int]) -> tuple[Span, ...]:
        """Its pieces, up to the size that carries all. A firm one has `estimated` ends."""
        spans: list[Span] = []
        for below, most in pairwise((0, *self.sizes, MOST_REPLICAS)):
            is_firm = all(size in estimated for size in sizes_around(most))
            span = Span(below + 1, most, self.share(below + 1), self.share(most), is_firm)
            if span.share_at_most >= 1:
                return *spans, _up_to_the_whole(span)
            if span.share_at_least > 0 and most < MOST_REPLICAS:
                spans.append(span)
        return tuple(spans)


def spans_in_proportion(shares_per_replica: Iterable[tuple[int, float]]) -> tuple[Span, ...]:
    """Each share holds from its size on, until a larger size does better. Empty if too few."""
    steps: dict[int, float] = {}
    for size, share in sorted(shares_per_replica):
        if share > max(steps.values(), default=0):
            steps[size] = share
    spans: list[Span] = []
    for least, stop in pairwise([*steps, MOST_REPLICAS]):
        span = Span(least, stop - 1, steps[least] * least, steps[least] * (stop - 1))
        if span.share_at_most >= 1 - ROUNDING:
            return *spans, _up_to_the_whole(span)
        spans.append(span)
    return ()


def _up_to_the_whole(span: Span) -> Span:
    """Cut at the first size whose share reaches 1."""
    enough = span.least
    if (short := 1 - span.share_at_least) > ROUNDING:
        enough += math.ceil(short / span.share_per_replica - ROUNDING)
    share = max(span.share_at(enough), 1)
    at_least = share if enough == span.least else span.share_at_least
    return span._replace(most=enough, share_at_least=at_least, share_at_most=share)


def sizes_around(alive: int) -> tuple[int, ...]:
    """Those of `SIZES` whose estimates set the share of this many replicas, the larger first."""
    if alive > SIZES[-1]:
        return (SIZES[-1],)
    above = bisect_left(SIZES, alive)
    if not above or SIZES[above - 1] + 1 == SIZES[above]:
        return (SIZES[above],)
    return SIZES[above], SIZES[above - 1]
