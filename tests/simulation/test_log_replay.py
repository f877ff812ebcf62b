"""A log replayed in stretches, against the same requests served in one piece."""

from bisect import bisect_left

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fleetplan.scenario import Band
from fleetplan.simulation import log_replay, pass_rule, playback, run_open_loop
from fleetplan.simulation.kernel.state import BIN_TOPS_S
from fleetplan.simulation.log_replay import replay_log
from fleetplan.simulation.miss_ratios import passes
from fleetplan.simulation.playback import Playback
from fleetplan.simulation.samplers import sampler_of
from fleetplan.simulation.streams import Stream
from fleetplan.traffic.trace import Requests, Trace
from naive_scheduler import toy_server
from replicas import pool_without_margin

SLO = {"percentile": 90, "ttft_ms": 200, "itl_ms": 30}


def logged(name, seed, count, span_s, longest=90, rush_s=None, **band):
    """With `rush_s`, a twentieth of the requests are moved into that span."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, longest, (2, count), dtype=np.int32)
    times_s = random.uniform(0, span_s, count)
    if rush_s:
        times_s[::20] = random.uniform(*rush_s, len(times_s[::20]))
    log = Requests(np.sort(times_s).round(6), *lengths)
    trace = Trace(log, np.arange(count, dtype=np.int32), 0, span_s, count / span_s, 0, "one")
    return Stream(Band.model_validate({"name": name, "trace": "log", "slo": SLO} | band), trace)


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(playback, "STRETCH_REQUESTS", 50)
    monkeypatch.setattr(playback, "LEAST_STRETCH_ROWS", 1)


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"policy": "round-robin"},
        {"policy": "power-of-two", "long_request_tokens": 1, "max_long_requests": 2},
        {"max_model_len": 120},
        {"schedules_ahead": True},
    ],
)
def test_every_request_ends_as_it_does_in_one_piece(short_stretches, limits):
    """The cache is so small that requests are preempted, and wait across the cuts."""
    server, whole = toy_server(blocks=60, **limits), {"slo_window_s": "all"}
    first, second = logged("a", 1, 3000, 1500, **whole), logged("b", 2, 2000, 1500, priority=1)
    played = Playback(((first, 1.0), (second, 1.5)), 1, 0)
    expected = run_open_loop(server, 2, played.between(0, 1500), gap_bands=2)
    replayed = replay_log(server, 2, played)
    assert expected.engines["preemptions"].sum() > 10
    for event in ("arrival_s", "first_token_s", "finished_s"):
        np.testing.assert_allclose(replayed.run.requests[event], expected.requests[event])
    is_first_band = expected.requests["band"] == 0
    refused = is_first_band & np.isinf(expected.requests["finished_s"])
    ttft, itl = (readings for (band, _), readings in replayed.windows.items() if band == 0)
    assert (ttft.misses, ttft.weights.sum()) == (
        np.sum(expected.ttft_ms[is_first_band] > 200),
        3000,
    )
    lost_gaps = np.sum(expected.requests["output_tokens"][refused] - 1)
    assert itl.misses == expected.gaps[0, 0, BIN_TOPS_S > 0.03].sum() + lost_gaps
    assert replayed.fates["refused"][0] == refused.sum()
    assert refused.any() == bool({"max_model_len", "max_long_requests"} & set(limits))


@given(
    amount=st.floats(0.1, 4),
    copies=st.sampled_from(["in-phase", "independent"]),
    cut_s=st.floats(0, 150),
)
def test_the_requests_do_not_depend_on_where_they_are_cut(amount, copies, cut_s):
    played = Playback(((logged("a", 3, 500, 50, trace_copies=copies), amount),), 1, 7)
    whole, parts = played.between(0, 150), [played.between(0, cut_s), played.between(cut_s, 150)]
    for field in ("arrival_s", "prompt_tokens"):
        assert np.concatenate([part[field] for part in parts]).tolist() == whole[field].tolist()
    assert len(whole) == pytest.approx(3 * 500 * amount, abs=80)


def test_copies_of_a_burst_come_with_it_and_those_of_a_trickle_do_not_collide():
    stream = logged("a", 8, 400, 600)
    stream.trace.log.arrival_s[200:260] = stream.trace.log.arrival_s[200]
    requests = Playback(((stream, 3.0),), 1, 0).between(0, 600)
    counts = np.unique(requests["arrival_s"], return_counts=True)[1]
    assert sorted(counts)[-2:] == [1, 3 * 60]


def test_independent_copies_do_not_move_the_day_into_the_night():
    stream = logged("a", 4, 5000, 8 * 3600, trace_copies="independent")
    day = Trace(stream.trace.log, stream.trace.rows, 0, 86_400, 1, 0, "one")
    requests = Playback(((Stream(stream.band, day), 10.0),), 1, 0).between(0, 86_400)
    assert len(requests) == 50_000
    assert requests["arrival_s"].max() < 8.25 * 3600


def test_a_log_is_repeated_until_it_outlasts_its_requests_many_times():
    stream, server = logged("a", 5, 40, 20, longest=8000), toy_server(blocks=10**6)
    requests = replay_log(server, 4, Playback(((stream, 1.0),), 1, 0)).run.requests
    lifetime_s = np.mean(requests["finished_s"] - requests["admitted_s"])
    assert 26 * lifetime_s > 600
    assert 25 * lifetime_s < requests["arrival_s"][-1] < 60 * lifetime_s
    np.testing.assert_allclose(requests["arrival_s"][40:80], requests["arrival_s"][:40] + 20)


@pytest.mark.parametrize(("least_lifetimes", "keeps_up"), [(None, True), (0, False)])
def test_the_least_cache_for_a_short_log_carries_a_long_one(monkeypatch, least_lifetimes, keeps_up):
    """Requests live for about 20 s. Without the rule on swells, the long log's queue runs away."""
    if least_lifetimes is not None:
        monkeypatch.setattr(pass_rule, "LEAST_LIFETIMES_IN_A_LOG", least_lifetimes)

    def pool(span_s, blocks):
        count = 10 * span_s
        times_s = np.sort(np.random.default_rng(0).uniform(0, span_s, count))
        log = Requests(times_s, np.full(count, 200, np.int32), np.full(count, 1000, np.int32))
        trace = Trace(log, np.arange(count, dtype=np.int32), 0, span_s, 10, 0, "one")
        band = Band.model_validate({"name": "a", "trace": "log", "slo": SLO | {"itl_ms": None}})
        server = toy_server(token_s=4e-5, budget=512, seqs=1000, blocks=blocks)
        return pool_without_margin(server, 1, ((Stream(band, trace), 1.0),))

    sizes = range(20_000, 84_000, 1000)
    least = sizes[bisect_left(sizes, True, key=lambda n: pass_rule.planner_accepts(pool(10, n)))]
    assert passes(pass_rule.replay(pool(1200, least), seed=1)) == keeps_up


def test_a_part_of_a_log_that_is_thinned_to_nothing_keeps_one_request():
    whole = logged("a", 7, 1000, 900)
    part = Stream(whole.band, whole.trace, input_range=(70, 75))
    assert not 70 <= whole.trace[:1].input_tokens[0] <= 75
    assert replay_log(toy_server(), 1, Playback(((part, 1e-9),), 1, 0)).fates["sent"] == [1]


def test_a_hopeless_replay_is_given_up_before_its_queue_fills_memory(short_stretches, monkeypatch):
    monkeypatch.setattr(log_replay, "LONGEST_QUEUE", 200)
    played = Playback(((logged("a", 6, 100_000, 1000), 1.0),), 1, 0)
    replayed = replay_log(toy_server(blocks=60), 1, played)
    assert replayed.was_given_up
    assert replayed.fates["sent"][0] < 1000


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("amount", [2.2, 3.0])
def test_the_busiest_window_finds_a_rush_and_is_no_worse_than_the_whole_log(seed, amount):
    slo, start_s = {"percentile": 90, "ttft_ms": 45}, 250 * (seed + 1)
    stream = logged("a", seed, 6000, 2000, rush_s=(start_s, start_s + 100), slo=slo)
    sampler = sampler_of(pool_without_margin(toy_server(), 1, ((stream, amount),)), seed)
    windows, whole = sampler.busiest_windows(), sampler.sample(1)
    for window, replayed in zip(windows.replays, whole.replays, strict=True):
        ((key, worst),) = replayed.windows.items()
        assert 0.7 * worst.statistic < window.windows[key].statistic <= worst.statistic + 1e-6
