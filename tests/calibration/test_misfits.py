"""Runs that plain serving does not explain earn no mark, and move nothing."""

import json
from pathlib import Path

import pandas as pd
import pytest

from fleetplan.calibration.calibration import calibrate
from fleetplan.calibration.points import Point
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.catalog import load_profile, shipped_profile
from replicas import LLAMA_70B

RUN = {"model": LLAMA_70B, "gpu": "h100-sxm", "weights": "fp8-kv8", "tp": 2, "length_cv": 0.2}
RUN |= {"load_kind": "concurrency", "input_tokens": 500, "output_tokens": 60}


def sweep(factors, **changes):
    """Runs whose TPOT is, for each load, this many times the shipped profile's."""
    rows = [RUN | changes | {"load": load} for load in factors]
    return [
        row | {"tpot_mean_ms": factor * predicted(row).tpot_mean_ms}
        for row, factor in zip(rows, factors.values(), strict=True)
    ]


def predicted(row):
    return TrialBuilder(Path()).trial(Point(**row)).predict()


@pytest.fixture
def table(tmp_path):
    def write(rows):
        pd.DataFrame(rows).to_csv(tmp_path / "runs.csv", index=False)
        return tmp_path / "runs.csv"

    return write


ERRATIC = {4: 1, 8: 1.9, 16: 0.9, 32: 1.8, 48: 1}
STEADY = dict.fromkeys((4, 8, 16, 32), 1.15)


def test_a_bad_fit_leaves_the_shipped_profile_as_it_is(cli, table, tmp_path):
    rows = sweep(ERRATIC, engine_version="0.9.2")
    outcome = cli("calibrate", table(rows), "-o", "ours.yaml", "--json")
    assert load_profile(tmp_path / "ours.yaml") == shipped_profile("vllm")
    [misfit] = json.loads(outcome.out)["misfits"]
    assert "different servers" in misfit["likely_cause"] and "earns no mark" in outcome.err


def test_a_bad_class_has_no_say_in_a_good_ones_profile(table):
    alone = calibrate([table(sweep(STEADY))])
    beside = calibrate([table(sweep(ERRATIC, tp=4) + sweep(STEADY))])
    assert beside.profile == alone.profile and len(alone.profile.calibrated) == 1
    assert ["TP4" in misfit.subject for misfit in beside.misfits] == [True]


def test_classes_that_agree_each_earn_a_mark(table):
    result = calibrate([table(sweep(STEADY) + sweep(STEADY, tp=4))])
    assert [runs.tp for runs in result.profile.calibrated] == [(2,), (4,)]


def test_of_classes_that_no_one_fit_serves_the_stranger_goes(table):
    slow = sweep(dict.fromkeys(STEADY, 1.7), gpu="h200")
    result = calibrate([table(slow + sweep(dict.fromkeys(STEADY, 1)))])
    assert [runs.gpus for runs in result.profile.calibrated] == [("h100-sxm",)]
    assert "of its own" in result.misfits[0].cause


def test_cached_prompts_are_told_by_their_first_tokens(table):
    """The server computed 180 tokens of each prompt of 500, and the file does not say so."""
    rows = [RUN | {"load_kind": "rate", "load": rate, "requests": 200} for rate in (2, 4, 6)]
    for row in rows:
        real = predicted(row | {"input_tokens": 180})
        row |= {"input_tokens": 500, "ttft_mean_ms": real.ttft_mean_ms}
        row |= {"tpot_mean_ms": real.tpot_mean_ms}
    result = calibrate([table(rows)])
    assert not result.profile.calibrated and result.misfits[0].cause.startswith("prefix cache")


def test_unusually_fast_tokens_need_the_users_word(table):
    file = table(sweep(dict.fromkeys((8, 16, 32), 0.72), tp=8))
    [misfit] = calibrate([file]).misfits
    assert "speculative decoding" in misfit.cause and "--spec-method none" in misfit.cause
    assert calibrate([file], {"spec_method": "none", "prefix_hit_rate": 0}).profile.calibrated


def test_a_backlogs_first_tokens_say_nothing_of_caching(table):
    rows = sweep(dict.fromkeys((60, 90, 120), 1), load_kind="rate", requests=300)
    for row in rows:
        real = predicted(row)
        row |= {"ttft_mean_ms": 0.7 * real.ttft_mean_ms, "output_tok_s": real.output_tok_s}
    assert not calibrate([table(rows)]).misfits
