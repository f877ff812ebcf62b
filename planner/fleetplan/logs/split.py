"""Where to cut a log into bands: by prompt length, by a column, or both."""

import re
from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.quantities import read_count
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.text import name_key
from fleetplan.scenario import Edges
from fleetplan.scenario.limits import MOST_BANDS
from fleetplan.traffic.reader import Log

ROUND_EDGES = tuple(2**power for power in range(9, 21))
SHORTEST_THAT_MATTERS = 256  # a shorter prompt takes much the same time to its first token
LEAST_SHARE = 0.05
LEAST_REQUESTS = 500  # so that five lie beyond a band's 99th percentile
LEAST_GAIN = 0.2  # the variance of log2(length) that one more band must explain
NAMES = {1: ("all",), 2: ("short", "long"), 3: ("short", "medium", "long")}
LONGEST_LABEL = 40  # characters of a column's value that go into a band's name
EDGES_FIX = "list prompt lengths in ascending order, without thousands separators: 1024,8192"


def parse_edges(text: str | None) -> tuple[int, ...] | None:
    """Read `--edges` as it was typed. None asks for a proposal, and `none` for one band."""
    if text is None:
        return None
    if text.strip().lower() == "none":
        return ()
    try:
        edges = [read_count(word) for word in re.split(r"[,;\s]+", text.strip("[], "))]
    except BadValueError as bad:
        raise InputError(Problem(bad.message, "--edges", fix=EDGES_FIX)) from None
    if re.search(r",0\d\d", text):
        raise InputError(Problem(f"{quote(text)} is ambiguous", "--edges", fix=EDGES_FIX))
    return tuple(edges)


def check_edges(cuts: Sequence[int]) -> None:
    if any(low >= high for low, high in pairwise([0, *cuts])):
        message = f"{quote(','.join(map(str, cuts)))} does not rise from above 0"
        raise InputError(Problem(message, "--edges", fix=EDGES_FIX))


def propose_edges(input_tokens: NDArray[np.int32]) -> tuple[int, ...]:
    """The powers of two that leave the least variance of log length inside the bands.

    Each further band must explain `LEAST_GAIN` of it.
    """
    groups = np.searchsorted(ROUND_EDGES, input_tokens)
    logs = np.log2(np.maximum(input_tokens, SHORTEST_THAT_MATTERS))
    counts, sums = (np.bincount(groups, w, len(ROUND_EDGES) + 1) for w in (None, logs))
    least = max(LEAST_REQUESTS, LEAST_SHARE * len(logs))

    def explained_variance(cuts: tuple[int, ...]) -> float:
        starts = [0, *(cut + 1 for cut in cuts)]
        sizes, totals = np.add.reduceat(counts, starts), np.add.reduceat(sums, starts)
        if cuts and sizes.min() < least:
            return -np.inf
        return float((totals**2 / sizes).sum()) / len(logs) - LEAST_GAIN * len(cuts)

    choices = (c for n in range(len(NAMES)) for c in combinations(range(len(ROUND_EDGES)), n))
    return tuple(ROUND_EDGES[cut] for cut in max(choices, key=explained_variance))


def band_edges(log: Log, cuts: Sequence[int], column: str | None) -> dict[str, Edges | None]:
    """Each band's edges, by name.

    The outer ones are open, so that any later log can be split the same way.
    """
    ranges = list(pairwise([None, *cuts, None]))
    lengths = NAMES.get(len(ranges)) or [*(f"to-{cut}" for cut in cuts), f"over-{cuts[-1]}"]
    values: list[str | None] = [*sorted(log.labels)] if column else [None]
    if len(values) * len(ranges) > MOST_BANDS:
        message = f"would give {len(values) * len(ranges):,} bands, over the limit of {MOST_BANDS}"
        raise InputError(Problem(message, "--by" if column else "--edges", fix="split it less"))
    bands: dict[str, Edges | None] = {}
    for value in values:
        for length, (low, high) in zip(lengths, ranges, strict=True):
            name = length if value is None else band_name(value) + (f"-{length}" if cuts else "")
            while name in bands:
                name += "+"
            edges = Edges(
                min_input_tokens=low and low + 1, max_input_tokens=high, column=column, value=value
            )
            bands[name] = edges if cuts or column else None
    return bands


def band_name(label: str) -> str:
    return name_key(label)[:LONGEST_LABEL].replace("_", "-") or "unlabelled"
