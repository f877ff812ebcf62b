"""Users, their pauses and their sessions, against figures worked by hand."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fleetplan import InputError
from fleetplan.loading import revise_scenario
from fleetplan.loading.rolling.short_form import short_form
from fleetplan.reports.actuals import actuals_sentence
from fleetplan.scenario import Band, periods, scenario_notes
from fleetplan.scenario.sessions import draw_turns, longest_session_tokens

# A reply may take 0.5 s + 200 x 50 ms = 10.5 s, so a user's round takes 30 s.
USERS = "peak_concurrent_users: 300, think_time_s: 19.5"
SESSION = "bands.chat.session={turns: 4, added_tokens: 100}"


@pytest.fixture(scope="module")
def users(load):
    def users(*overrides, adding=""):
        changes = {"peak_rps: 20": USERS, "ttft_ms: 500": "ttft_ms: 500, tpot_ms: 50"}
        return load(*overrides, replacing=changes, adding=adding)

    return users


def test_users_are_promised_the_rate_of_their_slowest_replies(users):
    (period,) = periods(users())
    assert (period.peak_rps["chat"], period.users) == (10, {"chat": 300})
    assert period.scaled({"chat": 0.5, "rag": 1}).users == {"chat": 150}


@pytest.mark.parametrize(
    ("slo", "seconds"),
    [
        ("{ttft_ms: 1s}", 1 + 200 * 0.2),
        ("{tpot_ms: 20}", 10 + 200 * 0.02),
        ("{error_rate: 1%}", 10 + 200 * 0.2),
        ("{ttft_ms: 1s, tpot_ms: 20, itl_ms: 500}", 1 + 200 * 0.02),
        ("{ttft_ms: 1s, tpot_ms: 20, e2e_ms: 3s}", 3),
        ("{ttft_ms: 1s, e2e_ms: 2min}", 120),
        ("[{percentile: 50, ttft_ms: 1s, tpot_ms: 20}, {ttft_ms: 4s}]", 4 + 200 * 0.02),
    ],
)
def test_the_slowest_reply_follows_the_limits(users, slo, seconds):
    assert users(f"bands.chat.slo={slo}").bands[0].slowest_reply_s() == pytest.approx(seconds)


def test_longer_replies_lower_the_promise_and_not_the_users(users):
    growth = ["bands.chat.output_growth_per_quarter=100%", "bands.chat.growth_per_quarter=10%"]
    _, later = periods(users(*growth, "forecast.quarters=2", "demand_factor=2"))
    assert later.users["chat"] == pytest.approx(660)
    assert later.peak_rps["chat"] == pytest.approx(660 / (19.5 + 0.5 + 400 * 0.05))


def test_a_quarter_has_the_most_users_and_the_shortest_pauses_of_its_months(users):
    rows = [
        "{period: 2027-01, band: chat, peak_concurrent_users: 400}",
        "{period: 2027-02, band: chat, peak_concurrent_users: 100, think_time_s: 9.5}",
    ]
    (period,) = periods(users(f"forecast.table=[{', '.join(rows)}]"))
    assert (period.users["chat"], period.peak_rps["chat"]) == (400, 20)


def test_a_fleet_for_users_does_not_vouch_for_as_many_who_pause_less(users):
    (usual,), (eager,) = periods(users()), periods(users("bands.chat.think_time_s=9.75"))
    assert eager.share_within(usual, "chat") == pytest.approx(0.5)


def test_actual_users_are_set_against_the_users_forecast(users, folder):
    (folder / "forecast.csv").write_text("period,band,concurrent users\n2027Q1,chat,200\n")
    (folder / "actuals.csv").write_text("period,band,concurrent users\n2027Q1,chat,250\n")
    forecast = "forecast: {file: forecast.csv, actuals: actuals.csv}"
    words = actuals_sentence(users(adding=forecast))
    assert words == "In 2027Q1, chat peaked at 250 users, 25% above the forecast of 200."
    (folder / "actuals.csv").write_text("period,band,peak_rps\n2027Q1,chat,25\n")
    with pytest.raises(InputError, match="only one of chat's forecast and its actuals counts"):
        users(adding=forecast)


def test_one_number_is_the_mean_of_exponential_pauses(users):
    band = users().bands[0]
    assert band.think_s_at(np.array([0.5])) == pytest.approx(19.5 * math.log(2))


def test_pauses_keep_their_quantiles_and_stretch_to_a_mean(users):
    band = users("bands.chat.think_time_s={p50: 2s, p90: 1m, max: 10m}").bands[0]
    assert band.think_s_at(np.array([0.5, 0.9, 0.9999])).tolist() == pytest.approx([2, 60, 600])
    shares = (np.arange(100_000) + 0.5) / 100_000
    assert band.think_s_at(shares).mean() == pytest.approx(band.mean_think_s, rel=1e-3)
    assert band.think_s_at(shares, 5).mean() == pytest.approx(5, rel=1e-3)


def test_each_turn_holds_the_last_prompt_and_its_reply(users):
    band = users(SESSION).bands[0]
    turns = draw_turns(band, 2, np.random.default_rng(0))
    assert turns.prompt_tokens.tolist() == [600, 900, 1200, 1500] * 2
    assert turns.turn.tolist() == [0, 1, 2, 3] * 2
    assert (band.mean_lengths, longest_session_tokens(band)) == ((1050, 200), 1700)
    assert band.mean_lengths_at(1, 2) == (1350, 400)
    assert band.simulates_cache


def test_the_default_hit_rate_follows_a_session_that_comes_or_goes(users):
    with_session = revise_scenario(users(), [SESSION])
    assert with_session.bands[0].prefix_hit_rate == "auto"
    assert revise_scenario(with_session, ["bands.chat.session=null"]) == users()
    uncached = revise_scenario(users(SESSION, "bands.chat.prefix_hit_rate=0"), ["name=Again"])
    assert short_form(uncached.bands[0])["prefix_hit_rate"] == 0


def test_a_session_ends_before_max_tokens(users):
    band = users(SESSION, "bands.chat.session.max_tokens=1399").bands[0]
    assert draw_turns(band, 1, np.random.default_rng(0)).prompt_tokens.tolist() == [600, 900]


@given(st.integers(0, 99), st.sampled_from([None, 3000]), st.sampled_from([0.5, 1, 1.3]))
def test_drawn_sessions_are_whole_and_within_the_longest(seed, max_tokens, scale):
    lengths = {"p50": 100, "p95": 400, "max": 1000}
    session = {"turns": {"p50": 5, "p90": 30}, "added_tokens": lengths, "max_tokens": max_tokens}
    band = Band.model_validate(
        {"name": "a", "think_time_s": 1, "session": session, "slo": {"ttft_ms": 1}}
        | {"input_tokens": lengths, "output_tokens": lengths}
    )
    turns = draw_turns(band, 50, np.random.default_rng(seed), scale, 1)
    later = np.flatnonzero(turns.turn)
    assert np.count_nonzero(turns.turn == 0) == 50
    assert (turns.turn[later] == turns.turn[later - 1] + 1).all()
    assert (turns.prompt_tokens[later] > turns.context_tokens[later - 1]).all()
    assert turns.context_tokens.max() <= longest_session_tokens(band, scale, 1)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        # Turn 11 ends at 600 + 200 + 10 x 300 = 3,800 tokens.
        (
            "session={turns: 20, added_tokens: 100}|engine.max_model_len=4000",
            "100% of its sessions outgrow engine.max_model_len of 4,000 tokens, .* at turn 12",
        ),
        (
            "session={turns: 100, added_tokens: 1000}|input_growth_per_quarter=20%"
            "|forecast.quarters=3",
            "in Q2 100% of its sessions outgrow the model's context",
        ),
        ("session={turns: 2, added_tokens: 1, max_tokens: 700}", "first turn reaches 800 tokens"),
        ("session={turns: 1M, added_tokens: 1}", "over the limit of 10,000"),
        ("session={turns: 2, added_tokens: 1}|think_time_s=null", "needs the pause"),
        ("session={turns: 2, added_tokens: 1}|arrival_cv=2", "does not apply to a session"),
        ("arrival_cv=2", "does not apply to peak_concurrent_users"),
        ("prefix_hit_rate=auto", "auto needs a session or a trace"),
        ("prefix_hit_rate=most", "is not a hit rate"),
        ("think_time_s={p50: 1m, p90: 2s}", "2 is less than p50, 60"),
        ("peak_concurrent_users=20M", "over the limit of 10,000,000"),
        ("mean_rps=16", "above its peak of 15.38"),
        (
            "session={turns: 2, added_tokens: 1}"
            "|measured=[{node_type: hgx, precision: fp8, tp: 2, rps_per_replica: 3}]",
            "holds at one hit rate",
        ),
        ("engine.kv_offloading_size=64", "host_cache_gib"),
    ],
)
def test_what_cannot_be_planned_is_refused_with_its_cause(users, overrides, cause):
    settings = [
        change if change.startswith(("engine", "forecast")) else f"bands.chat.{change}"
        for change in overrides.split("|")
    ]
    with pytest.raises(InputError, match=cause):
        users(*settings)


def test_what_has_no_effect_is_remarked_on(users):
    settings = ["node_types.hgx.host_cache_gib=512", "routing.split_at_input_tokens=[1000]"]
    not_split, unused = scenario_notes(users(*settings))
    assert "chat: users and sessions are not split" in not_split
    assert "host_cache_gib changes nothing" in unused
    assert scenario_notes(users(*settings, SESSION)) == [not_split]


def test_users_beside_a_log_only_set_its_rate(users, folder):
    rows = "".join(f"{second},600,200\n" for second in range(200))
    (folder / "log.csv").write_text(f"time_s,prompt_tokens,completion_tokens\n{rows}")
    lengths = ["bands.chat.input_tokens=null", "bands.chat.output_tokens=null"]
    scenario = users("bands.chat.trace=log.csv", *lengths)
    (period,) = periods(scenario)
    assert (period.peak_rps["chat"], period.users) == (10, {})
    assert "waits for no reply" in scenario_notes(scenario)[0]
