import csv
import json
from dataclasses import replace
from pathlib import Path
from statistics import median

import pytest
from hypothesis import given, strategies as st
from scipy.optimize import bisect

from fleetplan.calibration.points import Point, read_points
from fleetplan.calibration.predictions import predict_file
from fleetplan.calibration.scores import score
from fleetplan.calibration.trial import Prediction
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.catalog.model_names import catalogued_model
from fleetplan.replica import step_time

HEADER = "model,gpu,weights,tp,load_kind,load,input_tokens,output_tokens"
TAIL_COLUMNS = ("pred_{}_p50_ms", "pred_{}_p99_ms", "safe_{}_p99_ms")
USUAL = {
    "model": "Llama-3.3-70B-Instruct",
    "gpu": "h100-sxm",
    "weights": "fp16",
    "tp": 4,
    "load_kind": "offline",
    "input_tokens": 1000,
    "output_tokens": 200,
}


def trial_of(**changes):
    return TrialBuilder(Path()).trial(Point(**USUAL | changes))


def test_one_stream_takes_the_steps_worked_by_hand():
    trial = trial_of(load_kind="concurrency", load=1, requests=1)
    time, predicted = step_time(trial.replica, 1000), trial.predict()
    prefill_s = time.by_tokens_s[1000] + time.per_sequence_s + 1000 * 500 * time.per_pair_s
    decode_s = time.by_tokens_s[1] + time.per_sequence_s + 1100 * time.per_context_token_s
    assert predicted.ttft_mean_ms == pytest.approx(1000 * (prefill_s + time.added_ttft_s))
    assert predicted.tpot_mean_ms == pytest.approx(1000 * decode_s, rel=1e-4)
    assert predicted.output_tok_s == pytest.approx(
        200 / (prefill_s + time.added_ttft_s + 199 * decode_s), rel=1e-4
    )


@pytest.mark.parametrize("engine", ["vllm", "trtllm", "sglang"])
def test_saturated_throughput_stays_under_the_peak_flops(engine):
    assert 8 < trial_of(engine=engine).predict().output_tok_s / 200 < 24


@given(
    card=st.sampled_from([("h100-sxm", 989e12, 3.35e12), ("a100-sxm-80", 312e12, 2.039e12)]),
    engine=st.sampled_from(["vllm", "trtllm", "sglang"]),
    tp=st.sampled_from([4, 8]),
    load_kind=st.sampled_from(["concurrency", "rate", "offline"]),
    load=st.integers(1, 500),
    input_tokens=st.integers(1, 8000),
    output_tokens=st.integers(2, 2000),
)
def test_no_load_is_served_faster_than_the_datasheet_allows(card, **job):
    """Llama 70B in 16 bits: 68.4 billion weights in its layers, 327,680 cached bytes a token."""
    gpu, flops, bandwidth = card
    predicted = trial_of(gpu=gpu, requests=500, **job).predict()
    tp, prompt, reply = job["tp"], job["input_tokens"], job["output_tokens"]
    rps = predicted.output_tok_s / reply
    assert 0 < rps * (prompt + reply - 1) * 2 * 68.4e9 < tp * flops
    assert rps * (reply - 1) * (prompt + reply / 2) * 327_680 < tp * bandwidth
    assert predicted.tpot_mean_ms / 1000 > 2 * 68.4e9 / (tp * bandwidth)
    assert predicted.ttft_mean_ms / 1000 > prompt * 2 * 68.4e9 / (tp * flops)


def test_a_closed_loop_keeps_littles_law():
    predicted = trial_of(load_kind="concurrency", load=32, requests=3200).predict()
    latency_s = (predicted.ttft_mean_ms + 199 * predicted.tpot_mean_ms) / 1000
    assert predicted.output_tok_s / 200 * latency_s == pytest.approx(32, rel=0.02)


def test_an_open_loop_below_its_limit_carries_the_rate():
    predicted = trial_of(load_kind="rate", load=12, replicas=2).predict()
    assert predicted.output_tok_s == pytest.approx(12 * 200, rel=0.03)


def test_replicas_share_the_clients():
    one = trial_of(load_kind="concurrency", load=16).predict()
    three = trial_of(load_kind="concurrency", load=48, replicas=3).predict()
    assert three.tpot_mean_ms == one.tpot_mean_ms
    assert three.output_tok_s == pytest.approx(3 * one.output_tok_s)


def test_more_requests_than_the_cache_holds_wait_their_turn():
    def at(load):
        return trial_of(load_kind="concurrency", load=load, input_tokens=20_000).predict()

    full, beyond = at(30), at(60)
    assert beyond.output_tok_s == pytest.approx(full.output_tok_s, rel=0.1)
    assert beyond.ttft_mean_ms > 2 * full.ttft_mean_ms


@pytest.mark.parametrize("engine", ["vllm", "trtllm"])
def test_a_saturated_nvl_gives_half_to_three_quarters_of_an_sxm(engine):
    lengths = {"input_tokens": 222, "output_tokens": 290, "length_cv": 0.77, "requests": 10_000}
    nvl, sxm = (
        trial_of(gpu=gpu, engine=engine, weights="fp8-kv8", tp=2, **lengths).predict().output_tok_s
        for gpu in ("h100-nvl", "h100-sxm")
    )
    assert 0.5 < nvl / sxm < 0.75


@pytest.mark.parametrize(
    ("weights", "measured"), [("int8", 949.76 / 558.08), ("int4", 546.56 / 558.08)]
)
def test_saturated_precisions_compare_as_on_red_hats_cards(weights, measured):
    """Llama 70B on four A100s, 1024 tokens in and 128 out. The cards give no layout."""
    job = {"gpu": "a100-sxm-80", "input_tokens": 1024, "output_tokens": 128, "requests": 1000}
    ratio = (
        trial_of(weights=weights, **job).predict().output_tok_s
        / trial_of(**job).predict().output_tok_s
    )
    assert ratio == pytest.approx(measured, rel=0.2)


@pytest.mark.parametrize(("gpus", "measured"), [(2, 3741.32), (2, 3879.95), (8, 18084.9)])
def test_nvl_is_within_a_fifth_of_the_next_round_of_mlperf(gpus, measured):
    """Inference 5.0, offline. The layout and job of 4.1 are assumed."""
    job = {"input_tokens": 222, "output_tokens": 290, "length_cv": 0.77, "max_num_seqs": 1300}
    job["requests"] = 84_480
    deployment = {"gpu": "h100-nvl", "engine": "trtllm", "weights": "fp8", "tp": 2}
    trial = trial_of(model="Llama-2-70b-hf", replicas=gpus // 2, **deployment, **job)
    assert trial.predict().output_tok_s == pytest.approx(measured, rel=0.2)


def test_mlperfs_servers_break_their_limits_near_the_rate_that_they_were_tuned_to(public_data):
    """Its limits are a p99 of 2 s for TTFT and of 200 ms for TPOT."""

    def beyond_limits(factor, trial):
        point = trial.point.model_copy(update={"load": factor * trial.point.load})
        predicted = replace(trial, point=point).predict()
        return max(predicted.ttft_p99_ms / 2000, predicted.tpot_p99_ms / 200) - 1

    points = [each.point for each in read_points(public_data / "measurements/serving.csv")[0]]
    trials = [TrialBuilder(Path()).trial(point) for point in points if point.load_kind == "rate"]
    factors = [bisect(beyond_limits, 0.95, 1.35, (trial,), xtol=0.01) for trial in trials]
    assert len(factors) == 19 and median(factors) < 1.12


def test_each_row_gets_a_prediction_or_a_reason(cli, tmp_path):
    rows = [
        "Llama-3.1-8B-Instruct,h100-sxm,bf16,1,concurrency,8,500,1,=1+1",
        "Llama-3.1-405B-Instruct,h100-sxm,bf16,1,concurrency,8,500,100,",
        "Llama-3.3-70B-Instruct,h100-sxm,fp8,1,concurrency,2,8000,100,",
        "Llama-3.1-8B-Instruct,z900,bf16,1,concurrency,8,500,100,",
        "Llama-3.1-8B-Instruct,h100-sxm,bf16,1,rate,,many,100,",
    ]
    (tmp_path / "points.csv").write_text("\n".join([f"{HEADER},remark", *rows]))
    outcome = cli("predict", "points.csv", "-o", "out.csv")
    short, huge, tight, unknown, bad = csv.DictReader((tmp_path / "out.csv").open())
    assert outcome.code == 0 and "2 of 5" in outcome.out and "points.csv:3" in outcome.err
    assert short["pred_ttft_mean_ms"] and not short["pred_tpot_mean_ms"]
    assert short["remark"] == "'=1+1"
    assert not huge["pred_ttft_mean_ms"] and "does not fit" in huge["pred_note"]
    assert tight["pred_tpot_mean_ms"] and "raised from 0.92 to 0.95" in tight["pred_note"]
    assert "z900" in unknown["pred_note"] and "input_tokens" in bad["pred_note"]


def predicted(tmp_path, columns, *rows):
    (tmp_path / "points.csv").write_text("\n".join([f"{HEADER},{columns}", *rows]))
    return [row.added() for row in predict_file(tmp_path / "points.csv").rows]


def test_tails_and_the_margin_follow_the_operating_point(tmp_path):
    job = "Llama-3.3-70B-Instruct,h100-sxm,fp8,2,rate,3"
    rows = [f"{job},1000,200,{rest}" for rest in ("1,,", "0,,", "1,256,", "1,,0.5")]
    rows.append(f"{job},500,200,1,,")
    columns = "arrival_cv,max_num_batched_tokens,prefix_hit_rate"
    poisson, even, small_budget, cached, halved = predicted(tmp_path, columns, *rows)
    for metric in ("ttft", "tpot"):
        figures = [poisson[name.format(metric)] for name in TAIL_COLUMNS]
        assert figures == sorted(set(figures))
    assert even["pred_ttft_p99_ms"] < 0.7 * poisson["pred_ttft_p99_ms"]
    # Only the uncached half of a prompt is computed.
    assert cached["pred_ttft_mean_ms"] == pytest.approx(halved["pred_ttft_mean_ms"], rel=0.03)
    # Slower steps also hold more sequences, so TPOT grows by more than the margin.
    assert poisson["safe_tpot_mean_ms"] > (1 + poisson["margin"]) * poisson["pred_tpot_mean_ms"]
    assert (poisson["evidence"], small_budget["evidence"]) == ("validated", "extrapolated")
    assert small_budget["margin"] == pytest.approx(poisson["margin"] + 2 * 0.05)  # two halvings


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [("mode", "disagg", "disaggregated"), ("spec_method", "mtp", "specul"), ("ep", 2, "expert")],
)
def test_a_feature_that_is_not_modelled_gets_no_figures(tmp_path, column, value, reason):
    row = f"Llama-3.3-70B-Instruct,h100-sxm,fp8,2,concurrency,4,1000,200,{value}"
    [added] = predicted(tmp_path, column, row)
    assert reason in added.pop("pred_note") and not any(added.values())


def test_nothing_predicted_is_a_no_and_a_missing_column_is_bad_input(cli, tmp_path):
    (tmp_path / "a.csv").write_text(f"{HEADER}\nLlama-3.1-405B,h100,bf16,1,offline,,500,100")
    outcome = cli("predict", "a.csv", "--json")
    assert outcome.code == 3 and json.loads(outcome.out)["rows"][0]["pred_output_tok_s"] is None
    (tmp_path / "b.csv").write_text("model,input_tokens,output_tokens\nx,1,1")
    outcome = cli("predict", "b.csv", "-o", "out.csv")
    assert outcome.code == 2 and "no column gpu" in outcome.err
    assert not (tmp_path / "out.csv").exists()


def test_a_workbook_is_never_replaced_by_text(cli, tmp_path):
    (tmp_path / "a.csv").write_text(f"{HEADER}\nLlama-3.1-8B,h100,bf16,1,offline,,500,100")
    (tmp_path / "runs.xlsx").write_text("ours")
    assert cli("predict", "a.csv", "-o", "runs.xlsx").code == 2
    assert (tmp_path / "runs.xlsx").read_text() == "ours"


def test_every_measured_model_resolves_to_its_published_size(public_data):
    rows = list(csv.DictReader((public_data / "measurements/models.csv").open()))
    sizes = [catalogued_model(row["model"]).total_parameters for row in rows]
    assert sizes == pytest.approx([int(row["total_params"]) for row in rows], rel=5e-4)


def test_a_long_sweep_does_not_drown_a_short_one():
    def compared(tp, count, predicted):
        return [
            (Point(**USUAL | {"tp": tp, "tpot_mean_ms": 10}), Prediction(0, predicted, *[0] * 5))
        ] * count

    [scored] = score(compared(2, 80, 9) + compared(4, 8, 12) + compared(8, 8, 13)).values()
    assert scored == pytest.approx((96, 0.2, 0.3, 0.2))


def test_the_shipped_profiles_meet_the_targets_on_the_published_runs(public_data):
    """These rows were in the fit; `fleetplan refit` gives the figures for rows left out."""
    result = predict_file(public_data / "measurements/serving.csv")
    assert result.predicted == len(result.rows)

    def within(metric, median, p90, model="", **wanted):
        found = score(
            (row.point, row.prediction)
            for row in result.rows
            if model in row.point.model.replace("70b", "70B")
            and all(getattr(row.point, k) == v for k, v in wanted.items())
        )[metric]
        return found.median <= median and found.p90 <= p90

    assert within("tpot_mean_ms", 0.05, 0.15, "70B", engine="vllm")
    assert within("ttft_mean_ms", 0.12, 0.30, "70B", engine="vllm")
    assert within("tpot_mean_ms", 0.10, 0.25, "70B", engine="trtllm", load_kind="concurrency")
    assert within("output_tok_s", 0.08, 0.20, "70B", load_kind="offline")
    assert within("output_tok_s", 0.08, 0.20, "405B")
    assert within("output_tok_s", 0.10, 0.20, load=1)
    assert within("tpot_mean_ms", 0.15, 0.40, "gpt-oss")
    assert within("tpot_mean_ms", 0.15, 0.40, "235B")
    assert within("output_tok_s", 0.20, 0.20, gpu="h100-nvl")


def test_the_margin_covers_the_published_tails(public_data):
    """These rows were in the fit too."""
    rows = predict_file(public_data / "measurements/serving-tails.csv").rows
    rows = [row for row in rows if row.prediction and "FLAG:" not in row.point.notes]
    open_loop = [row for row in rows if row.point.load_kind == "rate"]
    assert score((row.point, row.prediction) for row in open_loop)["tpot_p99_ms"].median <= 0.07
    for metric, measured in (("tpot_p99_ms", rows), ("ttft_p99_ms", open_loop)):
        pairs = [(getattr(row.safe, metric), row.point.measured(metric)) for row in measured]
        ratios = [safe / real for safe, real in pairs if real and safe > 0]
        assert len(ratios) > 100 and median(ratios) <= 1.2
        assert sum(ratio >= 1 for ratio in ratios) >= 0.85 * len(ratios)
