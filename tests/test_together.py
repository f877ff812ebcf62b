"""A few of the scenarios of benchmarks/together.py, which mix every feature."""

import importlib
from itertools import combinations
from pathlib import Path

import pytest

import fleetplan

QUICK_SEEDS = (46, 56, 70, 75)


@pytest.fixture
def together(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("together")


def test_every_scenario_loads_or_is_refused_by_name_and_every_pair_loads(together, tmp_path):
    loaded = []
    for seed in range(together.SCENARIOS):
        outcome = together.load_or_refuse(together.write_scenario(seed, tmp_path))
        if isinstance(outcome, fleetplan.Scenario):
            loaded.append(set(together.features_of(seed)))
    for pair in combinations(together.MAIN_FEATURES, 2):
        assert any(features.issuperset(pair) for features in loaded), pair


def test_a_refusal_for_another_reason_is_a_fault(together, tmp_path):
    path = together.write_scenario(0, tmp_path)
    assert str(together.load_or_refuse(path)) == "`engine.speculative.method` with trtllm"
    path.write_text(path.read_text().replace("quarters: 2", "quarters: many"))
    with pytest.raises(together.FaultError, match="without the names"):
        together.load_or_refuse(path)


def test_the_quick_seeds_have_every_main_feature(together):
    features = {feature for seed in QUICK_SEEDS for feature in together.features_of(seed)}
    assert features.issuperset(together.MAIN_FEATURES)


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_a_mixed_scenario_plans_verifies_renders_and_exports(together, tmp_path, seed):
    result = together.run(seed, tmp_path)
    assert result["outcome"] == "planned", result["detail"]
