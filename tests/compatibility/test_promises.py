"""What was released keeps working. See docs/compatibility.md."""

import json
from pathlib import Path

import pytest
import yaml

import fleetplan
from fleetplan.replica.launches import _kernels_us
from replicas import replica_of

V1 = Path(__file__).with_name("v1")
RELEASE_1_1 = sorted(Path(__file__).with_name("v1.1").iterdir())


def over(folders):
    return pytest.mark.parametrize("stored", folders, ids=lambda folder: folder.name)


def lost(stored, opened, path=""):
    """The places where what was opened differs from what was stored. It may hold more."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        return [p for key in stored for p in lost(stored[key], opened.get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(opened, list) and len(stored) == len(opened):
        return [p for n, one in enumerate(stored) for p in lost(one, opened[n], f"{path}[{n}]")]
    return [] if stored == opened else [path]


@over([V1, *RELEASE_1_1])
def test_a_stored_plan_opens_whole(stored):
    text = fleetplan.load_plan(stored / "plan.json").to_json()
    opened = json.loads(text.replace(f"{stored}/", ""))  # Opening makes its paths absolute.
    assert lost(json.loads((stored / "plan.json").read_text()), opened) == []


@over(RELEASE_1_1)
def test_a_scenario_of_release_1_1_means_what_it_meant(stored):
    planned = fleetplan.load_plan(stored / "plan.json").scenario.model_dump(mode="json")
    opened = fleetplan.load_scenario(stored / "scenario.yaml").model_dump(mode="json")
    assert lost(planned, opened) == []


def test_a_profile_of_release_1_1_opens_whole():
    stored = V1.with_name("v1.1") / "experts"
    opened = fleetplan.load_scenario(stored / "scenario.yaml").engine.profile
    written = yaml.safe_load((stored / "profile.yaml").read_text())
    assert lost(written, opened.model_dump(mode="json", by_alias=True)) == []


def test_a_version_1_scenario_and_its_profile_mean_what_they_meant():
    stored = json.loads((V1 / "plan.json").read_text())["scenario"]
    opened = fleetplan.load_scenario(V1 / "scenario.yaml").model_dump(mode="json", by_alias=True)
    # The scenario leaves this out, and the changelog says how its default has changed.
    assert lost(stored, opened) == [".routing.policy"]
    profile = yaml.safe_load((V1 / "profile.yaml").read_text())
    assert lost(profile, opened["engine"]["profile"]) == []


@over([folder for folder in (V1, *RELEASE_1_1) if (folder / "fleet.yaml").exists()])
def test_a_stored_fleet_file_is_replayed_as_written(stored):
    written = yaml.safe_load((stored / "fleet.yaml").read_text())
    replayed = fleetplan.verify(stored / "scenario.yaml", fleet=stored / "fleet.yaml").fleets[0]
    kept = {key: written[key] for key in ("period", "pools", "placement")}
    assert lost(kept, replayed.model_dump(mode="json")) == []


@over([V1, *RELEASE_1_1])
@pytest.mark.parametrize("command", ["report", "export", "diff"])
def test_the_commands_work_from_a_stored_plan(cli, stored, command):
    rest = [stored / "plan.json"] if command == "diff" else ["-o", "out"]
    assert cli(command, stored / "plan.json", *rest).code == 0


def test_the_users_of_a_version_1_plan_are_watched_at_the_rate_that_it_planned():
    plan = fleetplan.load_plan(V1 / "plan.json")
    band, *others = plan.scenario.bands
    users = {"peak_rps": None, "peak_concurrent_users": 10 * band.peak_rps, "think_time_s": 10.0}
    scenario = plan.scenario.model_copy(update={"bands": (band.model_copy(update=users), *others)})
    of_users = plan.model_copy(update={"scenario": scenario})
    alerts, usual = (fleetplan.export(one).files["alerts.yaml"] for one in (of_users, plan))
    assert alerts == usual


def test_a_version_1_profile_gains_no_time_that_it_was_not_fitted_with():
    """Its own coefficients already hold whatever latent attention took in its runs."""
    profile = fleetplan.load_scenario(V1 / "scenario.yaml").engine.profile
    replica = replica_of("DeepSeek-V3", tp=8, profile=profile)
    timing, model = replica.timing, replica.model
    per_layer_us = model.layers * timing.layer_us + model.expert_layers * timing.expert_layer_us
    assert _kernels_us(replica) == pytest.approx(per_layer_us)
