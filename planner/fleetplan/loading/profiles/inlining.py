"""Putting a file's rates into the band that names it, which then stands without the file."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.numbers import is_number
from fleetplan.loading.references import written_bands
from fleetplan.scenario.profiles import USUAL_ZONE, Day, ProfileFile


def inline_profiles(document: Document) -> None:
    for path, band in written_bands(document):
        if source := _source(band.get("profile")):
            from fleetplan.loading.profiles.reader import read_profile  # Few scenarios need it.

            with document.reading((*path, "profile")):
                options = _checked(source)
                name = str(band.get("name", ""))
                band["profile"] = read_profile(
                    document.locate(options.file), options, name, _time_zone(document)
                )


def _time_zone(document: Document) -> str:
    with suppress(ValidationError):  # It is reported when the whole scenario is checked.
        return Day.model_validate(document.values.get("day") or {}).time_zone
    return USUAL_ZONE


def _source(given: object) -> dict[str, Any] | None:
    """A bare path is short for `{file: path}`. Rates that lack their brackets are no path."""
    if isinstance(given, str) and not all(map(is_number, given.replace(",", " ").split())):
        return {"file": given}
    return given if isinstance(given, dict) else None


def _checked(source: dict[str, Any]) -> ProfileFile:
    try:
        return Document(source).validate(ProfileFile)
    except InputError as error:
        fix = "write {file: rates.csv}, or list 24 or 168 rates"
        problems = (Problem(p.message, field=p.field, fix=p.fix or fix) for p in error.problems)
        raise InputError(*problems) from None
