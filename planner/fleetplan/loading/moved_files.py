"""The files that a plan names, also after its project has moved or it has been sent elsewhere."""

import hashlib
import os
from pathlib import Path, PureWindowsPath

from fleetplan.inputs.text import open_binary
from fleetplan.scenario.bands import Band
from fleetplan.scenario.schema import Scenario


def with_located_files(scenario: Scenario, folder: Path) -> Scenario:
    """Makes its paths absolute, so that the scenario holds after a change of directory."""
    named = {(band.trace.file, band.trace.sha256) for band in scenario.bands if band.trace}
    found = {file: _located(file, sha256, folder) for file, sha256 in named}
    bands = tuple(_with_file(band, found) for band in scenario.bands)
    current = scenario.current_fleet and _from(folder, scenario.current_fleet)
    return scenario.model_copy(update={"bands": bands, "current_fleet": current})


def _with_file(band: Band, found: dict[str, str]) -> Band:
    if not band.trace:
        return band
    trace = band.trace.model_copy(update={"file": found[band.trace.file]})
    return band.model_copy(update={"trace": trace})


def _located(file: str, sha256: str | None, folder: Path) -> str:
    """Looks where the plan says, then for the end of the path beside the plan, above, and here."""
    written = PureWindowsPath(file)  # this class knows either slash
    parts = written.parts[1:] if written.root else written.parts
    elsewhere = (
        os.path.normpath(base.joinpath(*parts[start:]))
        for start in range(len(parts))
        for base in (folder, *folder.parents, Path.cwd())
    )
    found = list(dict.fromkeys(filter(_is_readable, (_from(folder, file), *elsewhere))))
    if len(found) > 1:  # A log may be large, so it is read only where there is a choice.
        return next((path for path in found if _checksum(path) == sha256), found[0])
    return found[0] if found else _from(folder, file)


def _from(folder: Path, file: str) -> str:
    return file if PureWindowsPath(file).root else os.path.normpath(folder / file)


def _is_readable(path: str) -> bool:
    return os.access(path, os.R_OK) and Path(path).is_file()


def _checksum(path: str) -> str:
    with open_binary(Path(path)) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
