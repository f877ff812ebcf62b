"""The two rules for passing under noise: the planner's, and the replay's.

The planner picks the pools that only just pass, so it needs a confidence bound on its side. A
replay that used the same rule would fail half of those pools, so it judges the point estimate.
"""

from fleetplan.simulation.sampling import (
    MOST_REQUESTS,
    Sample,
    has_trace,
    requests_needed,
    slice_of,
    take_sample,
    whole_run,
)
from fleetplan.simulation.server import Server
from fleetplan.simulation.streams import Load

PLANNER_SEED = 0
CONFIDENCE = 0.95
SURE = 0.995  # for stopping early
PILOT_EFFORT = 1 / 8
LONE_REPLAY_EXCESS = 1.0  # one replay of a scaled trace rules a pool out at twice its allowance
MORE_EFFORT = 4
MOST_REPLAY_EFFORT = 16
LARGEST_SIMULATED_POOL = 64  # replicas; a run's length and the router's work grow with them


def planner_accepts(server: Server, replicas: int, load: Load) -> bool:
    return passes_pilot(server, replicas, load) and passes_full_run(server, replicas, load)


def passes_pilot(server: Server, replicas: int, load: Load) -> bool:
    """Whether a short run leaves room for doubt. It never accepts a pool by itself."""
    return not _fails_surely(_settled_sample(server, replicas, load, PILOT_EFFORT, PLANNER_SEED))


def passes_full_run(server: Server, replicas: int, load: Load) -> bool:
    """Whether the upper confidence bound on every share of misses is within its allowance."""
    sample = _settled_sample(server, replicas, load, 1, PLANNER_SEED)
    return not sample.queue_grows and all(
        tally.excess + tally.error(CONFIDENCE) <= 0 for tally in sample.tallies
    )


def replay(server: Server, replicas: int, load: Load, seed: int, effort: float = 1) -> Sample:
    """A sample to be judged by `passes`, made longer for as long as it is too close to call."""
    replicas, load = slice_of(replicas, load, LARGEST_SIMULATED_POOL)
    sample = _settled_sample(server, replicas, load, effort, seed)
    while _is_close(sample) and effort < MOST_REPLAY_EFFORT:
        effort *= MORE_EFFORT
        sample = _settled_sample(server, replicas, load, effort, seed)
    return sample


def passes(sample: Sample) -> bool:
    return not sample.queue_grows and all(tally.excess <= 0 for tally in sample.tallies)


def _is_close(sample: Sample) -> bool:
    return (
        not _fails_surely(sample)
        and sum(len(run.requests) for run in sample.runs) < MOST_REQUESTS
        and any(abs(tally.excess) < tally.error(SURE) for tally in sample.tallies)
    )


def _fails_surely(sample: Sample) -> bool:
    lone_replay = not sample.is_steady and len(sample.runs) == 1
    return any(
        tally.excess > tally.error(SURE) + lone_replay * LONE_REPLAY_EXCESS * tally.limit.allowance
        or tally.share * PILOT_EFFORT > tally.limit.allowance  # more than a full run may have
        for tally in sample.tallies
    )


def _settled_sample(server: Server, replicas: int, load: Load, effort: float, seed: int) -> Sample:
    """A run long enough to reach its steady state, or `effort` of one, unless it fails before."""
    if has_trace(load):
        return take_sample(server, replicas, load, effort, seed)
    needed, part = requests_needed(load), min(effort, 1)
    count = whole_run(needed * effort / part)
    while True:
        sample = take_sample(server, replicas, load, count * part / needed, seed)
        to_settle = sample.requests_to_settle()
        if to_settle <= count or _fails_surely(sample):
            return sample
        if to_settle > MOST_REQUESTS and replicas > 1:
            replicas, load = slice_of(replicas, load, int(replicas * MOST_REQUESTS / to_settle))
        elif count == MOST_REQUESTS:
            return sample
        count = whole_run(to_settle)
