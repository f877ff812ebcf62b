"""Every guide's commands, run by a shell in a scratch copy, as a reader would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))


def script_of(page):
    """Its shell blocks. A command must succeed, unless it ends in `# exits with N`."""
    blocks = re.findall(r"^```(?:sh|shell|bash)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    expecting = r"status=0; \1 || status=$?; test $status = \2"
    return re.sub(r"(?m)^(.*\S) +# exits with (\d)$", expecting, "".join(blocks))


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guides_commands_run_and_its_links_lead_somewhere(guide, tmp_path):
    page = guide.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page)
    assert [link for link in links if not (guide.parent / link).exists()] == []
    script = script_of(page)
    assert "fleetplan " in script
    shutil.copytree(ROOT / "scenarios", tmp_path / "scenarios")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_example_log_is_what_its_script_makes():
    made = subprocess.check_output([sys.executable, ROOT / "scenarios/make_requests.py"], text=True)
    assert made.splitlines() == (ROOT / "scenarios/requests.csv").read_text().splitlines()
