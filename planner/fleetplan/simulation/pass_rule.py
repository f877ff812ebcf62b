"""The two rules for passing under noise: the planner's, and the replay's.

The planner picks the pools that only just pass, so it needs a confidence bound on its side. A
replay that used the same rule would fail half of those pools, so it judges the point estimate.
"""

import math
from enum import IntEnum

from fleetplan.simulation import miss_ratios
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.log_replay import LogSample
from fleetplan.simulation.miss_ratios import SURE, SURE_FAILURE, fails_surely, passes
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.run_lengths import MOST_REQUESTS, mean_rps, requests_needed
from fleetplan.simulation.sample import THRASHING, Sample
from fleetplan.simulation.samplers import PILOT_LENGTH, LogSampler, sample_alone, sampler_of
from fleetplan.simulation.streams import Stream

PLANNER_SEED = 0
EARLY_LENGTH = 1 / 2  # A run that is sure to fail stops here; for a log, after one replay.
LENGTHENING = 4  # It halves a run's error. Few looks at a bound keep it honest.
REPLAY_LENGTHENING = 2  # A replay stops only when it is sure, so it may look more often.
LONGEST_LOG_LENGTH = 16  # Further replays of one log meet the same bursts again.
LONG_RUN = 2**18  # requests: enough to meet a few of the episodes that would fail a pool
TRUSTED_BOUND_ON_STRAY_MISSES = 0.5  # A bound from a few episodes was seen to be half the truth.
ROOM_BELOW_SATURATION = 1.01  # One step of the grid of loads.
# In scenarios/agents.yaml, a tenth less load took about three times as long to begin thrashing.
ROOM_BELOW_THRASHING = 1.2
LEAST_LIFETIMES_IN_A_LOG = 4  # Repeated, a shorter log keeps nearly the same number in flight.
SWELL_DEVIATIONS = 2  # of a Poisson count. Real swells go further, but this one never ends.


class Stage(IntEnum):
    """How far the planner's rule is taken. A pool that fails one stage fails the rule."""

    PILOT = 0
    """A short run, which fails a pool only if it is sure to."""
    WINDOWS = 1
    """For a log, the busiest window of each usual replay, with no confidence margin."""
    USUAL = 2
    """The run extended to the usual length, with no confidence margin."""
    FULL = 3
    """Extended until a confidence bound decides. Only this accepts a pool."""


def planner_accepts(pool: SimulatedPool) -> bool:
    return miss_ratio(pool, Stage.FULL) <= 1


def miss_ratio(pool: SimulatedPool, stage: Stage) -> float:
    """Above 1 if the pool fails the planner's rule by this stage."""
    sampler = sampler_of(pool, PLANNER_SEED)
    pilot = _pilot_miss_ratio(sampler.pilot())
    if stage is Stage.PILOT:
        return pilot
    if pilot > 1:  # That is a lower bound, so it is scaled to what a whole run would show.
        return pilot * SURE_FAILURE
    windows = sampler.busiest_windows() if isinstance(sampler, LogSampler) else None
    ratio = miss_ratios.of_misses(windows) if windows else pilot
    if ratio > 1 or stage is Stage.WINDOWS:
        return ratio
    if fails_surely(early := sampler.sample(EARLY_LENGTH)):
        return miss_ratios.estimate(early)
    length, sample = 1.0, sampler.sample(1)
    while _may_fail_by_chance(sample) and _can_grow(sample, length):
        length = _longer(sample, length, LENGTHENING)
        sample = sampler.sample(length)
    if stage is Stage.USUAL:
        return miss_ratios.estimate(sample)
    if passes(sample) and sample.may_thrash and _is_near_thrashing(pool, sample):
        return SURE_FAILURE
    if passes(sample) and isinstance(sample, LogSample) and _cannot_take_a_swell(pool, sample):
        return SURE_FAILURE
    while passes(sample) and _is_in_doubt(sample) and _can_grow(sample, length):
        length = max(_longer(sample, length, LENGTHENING), _long_run(sample))
        sample = sampler.sample(length)
    if (bound := miss_ratios.upper_bound(sample)) > 1 or not sample.mostly_queues:
        return bound
    # At the very edge of saturation a queue wanders further the longer the run is.
    beyond = sampler_of(pool.scaled(ROOM_BELOW_SATURATION), PLANNER_SEED).sample(length)
    return SURE_FAILURE if beyond.queue_grows else bound


def replay(pool: SimulatedPool, seed: int, length: float = 1, until_clear: bool = True) -> Sample:
    """A sample to be judged by `passes`, made longer for as long as it is too close to call.

    Without `until_clear`, one that passes is left as it is.
    """
    sampler = sampler_of(pool.sliced(), seed, keeps_minutes=True)
    sample = sampler.sample(length)
    while (until_clear or not passes(sample)) and _is_close(sample) and _can_grow(sample, length):
        length = _longer(sample, length, REPLAY_LENGTHENING)
        sample = sampler.sample(length)
    return sample


def fails_alone(server: Server, stream: Stream) -> bool:
    """Whether a limit is missed even with nothing else running."""
    return any(tally.excess > 0 for tally in sample_alone(server, stream).tallies)


def _pilot_miss_ratio(pilot: Sample) -> float:
    """It also fails with more misses than a whole run may have, however they are bunched."""
    of_a_whole_run = (t.over_allowance(t.share * PILOT_LENGTH) for t in pilot.tallies)
    return max([miss_ratios.lower_bound(pilot), *of_a_whole_run])


def _may_fail_by_chance(sample: Sample) -> bool:
    """Bursts make misses rise slowly with load, so a short run's noise could cost a node."""
    is_bursty = sample.is_steady and any(stream.band.arrival_cv > 1 for stream, _ in sample.load)
    is_short = sample.requests < LONG_RUN
    return is_bursty and is_short and not passes(sample) and not fails_surely(sample)


def _is_near_thrashing(pool: SimulatedPool, usual: Sample) -> bool:
    """With some more load, its latency runs away: at once, or within a long run."""
    sampler, length = sampler_of(pool.scaled(ROOM_BELOW_THRASHING), PLANNER_SEED), 1.0
    while True:
        sample = sampler.sample(length)
        if sample.mean_replies_ms.max() > THRASHING * usual.mean_replies_ms.mean():
            return True
        if sample.requests >= LONG_RUN:
            return False
        length = _longer(sample, length, REPLAY_LENGTHENING)


def _cannot_take_a_swell(pool: SimulatedPool, usual: LogSample) -> bool:
    """Whether its queue runs away under a swell that its logs are too short to show.

    Real arrivals vary from one request's lifetime to the next. Once a swell has filled the cache,
    preemption may waste so much work that the queue never drains.
    """
    lifetime_s = usual.replays[0].lifetime_s
    shortest_s = min(stream.trace.span_s for stream, _ in pool.load if stream.trace)
    if shortest_s >= LEAST_LIFETIMES_IN_A_LOG * lifetime_s:
        return False
    swell = SWELL_DEVIATIONS / math.sqrt(mean_rps(pool.load) * lifetime_s)
    swollen = pool.scaled(min(1 + swell, ROOM_BELOW_THRASHING))
    return sampler_of(swollen, PLANNER_SEED).sample(EARLY_LENGTH).queue_grows


def _is_in_doubt(sample: Sample) -> bool:
    """Its bound is too wide, or it may be too short to have met the misses that would fail it."""
    if (bound := miss_ratios.upper_bound(sample)) > 1 or sample.has_few_bursts:
        return True
    if sample.requests >= LONG_RUN:
        return sample.has_stray_misses and bound > TRUSTED_BOUND_ON_STRAY_MISSES
    return sample.mostly_queues or sample.has_stray_misses or sample.may_hide_misses


def _is_close(sample: Sample) -> bool:
    if fails_surely(sample):
        return False
    if sample.has_few_bursts or any(abs(t.excess) < t.error(SURE) for t in sample.tallies):
        return True
    if sample.requests >= LONG_RUN:
        return False
    is_growing = sample.is_steady and sample.queue_grows
    return is_growing or sample.may_hide_misses or sample.may_thrash


def _can_grow(sample: Sample, length: float) -> bool:
    return sample.requests < MOST_REQUESTS and (sample.is_steady or length < LONGEST_LOG_LENGTH)


def _longer(sample: Sample, length: float, times: float) -> float:
    """The length of the next run. A steady one may have run on, to let its queues settle."""
    return times * (sample.requests / requests_needed(sample.load) if sample.is_steady else length)


def _long_run(sample: Sample) -> float:
    """The length that gives `LONG_RUN` requests; 0 for a log."""
    return LONG_RUN / requests_needed(sample.load) if sample.is_steady else 0
