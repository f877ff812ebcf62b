"""A command's exit code and JSON do not depend on where its output goes."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import fleetplan
from fleetplan.cli import progress
from small_fleets import CHAT, VALUES, small_scenario

COMMAND = [sys.executable, "-c", "from fleetplan.cli import main; main()"]
DOES_NOT_FIT = [*COMMAND, "fit", "--model", "Llama-3.3-70B-Instruct", "--gpu", "l40s"]


def test_a_reader_that_has_left_does_not_change_the_answer():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        finished = subprocess.run(DOES_NOT_FIT, stdout=pipe, stderr=subprocess.PIPE)
    assert (finished.returncode, finished.stderr) == (3, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_an_error_in_words():
    with Path("/dev/full").open("w") as full:
        finished = subprocess.run(DOES_NOT_FIT, stdout=full, stderr=subprocess.PIPE, text=True)
    assert finished.returncode == 2
    assert finished.stderr.splitlines() == [
        "error: standard output: cannot be written: No space left on device"
    ]


@pytest.mark.parametrize("closed", ["stdout", "stderr"])
def test_a_plan_needs_neither_stream(cli, monkeypatch, closed):
    Path("job.yaml").write_text(json.dumps(VALUES | {"bands": [CHAT]}))
    monkeypatch.setattr(sys, closed, None)
    assert cli("plan", "job.yaml").code == 0
    getattr(sys, closed).close()


def test_a_plans_json_is_ascii_so_that_every_locale_can_print_it(cli):
    Path("job.yaml").write_text(json.dumps(VALUES | {"name": "Café 日本", "bands": [CHAT]}))
    printed = cli("plan", "job.yaml", "--json").out
    assert printed.isascii()
    assert json.loads(printed)["scenario"]["name"] == "Café 日本"


def test_long_work_shows_its_best_cost_on_a_pipe(monkeypatch):
    """The plan is held up at its replay until a line has told of it."""
    lines, seen = [], threading.Event()
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)

    def echo(line, err):
        lines.append(line)
        if "Replaying" in line:
            seen.set()

    monkeypatch.setattr(progress.typer, "echo", echo)
    with progress.searching() as options:

        def show(stage, done):
            options.on_progress(stage, done)
            assert "Replaying" not in stage or seen.wait(60)

        plan = fleetplan.plan(small_scenario(), options=fleetplan.Options(on_progress=show))
    assert any(f"(best so far USD {plan.cost.total:,.0f}, gap 0.0%)" in line for line in lines)
