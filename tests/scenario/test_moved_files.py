"""A plan works from wherever it is taken, as long as its log is the one that it was made from."""

import json
import shutil
from pathlib import Path

import pytest

from small_fleets import VALUES, small_scenario, write_fleet

LOG = "arrived_at,num_prefill_tokens,num_decode_tokens\n" + "".join(
    f"{second * 0.3719:.4f},{500 + second % 7},16\n" for second in range(300)
)
BAND = {"name": "chat", "trace": "logs/day.csv", "slo": {"percentile": 90, "ttft_ms": 300}}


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
