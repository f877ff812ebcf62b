"""Which requests without a whole reply are demand, and the lengths that they would have had."""

import numpy as np
from numpy.typing import NDArray

from fleetplan.traffic.outcomes import Outcome
from fleetplan.traffic.rows import BATCH_ROWS, NEARLY_ALL, Indices, Rows, share

SEED = 0
NEIGHBOURS = 25  # A like request is drawn from so many on each side.
MOST_DONORS = 1_000_000
_LABEL_STEP = 2**32  # It is above any length or row number.

DESCRIPTIONS = {
    Outcome.NOT_GENERATION: "that ask for no reply",
    Outcome.CLIENT_FAULT: "that were the client's fault",
    Outcome.CACHE_HIT: "that a gateway answered from its cache",
    Outcome.FAILED: "that failed after a reply, for no stated cause",
    Outcome.DROPPED: "that were refused, timed out, cancelled or lost",
    Outcome.UNSTATED: "that lack a length, for no stated cause",
}
LEFT_OUT = {
    "all": [Outcome.NOT_GENERATION],
    "demand": [Outcome.NOT_GENERATION, Outcome.CLIENT_FAULT, Outcome.CACHE_HIT, Outcome.FAILED],
    "served": list(DESCRIPTIONS),
}


def keep_demand(rows: Rows, choice: str | None) -> list[str]:
    """Drops the rows that a fleet would not have to serve. `choice` is the option `requests`."""
    count, outcomes = len(rows), rows.outcomes
    if _hits_are_of_prefixes(rows):
        outcomes[outcomes == Outcome.CACHE_HIT] = Outcome.SERVED
    # Only a failure with a reply shows that the server had room for it.
    outcomes[(outcomes == Outcome.FAILED) & (rows.outputs == 0)] = Outcome.UNSTATED
    outcomes[(outcomes == Outcome.SERVED) & (rows.inputs == 0)] = Outcome.UNSTATED
    is_left_out, counts = np.zeros(count, bool), []
    for outcome in LEFT_OUT[choice or "demand"]:
        if number := np.count_nonzero(is_own := outcomes == outcome):
            is_left_out |= is_own
            counts.append(f"{number:,} {DESCRIPTIONS[outcome]}")
    if not (dropped := rows.drop(is_left_out)):
        return []
    return [f"left out {dropped:,} of {count:,} requests: {'; '.join(counts)}"]


def draw_lengths(rows: Rows) -> list[str]:
    """Gives each unserved request the lengths of served ones with the same label: the prompt of
    one near it in time, and then the reply of one with a like prompt. Rows are in order of time."""
    is_dropped, is_complete = rows.outcomes == Outcome.DROPPED, rows.is_complete
    is_unserved = is_dropped | ~is_complete
    if not (count := int(np.count_nonzero(is_unserved))):
        return []
    # Where none was served, the replies that were cut short are the best there is.
    donors = np.flatnonzero(is_complete if is_unserved.all() else ~is_unserved)
    random = np.random.default_rng(SEED)
    donors = random.permutation(donors[:: len(donors) // MOST_DONORS + 1])
    by_time, by_prompt = _Donors(rows, donors, donors), _Donors(rows, donors, rows.inputs[donors])
    for first in range(0, len(rows), BATCH_ROWS):
        unserved = first + np.flatnonzero(is_unserved[first : first + BATCH_ROWS])
        blank = unserved[rows.inputs[unserved] == 0]
        like = by_time.draw(blank, blank, random)
        for column in (rows.inputs, rows.cached):
            if column.size:
                column[blank] = column[like]
        short = unserved[is_dropped[unserved] | (rows.outputs[unserved] == 0)]
        like = by_prompt.draw(short, rows.inputs[short], random)
        rows.outputs[short] = np.maximum(rows.outputs[short], rows.outputs[like])
    dropped = int(np.count_nonzero(is_dropped))
    kinds = {Outcome.DROPPED: dropped, Outcome.UNSTATED: count - dropped}
    listed = "; ".join(f"{n:,} {DESCRIPTIONS[kind]}" for kind, n in kinds.items() if n)
    return [
        f"{count:,} of {len(rows):,} requests ({count / len(rows):.1%}) count as demand, with "
        f"lengths drawn from like served requests: {listed}. If the log also holds their "
        "retries, set requests to served"
    ]


class _Donors:
    """Served requests in order of label, and of some measure of likeness within each."""

    def __init__(self, rows: Rows, donors: Indices, measures: NDArray[np.integer]) -> None:
        self.labels = rows.labels
        keys = self._bases(donors) + measures
        order = np.argsort(keys, kind="stable")
        self.donors, self.keys = donors[order], keys[order]

    def draw(
        self, rows: Indices, measures: NDArray[np.integer], random: np.random.Generator
    ) -> Indices:
        bases, keys = self._bases(rows), self.keys
        first, end = np.searchsorted(keys, bases), np.searchsorted(keys, bases + _LABEL_STEP)
        is_alone = first == end  # No request with its label was served, so any will do.
        first[is_alone], end[is_alone] = 0, len(keys)
        low, high = (np.searchsorted(keys, bases + measures, side) for side in ("left", "right"))
        reach = np.where(is_alone, len(keys), np.where(high - low > NEIGHBOURS, 0, NEIGHBOURS))
        return self.donors[
            random.integers(np.maximum(low - reach, first), np.minimum(high + reach, end))
        ]

    def _bases(self, rows: Indices) -> NDArray[np.int64]:
        if not self.labels.size:
            return np.zeros(len(rows), np.int64)
        return self.labels[rows] * np.int64(_LABEL_STEP)


def _hits_are_of_prefixes(rows: Rows) -> bool:
    """A flag that is set on just the rows with cached tokens marks the model's own cache."""
    if not rows.cached.size:
        return False
    is_hit, has_cached = rows.outcomes == Outcome.CACHE_HIT, rows.cached > 0
    return min(share(is_hit[has_cached]), share(has_cached[is_hit])) >= NEARLY_ALL
