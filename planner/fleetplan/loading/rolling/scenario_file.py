"""A scenario as a file that a person will edit, which names other files from its own folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.catalog import Model, find_model
from fleetplan.catalog.profile import profile_text
from fleetplan.errors import InputError
from fleetplan.loading.rolling.short_form import short_form
from fleetplan.loading.rolling.yaml_text import yaml_text
from fleetplan.saving.guard import unused_name
from fleetplan.saving.kinds import ROLLED, ROLLED_PROFILE, Kind, sealed
from fleetplan.scenario import Scenario

COMMENTS = {
    "holdings": "Correct these to what was really ordered, and when it arrives.",
    "spent_this_year": "The last plan's cash so far. Correct it to what was really spent.",
    "lengths_as_of": "The bands' lengths grow from this quarter. Remove it if you update them.",
    "table": "For a new forecast, replace the table with file: NAME.",
    "holdings_as_of": "The holdings include every order placed before this quarter.",
}


Values = dict[str, Any]


class ScenarioFiles(NamedTuple):
    files: dict[str, tuple[Kind, str | bytes]]
    """By their names in the scenario's folder."""
    notes: list[str]


def scenario_files(
    scenario: Scenario, forecast_files: Values, target: Path, model_folders: Sequence[Path]
) -> ScenarioFiles:
    """`forecast_files` are the forecast's keys that name files, in place of what they hold.

    A model's config is looked for in `model_folders`, since a plan holds only the path as written.
    """
    values = {"version": scenario.version} | short_form(scenario)
    values["forecast"] = _forecast(values.pop("forecast"), forecast_files)
    files, notes = dict[str, tuple[Kind, str | bytes]](), list[str]()
    for section, model in _models(scenario, values):
        name = _model_name(model, target.parent, model_folders)
        section["model"] = name or model.model_dump(mode="json", exclude_defaults=True)
        if not name:
            message = f"No model as the plan has it is found under {model.name}"
            notes.append(f"{message}, so its shape is written out")
    for section, key in _paths(values):
        if not os.path.exists(os.path.expanduser(section[key])):  # noqa: PTH110, PTH111
            notes.append(f"{Path(section[key]).name} is not where the plan says; mend its path")
        section[key] = _path_from(target.parent, section[key])
    if scenario.engine.profile:  # A plan holds the profile, and not the name of its file.
        text = profile_text(scenario.engine.profile, "roll")
        choices = (target.with_name(f"profile-{number}.yaml") for number in count(1))
        name = values["engine"]["profile"] = unused_name(choices, text.encode()).name
        files[name] = ROLLED_PROFILE, text
        notes.append(f"The plan's calibrated profile is saved beside it, as {name}")
    files[target.name] = ROLLED, sealed(yaml_text(values, COMMENTS), "roll")
    return ScenarioFiles(files, list(dict.fromkeys(notes)))


def _forecast(values: Values, files: Values) -> Values:
    left_out = ("notes", "actuals", "table") if "file" in files else ("notes", "actuals")
    return {key: value for key, value in values.items() if key not in left_out} | files


def _models(scenario: Scenario, values: Values) -> Iterator[tuple[Values, Model]]:
    """Each model, with the section that names it."""
    yield values, scenario.model
    if (speculative := scenario.engine.speculative) and speculative.model:
        yield values["engine"]["speculative"], speculative.model
    for band, section in zip(scenario.bands, values["bands"], strict=True):
        if band.model:
            yield section, band.model


def _paths(values: Values) -> Iterator[tuple[Values, str]]:
    """The section and key of each path."""
    places = [(band, "trace") for band in values["bands"]]
    places += [(values["forecast"], "file"), (values["forecast"], "actuals")]
    for section, key in (*places, (values, "current_fleet")):
        if key in section:
            yield (section[key], "file") if isinstance(section[key], dict) else (section, key)


def _path_from(folder: Path, file: str) -> str:
    path = os.path.realpath(os.path.expanduser(file))  # noqa: PTH111 (pathlib may raise)
    with suppress(ValueError):  # No relative path leads to another drive.
        path = os.path.relpath(path, folder.resolve())
    return Path(path).as_posix()


def _model_name(model: Model, folder: Path, model_folders: Sequence[Path]) -> str | None:
    """A path or a name that gives the same model, if there is one."""
    paths = [base / model.name for base in model_folders]
    local = [str(path.absolute()) for path in paths if os.path.exists(path)]  # noqa: PTH110
    for name in dict.fromkeys([*local, model.name]):
        with suppress(InputError):
            if find_model(name, folder).model_copy(update={"name": model.name}) != model:
                continue
            if name not in local:
                return name
            path = _path_from(folder, name)
            return path if path.startswith("../") else f"./{path}"
    return None
