"""Coarse clocks, true bursts, and sessions that each have a clock of their own."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fleetplan.errors import InputError
from fleetplan.scenario import LogOptions
from fleetplan.traffic import ticks
from fleetplan.traffic.reader import read_log
from request_logs import START_S, requests_of, traffic


def as_log(requests, more=""):
    lines = (",".join(map(str, request)) for request in requests)
    return "\n".join([f"arrival_s,input_tokens,output_tokens{more}", *lines])


def test_a_coarse_clock_is_spread_back_into_poisson_arrivals(read, monkeypatch):
    monkeypatch.setattr(ticks, "CHUNK_REQUESTS", 1000)
    random = np.random.default_rng(1)
    stamps = np.cumsum(random.exponential(0.2, 5000)) // 3 * 3
    requests = [(t, n + 1, 5) for n, t in enumerate(stamps)]
    content, backwards = (as_log(r) for r in (requests, requests[::-1]))
    log = read(content)
    gaps = np.diff(log.arrival_s)
    assert gaps.min() >= 0 and gaps.std() / gaps.mean() == pytest.approx(1, abs=0.05)
    assert (log.arrival_s // 3 * 3 == stamps[log.input_tokens - 1]).all()
    assert "ticks every 3 s" in log.notes[0]
    assert requests_of(read(backwards)) == requests_of(log)
    assert (read(content, tick_s=0).arrival_s == stamps).all()


def test_true_bursts_on_a_fine_clock_stay_bursts(read):
    stamps = np.repeat(np.cumsum(np.random.default_rng(1).uniform(1, 20, 100)).round(3), 10)
    assert (read(as_log((t, 5, 5) for t in stamps)).arrival_s == stamps).all()


@pytest.mark.parametrize(
    ("gap_s", "sizes"), [(60, [300] * 9), (10, [40, 55, 31, 47]), (2, [30] * 9)]
)
def test_batches_at_long_or_paced_gaps_stay_together_unless_a_tick_is_stated(read, gap_s, sizes):
    stamps = np.repeat(np.arange(len(sizes)) * gap_s, sizes)
    content = as_log((t, 1000, 100) for t in stamps)
    assert (read(content).arrival_s == stamps).all()
    assert f"set tick_s to {gap_s}" in read(content).notes[0]
    assert len(set(read(content, tick_s=gap_s).arrival_s)) == len(stamps)


def test_the_span_is_the_period_with_which_the_log_would_repeat(read):
    assert read(as_log((t, 5, 5) for t in (3, 4, 5, 6))).span_s == 4
    assert read(as_log([(3, 5, 5)] * 2), tick_s=0).span_s == 60


@given(st.integers(0, 99), st.sampled_from([0, START_S]), st.sampled_from([0, 3, 7]))
def test_six_decimals_hold_a_log_exactly(read, seed, start_s, decimals):
    random = np.random.default_rng(seed)
    times = (start_s + random.uniform(0, 10 ** (1 - decimals // 2), 200)).round(decimals)
    log = read(as_log(zip(times, *random.integers(1, 9, (2, 200)), strict=True)))
    summary = as_log((f"{t:.6f}", i, o) for t, i, o in requests_of(log))
    assert requests_of(read(summary, tick_s=0)) == requests_of(log)


@pytest.mark.parametrize("column", ["session", "unheard_of"])
def test_sessions_that_each_start_at_0_are_not_read_as_one_burst(read, column):
    content = as_log(((*r, s) for s in range(40) for r in traffic(5, s)), f",{column}")
    with pytest.raises(InputError, match="start from 0 in each session"):
        read(content)
    assert np.sum(read(content, session_gap_s=0, tick_s=0).arrival_s == 0) == 40
    log = read(content, session_gap_s=100)
    assert log.span_s == pytest.approx(4000, rel=0.1)
    times = {(i, o): t for t, i, o in requests_of(log)}
    kept = traffic(5, 7)
    assert [times[r[1:]] - times[kept[0][1:]] for r in kept] == pytest.approx([r[0] for r in kept])


def test_a_job_that_sends_for_all_users_at_once_is_asked_nothing(read):
    requests = [(60 * minute, 900, 90, user) for user in range(30) for minute in range(5)]
    assert len(read(as_log(requests, ",user_id")).arrival_s) == 150


def test_the_public_sessions_need_a_rate_of_starts(public_data):
    path = public_data / "traces" / "coding_agent_sessions.csv"
    with pytest.raises(InputError, match="--session-gap-s"):
        read_log(path, LogOptions())
    assert len(read_log(path, LogOptions(session_gap_s=60)).arrival_s) == 48_658
