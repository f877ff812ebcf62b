"""Writing files so that a failed or interrupted run leaves the old ones whole."""

import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fleetplan.errors import InputError, Problem


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Replace the files, in order, only once every one of them is safely on the disk."""
    drafts = {path: path.parent / f".{path.name}.{uuid.uuid4().hex}.tmp" for path in contents}
    try:
        for path, content in contents.items():
            _write_draft(drafts[path], content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(
            Problem(
                f"cannot be written: {error.strerror}",
                file=str(path),
                fix="choose another place with -o, or make this one writable and free some space",
            )
        ) from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def _write_draft(draft: Path, content: str | bytes) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
