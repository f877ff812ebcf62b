"""A plan works from wherever it is taken, as long as its log is the one that it was made from."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import fleetplan
from small_fleets import CHAT, VALUES, small_scenario, write_fleet

LOG = "arrived_at,num_prefill_tokens,num_decode_tokens\n" + "".join(
    f"{second * 0.3719:.4f},{500 + second % 7},16\n" for second in range(300)
)
BAND = {"name": "chat", "trace": "logs/day.csv", "slo": {"percentile": 90, "ttft_ms": 300}}
LLAMA_8B = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 32,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
}


@pytest.fixture
def moved(cli):
    """The plan of a project that was then renamed."""
    Path("old/logs").mkdir(parents=True)
    Path("old/logs/day.csv").write_text(LOG)
    fleet = write_fleet(Path("old"), small_scenario(), 2)
    Path("old/job.yaml").write_text(
        json.dumps(VALUES | {"bands": [BAND], "current_fleet": fleet.name})
    )
    assert cli("plan", "old/job.yaml", "-o", "old/outputs/job").code == 0
    Path("old").rename("new")
    return Path("new/outputs/job/plan.json")


@pytest.mark.parametrize("command", ["verify", "explain", "export"])
def test_a_moved_project_needs_no_mending(cli, moved, command):
    outcome = cli(command, moved)
    assert outcome.code == 0, outcome.err


def test_a_plan_sent_alone_asks_for_its_log_and_takes_only_the_right_one(cli, moved):
    Path("sent").mkdir()
    shutil.copy(moved, "sent")
    assert cli("report", "sent/plan.json").code == 0
    assert "put it beside plan.json" in cli("verify", "sent/plan.json").err
    Path("sent/day.csv").write_text(LOG.replace("503", "903"))
    assert "checksum differs" in cli("verify", "sent/plan.json").err
    Path("sent/day.csv").write_text(LOG)
    assert cli("verify", "sent/plan.json").code == 0


def test_a_move_is_no_change_of_inputs(cli, moved):
    assert cli("plan", "new/job.yaml", "-o", "again").code == 0
    assert not json.loads(cli("diff", moved, "again/plan.json", "--json").out)["changed"]


def test_no_output_holds_a_path_of_the_machine(cli, tmp_path):
    Path("logs").mkdir()
    Path("logs/day.csv").write_text(LOG)
    for folder in ("a/llama", "b/llama"):
        Path(folder).mkdir(parents=True)
        Path(folder, "config.json").write_text(json.dumps(LLAMA_8B))
    fleet = write_fleet(tmp_path, small_scenario(), 2)
    bands = [BAND, CHAT | {"name": "other", "model": str(tmp_path / "b/llama")}]
    precision = {"name": "fp8", "checkpoint": "/models/llama-fp8"}
    paths = {"model": str(tmp_path / "a/llama"), "current_fleet": str(fleet)}
    Path("job.yaml").write_text(
        json.dumps(VALUES | paths | {"bands": bands, "precisions": [precision]})
    )
    printed = cli("plan", tmp_path / "job.yaml", "-o", "out", "--json").out
    assert json.loads(printed) == json.loads(Path("out/plan.json").read_text())
    in_memory = fleetplan.plan("job.yaml")
    fleetplan.report(in_memory, "out/again")
    fleetplan.export(in_memory).write("out/deploy")
    for path in filter(Path.is_file, Path("out").rglob("*")):
        is_workbook = path.suffix == ".xlsx"
        content = zipfile.Path(path, "xl/sharedStrings.xml") if is_workbook else path
        assert tmp_path.name.encode() not in content.read_bytes().replace(b"\\", b""), path
    stored = json.loads(printed)["scenario"]
    assert stored["bands"][0]["trace"]["file"] == "../logs/day.csv"
    assert stored["current_fleet"] == "../fleet.json"
    assert stored["precisions"][0]["checkpoint"] == "/models/llama-fp8"
    assert stored["model"]["name"] != stored["bands"][1]["model"]["name"]
    assert not fleetplan.diff(in_memory, "out/plan.json").changed
    assert cli("verify", "out/plan.json").code == 0


def test_a_loaded_plan_outlasts_a_change_of_directory(moved, tmp_path_factory, monkeypatch):
    plan = fleetplan.load_plan(moved)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert fleetplan.verify(plan).passed
    fleetplan.write_plan(plan, "copy")
    assert fleetplan.verify("copy/plan.json").passed


def test_a_plan_that_was_replaced_still_works(cli, moved):
    assert cli("plan", "new/job.yaml", "-o", moved.parent, "--set", "name=Later").code == 0
    (kept,) = (moved.parent / "earlier").iterdir()
    assert [cli(command, kept).code for command in ("verify", "report")] == [0, 0]
    assert Path(fleetplan.load_plan(kept).scenario.current_fleet).samefile("new/fleet.json")


@pytest.mark.parametrize("path", ["/home/someone/old/logs/day.csv", r"C:\old\logs\day.csv"])
def test_a_plan_with_an_absolute_path_finds_its_moved_log(cli, moved, path):
    stored = json.loads(moved.read_text())
    stored["scenario"]["bands"][0]["trace"]["file"] = path
    moved.write_text(json.dumps(stored))
    assert cli("verify", moved).code == 0


def test_the_log_beside_a_plan_wins_over_another_at_its_stated_path(cli, moved):
    Path("new/logs/day.csv").write_text(LOG.replace("503", "903"))
    (moved.parent / "day.csv").write_text(LOG)
    assert cli("verify", moved).code == 0
