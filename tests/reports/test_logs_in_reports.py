"""What the reports and the acceptance benchmark make of a plan that rests on a log."""

import json

import numpy as np
import pytest

import fleetplan
from fleetplan.reports.assumptions import assumptions
from fleetplan.reports.phrases import assurance
from small_fleets import CHAT, small_scenario

BURST_S, BURST_TOKENS, BURST_REQUESTS = 700, 3000, 20


def band_of(path, rows, **keys):
    header = "arrival_s,input_tokens,output_tokens"
    np.savetxt(path, rows, "%.3f,%d,%d", header=header, comments="")
    drawn = dict.fromkeys(("peak_rps", "input_tokens", "output_tokens"))
    return drawn | {"trace": {"file": str(path), "tick_s": 0}, **keys}


def evenly(start_s, stop_s, gap_s, inputs=2000, outputs=8):
    return [(time_s, inputs, outputs) for time_s in np.arange(start_s, stop_s, gap_s)]


def sent(plan, band="chat"):
    [text] = [t for name, t in fleetplan.export(plan).files.items() if f".{band}." in name]
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def bursty(tmp_path_factory):
    """The first minutes have the most requests, and a later burst sizes the fleet."""
    burst = evenly(BURST_S, BURST_S + 1, 1 / BURST_REQUESTS, BURST_TOKENS)
    rows = sorted([*evenly(0, 200, 0.5), *evenly(200, 1100, 2), *burst])
    return fleetplan.plan(small_scenario(band_of(tmp_path_factory.mktemp("log") / "a.csv", rows)))


def test_the_benchmark_sends_the_window_that_sized_the_fleet(bursty):
    requests = sent(bursty)
    assert sum(request["input_length"] == BURST_TOKENS for request in requests) == BURST_REQUESTS
    assert len(requests) == 360 / 2 + BURST_REQUESTS


def test_a_benchmark_that_outlasts_the_window_says_that_it_is_looser(bursty, tmp_path):
    words = "over a whole run of 6 minutes, which is looser than the plan"
    assert words in fleetplan.export(bursty).files["README.md"]
    result = {"model_id": "m", "num_prompts": 9, "completed": 9, "request_rate": 1, "duration": 9}
    result |= {"total_input_tokens": 900, "total_output_tokens": 90, "mean_ttft_ms": 9}
    (tmp_path / "result.json").write_text(json.dumps(result))
    assert words in fleetplan.accept(bursty, tmp_path / "result.json").notes[-1]


def test_a_band_that_starts_later_in_the_replay_keeps_its_window(tmp_path):
    """Logs on two clocks are moved until their peaks meet, and the burst is far from its peak."""
    burst = evenly(600, 601, 0.05, BURST_TOKENS)
    early = sorted([*evenly(0, 60, 0.25), *evenly(60, 1000, 2), *burst])
    late = [*evenly(0, 400, 2), *evenly(400, 460, 0.25)]
    bands = band_of(tmp_path / "a.csv", early), band_of(tmp_path / "b.csv", late, name="late")
    slo = {"slo": CHAT["slo"] | {"ttft_ms": 2000, "tpot_ms": 100}}
    plan = fleetplan.plan(small_scenario(*(band | slo for band in bands)))
    assert len(plan.periods[0].pools) == 1
    assert sum(request["input_length"] == BURST_TOKENS for request in sent(plan)) == len(burst)


def test_a_short_log_is_repeated_in_the_benchmark_too(tmp_path):
    band = band_of(tmp_path / "a.csv", evenly(0, 20, 0.2, outputs=1))
    plan = fleetplan.plan(small_scenario(band))
    assert sent(plan)[-1]["timestamp"] == pytest.approx(600, abs=20)
    # Replies of one token have no TPOT, and so no window for it.
    assert "limits in every 5 minutes of the log, also" in assurance(plan)


def test_the_window_is_in_the_report_the_assumptions_and_the_checks(bursty, tmp_path):
    fleetplan.report(bursty, tmp_path)
    assert "or in the worst window of a log" in (tmp_path / "report.html").read_text("utf-8")
    stated = dict(assumptions(bursty)["Traffic"])["chat, slo_window_s"]
    assert "in every 5 minutes of the log" in stated
    check = fleetplan.tables(bursty)["checks"].iloc[0]
    assert check.worst_window_start_s <= BURST_S < check.worst_window_end_s
    assert check.worst_window_end_s - check.worst_window_start_s == check.window_s == 300


def test_a_sparse_log_is_not_said_to_hold_in_every_five_minutes(tmp_path):
    """At p90 a window needs 100 requests, and these take 400 s."""
    plan = fleetplan.plan(small_scenario(band_of(tmp_path / "a.csv", evenly(0, 600, 4))))
    assert "or in longer spans, where requests are few" in assurance(plan)
