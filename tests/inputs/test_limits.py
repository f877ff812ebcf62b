"""Input far past any sensible size is refused where it stands, by the name of its limit."""

import json

import pytest

import fleetplan
from fleetplan import InputError
from fleetplan.inputs import grids

HUGE = 10**15
USERS = ("bands.chat.peak_rps=null", "bands.chat.peak_concurrent_users=50")
OFFER = "{name: o#, kind: rent, price_per_gpu_hour: 3}"
SESSION = "bands.chat.session={turns: 2, added_tokens: 9}"
SPECULATION = "engine.speculative={method: ngram, draft_tokens: 3, acceptance_length: 2}"


def listed(entry, count):
    return f"[{', '.join(entry.replace('#', str(number)) for number in range(count))}]"


def only_problem(action, *arguments, **options):
    with pytest.raises(InputError) as refusal:
        action(*arguments, **options)
    (problem,) = refusal.value.problems
    return problem


@pytest.mark.parametrize(
    ("overrides", "place", "limit"),
    [
        ([*USERS, f"bands.chat.think_time_s={HUGE}"], "think_time_s", "86,400"),
        (
            ["bands.chat.think_time_s=2 days", SESSION],
            "think_time_s",
            "86,400",
        ),
        (
            ["bands.chat.think_time_s=5", f"bands.chat.session={{turns: {HUGE}, added_tokens: 9}}"],
            "turns",
            "10,000",
        ),
        (
            ["bands.chat.peak_rps=999", "bands.chat.think_time_s=20h", SESSION],
            "chat",
            "limit of 1,000,000",
        ),
        ([SPECULATION, f"engine.speculative.draft_tokens={HUGE}"], "draft_tokens", "15"),
        ([f"ep={HUGE}"], "ep", "512"),
        ([f"bands.chat.beam_width={HUGE}"], "beam_width", "128"),
        ([f"day.levels={HUGE}"], "levels", "24"),
        ([f"gpus={listed('{name: card#, like: h100}', 51)}"], "gpus", "50"),
        ([f"node_types.hgx.holdings={listed('{count: 1}', 1001)}"], "holdings", "1000"),
        (
            [f"node_types.hgx.offers={listed(OFFER, 101)}"],
            "offers",
            "100",
        ),
        ([f"bands.chat.slo={listed('{percentile: 90.0#1, ttft_ms: 500}', 21)}"], "slo", "20"),
    ],
)
def test_a_key_past_its_limit_gets_one_problem(load, overrides, place, limit):
    problem = only_problem(load, *overrides)
    assert problem.field.endswith(place)
    assert f" {limit}" in str(problem)


def test_a_tick_is_at_most_a_day(cli, tmp_path):
    (tmp_path / "log.csv").write_text("arrival_s,input_tokens,output_tokens\n1,9,9\n2,9,9\n")
    outcome = cli("bands", "log.csv", "--tick-s", HUGE)
    assert outcome.code == 2 and "--tick-s" in outcome.err and "86,400" in outcome.err


@pytest.mark.parametrize("command", ["fit", "envelope"])
@pytest.mark.parametrize("flag", ["--tp", "--pp", "--ep"])
def test_a_replica_is_split_over_at_most_512_gpus(cli, command, flag):
    outcome = cli(command, "--model", "Qwen3-30B-A3B", "--gpu", "h100", flag, HUGE)
    assert outcome.code == 2 and flag in outcome.err and "512" in outcome.err


def test_by_takes_no_more_values_than_if_takes_cases(load):
    by = f"demand_factor={','.join(map(str, range(1, 22)))}"
    problem = only_problem(fleetplan.compare, load(), by=by)
    assert "21 values, over the limit of 20" in str(problem)


@pytest.mark.parametrize(
    ("limit", "text", "line"),
    [
        ("MOST_ROWS", "1\n" * 99, 11),
        ("MOST_COLUMNS", "1," * 99, 1),
        ("MOST_CELLS", "1,2,3\n" * 9, 4),
    ],
)
def test_a_table_is_read_no_further_than_its_limit(monkeypatch, tmp_path, limit, text, line):
    monkeypatch.setattr(grids, limit, 10)
    (path := tmp_path / "rates.csv").write_text(text)
    problem = only_problem(grids.read_grids, path)
    assert problem.line == line
    assert problem.message == f"has over the limit of 10 {limit.removeprefix('MOST_').lower()}"


def test_a_forecast_holds_at_most_30_futures(load, folder):
    rows = "".join(f"case {number},chat,8\n" for number in range(30))
    (folder / "many.csv").write_text(f"scenario,band,2027Q1\nbase,chat,3\n{rows}")
    assert "31 futures, over the limit of 30" in str(only_problem(load, "forecast=many.csv"))


@pytest.mark.parametrize(
    ("entries", "words"), [(2_000_001, "limit of 2,000,000 values"), (60_000, "60,0")]
)
def test_a_long_json_list_is_refused_as_a_whole(tmp_path, entries, words):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"format": "fleetplan.plan/1", "orders": [0] * entries}))
    assert words in only_problem(fleetplan.load_plan, path).message
