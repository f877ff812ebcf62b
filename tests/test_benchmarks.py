"""The benchmarks run outside CI, so this keeps their searches sound and in step with the code."""

import importlib
from itertools import product
from pathlib import Path

import pytest

import fleetplan
from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
QUICK_SEED = 11  # three bands, with holdings, offers and both kinds of refusal
BUDGET = 2048  # tokens; one budget for both searches keeps the test short


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.fixture
def quality(script, monkeypatch, tmp_path):
    module = script("quality")
    monkeypatch.setattr(module, "FOLDER", tmp_path)
    monkeypatch.setattr(module, "RESULTS", tmp_path / "results.jsonl")
    monkeypatch.setattr(module, "VERIFY_LENGTH", 1)
    return module


@pytest.mark.parametrize(
    "name", ["speed", "simulator_job", "peer_replay", "quality", "engine_commands"]
)
def test_scripts_import(script, name):
    assert script(name).__doc__


def test_galloping_finds_the_fewest_from_any_guess(script):
    fewest = script("trial_pools").fewest
    for most, needed, guess in product(range(12), range(1, 14), range(-1, 15)):
        assert fewest(needed.__le__, most, guess) == (needed if needed <= most else None)


def test_groupings_are_all_the_partitions(script):
    groupings = script("exhaustive").groupings
    assert [len(set(groupings(tuple("abcd"[:n])))) for n in range(1, 5)] == [1, 2, 5, 15]


def test_every_scenario_of_the_study_loads(quality):
    for seed in range(quality.SCENARIOS):
        assert quality.Trial(seed, search_cpu_s=0).scenario.bands


def test_reference_exposes_a_plan_that_is_too_dear(quality, script, monkeypatch):
    """Told that the plan costs more than it does, it finds the true cost with no planner's help."""
    trial = quality.Trial(QUICK_SEED, search_cpu_s=float("inf"))
    path = quality.write_scenario(QUICK_SEED, trial.folder)
    trial.scenario = fleetplan.load_scenario(path, [f"engine.max_num_batched_tokens={BUDGET}"])
    monkeypatch.setattr(script("trial_pools"), "BUDGETS", (BUDGET,))
    planned = quality.run_stage(trial, "plan")
    assert planned["passed"]
    assert {"holdings", "offers"} <= set(planned["features"])
    plan = fleetplan.load_plan(path := trial.folder / "plan.json")
    dearer = plan.cost.model_copy(update={"total": 1.5 * plan.cost.total})
    path.write_text(plan.model_copy(update={"cost": dearer}).to_json())
    monkeypatch.delattr(Candidates, "for_load")
    monkeypatch.delattr(Candidate, "_budgets")
    monkeypatch.delattr(Candidate, "ceiling")

    found = trial.reference()

    assert found["cost"] == pytest.approx(planned["cost"])
    assert found["passed"]
    stages = {"plan": planned | {"cost": dearer.total}, "reference": found}
    remarks = list(script("quality_tables")._remarks(stages))
    assert remarks == ["the reference saves 33.3%, with a fleet that passes `verify`"]


def test_reference_gives_up_when_out_of_time(quality):
    trial = quality.Trial(seed=2, search_cpu_s=0)
    planned = trial.plan()
    assert trial.reference() == {"searched_up_to": planned["cost"], "finished": False}


def test_every_baseline_finds_a_fleet(quality):
    assert quality.Trial(seed=2, search_cpu_s=0).baselines().keys() == quality.BASELINES.keys()
