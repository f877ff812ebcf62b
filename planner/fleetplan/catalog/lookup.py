"""Finds a model by path, by catalogue name or by Hugging Face id."""

import json
import os
import re
from pathlib import Path

from fleetplan.catalog.hub import CONFIG, SIDECAR, fetch_config
from fleetplan.catalog.model import Model
from fleetplan.catalog.model_config import read_config
from fleetplan.catalog.model_names import (
    catalogued_model,
    model_hint,
)
from fleetplan.catalog.quantized_matrices import Json
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.json_faults import cut_short
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.text import read_text

HUB_SCHEME = "hf://"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.(?!v\d)[a-z][a-z0-9]*$", re.IGNORECASE)
# What people call the folders that they keep models in, and what trainers call their output.
_FOLDER_NAME = re.compile(
    r"(.*[-_.])?(model|checkpoint|ckpt|weight|config|snapshot|artifact|adapter|lora|finetune|tuned"
    r"|merged|quantized|export|output|out|result|run|experiment|exp|build|download|cache|data|dir"
    r"|folder|local|private|internal|scratch|tmp|temp|mnt|home|path|final|latest|best)s?([-_]?\d+)?",
    re.IGNORECASE,
)
_TRAINING_STEP = re.compile(r"(checkpoint|ckpt|epoch|(global_)?step)[-_]?\d+", re.IGNORECASE)


def find_model(name: str, folder: Path) -> Model:
    """A path, taken from `folder`, comes first; then the catalogue; then the Hub."""
    name = name.strip()
    if name.startswith(HUB_SCHEME):
        return _fetch(name.removeprefix(HUB_SCHEME))
    written = name.replace("\\", "/")
    # os.path, because pathlib raises on an unknown ~user and on a name that is too long.
    path = folder / os.path.expanduser(written)  # noqa: PTH111
    config = path / CONFIG if name and os.path.isdir(path) else path  # noqa: PTH112
    if os.path.isfile(config):  # noqa: PTH113
        sidecar = config.with_name(SIDECAR)
        # The leading dot keeps a folder from passing for a Hugging Face id.
        label = f"./{written}" if _HUB_ID.fullmatch(written) and config != path else written
        return _read(
            label, config, sidecar if config.name == CONFIG and sidecar.is_file() else None
        )
    if model := catalogued_model(name):
        return model
    if config != path:
        raise InputError(Problem(f"has no {CONFIG}", file=str(path), fix="name the config file"))
    if _is_path(name, folder):
        fix = "check the model's path"
        if _HUB_ID.fullmatch(name):
            fix += f"; if it is a Hugging Face id, write {HUB_SCHEME}{name}"
        raise InputError(Problem("does not exist", file=str(path), fix=fix))
    return _fetch(name)


def _is_path(name: str, folder: Path) -> bool:
    """A doubtful name is a path, since a look-up sends it and the user's token to the Hub."""
    if name.startswith((".", "/", "~")) or "\\" in name or _FILE_SUFFIX.search(name):
        return True
    if not _HUB_ID.fullmatch(name):
        return "/" in name
    parent, _, rest = name.partition("/")
    return bool(
        _FOLDER_NAME.fullmatch(parent)
        or _TRAINING_STEP.fullmatch(rest)
        or any(os.path.lexists(base / parent) for base in (folder, Path()))
    )


def _fetch(model_id: str) -> Model:
    if not _HUB_ID.fullmatch(model_id):
        message = f"{quote(model_id)} is not a model in the catalogue, a file or a Hugging Face id"
        raise InputError(Problem(message, fix=model_hint(model_id)))
    return _read(model_id, *fetch_config(model_id, model_hint(model_id)))


def _read(name: str, config: Path, sidecar: Path | None) -> Model:
    return read_config(name, _json(config), _json(sidecar) if sidecar else None, str(config))


def _json(path: Path) -> Json:
    fix = "use the model's own config.json"
    try:
        document = json.loads(text := read_text(path))
    except json.JSONDecodeError as error:
        message = f"is not JSON: {error.msg}"
        problem = cut_short(text, str(path)) or Problem(message, str(path), error.lineno, fix=fix)
        raise InputError(problem) from error
    except (RecursionError, ValueError):
        document = None
    if not isinstance(document, dict):
        raise InputError(Problem("is not a JSON object", file=str(path), fix=fix))
    return document
