"""Saved range queries and Grafana's exports."""

from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import fleetplan
from made_metrics import MONDAY_S, Pod, Traffic, answer, paced, saved, scrapes

DAY = [2] * 8 + [10] * 4 + [5] * 12
LLAMA, QWEN = "meta-llama/Llama-3.1-8B-Instruct", "Qwen/Qwen2.5-7B-Instruct"
LENGTHS = {"input_tokens": 500, "output_tokens": 100}


@pytest.fixture
def survey(tmp_path):
    def survey(text, **options):
        (tmp_path / "saved").write_text(text, encoding="utf-8")
        return fleetplan.bands(tmp_path / "saved", **options)

    return survey


def panel(headings, cells, step_s=60, start_s=MONDAY_S, zone=UTC, hours=DAY):
    """As Grafana writes it. Each row has the rate of the step that ends at its time."""
    rows = [",".join('"' + heading.replace('"', '""') + '"' for heading in ["Time", *headings])]
    for offset_s in range(0, len(hours) * 3600, step_s):
        time_s = start_s + offset_s + step_s
        time = (
            f"{datetime.fromtimestamp(time_s, zone):%Y-%m-%d %H:%M:%S}" if zone else time_s * 1000
        )
        rows.append(f"{time},{cells(hours[offset_s // 3600])}")
    return "\r\n".join(rows)


@pytest.mark.parametrize(
    ("cells", "options", "factor"),
    [
        ("{}".format, {}, 1),
        ("{:.2f} req/s".format, {}, 1),
        ("{:.1f}K req/s".format, {}, 1000),
        (lambda rps: f"{rps * 60} req/m", {}, 1),
        (lambda rps: rps * 300, {"rate_per": "5m"}, 1),
    ],
)
def test_a_panel_gives_the_rates_in_its_own_unit(survey, cells, options, factor):
    [band] = survey(panel(["Requests"], cells), **options).bands
    assert band.profile.rates == pytest.approx([factor * rps for rps in DAY])
    assert band.mean_rps == pytest.approx(factor * np.mean(DAY))


def test_a_panels_clock_is_in_the_given_zone_even_when_it_goes_back(survey):
    paris, start_s = ZoneInfo("Europe/Paris"), 1_761_429_600  # midnight there, on a day of 25 hours
    hours = [2, *DAY]
    for zone in (paris, None):
        text = panel(["Requests"], str, start_s=start_s, zone=zone, hours=hours)
        assert survey(text, time_zone="Europe/Paris").bands[0].profile.rates == tuple(DAY)
    with pytest.raises(fleetplan.InputError, match="comes twice"):
        survey(panel(["Requests"], str, start_s=start_s, zone=paris, hours=hours))


@pytest.mark.parametrize(
    ("headings", "options", "peaks"),
    [
        ([LLAMA, QWEN, "Total"], {}, [20, 10]),
        ([f'{{model_name="{LLAMA}", pod="{pod}"}}' for pod in "abc"], {}, [60]),
        ([f'{{model_name="{LLAMA}", pod="{pod}"}}' for pod in "abc"], {"match": "pod=b"}, [20]),
        (["pod-a", "pod-b", "Prompt tokens/s"], {}, [30]),
        (["stop", "length", "abort"], {}, [60]),
        (["chat", "rag", "P99"], {"by": "series"}, [10, 20]),
    ],
)
def test_columns_are_models_or_parts_of_one(survey, headings, options, peaks):
    found = survey(panel(headings, lambda rps: f"{rps},{2 * rps},{3 * rps}"), **options)
    assert [band.peak_rps for band in found.bands] == peaks


def test_empty_cells_are_gaps_and_not_idle_hours(survey):
    hours = [*DAY[:3], "", *DAY[4:]]
    [band] = survey(panel(["Requests"], str, hours=hours)).bands
    assert band.profile.rates[2:5] == (2, 10, 2)


def test_a_long_step_is_allowed_a_busier_minute(survey):
    found = survey(panel(["Requests"], str, step_s=300))
    [band] = found.bands
    assert (band.counted_peak_rps, band.peak_rps) == (10, pytest.approx(11.75, abs=0.01))
    assert any("17% higher" in note for note in found.notes)


def test_lengths_that_are_lacking_are_asked_for(cli):
    Path("panel.csv").write_text(panel([LLAMA, QWEN], "{0},{0}".format))
    assert "--input-tokens N and --output-tokens N" in cli("bands", "panel.csv").out
    refused = cli("bands", "panel.csv", "--input-tokens", "2k", "-o", "draft.yaml")
    assert (refused.code, Path("draft.yaml").exists()) == (2, False)
    assert "how long the replies" in refused.err
    cli("bands", "panel.csv", "--input-tokens", "2k", "--output-tokens", 300, "-o", "draft.yaml")
    qwen, llama = fleetplan.load_scenario("draft.yaml").bands
    assert (qwen.model.name, llama.model.name, llama.mean_lengths) == (QWEN, LLAMA, (2000, 300))


def test_a_draft_replaces_neither_its_source_nor_an_edit(survey, tmp_path):
    text, draft = panel(["Requests"], str), tmp_path / "draft.yaml"
    with pytest.raises(fleetplan.InputError):
        survey(text, output=tmp_path / "saved", force=True, **LENGTHS)
    survey(text, output=draft, **LENGTHS)
    draft.write_text(draft.read_text() + "# mine\n")
    with pytest.raises(fleetplan.InputError, match="--force"):
        survey(text, output=draft, **LENGTHS)


@pytest.mark.parametrize("name", ["../weights", "hf://a/b", "x\nmodel: y", "no", "1e3"])
def test_a_served_name_is_never_looked_up_as_a_model(survey, tmp_path, name):
    times_s = scrapes(1)
    text = answer(({"model_name": model}, times_s, 0 * times_s + 1) for model in (name, "other"))
    survey(text, output=tmp_path / "draft.yaml", **LENGTHS)
    bands = fleetplan.load_scenario(tmp_path / "draft.yaml").bands
    assert {band.model.name for band in bands} == {"meta-llama/Llama-3.3-70B-Instruct"}


def test_counters_are_mended_one_by_one_before_they_are_added(survey):
    traffic, times_s = paced([4, 8, 4]), scrapes(3, every_s=15)
    seen_s = times_s[abs(times_s - MONDAY_S - 9000) > 600]
    pods = [
        Pod({"pod": "a"}, traffic[::2], times_s, restarts_s=(MONDAY_S + 5401,)),
        Pod({"pod": "b"}, traffic[1::2], seen_s + 4),
    ]
    [band] = survey(saved(pods)).bands
    assert band.counted_peak_rps == pytest.approx(8, rel=0.01)
    assert band.mean_input_tokens == pytest.approx(traffic.prompts.mean(), rel=0.005)


def test_steps_finer_than_the_scrapes_are_no_bursts(survey):
    times_s = scrapes(2)
    held = 3 * (times_s // 300 * 300 - MONDAY_S)
    found = survey(answer([({"__name__": "vllm:request_success_total"}, times_s, held)]))
    assert (found.step_s, found.bands[0].counted_peak_rps) == (300, 3)


def test_an_hour_of_longer_requests_is_drafted_as_more_of_them(survey):
    traffic = paced([1] * 24, sigma=0.1)
    traffic.prompts[3 * 3600 : 4 * 3600] *= 4
    [band] = survey(saved([Pod({}, traffic, scrapes(24))])).bands
    true_tokens = traffic.prompts.reshape(24, -1).mean(axis=1)
    drafted_tokens = np.array(band.profile.rates) * band.input_tokens.mean_tokens
    assert (drafted_tokens >= 0.999 * true_tokens).all()
    assert drafted_tokens[3] == pytest.approx(true_tokens[3], rel=0.01)
    assert band.profile.rates[10] == 1


def test_the_hit_rate_is_that_of_the_hardest_hour(survey):
    times_s = scrapes(24)
    lookups = 1000.0 * (times_s - MONDAY_S)
    hits = 0.8 * lookups - 500 * np.clip(times_s - MONDAY_S - 3600, 0, 3600)
    others = {"prefix_cache_queries_total": lookups, "prefix_cache_hits_total": hits}
    [band] = survey(saved([Pod({}, paced([0.1] * 24), times_s, others=others)])).bands
    assert (round(band.mean_hit_rate, 2), band.prefix_hit_rate) == (0.78, 0.3)


@pytest.mark.parametrize(("cv", "drafted"), [(1, 2), (3, 3), (8, 8)])
def test_bursts_that_show_between_minutes_are_recovered(survey, cv, drafted):
    gaps_s = np.random.default_rng(0).gamma(cv**-2, cv**2 / 20, 20 * 6 * 3600)
    counts = np.bincount((np.cumsum(gaps_s) // 60).astype(int))[:-1]
    text = answer([({}, MONDAY_S + 60 * np.arange(len(counts)), counts / 60)])
    found = survey(text)
    assert found.bands[0].arrival_cv == pytest.approx(drafted, rel=0.15)
    assert any("very bursty" in note for note in found.notes) == (cv > 4)


TIMES_S = scrapes(1)
WAVE = 5 + np.sin(TIMES_S)
COUNTER = {"__name__": "vllm:request_success_total"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (answer([]), "has no series"),
        (answer([({}, TIMES_S, WAVE)])[:-9], "is cut short"),
        (answer([({}, TIMES_S, WAVE)]).replace("matrix", "vector"), "not one answer"),
        ('{"status":"error","errorType":"bad_data","error":"exceeded 11,000"}', "exceeded 11,000"),
        (answer([({}, TIMES_S, 0 * WAVE)]), "has no request"),
        (answer([({}, TIMES_S, -WAVE)]), "below zero"),
        (answer([({}, TIMES_S, WAVE.cumsum())]), "keeps rising"),
        (answer([(COUNTER, TIMES_S, WAVE)]), "falls too often"),
        (answer([({"__name__": "vllm:num_requests_running"}, TIMES_S, WAVE)]), "has neither"),
        (answer([({"le": "5"}, TIMES_S, WAVE)]), "has neither"),
        (answer([({}, scrapes(48, 7200), np.ones(25))]), "hides peaks"),
        (answer([({}, [*TIMES_S, 10**15], [*WAVE, 1])]), "not Unix seconds"),
        (answer(({"model_name": str(n)}, TIMES_S, WAVE) for n in range(101)), "limit of 100"),
        (answer([({}, [], [])] * 10_001), "10,001 series, over the limit of 10,000"),
        (answer([(COUNTER, [*TIMES_S, TIMES_S[0] + 3e7], range(len(TIMES_S) + 1))] * 50), "steps"),
        (panel(["Requests"], "{} ms".format), "saved:2: Requests: '2 ms' is not a number"),
        (panel(["Hits"], "{}%".format), "is not an exact count or a rate"),
        (panel(["vllm:request_success_total"], "{}K".format), "Formatted data off"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_rate_of_requests_is_refused(survey, text, words):
    with pytest.raises(fleetplan.InputError, match=words):
        survey(text)


def test_a_log_with_unknown_columns_is_not_taken_for_a_panel(survey):
    times_s = MONDAY_S + np.random.default_rng(0).exponential(30, 100).cumsum().round()
    with pytest.raises(fleetplan.InputError, match="--input-column"):
        survey("time,asked,told\n" + "".join(f"{t:.0f},500,80\n" for t in times_s))
    log = "time,prompt_tokens,output_tokens\n" + "".join(f"{t},500,80\n" for t in TIMES_S)
    assert isinstance(survey(log), fleetplan.Survey)
    with pytest.raises(fleetplan.InputError, match="--input-tokens: is only for metrics"):
        survey(log, **LENGTHS)


def test_the_longest_prompt_and_reply_fit_the_models_context_together(survey):
    random, count = np.random.default_rng(0), 3600
    prompts = np.minimum(random.lognormal(np.log(6000), 0.9, count), 30_000).round()
    replies = np.minimum(random.lognormal(np.log(300), 1, count), 2700).round()
    traffic = Traffic(MONDAY_S + 0.5 + np.arange(count), prompts, replies)
    [band] = survey(saved([Pod({"model_name": QWEN}, traffic, TIMES_S)])).bands
    assert band.input_tokens.max + band.output_tokens.max == 32_768
    assert band.input_tokens.mean_tokens >= prompts.mean()
    assert band.input_tokens.p99 >= 0.99 * np.quantile(prompts, 0.99)
