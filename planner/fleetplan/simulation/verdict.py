"""The two rules for passing under noise: the planner's, and the replay's.

The planner picks the pools that only just pass, so it needs a confidence bound on its side. A
replay that used the same rule would fail half of those pools, so it judges the point estimate.
"""

from fleetplan.simulation.sampling import (
    MOST_REQUESTS,
    Sample,
    has_trace,
    likely_requests_to_settle,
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
LONE_REPLAY_TRUST = 0.5  # one replay of a scaled trace rules a pool out at twice its allowance
SURE_FAILURE = 5.0  # the usual strain of a pool that only just fails its pilot; it guides the search
LONGEST_SETTLING = 2**17  # requests; a pool that needs more is simulated with fewer replicas
SLICE_ROOM = 0.85  # so that a slice does settle in those requests
MORE_EFFORT = 4
MOST_REPLAY_EFFORT = 16
LARGEST_SIMULATED_POOL = 64  # replicas; a run's length and the router's work grow with them


def planner_accepts(server: Server, replicas: int, load: Load) -> bool:
    return strain(server, replicas, load) <= 1


def strain(server: Server, replicas: int, load: Load) -> float:
    """The worst upper confidence bound on a share of misses, over its allowance."""
    if (pilot := pilot_strain(server, replicas, load)) > 1:
        return pilot * SURE_FAILURE
    sample = _settled_sample(server, replicas, load, 1, PLANNER_SEED)
    worst = max((t.over_allowance(t.share + t.error(CONFIDENCE)) for t in sample.tallies), default=0)
    return max(worst, SURE_FAILURE) if sample.queue_grows else worst


def pilot_strain(server: Server, replicas: int, load: Load) -> float:
    """Above 1 if even a short run shows that the pool fails. It never accepts one."""
    return _least_strain(_settled_sample(server, replicas, load, PILOT_EFFORT, PLANNER_SEED))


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
    return _least_strain(sample) > 1


def _least_strain(sample: Sample) -> float:
    """From a lower confidence bound on each share of misses.

    A pilot also fails with more misses than a full run may have, however they are bunched.
    """
    is_lone_replay = not sample.is_steady and len(sample.runs) == 1
    trusted = LONE_REPLAY_TRUST if is_lone_replay else 1
    return max(
        (
            tally.over_allowance(
                max(trusted * tally.share - tally.error(SURE), tally.share * PILOT_EFFORT)
            )
            for tally in sample.tallies
        ),
        default=0,
    )


def _settled_sample(server: Server, replicas: int, load: Load, effort: float, seed: int) -> Sample:
    """A run long enough to reach its steady state, or `effort` of one, unless it fails before."""
    if has_trace(load):
        return take_sample(server, replicas, load, effort, seed)
    needed, part = requests_needed(load), min(effort, 1)
    longest = max(whole_run(needed * effort / part), LONGEST_SETTLING)
    to_settle = likely_requests_to_settle(load)
    while True:
        if to_settle > longest and replicas > 1:
            kept = max(int(replicas * longest / to_settle * SLICE_ROOM), 1)
            to_settle *= kept / replicas
            replicas, load = slice_of(replicas, load, kept)
        count = whole_run(max(needed * effort / part, to_settle))
        sample = take_sample(server, replicas, load, count * part / needed, seed)
        to_settle = sample.requests_to_settle()
        if to_settle <= count or _fails_surely(sample) or (count, replicas) == (MOST_REQUESTS, 1):
            return sample
