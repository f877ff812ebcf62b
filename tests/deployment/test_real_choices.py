"""The simulated policies against the real vllm-router, which is given the same requests."""

from functools import cache

import numpy as np
import pytest

from fleetplan.simulation.kernel.server import (
    BACKOFF_JITTER,
    BACKOFF_MULTIPLIER,
    FIRST_BACKOFF_MS,
    MOST_ATTEMPTS,
)
from fleetplan.simulation.kernel.state import NOBODY, make_requests
from fleetplan.simulation.runs import run_open_loop
from naive_scheduler import toy_server
from routed_runs import REPLICAS, events_of, real_router, replayed

DRAWS, SPREADS = 300, 5  # requests, and the standard deviations that chance may account for


def mixed_requests(count):
    """About 14 are in flight, and replies differ so much that loads drift apart."""
    rng = np.random.default_rng(1)
    return make_requests(rng.exponential(0.03, count).cumsum(), 8, rng.geometric(1 / 40, count))


def simulated(policy, requests, seed=0, **limits):
    server = toy_server(**{"policy": policy, "routers": 1, "token_s": 0, "seqs": 64} | limits)
    return run_open_loop(server, REPLICAS, requests.copy(), seed=seed).requests


@pytest.mark.parametrize("policy", ["round-robin", "least-requests"])
def test_every_choice_is_the_simulated_one(policy):
    served = simulated(policy, mixed_requests(80))
    with real_router(policy) as router:
        assert list(replayed(router, served)) == list(served["engine"])


def habits(served, chosen):
    """How often a choice is a least loaded replica, a most loaded one, the last one, and each."""
    loads, seen, chosen = [0] * REPLICAS, [], chosen.tolist()
    for arrives, index in events_of(served):
        picked = chosen[index]
        if arrives:
            ends = loads[picked] == min(loads), loads[picked] == max(loads)
            seen.append(
                [*ends, picked == chosen[index - 1], *(picked == n for n in range(REPLICAS))]
            )
        loads[picked] += 1 if arrives else -1
    return np.mean(seen, axis=0)


@cache
def simulated_habits(policy):
    runs = (simulated(policy, mixed_requests(DRAWS), seed) for seed in range(40))
    return np.array([habits(run, run["engine"]) for run in runs])


@pytest.mark.parametrize("policy", ["random", "power-of-two"])
def test_random_choices_are_spread_like_the_simulated_ones_and_no_other_policys(policy):
    served = simulated(policy, mixed_requests(DRAWS))
    with real_router(policy) as router:
        real = habits(served, replayed(router, served))
    for other in ("round-robin", "random", "power-of-two", "least-requests"):
        seen = simulated_habits(other)
        is_like = np.all(abs(real - seen.mean(axis=0)) <= SPREADS * seen.std(axis=0))
        assert is_like == (other == policy)


def test_refusals_are_retried_as_simulated_and_open_no_breaker():
    # Each arrival is a little later in its step than the last, so no reply ends during its retries.
    steps = np.random.default_rng(2).choice([2, 4, 12], 24)
    requests = make_requests(np.arange(len(steps)) * 10.01, 8, steps)
    served = simulated("round-robin", requests, step_s=10, seqs=1, max_queued_requests=1)
    assert {1, 2, MOST_ATTEMPTS} < set(served["attempts"]) and NOBODY in served["engine"]
    with real_router("round-robin", "routing.max_queued_requests=1") as router:
        for worker in router.workers:
            worker.most_held = 2
        assert list(replayed(router, served)) == list(served["engine"])
    attempts = [router.attempts[str(index)] for index in range(len(served))]
    assert list(map(len, attempts)) == list(served["attempts"])
    waits_s = np.diff(
        [[each.time_s for each in attempt] for attempt in attempts if attempt[-1].is_refused]
    )
    backoffs_ms = np.floor(FIRST_BACKOFF_MS * BACKOFF_MULTIPLIER ** np.arange(MOST_ATTEMPTS - 1))
    assert np.all(waits_s * 1000 >= backoffs_ms * (1 - BACKOFF_JITTER) - 1)
