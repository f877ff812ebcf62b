"""Keys whose meaning rests on another, and which `--set` must carry over or replace with it."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from fleetplan.catalog import Precision
from fleetplan.catalog.precision import known_precision
from fleetplan.catalog.speculation import read_method
from fleetplan.inputs.documents import Document
from fleetplan.loading.changes import Change
from fleetplan.scenario.quality import with_16_bit_score

GAP = "tpot_ms"
SPEED = "tokens_per_second"
SPECULATIVE = ("engine", "speculative")


def with_scores(new: Any, old: Any) -> list[Any]:
    """A bare name picks the precision that had it, and scores still count against 16 bits'."""
    known = dict(zip(names_of(old), _listed(old), strict=True))
    picked = [
        known.get(known_precision(entry, list(known)), entry) if isinstance(entry, str) else entry
        for entry in _listed(new)
    ]
    with suppress(ValidationError, IndexError):  # The old list may be what the override mends.
        first = with_16_bit_score([Precision.model_validate(entry) for entry in known.values()])[0]
        if score := first.quality_of_16_bits:
            written = (entry if isinstance(entry, dict) else {"name": entry} for entry in picked)
            return [{"quality_of_16_bits": score} | entry for entry in written]
    return picked


def names_of(precisions: Any) -> list[str]:
    return [
        str(entry.get("name") if isinstance(entry, dict) else entry)
        for entry in _listed(precisions)
    ]


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def keep_one_streaming_limit(document: Document) -> None:
    """The one that was set replaces the other way to write it."""
    for *steps, key in document.overridden:
        rival = SPEED if key == GAP else GAP
        if key in (GAP, SPEED) and (*steps, rival) not in document.overridden:
            with suppress(LookupError, TypeError, AttributeError):  # A later override replaced it.
                slo = document.values
                for step in steps:
                    slo = slo[step]
                slo.pop(rival, None)


def as_gap(change: Change) -> Change:
    """A speed is kept as the gap between tokens, which a quarter more speed cuts by a fifth."""
    if change.path[-1] != SPEED or not change.factor:
        return change
    return Change(change.key.removesuffix(SPEED) + GAP, (*change.path[:-1], GAP), 1 / change.factor)


def forget_the_old_drafter(document: Document) -> None:
    """A loaded scenario holds its draft model's shape, which is not that of another checkpoint."""
    changed = {path[2] for path in document.overridden if path[:2] == SPECULATIVE and path[2:]}
    if document.file or "model" in changed or changed.isdisjoint(("checkpoint", "method")):
        return
    match document.values.get("engine"):
        case {"speculative": dict() as drafter}:
            if "checkpoint" in changed or read_method(drafter.get("method")) != "draft-model":
                drafter.pop("model", None)
