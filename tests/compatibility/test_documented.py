"""What the user docs show exists and works: those of each release, and today's."""

import inspect
import json
import re
import shutil
from pathlib import Path

import pytest
import typer
import yaml

import fleetplan
from fleetplan.cli import app
from made_results import results_for
from small_fleets import CHAT, VALUES

ROOT = Path(__file__).parents[2]
PAGES = {
    page.stem: page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))
}
WITH_LEVELS = Path(__file__).with_name("v1.1") / "day"
RELEASED = yaml.safe_load(Path(__file__).with_name("released.yaml").read_text())
FLAGS = {
    name: {flag for parameter in command.params for flag in parameter.opts}
    for name, command in typer.main.get_command(app).commands.items()
}
EXAMPLES = [
    pytest.param(code, id=page)
    for page, text in sorted(PAGES.items())
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)
]
JOB = VALUES | {
    "precisions": ["fp8", "fp16"],
    "bands": [CHAT],
    "forecast": {"start": "2027Q3", "quarters": 1},
}
RUNS = "model,gpu,weights,tp,load_kind,load,input_tokens,output_tokens,tpot_mean_ms\n" + "".join(
    f"Llama-3.1-8B-Instruct,h100-sxm,fp16,1,concurrency,{load},200,20,7.5\n" for load in (4, 8)
)


@pytest.fixture(scope="module")
def files(folder):
    """Small stand-ins for the files that the examples name."""
    for name in ("job.yaml", "scenario.yaml", "scenarios/example.yaml"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(JOB))
    for name in ("runs.csv", "points.csv"):
        (folder / name).write_text(RUNS)
    plan = fleetplan.plan(folder / "job.yaml")
    for name in (".", "old", "outputs/reference", "outputs/scenario"):
        fleetplan.write_plan(plan, folder / name)
    (folder / "deploy/results").mkdir(parents=True)
    for name, result in results_for(plan).items():
        (folder / "deploy/results" / name).write_text(json.dumps(result))
    return folder


@pytest.fixture
def project(cli, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)


def keys_in(document):
    if isinstance(document, dict):
        return {*document, *keys_in(list(document.values()))}
    return set().union(*map(keys_in, document)) if isinstance(document, list) else set()


def flags_in(text):
    return set(re.findall(r"(?<![\w'>-])--?[a-z][\w-]*", text))


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_no_released_flag_has_gone(command):
    assert {"--json", *RELEASED["commands"][command].split()} <= FLAGS[command]


@pytest.mark.parametrize("name", RELEASED["python"])
def test_no_released_name_or_keyword_has_gone(name):
    public, keywords = getattr(fleetplan, name), RELEASED["python"][name].split()
    assert name in fleetplan.__all__
    assert [word for word in keywords if word not in inspect.signature(public).parameters] == []


@pytest.mark.parametrize("command", RELEASED["json"])
def test_no_released_json_key_has_gone(cli, project, command):
    printed = json.loads(cli(*command.split(), "--json").out)
    assert set(RELEASED["json"][command].split()) <= keys_in(printed)


def test_the_exit_codes_keep_their_meanings(cli, project, monkeypatch):
    assert cli("verify", "plan.json").code == 0
    assert cli("verify", "missing.json").code == cli("verify", "--no-such-flag").code == 2
    assert cli("verify", "plan.json", "--set", "bands.chat.peak_rps=200").code == 3
    monkeypatch.delenv("FLEETPLAN_DEBUG")
    monkeypatch.setattr("fleetplan.api.plans.verify_fleets", None)
    assert cli("verify", "plan.json").code == 1


def test_every_command_line_in_the_docs_has_a_real_command_and_flags():
    lines = [
        line
        for text in PAGES.values()
        for line in re.findall(
            r"(?:^|`|\$ |bin/)fleetplan ([a-z]+)((?: [^`#|\n]*)?)(?<![.,;:])(?=[`#|\n])",
            re.sub(r"\\\n", " ", "\n".join(re.findall(r"(?s)```.*?```|`[^`]*`", text))),
            re.MULTILINE,
        )
    ]
    assert len(lines) > len(FLAGS)
    assert [name for name, _ in lines if name not in FLAGS] == []
    assert [name + rest for name, rest in lines if flags_in(rest) - FLAGS[name] - {"--help"}] == []


def test_the_page_of_commands_shows_only_real_flags_and_names():
    page = PAGES["commands"]
    assert flags_in(page) - {"--help"} <= set().union(*FLAGS.values())
    column = re.findall(r"^\| `[a-z][^|]*\|[^|]*\|([^|]*)\|", page, re.MULTILINE)
    assert {"plan"} < set(re.findall(r"\w+", " ".join(column))) <= set(fleetplan.__all__)


def test_every_python_name_in_the_docs_is_public():
    shown = set(re.findall(r"\bfleetplan\.([A-Za-z]\w*)\b(?!/)", "\n".join(PAGES.values())))
    assert {"plan"} < shown <= set(fleetplan.__all__)


def test_the_documented_keys_of_a_plan_are_in_one(files):
    table = PAGES["commands"].partition("| Key | Holds |")[2]
    shown = set(re.findall(r"`(\w+)`", table)) - {"optimal", "feasible", "infeasible"}
    plans = (fleetplan.load_plan(folder / "plan.json") for folder in (files, WITH_LEVELS))
    assert {"cost"} < shown <= keys_in([json.loads(plan.to_json()) for plan in plans])


@pytest.mark.parametrize("code", EXAMPLES)
def test_each_python_example_runs(project, code):
    exec(code, {})
