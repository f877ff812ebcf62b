"""Dividing sessions between pools by the last two digits of their ids.

A gateway's weights draw a pool for each request, which would part a session from its cache.
"""

from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

HEX_ENDINGS = [f"{number:02x}" for number in range(256)]
# Each is divided by itself, so that counters follow the shares as UUIDs do.
DECIMAL_ENDINGS = [ending for ending in HEX_ENDINGS if ending.isdecimal()]
LETTERED_ENDINGS = [ending for ending in HEX_ENDINGS if not ending.isdecimal()]


def id_patterns(shares: Sequence[float]) -> list[str | None]:
    """A regular expression for each share, or None for one too small to get an ending."""
    bounds = [0, *(total / sum(shares) for total in accumulate(shares))]
    return [_pattern(_endings(start, end)) for start, end in pairwise(bounds)]


def _endings(start: float, end: float) -> list[str]:
    return sorted(
        ending
        for endings in (DECIMAL_ENDINGS, LETTERED_ENDINGS)
        for ending in endings[round(start * len(endings)) : round(end * len(endings))]
    )


def _pattern(endings: Sequence[str]) -> str | None:
    """Endings are grouped by their first digit, since gateways limit a pattern's size."""
    groups = [
        f"{first}[{''.join(ending[1] for ending in group)}]"
        for first, group in groupby(endings, key=lambda ending: ending[0])
    ]
    return f"(?i)^.*({'|'.join(groups)})$" if groups else None
