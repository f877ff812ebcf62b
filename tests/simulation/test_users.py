"""A closed population, against the laws of queueing that do not depend on the scheduler."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

from fleetplan.simulation.routed_pool import NO_REQUESTS, RoutedPool
from fleetplan.simulation.timeline import Crowd, Outage, run_timeline
from naive_scheduler import serve_naively, toy_server
from user_loads import NO_GAPS, SESSION, load_of, served


def most_in_flight(requests):
    ends_s = np.sort(requests["finished_s"])
    return (np.arange(1, len(requests) + 1) - np.searchsorted(ends_s, requests["arrival_s"])).max()


@pytest.mark.parametrize("users", [3, 40, 400])
@pytest.mark.parametrize("policy", ["round-robin", "least-requests", "session-hash"])
def test_users_keep_to_littles_law_and_never_exceed_their_number(users, policy):
    requests = served(toy_server(policy=policy), 2, load_of(users), seconds := 30_000 / users**0.7)
    steady = requests[requests["arrival_s"] > seconds / 5]
    reply_s = (steady["finished_s"] - steady["arrival_s"]).mean()
    assert len(steady) / (0.8 * seconds) * (2 + reply_s) == pytest.approx(users, rel=0.02)
    assert most_in_flight(requests) <= users
    assert (np.diff(requests["arrival_s"]) >= 0).all()


@pytest.mark.parametrize("users", [2, 8, 20])
def test_one_request_at_a_time_is_the_machine_repairman_model(users):
    """Replies have exponential lengths, so the service time is exponential too: M/M/1//N."""
    server = toy_server(step_s=0.001, token_s=0, seqs=1)
    lengths = {"input_tokens": 1, "output_tokens": {"mean": 200, "cv": 1, "max": 100_000}}
    load = load_of(users, **lengths)
    load[0][0].table["output_tokens"] = np.ceil(-200 * np.log(np.linspace(1, 0, 2**15 + 1)[1::2]))
    requests = served(server, 1, load, 20_000)
    ratio = 0.2005 / 2
    idle = 1 / sum(math.perm(users, queued) * ratio**queued for queued in range(users + 1))
    rps = (1 - idle) / 0.2005
    assert len(requests) / 20_000 == pytest.approx(rps, rel=0.015)
    reply_s = (requests["finished_s"] - requests["arrival_s"]).mean()
    assert reply_s == pytest.approx(users / rps - 2, rel=0.03)


@pytest.mark.parametrize("schedules_ahead", [False, True])
def test_the_naive_scheduler_gives_users_requests_the_same_times(schedules_ahead):
    server = toy_server(blocks=80, policy="least-loaded", schedules_ahead=schedules_ahead)
    requests = served(server, 3, load_of(30, think_s=0.2), 8)
    token_times_s, _ = serve_naively(server, 3, requests)
    assert [times[-1] for times in token_times_s] == pytest.approx(requests["finished_s"].tolist())


def test_a_turn_follows_its_reply_by_the_pause_and_extends_its_context():
    load = load_of(20, {"mean": 1.5, "cv": 0}, session=SESSION | {"added_tokens": 7, "turns": 5})
    sessions = defaultdict(list)
    for request in served(toy_server(), 2, load, 200):
        sessions[request["session"]].append(request)
    for turns in sessions.values():
        for last, turn in itertools.pairwise(turns):
            assert turn["arrival_s"] == pytest.approx(last["finished_s"] + 1.5)
            assert turn["prompt_tokens"] == last["prompt_tokens"] + last["output_tokens"] + 7
    assert np.median([len(turns) for turns in sessions.values()]) == 5


def test_the_kernels_turns_have_the_lengths_that_the_scenario_reckons_with():
    load = load_of(100, session=SESSION | {"max_tokens": 400})
    requests, stream = served(toy_server(), 8, load, 1500), load[0][0]
    means = requests["prompt_tokens"].mean(), requests["output_tokens"].mean()
    assert means == pytest.approx(stream.band.mean_lengths, rel=0.03)
    assert (requests["prompt_tokens"] + requests["output_tokens"]).max() <= stream.longest_tokens


@pytest.mark.parametrize("step_s", [0.01, 0.5])
def test_sessions_at_a_rate_hold_it_however_slow_the_fleet_is(step_s):
    load = load_of(100, waits=False, session=SESSION)
    requests = served(toy_server(step_s=step_s), 2, load, 600)
    assert len(requests) / 600 == pytest.approx(load[0][1], rel=0.02)


def test_a_refused_user_comes_back():
    requests = served(toy_server(max_model_len=40, policy="round-robin"), 1, load_of(10), 2000)
    assert np.isinf(requests["finished_s"]).mean() > 0.2
    assert len(requests) > 0.9 * 10 * 2000 / 2.2


def test_a_run_is_the_same_wherever_it_is_cut_or_drained():
    server = toy_server(blocks=400, policy="cache-aware")
    load = load_of(50, session=SESSION)
    pool = RoutedPool(server, 3, 0, load)
    for until_s in (7, 20, 21, 300):
        pool.serve(NO_REQUESTS, NO_GAPS, until_s)
        cut = pool.drained(NO_GAPS).requests
    whole = served(server, 3, load, 300)
    assert len(whole) > 5000
    for field in ("arrival_s", "finished_s", "cached_tokens"):
        assert cut[field] == pytest.approx(whole[field])


def test_no_user_is_lost_or_doubled_in_a_failure():
    server, crowd = toy_server(policy="round-robin"), Crowd(load_of(60, think_s=0.5), -20, 400)
    outage = Outage(range(1, 3), stops_s=0, closes_s=5, rejoins_s=30)
    drilled, calm = (
        run_timeline(server, 4, NO_REQUESTS, outages, np.arange(0.0, 60), crowd=crowd)
        for outages in ([outage], [])
    )
    assert drilled.retried.sum() > 50
    assert np.isfinite(drilled.run.requests["finished_s"]).all()
    after, usual = ((outcome.run.requests["arrival_s"] > 40).sum() for outcome in (drilled, calm))
    assert after == pytest.approx(usual, rel=0.012)  # One user is 1.7% of them.


def test_a_spike_brings_more_users_who_then_leave():
    load = load_of(100)
    crowd = Crowd(load, -100, 300, spike=load_of(50), spike_ends_s=100)
    timeline = run_timeline(toy_server(seqs=64), 8, NO_REQUESTS, [], np.arange(2.0), crowd=crowd)
    counts, _ = np.histogram(timeline.run.requests["arrival_s"], [-90, -10, 10, 90, 120, 200])
    assert counts[[2, 4]] / counts[0] == pytest.approx([1.5, 1], rel=0.05)
