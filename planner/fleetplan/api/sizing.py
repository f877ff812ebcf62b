"""A fleet with no file."""

import math
import os
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from fleetplan.api.plans import DEFAULT_OPTIONS
from fleetplan.api.sources import PathLike
from fleetplan.catalog import Model, find_model
from fleetplan.catalog.own_gpus import described_gpu
from fleetplan.errors import InputError, Problem
from fleetplan.files import require_writable
from fleetplan.inputs.arguments import as_path
from fleetplan.inputs.options import read_options
from fleetplan.questions.size_question import SizeQuestion
from fleetplan.questions.sizing import Sizing, scenario_of, size_fleets
from fleetplan.runtime.resources import Options, make_runtime
from fleetplan.saving.guard import require_file_replaceable, save_file
from fleetplan.saving.kinds import SIZED, sealed
from fleetplan.scenario import Scenario
from fleetplan.scenario.defaults import PRICE

Figure = float | str | None


def size(
    model: PathLike,
    *,
    rps: float | str,
    input_tokens: int | str,
    output_tokens: int | str,
    ttft_ms: Figure = None,
    tpot_ms: Figure = None,
    tokens_per_second: Figure = None,
    percentile: Figure = None,
    length_cv: Figure = None,
    arrival_cv: Figure = None,
    mean_rps: Figure = None,
    servers_down: int | str | None = None,
    precision: str | Sequence[str] | None = None,
    gpu: PathLike | None = None,
    gpus_per_server: int | str | None = None,
    fabric: str | None = None,
    price_per_gpu_hour: Figure = None,
    engine: str | None = None,
    output: PathLike | None = None,
    options: Options = DEFAULT_OPTIONS,
) -> Sizing:
    """The cheapest fleet in each precision, for one class of traffic. What is None is assumed.

    Figures may be written as in a scenario, such as `2k` or `1s`. `output` saves the scenario.
    """
    given = {key: value for key, value in locals().items() if key in SizeQuestion.model_fields}
    given["gpu"] = gpu and (described_gpu(str(gpu)) or gpu)
    question = read_options(SizeQuestion, "size", **given)
    scenario = scenario_of(question, _find_model(str(model)))
    target = None if output is None else _checked_target(as_path(output))
    with make_runtime(options) as runtime:
        sizing = size_fleets(question, scenario, runtime)
    if target:
        name = _model_name(str(model), scenario.model, target)
        values = {"model": name, **question.scenario_values(scenario.model)}
        save_file(target, SIZED, sealed(_scenario_text(values, scenario), "size"))
    return sizing


def _find_model(name: str) -> Model:
    try:
        return find_model(name, Path())
    except InputError as error:
        named = (
            problem if problem.file else replace(problem, field="MODEL")
            for problem in error.problems
        )
        raise InputError(*named) from None


def _checked_target(target: Path) -> Path:
    if target.suffix.lower() not in (".yaml", ".yml"):
        fix = "name the scenario's file, as in -o scenario.yaml"
        raise InputError(Problem("must end in .yaml", field="-o", fix=fix))
    require_file_replaceable(target, SIZED)
    require_writable(target.parent)
    return target


def _model_name(typed: str, model: Model, target: Path) -> str:
    """A config file is named from the scenario's folder, and a catalogued model in full."""
    path = os.path.expanduser(typed.strip())  # noqa: PTH111 (pathlib raises on an unknown ~user)
    if not os.path.exists(path):  # noqa: PTH110 (and on a name that is too long)
        return typed if "://" in typed else model.name
    if Path(path).is_absolute():
        return path
    return f"./{Path(os.path.relpath(Path(path).resolve(), target.parent.resolve())).as_posix()}"


def _scenario_text(values: dict[str, Any], scenario: Scenario) -> str:
    """The defaults are left out, so that its plans still show them as assumed."""
    node = scenario.node_types[0].model_dump(include={"gpu", "gpus", PRICE})
    more = {
        "precisions": [precision.name for precision in scenario.precisions],
        "node_types": [node],
        "forecast": {"start": "2027Q1", "quarters": 4, "growth_per_quarter": "20%"},
    }
    hints = _yaml({key: value for key, value in more.items() if key not in values})
    return f"{_yaml(values)}\n# To grow it, put in your own:\n{textwrap.indent(hints, '# ')}"


def _yaml(values: dict[str, Any]) -> str:
    return yaml.safe_dump(
        values, default_flow_style=None, sort_keys=False, allow_unicode=True, width=math.inf
    )
