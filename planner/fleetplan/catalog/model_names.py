"""The catalogue's models, found by their names as people type them."""

import re
import tomllib
from difflib import get_close_matches
from functools import cache
from itertools import product
from typing import Annotated, Any

from pydantic import BeforeValidator

from fleetplan.catalog.gpu import DATA
from fleetplan.catalog.model import Model
from fleetplan.inputs.refusal import BadValueError, quote

TUNED = "instruct"
_WORDS_FOR_TUNED = re.compile(r"(?<![a-z])(it|chat)\b")
# A name may go without its tuning, its file format and its count of active parameters.
_OPTIONAL_WORD = re.compile(rf"{TUNED}|hf|a\d+b")
_QUANTIZED = re.compile(
    r"(?i)([-._](fp8|(nv)?fp4|int[48]|w[48]a\d+|awq|gptq|dynamic|static|quantized|kv))+$"
)


@cache
def all_models() -> tuple[Model, ...]:
    return tuple(
        Model(name=name, **{key: value for key, value in entry.items() if key != "names"})
        for entry in _catalogue()["model"]
        for name in entry["names"]
    )


def catalogued_model(typed: str) -> Model | None:
    """The one model that the name can mean.

    A name with an owner is a Hub id, where one word less is another model, so it must be whole.
    """
    if (model := model_of_whole_name(typed)) or "/" in typed:
        return model
    matches = [model for name, model in _by_name().items() if _key(typed) in _short_keys(name)]
    shapes = {model.model_dump_json(exclude={"name"}) for model in matches}
    return min(matches, key=lambda model: len(model.name)) if len(shapes) == 1 else None


def model_of_whole_name(typed: str) -> Model | None:
    """The model with just these words, in any case and punctuation. The owner may be left out."""
    typed_owner, slash, typed_name = typed.rpartition("/")
    for model_id, model in _by_name().items():
        owner, _, name = model_id.partition("/")
        if _key(name) == _key(typed_name) and (not slash or owner.lower() == typed_owner.lower()):
            return model
    return None


def model_hint(typed: str) -> str:
    """A sentence that offers every model with all the name's words, or else the nearest."""
    short = typed.rpartition("/")[2]
    names = {_key(name.partition("/")[2]): model.name for name, model in _by_name().items()}
    typed_parts = _parts(short)
    fuller = [
        model.name for model in all_models() if typed_parts and typed_parts <= _parts(model.name)
    ]
    offered = fuller or [names[key] for key in get_close_matches(_key(short), names, n=1)]
    return f"did you mean {' or '.join(offered)}?" if offered else "see `fleetplan catalog models`."


@cache
def _catalogue() -> dict[str, Any]:
    return tomllib.loads((DATA / "models.toml").read_text(encoding="utf-8"))


def _by_name() -> dict[str, Model]:
    models = {model.name: model for model in all_models()}
    return models | {alias: models[name] for alias, name in _catalogue()["aliases"].items()}


def _plain(name: str) -> str:
    """The name in lower case, with one hyphen between words and one word for a tuned model."""
    return _WORDS_FOR_TUNED.sub(TUNED, re.sub(r"[\W_]+", "-", name.lower()).strip("-"))


def _key(name: str) -> str:
    """The name without punctuation. Numbers stay apart, since Qwen3 1.4B is not Qwen3 14B."""
    return re.sub(r"(?<!\d)-|-(?!\d)", "", _plain(name))


def _short_keys(model_id: str) -> set[str]:
    """The name's keys with and without each optional word, and its maker's name in front."""
    owner, _, name = model_id.partition("/")
    makers = "", owner, owner.partition("-")[0]
    words = _plain(name).split("-")
    choices = [(word, "") if _OPTIONAL_WORD.fullmatch(word) else (word,) for word in words]
    return {_key("-".join(spelling)) for spelling in product(makers, *choices)}


def _parts(name: str) -> set[str]:
    return set(re.findall(r"\d+|[a-z]+", _plain(name)))


def _from_the_catalogue(given: Any) -> Any:
    if not isinstance(given, str) or not given:
        return given
    if model := catalogued_model(given.strip()):
        return model
    fix = "for a config file or a Hugging Face id, read the scenario with load_scenario"
    raise BadValueError(f"{quote(given)} is not a model in the catalogue", fix)


NamedModel = Annotated[Model, BeforeValidator(_from_the_catalogue)]


def unquantized_name(name: str) -> str:
    """The catalogue's name for the model that a quantised checkpoint is named after, if any."""
    model = catalogued_model(name) or model_of_whole_name(
        _QUANTIZED.sub("", name.rpartition("/")[2])
    )
    return model.name if model else name
