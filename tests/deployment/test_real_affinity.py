"""The simulated policies for affinity against the real vllm-router."""

import math

import numpy as np

from fleetplan.scenario import periods
from fleetplan.simulation.demand import Traffic
from fleetplan.simulation.kernel.session_state import SESSION_SEGMENT
from fleetplan.simulation.kernel.state import BINS, make_requests
from fleetplan.simulation.routed_pool import RoutedPool
from naive_scheduler import toy_server
from routed_runs import REPLICAS, real_router, replayed
from small_fleets import small_scenario

SHARED_TOKENS = 30


def turns(arrival_s, sessions, prompt_tokens, output_tokens):
    """Each prompt is the shared prefix, and then tokens that only its session has."""
    requests = make_requests(arrival_s, prompt_tokens, output_tokens)
    requests["session"], requests["segment"] = sessions, SESSION_SEGMENT
    requests["reusable_tokens"] = requests["prompt_tokens"] + requests["output_tokens"]
    return requests


def asking(request):
    private = [int(request["session"])] * (request["prompt_tokens"] - SHARED_TOKENS)
    return {"headers": {"x-session-id": str(private[0])}, "prompt": [0] * SHARED_TOKENS + private}


def simulated(policy, requests, closed=()):
    scenario = small_scenario({"shared_prefix_tokens": SHARED_TOKENS})
    load = ((Traffic(scenario).stream(periods(scenario)[0], "chat"), 1.0),)
    server = toy_server(policy=policy, routers=1, token_s=0, seqs=256, budget=4096)
    pool = RoutedPool(server, REPLICAS, load=load)
    pool.is_open[list(closed)] = False
    pool.serve(requests.copy(), np.zeros((0, BINS)), math.inf)
    return pool.requests


def test_cache_aware_piles_up_on_a_shared_prefix_as_simulated():
    served = simulated("cache-aware", turns(np.arange(150) / 1000, np.arange(150) + 1, 99, 50))
    assert list(served["engine"][:68]) == [0] * 65 + [1, 2, 3]
    with real_router("cache-aware") as router:
        assert list(replayed(router, served, asking)) == list(served["engine"])


def test_cache_aware_follows_sessions_and_their_thresholds_as_simulated():
    # The shared prefix is over 30% of some first prompts, exactly 30% of others, or less.
    rng = np.random.default_rng(2)
    sessions, added = rng.integers(1, 30, 120), rng.choice([20, 69, 70, 71, 400], 120)
    prompts = [
        SHARED_TOKENS + added[: n + 1] @ (sessions[: n + 1] == session)
        for n, session in enumerate(sessions)
    ]
    arrival_s, replies = rng.exponential(0.03, 120).cumsum(), rng.geometric(1 / 40, 120)
    served = simulated("cache-aware", turns(arrival_s, sessions, prompts, replies))
    assert len(set(zip(sessions, served["engine"], strict=True))) > len(set(sessions))
    with real_router("cache-aware") as router:
        assert list(replayed(router, served, asking)) == list(served["engine"])


def test_a_hashed_session_stays_put_and_moves_only_with_its_replica():
    count = 80
    first, second = (
        turns(np.arange(count), np.arange(count) + 1, count_of_users, 1)
        for count_of_users in (40, 90)
    )
    runs = [
        simulated("session-hash", *turns_sent) for turns_sent in ([first], [second], [second, [0]])
    ]
    with real_router("session-hash") as router:
        real = [replayed(router, run, asking) for run in runs[:2]]
        router.remove(0)
        real.append(replayed(router, runs[2], asking))
    for before, again, after in (real, [run["engine"] for run in runs]):
        assert set(before) == set(range(REPLICAS)) and list(again) == list(before)
        assert list(after != before) == list(before == 0)
        assert len(set(after[before == 0])) > 1
