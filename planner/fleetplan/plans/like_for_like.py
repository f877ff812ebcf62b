"""The margins at which options are compared. See docs/questions.md.

Options are ranked at one margin. A lead is decided if the leader still costs no more when it needs
the whole of its own margin, while its rival is as much faster than predicted as it may be slower.
"""

from collections.abc import Iterable
from typing import Protocol

SAME_COST = 1  # Costs are shown in whole units of the currency.


class PoolMargin(Protocol):
    @property
    def margin(self) -> float: ...
    @property
    def shared_margin(self) -> float | None: ...
    @property
    def benchmark(self) -> str | None: ...


def one_margin(pools: Iterable[PoolMargin]) -> float:
    """The widest shared margin among the pools of all options."""
    return max((pool.shared_margin or 0 for pool in pools), default=0)


def own_margin(pool: PoolMargin) -> float:
    return round(pool.margin - (pool.shared_margin or 0), 6)


def most_favourable_margin(pools: Iterable[PoolMargin], margin: float) -> float:
    """The margin that an option would need if its own error favoured it. It is never below 0."""
    return max(round(margin - max(map(own_margin, pools), default=0), 6), 0)


def lead_survives(most: float, least: float) -> bool:
    """Given the most that the leader may cost, and the least that its rival may."""
    return most < least + SAME_COST


def deciding_benchmark(pools: Iterable[PoolMargin]) -> str | None:
    """The benchmark that would remove the widest margin that is a pool's own."""
    widest = max(pools, key=own_margin, default=None)
    return widest.benchmark if widest else None
