"""What limits a pool: what it runs out of when its load rises until the SLO breaks."""

from functools import cache

import numpy as np

from fleetplan.capacities.setup import Setup
from fleetplan.capacities.threshold import highest_value
from fleetplan.plans.fleet import Bottleneck
from fleetplan.replica import step_parts
from fleetplan.simulation.ceiling import Work, work_of
from fleetplan.simulation.miss_ratios import passes
from fleetplan.simulation.pass_rule import PLANNER_SEED
from fleetplan.simulation.pool import SimulatedPool
from fleetplan.simulation.run_lengths import MOST_REQUESTS
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.samplers import sampler_of

NEAR_ITS_LIMIT = 1.2  # a load within this factor of the one that breaks the SLO shows the cause
CACHE_BOUND_TIME_SHARE = 0.01  # as much as a 99th percentile can ignore
QUEUEING_BOUND_LOAD = 0.5  # of the ceiling: below it, the hardware is kept idle for bursts
TOTALS = ("cache_full_s", "prefill_s", "decode_s", "decode_steps", "prefill_steps")


def bottleneck_of(sample: Sample, setup: Setup) -> Bottleneck:
    sample = _at_its_limit(sample, _pool_of(sample, setup))
    total = {name: float(sample.runs[0].engines[name].sum()) for name in TOTALS}
    if total["cache_full_s"] > CACHE_BOUND_TIME_SHARE * (total["prefill_s"] + total["decode_s"]):
        return "cache"
    if _pool_of(sample, setup).ceiling * QUEUEING_BOUND_LOAD > 1:
        return "queueing"
    seconds = _seconds_by_cause(sample, setup, max(total["decode_steps"], total["prefill_steps"]))
    return max(seconds, key=seconds.__getitem__)


def _at_its_limit(sample: Sample, pool: SimulatedPool) -> Sample:
    """A pool with room to spare is loaded further, in pilots."""

    @cache
    def pilot_at(multiple: float) -> Sample:
        return sampler_of(pool.scaled(multiple), PLANNER_SEED).pilot()

    most = pool.ceiling if passes(sample) else 1
    if not sample.is_steady:  # A log's replay grows with its load.
        most = min(most, MOST_REQUESTS * len(sample.runs) / sample.requests)
    step = NEAR_ITS_LIMIT
    multiple = highest_value(lambda times: passes(pilot_at(times)), step, most, step, step)
    return pilot_at(multiple) if multiple else sample


def _pool_of(sample: Sample, setup: Setup) -> SimulatedPool:
    """The pool as it was simulated, which may be a slice."""
    replicas = len(sample.runs[0].engines)
    return setup.pool(replicas, sample.load)


def _seconds_by_cause(sample: Sample, setup: Setup, steps: float) -> dict[Bottleneck, float]:
    """Reading the weights, and all the work on generated tokens, count as decoding."""
    server, steps = setup.simulated.bare, max(steps, 1)
    kept = np.bincount(sample.runs[0].requests["band"], minlength=len(sample.load))
    counts = kept / sample.kept_share
    work = Work(*counts @ np.array([work_of(s, server) for s, _ in sample.load]))
    batches = server.ranks if server.shares_cache else 1
    parts = step_parts(setup.replica, max(round(work.tokens / steps / batches), 1))
    decode_share, time = work.sequence_steps * (1 + server.drafts.tokens) / work.tokens, server.time
    return {
        "prefill compute": steps * parts.compute_s * (1 - decode_share)
        + work.pairs * time.per_pair_s
        + work.window_pairs * time.per_window_pair_s,
        "decode bandwidth": steps * (parts.weights_s + parts.compute_s * decode_share)
        + work.context_reads * time.per_context_token_s
        + work.window_reads * time.per_window_token_s,
        "interconnect": steps * parts.interconnect_s,
    }
