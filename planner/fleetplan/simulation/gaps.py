"""A histogram of the gaps between tokens, which are too many to keep one by one."""

import math

import numpy as np

from fleetplan.simulation.compiler import compiled
from fleetplan.simulation.state import Floats

SHORTEST_GAP_S = 1e-4
BIN_WIDTH = 0.005  # in the logarithm: a gap is reported at most 0.5% too long
BINS = 3200  # reaches a quarter of an hour
BIN_TOPS_S = SHORTEST_GAP_S * np.exp(BIN_WIDTH * np.arange(1, BINS + 1))


@compiled
def count_gap(gaps: Floats, band: int, gap_s: float, sequences: int) -> None:
    """`gaps` has a row per band, or none where nobody asks."""
    if band < len(gaps) and sequences:
        position = math.log(max(gap_s / SHORTEST_GAP_S, 1.0)) / BIN_WIDTH
        gaps[band, min(int(position), BINS - 1)] += sequences
