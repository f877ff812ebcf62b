"""A sample's miss ratio: its worst share of misses, over the share that the limit allows.

A pool passes at 1 or below. The ratio comes as an estimate, and as a bound to either side of it.
"""

from fleetplan.simulation.sample import Sample

CONFIDENCE = 0.95  # for accepting a pool
SURE = 0.995  # for stopping early
TRUST_IN_ONE_REPLAY = 0.5  # One replay of a scaled log rules a pool out at twice its allowance.
SURE_FAILURE = 5.0  # the usual miss ratio of a pool that only just fails its pilot run


def passes(sample: Sample) -> bool:
    return not sample.queue_grows and all(tally.excess <= 0 for tally in sample.tallies)


def fails_surely(sample: Sample) -> bool:
    return lower_bound(sample) > 1


def estimate(sample: Sample) -> float:
    return max(of_misses(sample), SURE_FAILURE if sample.queue_grows else 0.0)


def of_misses(sample: Sample) -> float:
    """The ratio from misses alone, since a queue may well grow within one window of a log."""
    return max((tally.over_allowance(tally.share) for tally in sample.tallies), default=0.0)


def lower_bound(sample: Sample) -> float:
    is_one_replay = not sample.is_steady and len(sample.runs) == 1
    trust = TRUST_IN_ONE_REPLAY if is_one_replay else 1
    ratios = (t.over_allowance(trust * t.share - t.error(SURE)) for t in sample.tallies)
    return max([0.0, *ratios])


def upper_bound(sample: Sample) -> float:
    ratios = (t.over_allowance(t.share + t.error(CONFIDENCE)) for t in sample.tallies)
    return max([estimate(sample), *ratios])
