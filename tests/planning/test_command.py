"""`fleetplan plan` and `verify` as people run them, also when things go wrong."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pulp
import pytest

from small_fleets import CHAT, VALUES

NODE_COST = 2 * 3 * 2190
DEAF_COMMAND = """
import hashlib, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
from fleetplan.cli.process import run
run(lambda: print("working", flush=True) or hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1))
"""


@pytest.fixture
def scenario(tmp_path):
    path = tmp_path / "job.yaml"
    path.write_text(json.dumps(VALUES | {"bands": [CHAT]}, indent=1))
    return path


def planned(cli, scenario, *overrides, code=0):
    outcome = cli("plan", scenario, "--json", *(f"--set={each}" for each in overrides))
    assert outcome.code == code, outcome.err
    return json.loads(outcome.out)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_plan_is_written_beside_its_reports_and_verifies_from_its_file_alone(cli, scenario):
    plan = planned(cli, scenario)
    assert json.loads(Path("outputs/job/plan.json").read_text()) == plan
    assert {"report.html", "plan.xlsx", "orders.csv"} <= set(files_in(Path("outputs/job")))
    scenario.unlink()
    verified = json.loads(cli("verify", "outputs/job/plan.json", "--json", "--seed", 3).out)
    assert verified["pass"]
    assert {check["state"] for check in verified["checks"]} == {"healthy", "degraded"}


def test_a_plan_fails_its_replay_at_three_times_the_traffic(cli, scenario):
    planned(cli, scenario)
    outcome = cli("verify", "outputs/job/plan.json", "--set", "bands.chat.peak_rps=60")
    assert outcome.code == 3
    assert "FAILS" in outcome.out


def test_an_slo_that_nothing_meets_names_the_nearest_and_keeps_the_last_plan(cli, scenario):
    planned(cli, scenario)
    before = files_in(Path("outputs/job"))
    plan = planned(cli, scenario, "bands.chat.slo.ttft_ms=5", code=3)
    assert plan["status"] == "infeasible"
    assert "chat cannot meet its p90 TTFT of 5 ms: the nearest is" in plan["reasons"][0]
    assert "pair in fp8 at TP1" in plan["reasons"][0]
    assert files_in(Path("outputs/job")).items() > before.items()


def test_a_model_that_nothing_holds_says_so(cli, scenario):
    plan = planned(cli, scenario, "model=meta-llama/Llama-3.1-405B-Instruct", code=3)
    assert "fits on nothing offered" in plan["reasons"][0]
    assert [rejection["cause"] for rejection in plan["rejected"]] == ["memory"]


def test_too_few_nodes_says_how_many_are_missing(cli, scenario):
    needed = planned(cli, scenario, "bands.chat.peak_rps=100")["periods"][0]["nodes"]["pair"]
    plan = planned(cli, scenario, "bands.chat.peak_rps=100", "node_types.pair.max_nodes=2", code=3)
    assert f"max_nodes of 2 nodes is {needed - 2} nodes short" in plan["reasons"][0]


def test_no_traffic_needs_no_nodes(cli, scenario):
    plan = planned(cli, scenario, "bands.chat.peak_rps=0")
    assert (plan["status"], plan["cost"]["total"], plan["orders"]) == ("optimal", 0, [])


def test_one_request_a_day_needs_a_replica_and_its_cover(cli, scenario):
    period = planned(cli, scenario, f"bands.chat.peak_rps={1 / 86400:.8f}")["periods"][0]
    assert (period["nodes"], period["gpus_used"]) == ({"pair": 2}, 2)


def test_a_million_requests_a_second_take_nodes_in_proportion(cli, scenario):
    thousands, million = (
        planned(cli, scenario, f"bands.chat.peak_rps={rps}")["cost"]["total"]
        for rps in (10**4, 10**6)
    )
    assert million == pytest.approx(
        100 * thousands, abs=100 * 2 * NODE_COST
    )  # a spare, and rounding


def test_at_the_time_limit_the_fleet_is_replayed_and_its_gap_is_true(cli, scenario):
    best = planned(cli, scenario, "tp=[1, 2]", "bands.chat.peak_rps=70")["cost"]["total"]
    arguments = "--set", "tp=[1, 2]", "--set", "bands.chat.peak_rps=70", "--time-limit", 0
    hurried = json.loads(cli("plan", scenario, "--json", *arguments).out)
    assert hurried["cost"]["lower_bound"] <= best <= hurried["cost"]["total"]
    assert (hurried["status"] == "optimal") == (hurried["cost"]["gap"] == 0)
    assert all(check["pass"] for check in hurried["periods"][0]["checks"])


@pytest.mark.filterwarnings("ignore:PULP_CBC_CMD")
def test_the_exported_model_solves_to_the_plans_cost(cli, scenario):
    assert cli("plan", scenario, "--export-model", "model.mps").code == 0
    assert cli("plan", scenario, "--export-model", "model.lp").code == 0
    _, model = pulp.LpProblem.fromMPS("model.mps")
    model.solve(pulp.PULP_CBC_CMD(msg=False))
    assert model.objective.value() == pytest.approx(planned(cli, scenario)["cost"]["total"])
    assert "Minimize" in Path("model.lp").read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "plan.json:"),
        (lambda text: text.replace("fleetplan.plan/1", "fleetplan.plan/2"), "upgrade fleetplan"),
        (lambda text: "", "plan.json"),
    ],
)
@pytest.mark.parametrize("command", ["verify", "report", "drill", "export"])
def test_a_truncated_or_newer_plan_is_refused_in_words(cli, scenario, command, damage, message):
    planned(cli, scenario)
    path = Path("outputs/job/plan.json")
    path.write_text(damage(path.read_text()))
    outcome = cli(command, path)
    assert outcome.code == 2
    assert message in outcome.err


def test_a_full_disk_leaves_the_last_plan_whole(cli, scenario, monkeypatch):
    planned(cli, scenario)
    before, room = files_in(Path("outputs/job")), iter(range(3))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    outcome = cli("plan", scenario, "--set", "bands.chat.peak_rps=70")
    assert outcome.code == 2
    assert "No space left" in outcome.err
    assert files_in(Path("outputs/job")) == before


def test_an_output_folder_that_cannot_be_made_is_refused(cli, scenario):
    outcome = cli("plan", scenario, "-o", scenario / "below a file")
    assert outcome.code == 2
    assert "cannot be written" in outcome.err


def test_ctrl_c_stops_a_command_that_is_deaf_to_it():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", DEAF_COMMAND], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert process.stderr.read().strip() == b"Stopped."


def test_what_a_native_library_prints_goes_to_standard_error():
    program = "import os; from fleetplan.cli.process import run; "
    program += "run(lambda: os.write(1, b'noise') and print('answer'))"
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("answer\n", "noise")


def test_a_plan_with_no_fleet_is_explained_by_its_reasons(cli, scenario):
    (reason,) = planned(cli, scenario, "bands.chat.slo.ttft_ms=5", code=3)["reasons"]
    code, out, _ = cli("explain", "outputs/job/plan.json", "--json")
    assert (code, json.loads(out)["planned"]["reasons"]) == (3, [reason])
    assert "cannot meet its p90 TTFT" in cli("explain", "outputs/job/plan.json").out
