"""The exported benchmark of a wide pool records its layout, for `calibrate` and `accept`."""

import pytest

import fleetplan
from fleetplan.calibration.readers import read_measurements
from fleetplan.calibration.trial_builder import TrialBuilder
from made_results import results_for, written
from small_fleets import small_scenario

PAIR = {"name": "pair", "gpu": "h100-sxm", "gpus": 2, "price_per_gpu_hour": 3, "fabric": "roce"}


@pytest.fixture(scope="module")
def plan():
    values = {"model": "Qwen3-30B-A3B", "tp": [2], "ep": [4], "node_types": [PAIR]}
    return fleetplan.plan(small_scenario(**values, engine={"max_num_batched_tokens": 2048}))


def test_calibrate_reads_the_layout_with_no_flag(plan, tmp_path):
    found = read_measurements(written(tmp_path, results_for(plan)), {})
    assert found.points and not found.skipped
    for placed in found.points:
        replica = TrialBuilder(tmp_path).trial(placed.point).replica
        assert (replica.tp, replica.ep, replica.nodes, replica.fabric) == (2, 4, 2, "roce")


@pytest.mark.parametrize(("key", "other"), [("ep", "8"), ("fabric", "infiniband")])
def test_accept_notices_another_layout(plan, tmp_path, key, other):
    def faults(**changes):
        results = {name: result | changes for name, result in results_for(plan).items()}
        runs = fleetplan.accept(plan, written(tmp_path, results)).runs
        return " ".join(fault for run in runs for fault in run.faults)

    assert f"its {key} was" not in faults()
    assert f"its {key} was '{other}'" in faults(**{f"fleetplan_{key}": other})
