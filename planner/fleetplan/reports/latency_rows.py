"""The worst check of each latency limit, over all of a plan's pools and quarters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fleetplan.plans.fleet import Check, State
from fleetplan.plans.words import (
    limit_words,
)


@dataclass(frozen=True)
class LatencyRow:
    """One limit of one band, with the worst check in each state over all pools and quarters."""

    band: str
    name: str
    metric: str
    limit: float
    worst: dict[State, Check]

    @property
    def share_of_limit(self) -> float:
        return max(share_of_limit(check) for check in self.worst.values())


def share_of_limit(check: Check) -> float:
    if check.value is None or not check.limit:
        return 0 if check.passed else math.inf
    return check.value / check.limit


def _is_promise(check: Check) -> bool:
    return check.metric == "mean_reply_ms"


def latency_rows(checks: Sequence[Check]) -> list[LatencyRow]:
    rows: dict[tuple[str, str, float], LatencyRow] = {}
    # What users are promised moves with their replies' lengths, so only the tightest is shown.
    promised = {c.band: c.limit for c in sorted(filter(_is_promise, checks), key=share_of_limit)}
    checks = [
        check for check in checks if not _is_promise(check) or check.limit == promised[check.band]
    ]
    for check in sorted(checks, key=lambda check: (not check.passed, share_of_limit(check))):
        name = limit_words(check.metric, check.percentile)
        row = LatencyRow(check.band, name, check.metric, check.limit, {})
        rows.setdefault((check.band, name, check.limit), row).worst[check.state] = check
    order = {
        (check.band, limit_words(check.metric, check.percentile), check.limit): None
        for check in checks
    }
    bands = list(dict.fromkeys(band for band, _, _ in order))
    return [rows[key] for key in sorted(order, key=lambda key: bands.index(key[0]))]
