"""A scenario as a file that a person will edit, which names other files from its own folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from fleetplan.catalog import Model, Profile, find_model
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


@dataclass
class ScenarioFile:
    target: Path
    model_folders: Sequence[Path]
    """Where a model's config may be. A plan holds only the path that its scenario gave."""
    files: dict[str, tuple[Kind, str | bytes]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def compose(self, scenario: Scenario, forecast_files: dict[str, Any]) -> None:
        """`forecast_files` are the forecast's keys that name files, in place of what they hold."""
        values = {"version": scenario.version} | short_form(scenario)
        values["model"] = self._model(scenario.model)
        if (speculative := scenario.engine.speculative) and speculative.model:
            values["engine"]["speculative"]["model"] = self._model(speculative.model)
        for band, written in zip(scenario.bands, values["bands"], strict=True):
            if band.model:
                written["model"] = self._model(band.model)
            if band.trace:
                written["trace"] = self._named_from_here(written["trace"])
        if scenario.engine.profile:
            values["engine"]["profile"] = self._profile(scenario.engine.profile)
        if scenario.current_fleet:
            values["current_fleet"] = self._path(scenario.current_fleet)
        values["forecast"] = self._forecast(values.pop("forecast"), forecast_files)
        self.files[self.target.name] = ROLLED, sealed(yaml_text(values, COMMENTS), "roll")

    def _forecast(self, values: dict[str, Any], files: dict[str, Any]) -> dict[str, Any]:
        left_out = ("notes", "actuals", "table") if "file" in files else ("notes", "actuals")
        values = {key: value for key, value in values.items() if key not in left_out} | files
        if "actuals" in values:
            values["actuals"] = self._named_from_here(values["actuals"])
        return values | ({"file": self._path(values["file"])} if "file" in values else {})

    def _named_from_here(self, source: str | dict[str, Any]) -> str | dict[str, Any]:
        if isinstance(source, str):
            return self._path(source)
        return source | {"file": self._path(source["file"])}

    def _path(self, file: str | Path) -> str:
        path = os.path.realpath(os.path.expanduser(file))  # noqa: PTH111 (pathlib may raise)
        with suppress(ValueError):  # No relative path leads to another drive.
            path = os.path.relpath(path, self.target.parent.resolve())
        if not os.path.exists(self.target.parent.resolve() / path) and not os.path.exists(file):  # noqa: PTH110
            self.notes.append(f"{Path(path).name} is not where the plan says; mend its path")
        return Path(path).as_posix()

    def _model(self, model: Model) -> str | dict[str, Any]:
        """By its path or name, if that gives the same model; else by its shape."""
        paths = [folder / model.name for folder in self.model_folders]
        local = [str(path.absolute()) for path in paths if os.path.exists(path)]  # noqa: PTH110
        for name in dict.fromkeys([*local, model.name]):
            with suppress(InputError):
                found = find_model(name, self.target.parent)
                if found.model_copy(update={"name": model.name}) == model:
                    return (
                        f"./{self._path(name)}".replace("./../", "../", 1)
                        if name in local
                        else name
                    )
        self.notes.append(
            f"No model as the plan has it is found under {model.name}, so its shape is written out"
        )
        return model.model_dump(mode="json", exclude_defaults=True)

    def _profile(self, profile: Profile) -> str:
        """A plan holds its profile and not the file's name, so it gets a file of its own."""
        text = profile_text(profile, "roll")
        names = (self.target.with_name(f"profile-{number}.yaml") for number in count(1))
        name = unused_name(names, text.encode()).name
        self.files[name] = ROLLED_PROFILE, text
        self.notes.append(f"The plan's calibrated profile is saved beside it, as {name}")
        return name
