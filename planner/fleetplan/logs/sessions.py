"""What the sessions of a log look like."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetplan.traffic.prefix_tree import NO_SOURCE
from fleetplan.traffic.reader import Log
from fleetplan.traffic.session_ids import previous_turns

PERCENTILES = (50, 90)
LEAST_REUSE_THAT_MATTERS = 0.1  # With less, pools by length may well save more than hits do.


@dataclass(frozen=True)
class SessionStatistics:
    count: int
    has_ids: bool
    """If not, sessions are recognised by their block hashes."""
    turns: dict[str, float]
    pause_s: dict[str, float]
    """From one turn's arrival to the next one's. Empty if no session has two."""
    ideal_reuse: float
    """The share of prompt tokens that one cache would hit if it forgot nothing."""
    own_reuse: float
    """The part of that which a session sent itself, and which is not common to many."""

    @property
    def are_worth_one_band(self) -> bool:
        """A session that grows out of its band may change pools, and so lose its cache."""
        return self.own_reuse >= LEAST_REUSE_THAT_MATTERS


def describe_sessions(log: Log) -> SessionStatistics | None:
    """None unless some prompt reuses another."""
    if not log.tree or not log.tree.turns["reused_tokens"].any():
        return None
    turns, tokens = log.tree.turns, log.input_tokens.sum()
    sizes, previous = np.bincount(turns["session"]), previous_turns(turns["session"])
    pauses_s = (log.arrival_s - log.arrival_s[previous])[previous != NO_SOURCE]
    return SessionStatistics(
        count=len(sizes),
        has_ids=log.tree.has_session_ids,
        turns=_quantiles(sizes),
        pause_s=_quantiles(pauses_s) if pauses_s.size else {},
        ideal_reuse=float(turns["reused_tokens"].sum() / tokens),
        own_reuse=float((turns["reused_tokens"] - turns["common_tokens"]).clip(0).sum() / tokens),
    )


def _quantiles(values: NDArray[np.number]) -> dict[str, float]:
    found = np.percentile(values, PERCENTILES, method="inverted_cdf")
    return {f"p{p}": float(value) for p, value in zip(PERCENTILES, found, strict=True)}
