"""The benchmarks run outside CI, so this keeps their searches sound and in step with the code."""

import importlib
from itertools import product
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.mark.parametrize("name", ["speed", "simulator_job", "peer_replay"])
def test_scripts_import(script, name):
    assert script(name).__doc__


def test_galloping_finds_the_fewest_from_any_guess(script):
    fewest = script("trial_pools").fewest
    for most, needed, guess in product(range(12), range(1, 14), range(-1, 15)):
        assert fewest(needed.__le__, most, guess) == (needed if needed <= most else None)


def test_exhaustive_search_meets_the_plan_and_finds_nothing_below_it(script, monkeypatch, tmp_path):
    quality = script("quality")
    monkeypatch.setattr(quality, "FOLDER", tmp_path)
    monkeypatch.setattr(quality, "VERIFY_LENGTH", 1)
    trial = quality.Trial(seed=1, search_cpu_s=float("inf"))
    planned = trial.plan()
    assert planned["passed"]
    assert trial.search(finer=False)["cost"] == pytest.approx(sum(planned["costs"]))
