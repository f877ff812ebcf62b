import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from fleetplan.cli import main
from fleetplan.loading import load_scenario

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
COMPILED = ROOT / ".pytest_cache/compiled"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public measurements and traces, which the project does not carry."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data is not beside this checkout")
    return SHARED / "data"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, worker_id):
    """Workers share the results of one run. The compiled simulator is also kept for the next."""
    base = tmp_path_factory.getbasetemp()
    cache = (base if worker_id == "master" else base.parent) / "cache"
    for shared in (COMPILED, cache / "fleetplan"):
        shared.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):  # Another worker was first.
        (cache / "fleetplan/compiled").symlink_to(COMPILED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        yield


@pytest.fixture(scope="session", autouse=True)
def kernel_compiled_once():
    """An argument of another type would make every user wait for a second compilation."""
    yield
    if router := sys.modules.get("fleetplan.simulation.kernel.router"):
        assert len(router.route.signatures) <= 1
    if conversation := sys.modules.get("fleetplan.simulation.kernel.conversation"):
        assert len(conversation.converse.signatures) <= 1


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command as a user would, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLEETPLAN_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "120")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fleetplan", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


SCENARIO = """\
version: 1
model: meta-llama/Llama-3.3-70B-Instruct
precisions: [fp16, fp8]
node_types:
  - {name: hgx, gpu: h100-sxm, gpus: 8, price_per_gpu_hour: 3}
bands:
  - {name: chat, peak_rps: 20, input_tokens: 600, output_tokens: 200, slo: {ttft_ms: 500}}
  - {name: rag, peak_rps: 6, input_tokens: 4000, output_tokens: 320, slo: {ttft_ms: 2000}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scenario")


@pytest.fixture(scope="module")
def load(folder):
    """Loads a small scenario with overrides, after replacing pieces of its text."""

    def load(*overrides, replacing=None, adding=""):
        text = SCENARIO + adding
        for old, new in (replacing or {}).items():
            assert old in text
            text = text.replace(old, new, 1)
        (folder / "scenario.yaml").write_text(text, encoding="utf-8")
        return load_scenario(folder / "scenario.yaml", overrides)

    return load
