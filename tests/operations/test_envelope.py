import json

import pytest
from hypothesis import given, strategies as st

import fleetplan
from fleetplan.operations.envelope import longest_carried
from small_fleets import VALUES, small_scenario, write_fleet

NAMED = ["--model", VALUES["model"], "--gpu", "h100-sxm"]
QUICK = ["--output-tokens", 16, "--percentile", 90, "--set", "engine.max_num_batched_tokens=2048"]


@pytest.fixture(scope="module")
def envelope():
    return fleetplan.envelope(
        small_scenario(), input_tokens=[512, 2048, 32768, 200_000], rps=[5, 10**5]
    )


def replica_passes(folder, input_tokens, rps):
    scenario = small_scenario({"input_tokens": input_tokens, "peak_rps": rps}, resilience="none")
    return fleetplan.verify(scenario, fleet=write_fleet(folder, scenario, 1)).passed


def test_the_highest_load_passes_a_replay_and_a_fifth_more_does_not(envelope, tmp_path):
    for curve in envelope.curves[:2]:
        assert replica_passes(tmp_path, curve.input_tokens, curve.highest_rps)
        assert not replica_passes(tmp_path, curve.input_tokens, 1.2 * curve.highest_rps)


def test_the_longest_prompt_passes_a_replay_and_a_fifth_more_does_not(envelope, tmp_path):
    reach, beyond = envelope.reach
    assert replica_passes(tmp_path, reach.longest_input_tokens, 5)
    assert not replica_passes(tmp_path, round(1.2 * reach.longest_input_tokens), 5)
    assert reach.longest_context_tokens == reach.longest_input_tokens + 16
    assert beyond.longest_input_tokens is None


def test_throughput_follows_the_load_and_never_passes_the_gpus_peak(envelope):
    *inside, overloaded = envelope.curves[1].points
    for point in (point for point in inside if point.passed):
        assert point.activity.prefill_tokens_per_s == pytest.approx(2048 * point.rps, rel=0.02)
        assert point.activity.decode_tokens_per_s == pytest.approx(16 * point.rps, rel=0.02)
    assert (overloaded.queue_grows, overloaded.ttft_ms) == (True, None)
    assert overloaded.activity.prefill_tokens_per_s < 1979e12 / (2 * 7e9)


def test_a_length_that_no_load_allows_says_why(envelope):
    too_slow, too_long = envelope.curves[2:]
    assert too_slow.highest_rps == too_long.highest_rps == 0
    assert "even with nothing else running" in too_slow.reason
    assert too_slow.points
    assert "beyond the context" in too_long.reason


@given(st.integers(0, 5000))
def test_the_search_for_the_longest_prompt_comes_within_one_percent(truth):
    found = longest_carried(lambda tokens: tokens <= truth, 16, 4096)
    assert found is None if truth < 16 else min(truth, 4096) / 1.01 <= found <= truth


def test_a_plans_envelope_is_of_the_pool_that_it_chose():
    plan = fleetplan.plan(small_scenario(tp=[2]))
    assert fleetplan.envelope(plan, ["tp=[1, 2]"], input_tokens=512, rps=[], ttft_ms=1).tp == 2


def test_the_command_takes_the_usual_lengths_and_exits_3_if_none_is_served(cli):
    shown = cli("envelope", *NAMED, *QUICK, "--input-tokens", "2k,200k", "--rps", 100)
    assert (shown.code, "2,000" in shown.out) == (0, True)
    none = cli("envelope", *NAMED, *QUICK, "--ttft-ms", 1, "--json")
    lengths = [curve["input_tokens"] for curve in json.loads(none.out)["curves"]]
    assert (none.code, lengths) == (3, [512, 2048, 8192, 16384, 32768])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--model and --gpu"),
        ([*NAMED, "--input-tokens", "8,192"], "the comma"),
        ([*NAMED, "--input-tokens", "512,x"], "--input-tokens"),
        ([*NAMED, "--rps", "0"], "--rps"),
        ([*NAMED, "--percentile", "0.99"], "--percentile"),
        ([*NAMED, "--precision", "fp3"], "--precision"),
        ([*NAMED, "--band", "chat"], "--band"),
    ],
)
def test_bad_options_are_refused_by_name(cli, arguments, words):
    outcome = cli("envelope", *arguments)
    assert outcome.code == 2
    assert words in outcome.err
