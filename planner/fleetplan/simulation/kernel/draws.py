"""Random numbers as hashes of a counter, so that a run can be cut anywhere."""

import numpy as np

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.state import Record

# SplitMix64 (Steele, Lea and Flood, 2014)
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MIXER = np.uint64(0x94D049BB133111EB)
MIXED_BITS = 53  # as many as a float holds


@compiled
def mixed(number: int) -> int:
    bits = np.uint64(number) * GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * FIRST_MIXER
    bits = (bits ^ (bits >> np.uint64(27))) * SECOND_MIXER
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(64 - MIXED_BITS)))


@compiled
def uniform(number: int) -> float:
    """From 0 up to 1."""
    return mixed(number) / float(1 << MIXED_BITS)


@compiled
def draw(source: Record) -> float:
    """The next random number of a record that counts its `draws`."""
    source.draws += np.uint64(1)
    return uniform(source.draws)
