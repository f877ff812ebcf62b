"""Benchmarks of a server that speculates, in `predict` and `calibrate`."""

import json
from dataclasses import replace

import pytest
from pytest import approx

from fleetplan.calibration.calibration import calibrate
from fleetplan.calibration.draft_settings import drafts_of
from fleetplan.calibration.points import Point
from fleetplan.calibration.results.files import read_runs
from fleetplan.calibration.trial_builder import TrialBuilder
from replicas import LLAMA_8B, margin_of, replica_of
from tool_results import SGLANG, VLLM, as_csv, saved

SERVER = {"model": LLAMA_8B, "gpu": "h100-sxm", "weights": "fp16", "tp": 1}
POINT = SERVER | {"load_kind": "concurrency", "load": 1, "input_tokens": 600, "output_tokens": 400}
EAGLE = {"spec_method": "eagle3", "draft_tokens": 3, "acceptance_length": 2.5}
LENGTH = {"spec_decode_acceptance_length": 2.5}


@pytest.mark.parametrize(
    ("result", "method", "length"),
    [
        (VLLM | LENGTH | {"spec_decode_acceptance_rate": 50}, None, 2.5),
        (VLLM | LENGTH | {"spec_decode_per_position_acceptance_rates": [0.7, 0.5, 0.3]}, None, 2.5),
        (
            VLLM | LENGTH | {"spec_decode_draft_tokens": 300, "spec_decode_num_drafts": 100},
            None,
            2.5,
        ),
        (
            VLLM
            | {"mean_itl_ms": 30, "fleetplan_spec_method": "mtp", "fleetplan_draft_tokens": "3"},
            "mtp",
            2.5,
        ),
        (
            VLLM
            | LENGTH
            | {"mean_itl_ms": 15}
            | {"speculative_config": '{"method": "ngram", "num_speculative_tokens": 3}'},
            "ngram",
            1.25,
        ),
        (
            SGLANG
            | {"accept_length": 2.5}
            | {"server_info": {"speculative_algorithm": "EAGLE3", "speculative_num_steps": 3}},
            "eagle3",
            2.5,
        ),
    ],
)
def test_acceptance_and_the_draft_length_are_read_from_what_each_tool_records(
    tmp_path, result, method, length
):
    found = drafts_of(read_runs(saved(tmp_path, result))[0], {})
    assert (found.get("spec_method"), int(found["draft_tokens"])) == (method, 3)
    assert found["acceptance_length"] == length


def test_without_the_method_such_runs_are_left_out_and_their_acceptance_is_told(cli, tmp_path):
    saved(tmp_path, VLLM | LENGTH | {"spec_decode_acceptance_rate": 50})
    outcome = cli("calibrate", "result", "-o", "ours.yaml")
    assert outcome.code == 2 and "acceptance length is 2.5 at a draft length of 3" in outcome.err


def test_predict_divides_a_longer_step_by_the_acceptance_length(cli, tmp_path):
    off = {"spec_method": "none", "draft_tokens": "", "acceptance_length": 1}
    kinds = [off, EAGLE | {"acceptance_length": 1}, EAGLE, EAGLE | {"acceptance_length": ""}]
    texts = [as_csv(POINT | kind).splitlines() for kind in kinds]
    (tmp_path / "points.csv").write_text("\n".join([texts[0][0], *(text[1] for text in texts)]))
    plain, none, good, unknown = json.loads(cli("predict", "points.csv", "--json").out)["rows"]
    step_ms = none["pred_tpot_mean_ms"]
    assert 1.2 < step_ms / plain["pred_tpot_mean_ms"] < 1.7
    assert good["pred_tpot_mean_ms"] == approx(step_ms / 2.5, rel=0.1)
    assert (
        good["evidence"] == "extrapolated" and "needs its acceptance_length" in unknown["pred_note"]
    )


def test_such_runs_vouch_for_speculating_pools_alone_and_move_no_coefficient(tmp_path):
    files = []
    for load in (4, 8, 16, 32):
        point = POINT | EAGLE | {"load": load}
        slower_ms = 1.3 * TrialBuilder(tmp_path).trial(Point(**point)).predict().tpot_mean_ms
        files.append(saved(tmp_path, as_csv(point | {"tpot_mean_ms": slower_ms}), f"{load}.csv"))
    result = calibrate(files)
    assert result.profile.timing == result.shipped.timing
    assert [acceptance[1:] for acceptance in result.acceptances] == [("eagle3", 3, 2.5, 2.5)]

    def margin(method, draft_tokens):
        speculative = {"method": method, "draft_tokens": 3}
        replica = replica_of(LLAMA_8B, profile=result.profile, speculative=speculative)
        return margin_of(replace(replica, draft_tokens=draft_tokens), (600, 400))

    evidence, slowdown, *_ = margin("eagle3", 3)
    assert evidence == "calibrated" and 0.3 <= slowdown <= 0.33
    assert margin("eagle3", 0) == margin_of(replica_of(LLAMA_8B), (600, 400))
    assert margin("ngram", 3).evidence == "extrapolated"
