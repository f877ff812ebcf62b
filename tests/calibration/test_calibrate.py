import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from fleetplan import prediction_errors
from fleetplan.calibration.calibration import calibrate
from fleetplan.calibration.margins import needed_slowdown
from fleetplan.calibration.points import METRICS, Point
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.catalog import load_profile, shipped_profile
from fleetplan.errors import InputError
from fleetplan.replica import step_time
from replicas import LLAMA_8B, LLAMA_70B, margin_of, replica_of

DEPLOYMENT = {"model": LLAMA_70B, "gpu": "h100-sxm", "weights": "fp8-kv8", "tp": 2}
JOB = {"load_kind": "concurrency", "input_tokens": 1000, "output_tokens": 100, "length_cv": 0.2}
LOG = """\
INFO non-default args: {{'model': 'x', 'gpu_memory_utilization': 0.95}}
INFO Initializing a V1 LLM engine (v0.19.0) with config: \
model='someone/Llama-3.1-8B-Instruct-FP8', \
tokenizer='y', tensor_parallel_size=1, pipeline_parallel_size=1, kv_cache_dtype=auto
INFO Model loading took {weights} GiB memory and 5 seconds
INFO GPU KV cache size: {tokens} tokens
"""


def measured(slowdown, **changes):
    """A row as a deployment that is this much slower than the shipped profile would give it."""
    values = DEPLOYMENT | JOB | changes
    trial = TrialBuilder(Path()).trial(Point(**values))
    return values | dict(zip(METRICS, trial.predict(trial.server(None, slowdown)), strict=False))


def write(path, rows):
    with path.open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def slower(tmp_path_factory):
    rows = [measured(0.25, load=load) for load in (2, 4, 8, 32, 64)]
    return calibrate([write(tmp_path_factory.mktemp("runs") / "runs.csv", rows)])


def test_five_points_find_a_slower_deployment(slower):
    assert slower.scores["before"]["tpot_mean_ms"].bias == pytest.approx(-0.2, abs=0.01)
    assert slower.scores["after"]["tpot_mean_ms"].p90 < 0.05
    unseen = TrialBuilder(Path(), slower.profile).trial(
        Point(**measured(0.25, load=16, input_tokens=3000))
    )
    assert unseen.predict().tpot_mean_ms == pytest.approx(unseen.point.tpot_mean_ms, rel=0.06)


def test_other_models_move_a_little_the_same_way(slower):
    before, after = (
        step_time(replica_of(LLAMA_8B, profile=p), 4096) for p in (None, slower.profile)
    )
    for tokens in (1, 64, 4096):
        assert 1 < after.by_tokens_s[tokens] / before.by_tokens_s[tokens] < 1.1


def test_only_what_ran_is_marked_calibrated(slower):
    def kind(model=LLAMA_70B, precision="fp8-kv8", tp=2, gpu="h100-sxm", prompt=1000):
        replica = replica_of(model, precision, tp, gpu, profile=slower.profile)
        return margin_of(replica, (prompt, 100)).evidence

    assert kind() == "calibrated"
    others = [
        kind(tp=4),
        kind(prompt=4000),
        kind(precision="fp8"),
        kind(LLAMA_8B),
        kind(gpu="h200"),
    ]
    assert set(others) == {"validated"}


def test_runs_vouch_for_no_larger_batch_or_smaller_budget_than_their_own(slower):
    def margin(budget=8192, **point):
        engine = {"profile": slower.profile, "max_num_batched_tokens": budget}
        return margin_of(replica_of(LLAMA_70B, "fp8-kv8", 2, **engine), **point)

    assert margin(sequences=64).evidence == "calibrated"
    assert margin(sequences=128).evidence == margin(2048).evidence == "validated"
    assert margin(512).evidence == margin(saturation=0.95).evidence == "extrapolated"
    assert margin().slowdown < margin(sequences=128).slowdown


def test_a_left_out_point_has_no_say_in_its_own_prediction(tmp_path):
    rows = [measured(0, load=load) for load in (4, 8, 16)] + [measured(0.4, load=64)]
    result = calibrate([write(tmp_path / "runs.csv", rows)])
    after, fitted = (result.scores[stage]["tpot_mean_ms"].p90 for stage in ("after", "fitted"))
    assert after == pytest.approx(1 - 1 / 1.4, abs=0.02) and fitted < after - 0.05
    assert result.profile.calibrated[0].margin == pytest.approx(0.4, abs=0.03)


def test_five_published_points_improve_their_sweep_and_spare_the_rest(public_data, tmp_path):
    """Qwen3-32B under vLLM at TP8, which the shipped profile misses by 6%."""
    runs = pd.read_csv(public_data / "measurements/serving.csv", dtype=str)
    sweep = runs.query("source == 'nvidia-aic' and engine == 'vllm' and weights == 'bf16'")
    sweep, others = sweep[sweep.tp == "8"], runs.query("source == 'inferencex'")
    five = sweep.iloc[[0, 7, 14, 21, 29]]
    five.to_csv(tmp_path / "five.csv", index=False)
    profile = calibrate([tmp_path / "five.csv"]).profile

    def error(points, profile=None):
        return (
            prediction_errors(points, profile).query("metric == 'tpot_mean_ms'")["median"].iloc[0]
        )

    assert error(sweep.drop(five.index), profile) < error(sweep.drop(five.index)) / 2
    assert error(others, profile) < error(others) + 0.05


def test_one_stream_vouches_for_no_pool(tmp_path):
    result = calibrate([write(tmp_path / "runs.csv", [measured(0.1, load=1)])])
    replica = replica_of(LLAMA_70B, "fp8-kv8", 2, profile=result.profile)
    assert any("nothing to test the fit on" in warning for warning in result.warnings)
    assert margin_of(replica).evidence == "validated"


def test_the_margin_is_a_slowdown_of_the_step_and_not_of_the_latency():
    """Near its limit, an open loop's TPOT grows much faster than its steps."""
    row = measured(0.2, load_kind="rate", load=8, requests=1000)
    trial = TrialBuilder(Path()).trial(Point(**row))
    assert row["tpot_mean_ms"] > 1.5 * trial.predict().tpot_mean_ms
    assert needed_slowdown(trial, shipped_profile("vllm")) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"tpot_mean_ms": 5}, "impossible.*reading the weights"),
        ({"ttft_mean_ms": 0.2}, "impossible.*peak FLOPs"),
        ({"output_tok_s": 9000}, "impossible: 90 req/s"),
        ({"weights": "fp16", "tp": 1}, "does not fit"),
        (dict.fromkeys(METRICS), "holds no measurement"),
    ],
)
def test_what_cannot_be_true_is_refused_on_its_line(tmp_path, changes, said):
    rows = [measured(0, load=4), measured(0, load=8) | changes]
    with pytest.raises(InputError, match=f"runs.csv:3: .*{said}"):
        calibrate([write(tmp_path / "runs.csv", rows)])


def test_a_forgotten_replica_is_refused_and_a_stated_one_fits(cli, public_data, tmp_path):
    [result] = (public_data / "bench-outputs").glob("vllm_*")
    command = ("calibrate", result, "--gpu", "h100-sxm", "--precision", "fp16", "--tp", 1)
    refused = cli(*command, "-o", "ours.yaml")
    assert refused.code == 2 and "replicas" in refused.err
    assert not (tmp_path / "ours.yaml").exists()
    errors = json.loads(cli(*command, "--replicas", 2, "-o", "ours.yaml", "--json").out)["errors"]
    assert errors["fitted"]["tpot_mean_ms"]["median"] < errors["before"]["tpot_mean_ms"]["median"]


def test_the_written_profile_changes_predictions(cli, tmp_path):
    write(tmp_path / "runs.csv", [measured(0.25, load=load) for load in (4, 32)])
    outcome = cli("calibrate", "runs.csv", "-o", "ours.yaml", "--engine-version", "0.30.1")
    assert "after, each point left out" in outcome.out
    assert load_profile(tmp_path / "ours.yaml").version == "0.30.1"
    errors = json.loads(cli("predict", "runs.csv", "--profile", "ours.yaml", "--json").out)[
        "errors"
    ]
    assert errors["all"]["all"]["tpot_mean_ms"]["median"] < 0.05


def test_a_start_up_log_corrects_the_memory(cli, tmp_path):
    (tmp_path / "start.log").write_text(LOG.format(weights=8.49, tokens="512,000"))
    assert cli("calibrate", "start.log", "--gpu", "h100", "-o", "ours.yaml").code == 0
    fit = cli(
        *("fit", "--model", LLAMA_8B, "--gpu", "h100", "--precision", "fp8", "--json"),
        *("--profile", "ours.yaml", "--gpu-memory-utilization", 0.95),
    )
    assert json.loads(fit.out)["kv_tokens"] == pytest.approx(512_000, abs=16)


@pytest.mark.parametrize(
    ("weights", "tokens", "said"),
    [(8.49, "900,000", "impossible"), (30, "100,000", "no precision"), (8.49, "9,000", "settings")],
)
def test_a_log_that_cannot_be_of_this_replica_is_refused(tmp_path, weights, tokens, said):
    (tmp_path / "start.log").write_text(LOG.format(weights=weights, tokens=tokens))
    with pytest.raises(InputError, match=said):
        calibrate([tmp_path / "start.log"], {"gpu": "h100"})


def test_published_logs_need_no_flags(public_data):
    result = calibrate(sorted((public_data / "startup-logs").iterdir()))
    found = [
        (log.kv_tokens, log.replica.precision.weights, log.replica.tp) for log in result.startups
    ]
    assert found == [(244_304, "fp8", 2), (19_920, "bf16", 2)]


def test_refit_recovers_the_runs_and_writes_a_profile_and_a_plot(cli, tmp_path):
    rows = [measured(0, load=load, tp=tp) for tp in (2, 4, 8) for load in (4, 8, 16, 32)]
    outcome = cli(
        "refit", write(tmp_path / "runs.csv", rows), "-o", "new", "--plot", "plot.svg", "--json"
    )
    profile = load_profile(tmp_path / "new/vllm.yaml")
    assert json.loads(outcome.out)["errors"]["all of vllm"]["tpot_mean_ms"]["p90"] < 0.05
    assert [(runs.points, runs.tp) for runs in profile.published] == [(12, (2, 4, 8))]
    for row in rows:
        predicted = TrialBuilder(Path(), profile).trial(Point(**row)).predict()
        assert predicted.tpot_mean_ms == pytest.approx(row["tpot_mean_ms"], rel=0.04)
    assert (tmp_path / "plot.svg").read_text(encoding="utf-8").count("h0") == 3 * 12
