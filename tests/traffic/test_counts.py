"""Rows whose lengths are not one whole request's, and the logs that only look like it."""

import gzip
from collections import Counter
from pathlib import Path

import pytest

from fleetplan.errors import InputError
from fleetplan.loading import load_scenario
from fleetplan.scenario import LogOptions
from fleetplan.traffic.reader import read_log
from fleetplan.traffic.traces import band_trace
from request_logs import as_csv, requests_of, row, traffic

REQUESTS = traffic()
TURNS = [(t, i % 60 + 5, o) for t, i, o in REQUESTS]


def running(column, sessions):
    inputs, outputs, records = Counter(), Counter(), []
    for n, (t, i, o) in enumerate(REQUESTS):
        session = n % sessions
        inputs[session] += i
        outputs[session] += o
        records.append(row(t, inputs[session], outputs[session], **{column: session}))
    return records


def with_history(turns, conversation_of):
    history, requests = Counter(), []
    for n, (t, i, o) in enumerate(turns):
        requests.append((t, history[conversation_of(n)] + i, o))
        history[conversation_of(n)] += i + o
    return requests


@pytest.mark.parametrize(
    ("column", "sessions"),
    [("thread_id", 9), ("api_key", 3), ("ticket_id", 30), ("job_name", 5), ("note", 1)],
)
def test_running_totals_are_asked_about_and_then_undone(read, column, sessions):
    content = as_csv(running(column, sessions))
    with pytest.raises(InputError, match="--counts running"):
        read(content)
    assert requests_of(read(content, counts="running")) == REQUESTS
    assert read(content, counts="per-request").input_tokens.max() > 10_000


def test_running_totals_of_equal_requests_are_no_sweep(read):
    with pytest.raises(InputError, match="--counts running"):
        read(as_csv([row(n, 500 * n, 40 * n) for n in range(1, 30)]))


def test_a_counter_that_began_before_the_log_or_starts_again_makes_no_giant_request(read):
    counts = [(90_000, 9000), (90_500, 9020), (90_500, 9020), (300, 30), (1000, 70)]
    log = read(as_csv([row(t, *count) for t, count in enumerate(counts)]), counts="running")
    assert requests_of(log) == [(0, 500, 20), (2, 300, 30), (3, 700, 40)]


@pytest.mark.parametrize("numbered", [True, False])
def test_turns_without_their_history_are_asked_about_and_then_given_it(read, numbered):
    def conversation(n):
        return f"{n % 6}-{n // 30}"  # each of 6 users starts again after 5 turns

    records = [
        row(
            *r,
            **({"user": n % 6, "round": n // 6 % 5} if numbered else {"chat_id": conversation(n)}),
        )
        for n, r in enumerate(TURNS)
    ]
    with pytest.raises(InputError, match="--counts new-turn"):
        read(as_csv(records))
    log = read(as_csv(records), counts="new-turn")
    assert requests_of(log) == with_history(TURNS, conversation)
    assert (log.input_tokens - log.cached_tokens).tolist() == [i for _, i, _ in TURNS]


@pytest.mark.parametrize(
    ("requests", "columns"),
    [
        (with_history(TURNS, lambda n: n % 6), lambda n: {"thread_id": n % 6, "turn": n // 6}),
        (REQUESTS, lambda n: {"session_id": n % 6}),
        (TURNS, lambda n: {"user_id": n % 6}),
        ([(t, 50, 500) for t, _, _ in REQUESTS], lambda n: {"session": n % 6, "turn": n // 6}),
        ([(60 * n, i, o) for n, (_, i, o) in enumerate(REQUESTS)], lambda n: {"requests": 1}),
        ([(n, 100 + n, 20 + n) for n in range(90)], lambda n: {"id": n}),
        ([(n, 1000 + 50 * n, 100 + 3 * n) for n in range(90)], lambda n: {}),
        ([(3600 * n, 300 + n % 4, 50) for n in range(9)], lambda n: {}),
        (REQUESTS, lambda n: {"count": n + 1}),
    ],
    ids=[
        *("conversations", "sessions", "short prompts", "constant", "one a minute"),
        *("a token more each", "a sweep", "small and hourly", "numbered rows"),
    ],
)
def test_ordinary_logs_are_asked_nothing(read, requests, columns):
    log = read(as_csv([row(*request, **columns(n)) for n, request in enumerate(requests)]))
    assert (requests_of(log), log.notes) == (requests, ())


@pytest.mark.parametrize(
    ("period_s", "size", "columns"),
    [(86_400, 500, {}), (3600, 1, {}), (60, 20, {}), (7.3, 1000, {}), (1, 1, {"API calls": 12})],
)
def test_totals_by_period_are_refused(read, period_s, size, columns):
    totals = [
        row(n // 2 * period_s, i * size, o * size, **columns)
        for n, (_, i, o) in enumerate(REQUESTS)
    ]
    with pytest.raises(InputError, match="rows are totals"):
        read(as_csv(totals))
    assert len(read(as_csv(totals), counts="per-request").arrival_s) == len(totals)


@pytest.mark.parametrize("by", [None, "label"])
@pytest.mark.parametrize("heading", ["status", "request_id", "requests", "total_tokens", "cached"])
def test_a_summary_reads_back_unchanged_whatever_its_figures_do(tmp_path, heading, by):
    requests = [(3600 * (n // 2), 9000 * (n // 2 + 1), 2000 * (n // 2 + 1)) for n in range(60)]
    lines = [f"{t:.6f},{i},{o},{400 if t else 1}" for t, i, o in requests]
    text = "\n".join([f"arrival_s,input_tokens,output_tokens,{heading}", *lines])
    (path := tmp_path / "s-traffic.csv.gz").write_bytes(gzip.compress(text.encode()))
    log = read_log(path, LogOptions(tick_s=0), by and heading)
    assert (requests_of(log), log.notes) == (requests, ())


@pytest.mark.parametrize("summary", [[], ["--summary"]])
def test_an_answer_is_kept_in_the_scenario(cli, summary):
    Path("log.csv").write_text(as_csv(running("thread_id", 9)))
    assert cli("bands", "log.csv").code == 2
    assert cli("bands", "log.csv", "--counts", "running", "-o", "s.yaml", *summary).code == 0
    (band,) = load_scenario("s.yaml").bands
    assert requests_of(band_trace(band)[:]) == REQUESTS
