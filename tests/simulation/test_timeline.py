import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fleetplan.simulation import make_requests, run_open_loop
from fleetplan.simulation.routed_pool import NO_REQUESTS
from fleetplan.simulation.timeline import Crowd, Outage, run_timeline
from naive_scheduler import NaiveEngine, NaivePool, Sequence, toy_server
from user_loads import load_of

EDGES_S = np.arange(-4.0, 9)


def random_requests(seed, rps=15, count=120):
    random = np.random.default_rng(seed)
    arrival_s = random.exponential(1 / rps, count).cumsum() - 3
    return make_requests(arrival_s, random.integers(1, 90, count), random.integers(1, 60, count))


def drill_naively(server, replicas, requests, outage):
    """When each request's last attempt ended, and whether it was a retry."""
    pool, attempts, retried = NaivePool(server, replicas), {}, set()
    asked = requests[["arrival_s", "prompt_tokens", "output_tokens"]].tolist()

    def send(origin, now_s):
        attempts[origin] = Sequence(now_s, *asked[origin][1:], 0, 0, 1, 0)
        pool.send(attempts[origin], now_s)

    def restart():
        pool.run_until(outage.retries_s)
        for number in outage.replicas:
            lost = pool.engines[number].unfinished(pool.stopped_s.pop(number))
            retried.update(origin for origin, attempt in attempts.items() if attempt in lost)
            pool.engines[number] = NaiveEngine(server)
        for origin in sorted(retried):
            send(origin, outage.retries_s)

    pool.stopped_s = dict.fromkeys(outage.replicas, outage.stops_s)
    events = [
        (outage.closes_s, lambda: pool.closed.update(outage.replicas)),
        (outage.retries_s, restart),
        (outage.rejoins_s, pool.closed.clear),
        *((row[0], partial(send, origin, row[0])) for origin, row in enumerate(asked)),
    ]
    for time_s, happen in sorted(events, key=lambda event: event[0]):
        pool.retry_before(time_s)
        happen()
    pool.drain()
    ends_s = [(attempts[n].token_times_s or [math.inf])[-1] for n in range(len(asked))]
    return ends_s, sorted(retried)


@given(
    seed=st.integers(0, 10**6),
    replicas=st.integers(1, 4),
    lost=st.integers(1, 2),
    stops_s=st.sampled_from([0, 0.2, 1]),
    closes_s=st.sampled_from([0, 0.5]),
    blocks=st.sampled_from([60, 1000]),
    schedules_ahead=st.booleans(),
    policy=st.sampled_from(["round-robin", "random"]),
)
def test_failures_and_drains_equal_the_naive_scheduler(
    seed, replicas, lost, stops_s, closes_s, **limits
):
    server, requests = toy_server(**limits), random_requests(seed)
    outage = Outage(range(min(lost, replicas)), stops_s, closes_s, rejoins_s=3)
    ends_s, retried = drill_naively(server, replicas, requests, outage)
    timeline = run_timeline(server, replicas, requests, [outage], EDGES_S)
    np.testing.assert_allclose(timeline.run.requests["finished_s"], ends_s, atol=1e-9)
    assert np.flatnonzero(timeline.retried).tolist() == retried


def test_with_no_outage_it_is_an_ordinary_run_even_before_time_zero():
    server, requests = toy_server(blocks=80), random_requests(1)
    timeline = run_timeline(server, 3, requests, [], EDGES_S)
    requests["arrival_s"] += 100
    np.testing.assert_allclose(timeline.run.e2e_ms, run_open_loop(server, 3, requests).e2e_ms)


def test_a_failure_worked_by_hand():
    # Every step takes 0.1 s. The first request has had 5 of its 20 tokens when its replica dies.
    server = toy_server(step_s=0.1, token_s=0, policy="round-robin", routers=1)
    requests = make_requests([-0.55, -0.5, 1, 1.5, 2.5, 5.5, 5.6], 8, [20, 1, 1, 1, 1, 1, 1])
    outage = Outage(range(1), stops_s=0, closes_s=2, rejoins_s=5)
    timeline = run_timeline(server, 2, requests, [outage], EDGES_S)
    assert timeline.retried.tolist() == [True, False, True, False, False, False, False]
    assert timeline.run.ttft_ms[:4] == pytest.approx([2650, 100, 1100, 100])
    assert timeline.run.requests["finished_s"][0] == pytest.approx(2 + 20 * 0.1)
    # Seven turns have been taken when it rejoins, so the next is the second replica's.
    assert timeline.run.requests["engine"].tolist() == [1, 1, 1, 1, 1, 1, 0]
    assert timeline.gauges["replicas"].tolist() == [2] * 4 + [1] * 5 + [2] * 3
    assert timeline.gauges["queued_requests"][5] == 1  # it waits at the dead replica


@pytest.mark.parametrize("policy", ["least-loaded", "least-requests"])
def test_a_router_that_counts_shuns_a_dead_replica_before_it_is_known_to_be_dead(policy):
    def lost(policy):
        server, outage = toy_server(policy=policy), Outage(range(1), stops_s=0, closes_s=4)
        return run_timeline(server, 3, random_requests(2), [outage], EDGES_S).retried.sum()

    assert lost("round-robin") >= 15
    assert lost(policy) <= {"least-loaded": 5, "least-requests": 10}[policy]


def test_a_request_lost_twice_is_served_once():
    outages = [Outage(range(1), 1, 1, 2), Outage(range(1, 2), 3, 3, 4), Outage(range(1), 20, 20)]
    requests = make_requests([0.0], 8, 100)
    timeline = run_timeline(toy_server(step_s=0.1, token_s=0), 2, requests, outages, EDGES_S)
    assert timeline.run.requests["finished_s"][0] == pytest.approx(3 + 100 * 0.1)


def test_lost_prefixes_are_computed_again_up_to_what_the_lost_cache_held():
    requests = make_requests(np.arange(-100.0, 1000), 100, 1)
    requests["cached_tokens"], requests["shared_tokens"] = 60, 10
    server = toy_server(blocks=250)  # 1,000 tokens: 20 prompts' own hits of 50
    drain = Outage(range(1), 100, 10, rejoins_s=500)
    requests = run_timeline(server, 4, requests, [drain], EDGES_S).run.requests
    cold_s = requests["arrival_s"][requests["cached_tokens"] == 10]
    assert np.histogram(cold_s, [-100, 10, 200, 500, 700, 1000])[0].tolist() == [0, 20, 0, 20, 0]


@pytest.mark.parametrize("rounds", [1, 2])
def test_users_compute_as_much_again_for_each_round_of_an_upgrade(rounds):
    """One round's replica rejoins as the next one's closes, and both caches are to be filled."""
    load = load_of(40, input_tokens=100, output_tokens=1, prefix_hit_rate=0.5)
    drains = [Outage(range(n, n + 1), 60 * n + 30, 60 * n, 60 * n + 60) for n in range(rounds)]
    server, crowd = toy_server(blocks=250), Crowd(load, -10, 200)
    served = run_timeline(server, 4, NO_REQUESTS, drains, EDGES_S, crowd=crowd).run.requests
    assert (served["cached_tokens"] == 0).sum() == 2 * rounds * 20


def test_bands_of_users_and_timed_requests_share_what_one_cache_held():
    keys = {"input_tokens": 100, "output_tokens": 1, "prefix_hit_rate": 0.5}
    crowd = Crowd(load_of(20, **keys) + load_of(20, **keys), -10, 50)
    timed = make_requests(np.arange(-10, 50, 0.1), 100, 1)
    timed["cached_tokens"] = 50
    drain = Outage(range(1), 30, 0)
    served = run_timeline(toy_server(blocks=250), 4, timed, [drain], EDGES_S, crowd=crowd).run
    assert (served.requests["cached_tokens"] == 0).sum() == 1000 / 50
