"""Numbers that look random, and depend on nothing but their keys."""

import numpy as np
from numpy.typing import NDArray

GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = keys + GOLDEN_STEP
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
