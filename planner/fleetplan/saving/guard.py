"""The rule: only an unedited file of the same kind that fleetplan wrote, and never an input."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from fleetplan.errors import InputError, Problem
from fleetplan.files import alone, write_files
from fleetplan.saving.kinds import PLAN, Kind
from fleetplan.saving.receipts import (
    RECEIPTS_FILE,
    plain_lines,
    read_receipts,
    receipt,
    receipts_text,
)

EARLIER = "earlier"
LARGEST_OUTPUT_BYTES = 2**28  # a benchmark's requests, the largest, take some tens of megabytes

Inputs = Collection[Path]


def require_replaceable(folder: Path, kinds: Mapping[str, Kind], inputs: Inputs = ()) -> None:
    """Raises for each file in the folder that must stay. Call it before long work too."""
    receipts = read_receipts(folder)
    problems = [
        problem
        for name, kind in kinds.items()
        if (problem := _objection(folder / name, kind, receipts.get(name), inputs))
    ]
    if problems:
        raise InputError(*problems)


def require_file_replaceable(path: Path, kind: Kind, inputs: Inputs = ()) -> None:
    require_replaceable(path.parent, {path.name: kind}, inputs)


def save(
    folder: Path, files: Mapping[str, tuple[Kind, str | bytes]], inputs: Inputs = ()
) -> Path | None:
    """Write all of the files or none. Returns where the plan that was replaced is kept, if any."""
    kinds = {name: kind for name, (kind, _) in files.items()}
    contents = {name: _encoded(content) for name, (_, content) in files.items()}
    with alone():
        changed = [name for name in files if not _holds(folder / name, contents[name])]
        require_replaceable(folder, {name: kinds[name] for name in changed}, inputs)
        writes: dict[Path, str | bytes] = {}
        kept = None
        for path in (folder / name for name in changed if kinds[name] is PLAN):
            if kept := place_to_keep(path):
                writes[kept] = _content(path)
        writes |= {folder / name: content for name, content in contents.items()}
        if new := {n: receipt(kind, contents[n]) for n, kind in kinds.items() if kind.has_receipt}:
            writes[folder / RECEIPTS_FILE] = receipts_text(read_receipts(folder) | new)
        write_files(writes)
    return kept


def save_file(path: Path, kind: Kind, content: str | bytes, inputs: Inputs = ()) -> None:
    save(path.parent, {path.name: (kind, content)}, inputs)


def discard(path: Path, kind: Kind, inputs: Inputs = ()) -> None:
    """Delete an output that is out of date, unless it is one that could not be replaced."""
    with suppress(InputError, OSError):
        require_file_replaceable(path, kind, inputs)
        path.unlink()


def place_to_keep(plan_path: Path) -> Path | None:
    """Where the plan at that path goes when it is replaced. None if there is none."""
    if not os.path.isfile(plan_path) or not (content := _content(plan_path)):
        return None
    return unused_name((plan_path.parent / EARLIER / f"plan-{n}.json" for n in count(1)), content)


def home_folder(plan_path: Path) -> Path:
    """The folder that a plan was written to, which its paths are relative to."""
    path = plan_path.resolve()
    return path.parents[1] if path.match(f"{EARLIER}/plan-*.json") else path.parent


def unused_name(choices: Iterable[Path], content: bytes) -> Path:
    """The first that is free, or that already holds this very content."""
    return next(path for path in choices if not os.path.lexists(path) or _holds(path, content))


def is_same_file(path: Path, other: Path) -> bool:
    """Whether they are one file, also through a link or in another letter case."""
    return os.path.exists(path) and os.path.exists(other) and path.samefile(other)


def _objection(path: Path, kind: Kind, noted: str | None, inputs: Inputs) -> Problem | None:
    if not os.path.lexists(path):
        return None
    if any(is_same_file(path, each) for each in inputs):
        message = "is an input of this run, and would be replaced"
        return Problem(message, str(path), fix="write the output to another place")
    if not os.path.isfile(path):
        return Problem("is in the way, and is not a file", str(path), fix=kind.fix)
    content = _content(path)
    if not content or noted == receipt(kind, content):
        return None
    if noted and noted.startswith(kind.name):
        message = "has been edited since fleetplan wrote it, and the edits would be lost"
        return Problem(message, str(path), fix=kind.fix)
    if kind.recognises(plain_lines(content)):
        return None
    message = f"already exists and would be lost: it is not {kind.name} as fleetplan wrote it"
    return Problem(message, str(path), fix=kind.fix)


def _holds(path: Path, content: bytes) -> bool:
    return os.path.isfile(path) and _content(path) == content


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_OUTPUT_BYTES)
    except OSError as error:
        message = f"would be replaced, and cannot be read: {error.strerror}"
        raise InputError(Problem(message, str(path), fix="choose another place")) from None


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
