"""The models, profile and fleet that a scenario names, put in place of their names."""

from collections.abc import Iterator
from typing import Any

from fleetplan.catalog import Profile, find_model
from fleetplan.inputs.documents import Document, load_document
from fleetplan.inputs.refusal import KeyPath
from fleetplan.inputs.text import name_key


def inline_references(document: Document) -> None:
    values = document.values
    for path, section in [((), values), *written_bands(document)]:
        if name := _text_at(section, "model"):
            with document.reading((*path, "model")):
                section["model"] = find_model(name, document.folder)
    if file := _text_at(values.get("engine"), "profile"):
        with document.reading(("engine", "profile")):
            profile = load_document(document.locate(file), Profile)
            values["engine"] = {"name": profile.engine, **values["engine"], "profile": profile}
    _inline_draft_model(document)
    if file := _text_at(values, "current_fleet"):
        values["current_fleet"] = str(document.locate(file).absolute())


def _inline_draft_model(document: Document) -> None:
    match document.values.get("engine"):
        case {"speculative": {"method": str(method)} as drafter} if (
            name_key(method) == "draft_model"
        ):
            key = "model" if drafter.get("model") else "checkpoint"
            if name := _text_at(drafter, key):
                with document.reading(("engine", "speculative", key)):
                    drafter["model"] = find_model(name, document.folder)


def written_bands(document: Document) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """The bands before they are checked, without any that is not even a set of keys."""
    bands = document.values.get("bands")
    for index, band in enumerate(bands if isinstance(bands, list) else []):
        if isinstance(band, dict):
            yield ("bands", index), band


def _text_at(section: object, key: str) -> str | None:
    value = section.get(key) if isinstance(section, dict) else None
    return value if isinstance(value, str) else None
