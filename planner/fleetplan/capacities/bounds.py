"""Upper bounds on capacities, and how one simulation bounds the pools that were not simulated.

Three assumptions do it. A pool carries no more for each replica than a larger one does, and no more
of a band than it would with less of the others. And more of a band that it already serves takes at
least the replicas that its work would fill if it came evenly.
"""

from collections import defaultdict
from dataclasses import dataclass

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.config import Config
from fleetplan.capacities.curve import Curve
from fleetplan.simulation.streams import Load, Stream


@dataclass(frozen=True)
class _Finding:
    """At this size and below, a replica carries no more than these amounts together."""

    size: float
    amounts: dict[Stream, float]
    unused: float
    """The share of the replica that its work would still leave free, at any draft length."""


class UpperBounds:
    def __init__(self) -> None:
        self._findings: dict[Config, list[_Finding]] = defaultdict(list)
        self._curves: dict[tuple[Candidate, Load], tuple[Curve, float, int]] = {}
        """Each curve is kept with its ceiling, and the number of findings that it has taken in."""

    def add(self, candidate: Candidate, size: float, per_replica: Load) -> None:
        """No pool of up to `size` replicas carries more than this on each."""
        is_none = not per_replica[0][1]
        unused = 0.0 if is_none else max(1 - 1 / candidate.ceiling.least_multiple(per_replica), 0)
        self._findings[candidate.config].append(_Finding(size, dict(per_replica), unused))

    def cap(self, candidate: Candidate, demand: Load, size: int, share: float) -> None:
        """For this demand alone, no replica among up to `size` carries more than this share."""
        capped = self.curve(candidate, demand).capped(size, share)
        self._curves[candidate, demand] = capped, *self._curves[candidate, demand][1:]

    def curve(self, candidate: Candidate, demand: Load) -> Curve:
        if not (known := self._curves.get((candidate, demand))):
            ceiling = _most_per_replica(candidate, demand)
            known = Curve.in_proportion(ceiling), ceiling, 0
        (curve, ceiling, read), findings = known, self._findings[candidate.config]
        amounts = dict(demand)
        for finding in findings[read:]:
            if finding.amounts.keys() <= amounts.keys():
                curve = curve.capped(finding.size, _most_share(finding, amounts, ceiling))
        self._curves[candidate, demand] = curve, ceiling, len(findings)
        return curve


def _most_per_replica(candidate: Candidate, demand: Load) -> float:
    if candidate.stated_rps:
        ((stream, amount),) = demand
        return candidate.stated_rps / stream.unit_rps / amount
    return candidate.ceiling.multiple(demand)


def _most_share(finding: _Finding, amounts: dict[Stream, float], ceiling: float) -> float:
    """The most that one replica carries, as a share of these amounts.

    At `share` of them, every stream is at least as heavy as in the finding, which failed. With the
    same streams there is a sharper bound: the whole takes at least 1 / share replicas loaded as in
    the finding, each leaving `unused` idle, beside the 1 / ceiling that its work fills.
    """
    share = max(amount / amounts[stream] for stream, amount in finding.amounts.items())
    if share and len(finding.amounts) == len(amounts) > 1:
        return min(share, 1 / (1 / ceiling + finding.unused / share))
    return share
