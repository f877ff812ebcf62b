"""Writing files so that a failed or interrupted run leaves the old ones whole."""

import os
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fleetplan.caches import cache_folder
from fleetplan.errors import InputError, Problem

WRITING = threading.Lock()  # Ctrl-C waits for it, so that no set of files is left half replaced


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Replace the files, in order, only once every one of them is safely on the disk."""
    drafts = {path: path.parent / f".{path.name}.{uuid.uuid4().hex}.tmp" for path in contents}
    new_folders = {path.parent for path in contents if not os.path.exists(path.parent)}  # noqa: PTH110
    with WRITING:
        try:
            for path, content in contents.items():
                _write_draft(drafts[path], content)
            for path, draft in drafts.items():
                draft.replace(path)
        except OSError as error:
            raise _unwritable(path, error) from error
        finally:
            for draft in drafts.values():
                with suppress(OSError):
                    draft.unlink()
            for folder in new_folders:
                with suppress(OSError):  # It is empty only if the write failed.
                    folder.rmdir()


def require_writable(folder: Path) -> None:
    """Call it before long work, so that none of that work is lost."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from error


@contextmanager
def alone() -> Iterator[None]:
    """Holds a lock, so that two runs into one folder do not leave some files from each.

    The lock lies in the cache, where it litters no project.
    """
    from filelock import FileLock  # It is slow to import, and most commands write nothing.

    with ExitStack() as held:
        if folder := cache_folder():
            with suppress(OSError, NotImplementedError):  # Some network folders have no locks.
                held.enter_context(FileLock(folder / "writing.lock"))
        yield


def _unwritable(path: Path, error: OSError) -> InputError:
    fix = "choose another place with -o, or make this one writable and free some space"
    return InputError(Problem(f"cannot be written: {error.strerror}", str(path), fix=fix))


def _write_draft(draft: Path, content: str | bytes) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
