"""Grouping the hours of a week into a few levels, by agglomerative clustering.

A group is taken at each band's highest share in it, so any grouping is safe. A good one adds little
work to its hours.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import combinations
from typing import NamedTuple

Shares = tuple[float, ...]  # of each band's peak

# Work is weighed by this power of itself. The busiest level sets the nodes that are held all day,
# so its error counts for more; and for nearly all, where no node is paid by the hour.
HOURLY_POWER = 2
BASE_ONLY_POWER = 8


class Group(NamedTuple):
    hours: tuple[int, ...]
    shares: Shares

    def covers(self, shares: Shares) -> bool:
        return all(mine >= other for mine, other in zip(self.shares, shares, strict=True))


@lru_cache(maxsize=64)
def grouped_hours(
    by_hour: tuple[Shares, ...], weights: Shares, most: int, keeps_troughs: bool
) -> list[tuple[int, ...]]:
    """At most `most` groups, from the busiest down. `weights` are the bands' work at their peaks.

    Unless it `keeps_troughs`, an hour that another covers in every band needs no level of its own.
    """
    power = HOURLY_POWER if keeps_troughs else BASE_ONLY_POWER

    def work(group: Group) -> float:
        return math.fsum(w * s for w, s in zip(weights, group.shares, strict=True)) / sum(weights)

    def cost(group: Group) -> float:
        return len(group.hours) * work(group) ** power

    def loss(pair: Sequence[Group]) -> float:
        return round(cost(_joined(pair)) - cost(pair[0]) - cost(pair[1]), 12)

    groups = _by_key(by_hour, by_hour)
    if not keeps_troughs:
        groups = [g for g in groups if not any(o is not g and o.covers(g.shares) for o in groups)]
    groups = _merged(groups, most, loss)
    lightest = [min((g for g in groups if g.covers(shares)), key=work) for shares in by_hour]
    groups = _by_key(by_hour, [group.shares for group in lightest])
    return [group.hours for group in sorted(groups, key=lambda group: -round(work(group), 12))]


def _merged(
    groups: list[Group], most: int, loss: Callable[[Sequence[Group]], float]
) -> list[Group]:
    """The pair that loses least is joined, again and again."""
    left, pairs = set(groups), sorted((loss(pair), pair) for pair in combinations(groups, 2))
    while len(left) > most:
        _, pair = heappop(pairs)
        if left.issuperset(pair):
            left, joined = left.difference(pair), _joined(pair)
            for other in left:
                heappush(pairs, (loss((joined, other)), (joined, other)))
            left.add(joined)
    return sorted(left)


def _by_key(by_hour: Sequence[Shares], keys: Sequence[Shares]) -> list[Group]:
    alike: dict[Shares, list[Group]] = defaultdict(list)
    for hour, key in enumerate(keys):
        alike[key].append(Group((hour,), by_hour[hour]))
    return list(map(_joined, alike.values()))


def _joined(groups: Sequence[Group]) -> Group:
    hours = sorted(hour for group in groups for hour in group.hours)
    by_band = zip(*(group.shares for group in groups), strict=True)
    return Group(tuple(hours), tuple(map(max, by_band)))
