"""How much of one quarter's demand a future serves, and what the rest costs.

It serves all of it, a whole percentage of it, or as much as the base's fleet would, and no band
gets less than that. A fleet that carries a share of a band's peak is taken to serve that share of
its requests. Percentages are looked at only once the order model finds them tempting.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from fleetplan.capacities.threshold import last_true
from fleetplan.finance.futures import requests_in
from fleetplan.scenario import Period
from fleetplan.search.demand_point import DemandPoint
from fleetplan_solvers.orders import Need

ALL = 100.0
DIGITS = 9  # of a percentage, so that a rounding error makes no grade of its own


@dataclass(frozen=True)
class Shortfall:
    point_of: Callable[[Period], DemandPoint]
    period: Period
    base: Period
    """The same quarter in the base future."""
    price_of_a_request: float
    percentages: set[float]
    """The percentages looked at, between all and the least. A grade of service is a position among
    all of these, from the highest."""

    def point(self, grade: int) -> DemandPoint:
        return self._serving(self._by_grade[grade])[0]

    def points_that_serve_all(self) -> list[DemandPoint]:
        return self._serving(ALL)

    def needs(self) -> list[Need]:
        """One for each grade. A bound charges it as the highest percentage below the next."""
        needs = [Need(_enough(*self.points_that_serve_all()), self.point(0).cuts)]
        for above, percentage in pairwise(self._by_grade):
            points, costs = (
                self._serving(percentage),
                map(self._cost, (percentage, max(above - 1, percentage))),
            )
            needs.append(Need(_enough(*points), points[0].cuts, *costs))
        return needs

    def split(self, grade: int) -> list[DemandPoint]:
        """New grades between this one and the next above, ever closer towards that one."""
        if not grade:
            return []
        above, percentage = self._by_grade[grade - 1 : grade + 1]
        added = []
        while (
            percentage := math.floor(percentage) + max((above - math.floor(percentage)) // 2, 1)
        ) < above:
            self.percentages.add(percentage)
            added.append(self._serving(percentage)[0])
        return added

    def most_served(
        self, is_carried: Callable[[DemandPoint], bool]
    ) -> tuple[float, list[DemandPoint]]:
        """For nodes that carry the lowest grade: a share, and whose fleets serve it."""
        if (lowest := self._by_grade[-1]) == ALL or is_carried(self.point(0)):
            return 1.0, self.points_that_serve_all()
        higher = range(math.floor(lowest) + 1, int(ALL))
        middle = (higher.start + higher.stop) // 2
        served = (
            last_true(lambda percentage: is_carried(self._serving(percentage)[0]), higher, middle)
            or lowest
        )
        return served / ALL, self._serving(served)

    def unserved_requests(self, share: float) -> float:
        left = {band: 1 - max(share, least) for band, least in self._least_shares.items()}
        return requests_in(self.period.scaled(left))

    @cached_property
    def _least_shares(self) -> dict[str, float]:
        return {band: self.period.share_within(self.base, band) for band in self.period.peak_rps}

    @cached_property
    def _least_percentage(self) -> float:
        return round(ALL * min(self._least_shares.values()), DIGITS)

    @property
    def _by_grade(self) -> list[float]:
        least = self._least_percentage if self.price_of_a_request else ALL
        return sorted({ALL, least, *self.percentages}, reverse=True)

    def _serving(self, percentage: float) -> list[DemandPoint]:
        """Its own demand point, and then the base's if the base's fleets will do too."""
        shares = {band: max(percentage / ALL, least) for band, least in self._least_shares.items()}
        served = self.period.scaled(shares)
        if percentage > self._least_percentage:
            return [self.point_of(served)]
        base = self.point_of(self.base)
        return [base] if _is_alike(served, self.base) else [self.point_of(served), base]

    def _cost(self, percentage: float) -> float:
        return self.price_of_a_request * self.unserved_requests(percentage / ALL)


def _is_alike(period: Period, other: Period) -> bool:
    """Whether one fleet is needed for both, but for rounding."""
    same_lengths = (period.input_scale, period.output_scale) == (
        other.input_scale,
        other.output_scale,
    )
    peaks = period.peak_rps.items()
    return same_lengths and all(math.isclose(rps, other.peak_rps[band]) for band, rps in peaks)


def _enough(*points: DemandPoint) -> list[dict[str, int]]:
    known = (point.nodes(fleet) for point in points for fleet in point.fleets)
    return list({tuple(nodes.values()): nodes for nodes in known}.values())
