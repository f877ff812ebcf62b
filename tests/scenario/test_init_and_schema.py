import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from fleetplan.loading import load_scenario
from fleetplan.scenario import periods, scenario_notes
from fleetplan.scenario.json_schema import json_schema

ROOT = Path(__file__).parents[2]
STARTER = ROOT / "planner/fleetplan/scenario/starter.yaml"
SHORTHANDS = """
version: 1
model: llama
engine:
  name: TensorRT-LLM
  version: 0.20
  profile: mine.yaml
  speculative: {method: EAGLE-3, draft_tokens: 3}
gpus: [{name: mine, like: l40s, products: NVIDIA-L40}]
routing: {split_at_input_tokens: 2k}
precisions: [FP8, {name: int4, quality: 97%}]
tp: 4
node_types: [{name: 2027, gpu: H100 SXM, gpus: 8, link: NVSwitch, price_per_node_month: 7k}]
bands:
  - {name: a, input_tokens: 32k, output_tokens: 5, slo: {percentile: p99, ttft_ms: 2 s}}
  - {name: b, trace: log.csv, slo: [{e2e_ms: 1}], profile: {file: rates.csv}}
  - {name: c, deadline_hours: 2 days, profile: rates.csv, think_time_s: 1m, prefix_hit_rate: 60%}
forecast: {file: forecast.csv, actuals: actuals.csv}
resilience: none
"""


def test_init_writes_a_scenario_that_loads_and_never_overwrites(cli, tmp_path):
    assert cli("init", "new").code == 0
    path = tmp_path / "new/scenario.yaml"
    keys = [line for line in path.read_text().splitlines() if line.partition("#")[0].strip()]
    assert len(keys) <= 12
    assert "placeholders" in scenario_notes(load_scenario(path))[0]
    path.write_text("mine")
    assert (cli("init", "new").code, path.read_text()) == (2, "mine")


def test_the_starters_suggestions_load_once_their_marks_are_removed(tmp_path):
    path = tmp_path / "scenario.yaml"
    path.write_text(re.sub(r"(?m)^# (?=[a-z_]+:| )", "", STARTER.read_text()))
    scenario = load_scenario(path)
    assert (len(periods(scenario)), len(scenario.bands), scenario.assumed) == (4, 2, None)
    assert [offer.kind for offer in scenario.node_types[0].all_offers] == ["rent", "reserve", "buy"]


@pytest.mark.parametrize(
    "path", [STARTER, *sorted(ROOT.glob("scenarios/*.yaml"))], ids=lambda p: p.name
)
def test_the_json_schema_accepts_the_bundled_scenarios(path):
    validator = jsonschema.Draft202012Validator(json_schema())
    assert not list(validator.iter_errors(yaml.safe_load(path.read_text())))


def test_the_json_schema_accepts_shorthands_and_refuses_mistakes(cli):
    schema = json.loads(cli("schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid(yaml.safe_load(SHORTHANDS))
    for right, wrong in [
        ("tp:", "pt:"),
        ("NVSwitch", "wire"),
        ("gpus: 8", "gpus: 80"),
        ("7k", "x"),
        ("{file: rates.csv}", "{path: rates.csv}"),
    ]:
        assert not validator.is_valid(yaml.safe_load(SHORTHANDS.replace(right, wrong)))


def test_the_reference_page_is_current(cli):
    page = (ROOT / "docs/scenario.md").read_text(encoding="utf-8")
    assert cli("schema", "--markdown").out == page, "fleetplan schema --markdown > docs/scenario.md"
