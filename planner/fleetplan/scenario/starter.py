"""The commented scenario that `fleetplan init` writes."""

import os
from importlib import resources
from pathlib import Path

from fleetplan.errors import InputError, Problem
from fleetplan.files import write_files


def write_starter(place: Path) -> Path:
    """`place` is a folder, or the file itself if it ends in .yaml."""
    path = place if place.suffix.lower() in (".yaml", ".yml") else place / "scenario.yaml"
    if os.path.lexists(path):
        raise InputError(Problem("already exists", str(path), fix="name another folder"))
    write_files({path: resources.files(__package__).joinpath("starter.yaml").read_bytes()})
    return path
