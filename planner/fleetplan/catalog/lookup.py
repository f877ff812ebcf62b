"""Finds a model by catalogue name, by path or by Hugging Face id."""

import json
import re
import tomllib
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from fleetplan.catalog.gpu import DATA
from fleetplan.catalog.hub import fetch_config
from fleetplan.catalog.model import Model
from fleetplan.catalog.model_config import read_config
from fleetplan.catalog.quantization import Json
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.text import read_text

CONFIG = "config.json"
SIDECAR = "hf_quant_config.json"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_QUANTIZED = re.compile(
    r"(?i)([-._](fp8|int[48]|w[48]a\d+|awq|gptq|dynamic|static|quantized|kv))+$"
)


@cache
def all_models() -> tuple[Model, ...]:
    entries = tomllib.loads((DATA / "models.toml").read_text(encoding="utf-8"))["model"]
    return tuple(
        Model(name=name, **{key: value for key, value in entry.items() if key != "names"})
        for entry in entries
        for name in entry["names"]
    )


def find_model(name: str, folder: Path) -> Model:
    """A path, taken from `folder`, comes first; then the catalogue; then the Hub."""
    name = name.strip()
    path = folder / Path(name).expanduser()
    if name and _exists(path / CONFIG):
        return _read(name, path / CONFIG)
    if _exists(path) and path.is_file():
        return _read(name, path)
    if model := catalogued_model(name):
        return model
    if name and _exists(path):
        raise InputError(Problem(f"has no {CONFIG}", file=str(path), fix="name the config file"))
    if name.endswith(".json") or name.startswith((".", "/", "~")):
        raise InputError(Problem("does not exist", file=str(path), fix="check the model's path"))
    hint = _hint(name)
    if not _HUB_ID.fullmatch(name):
        message = f"{name!r} is not a model in the catalogue, a file or a Hugging Face id"
        raise InputError(Problem(message, fix=hint))
    return _read(name, fetch_config(name, (CONFIG, SIDECAR), hint))


def catalogued_model(name: str) -> Model | None:
    """The catalogue's model of that name, in any case, with or without its owner."""
    for model in all_models():
        if name.lower() in (model.name.lower(), model.name.lower().partition("/")[2]):
            return model
    return None


def unquantized_name(name: str) -> str:
    """The catalogue's name for the model that a quantised checkpoint is named after, if any."""
    model = catalogued_model(name) or catalogued_model(_QUANTIZED.sub("", name.rpartition("/")[2]))
    return model.name if model else name


def _hint(name: str) -> str:
    by_short_name = {model.name.lower().partition("/")[2]: model.name for model in all_models()}
    close = get_close_matches(name.lower().rpartition("/")[2], by_short_name, n=1)
    return f"did you mean {by_short_name[close[0]]}?" if close else "see `fleetplan catalog models`"


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _read(name: str, config: Path) -> Model:
    sidecar = config.with_name(SIDECAR)
    has_sidecar = config.name == CONFIG and sidecar.is_file()
    return read_config(name, _json(config), _json(sidecar) if has_sidecar else None, str(config))


def _json(path: Path) -> Json:
    fix = "use the model's own config.json"
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        message = f"is not JSON: {error.msg}"
        raise InputError(Problem(message, file=str(path), line=error.lineno, fix=fix)) from error
    except (RecursionError, ValueError):
        document = None
    if not isinstance(document, dict):
        raise InputError(Problem("is not a JSON object", file=str(path), fix=fix))
    return document
